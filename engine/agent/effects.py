"""Finds out what a call did to the workspace. The snapshot code is loaded by the first call that needs it."""

from typing import TYPE_CHECKING, Any

from bosal.engine.agent.agent import Agent
from bosal.engine.records.base import Record
from bosal.engine.records.facts import Fact
from bosal.engine.records.undo import EffectBegan
from bosal.engine.tools.tool import Prepared, Result, Tool

if TYPE_CHECKING:
    from bosal.engine.agent.tracking import Tracker


def _tracker(agent: Agent) -> "Tracker":
    from bosal.engine.agent.tracking import Tracker

    return Tracker(agent)


class Aftermath(Record, frozen=True):
    changed: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()  # committed with the call's result


async def before(agent: Agent, call: str, tool: Tool[Any], prepared: Prepared) -> tuple[Fact, ...]:
    """Runs ahead of a call that can change something. Its facts are committed with the call's intent."""
    return await agent.part(_tracker).before(agent, prepared.paths if tool.effect == "write" else ())


async def after(agent: Agent, call: str, tool: Tool[Any], prepared: Prepared, result: Result) -> Aftermath:
    """Runs once that call has ended, however it ended."""
    changed, fact = await agent.part(_tracker).after(agent)
    return Aftermath(changed, (fact,))


async def resumed(agent: Agent) -> None:
    """Works out what a call that was cut off had changed, and reports the files that have changed since."""
    if any(type(row.fact) is EffectBegan for row in agent.state.rows):
        from bosal.engine.agent.drift import check_on_resume

        await check_on_resume(agent.config, agent.log)
