"""Slash commands: general."""

from bosal.app.slash.command import Slash

COMMANDS: tuple[Slash, ...] = ()
