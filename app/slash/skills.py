"""Slash commands: skills."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
