"""Hooks."""

from bosal.engine.agent.abilities.ability import Brief
from bosal.engine.agent.agent import Agent
from bosal.engine.config import Config
from bosal.engine.records.facts import Said
from bosal.engine.records.reports import Finding


async def brief(agent: Agent, message: Said) -> Brief:
    return Brief()


async def diagnose(config: Config) -> list[Finding]:
    return []
