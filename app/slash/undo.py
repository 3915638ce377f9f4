"""Slash commands: undo."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
