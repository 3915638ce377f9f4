"""Slash commands: permissions."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
