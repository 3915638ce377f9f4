"""What a mode needs of the sandbox before anything may run in it."""

from bosal.engine.agent.agent import Agent
from bosal.engine.records.base import UsageError
from bosal.engine.records.facts import Mode


async def admit(agent: Agent, mode: Mode) -> None:
    """Raises unless the sandbox that the settings and this mode rely on really works."""
    sandbox = agent.config.settings.sandbox
    if sandbox.mode == "off":
        if sandbox.deny_network:
            raise UsageError("--deny-network needs a sandbox, and it is off. Drop one of the two settings.")
        if mode == "auto" and not agent.config.sandbox_off_explicit:
            raise UsageError("`auto` runs commands unasked. Without a sandbox, it needs an explicit --sandbox off.")
        return
    need = (
        "--sandbox required"
        if sandbox.mode == "required"
        else "--deny-network"
        if sandbox.deny_network
        else "--approval auto (unless you also give --sandbox off)"
        if mode == "auto"
        else ""
    )
    if need and not (probe := await agent.shell.sandbox()).works:
        raise UsageError(f"{need} needs a working sandbox. {probe.problem} {probe.remedy}")
