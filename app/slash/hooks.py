"""Slash commands: hooks."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
