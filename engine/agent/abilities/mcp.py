"""Mcp."""

from typing import Any

from bosal.engine.agent.abilities.ability import AgentTool
from bosal.engine.agent.agent import Agent
from bosal.engine.config import Config
from bosal.engine.records.reports import Finding

TOOLS: tuple[AgentTool[Any], ...] = ()


async def start(agent: Agent) -> None:
    return None


async def get_ready(agent: Agent) -> None:
    return None


async def diagnose(config: Config) -> list[Finding]:
    return []
