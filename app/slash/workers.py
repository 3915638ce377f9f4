"""Slash commands: workers."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
