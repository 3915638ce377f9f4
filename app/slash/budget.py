"""Slash commands: budget."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
