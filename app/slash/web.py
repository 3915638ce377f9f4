"""Slash commands: web."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
