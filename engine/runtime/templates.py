"""The user's Markdown commands, for front ends."""

from bosal.engine.skills.commands import Template, find

__all__ = ["Template", "find"]
