"""Slash commands: memory."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
