"""Finds and runs a slash command."""

import re

from bosal.app.slash import (
    budget,
    context,
    general,
    hooks,
    mcp,
    memory,
    permissions,
    sessions,
    skills,
    undo,
    web,
    workers,
)
from bosal.app.slash.command import Slash, Surface
from bosal.engine.config.spelling import did_you_mean
from bosal.engine.records.base import UsageError

COMMANDS: tuple[Slash, ...] = tuple(
    command
    for module in (general, sessions, undo, permissions, budget, context, workers, skills, memory, mcp, web, hooks)
    for command in module.COMMANDS
)

_BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.aliases)}
_CALL = re.compile(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL)


def is_command(line: str) -> bool:
    """A message may well begin with a path, as in `/etc/hosts is wrong`."""
    return bool(_CALL.fullmatch(line.strip()))


async def run_command(surface: Surface, line: str) -> None:
    match = _CALL.fullmatch(line.strip())
    assert match
    name = match[1].lower()
    if name not in _BY_NAME:
        raise UsageError(f"There is no command /{name}.{did_you_mean(name, _BY_NAME)} /help lists them all.")
    await _BY_NAME[name].run(surface, match[2] or "")
