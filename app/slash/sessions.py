"""Slash commands: sessions."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
