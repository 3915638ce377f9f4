"""Images."""

from typing import Any

from bosal.engine.agent.abilities.ability import AgentTool
from bosal.engine.config import Config
from bosal.engine.records.reports import Finding

TOOLS: tuple[AgentTool[Any], ...] = ()


async def diagnose(config: Config) -> list[Finding]:
    return []
