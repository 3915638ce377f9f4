"""Memory."""

from typing import Any

from bosal.engine.agent.abilities.ability import AgentTool, Brief
from bosal.engine.agent.agent import Agent
from bosal.engine.config import Config
from bosal.engine.records.facts import Said
from bosal.engine.records.reports import Finding

TOOLS: tuple[AgentTool[Any], ...] = ()


async def start(agent: Agent) -> None:
    return None


async def brief(agent: Agent, message: Said) -> Brief:
    return Brief()


async def diagnose(config: Config) -> list[Finding]:
    return []
