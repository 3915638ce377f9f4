"""Finds out what a call did to the workspace."""

from typing import Any

from bosal.engine.agent.agent import Agent
from bosal.engine.host.paths import shown
from bosal.engine.records.base import Record
from bosal.engine.records.facts import Fact
from bosal.engine.tools.tool import Prepared, Result, Tool


class Aftermath(Record, frozen=True):
    changed: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()  # committed with the call's result


async def before(agent: Agent, call: str, tool: Tool[Any], prepared: Prepared) -> tuple[Fact, ...]:
    """Runs ahead of a call that can change something. Its facts are committed with the call's intent."""
    return ()


async def after(agent: Agent, call: str, tool: Tool[Any], prepared: Prepared, result: Result) -> Aftermath:
    """Runs once that call has ended, however it ended."""
    wrote = tool.effect == "write" and not result.failed
    return Aftermath(tuple(shown(agent.policy, path) for path in prepared.paths) if wrote else ())
