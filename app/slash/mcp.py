"""Slash commands: mcp."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
