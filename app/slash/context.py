"""Slash commands: context."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
