"""Memory in a conversation: what goes with a message, and the model's tool."""

import time
from typing import TYPE_CHECKING

from bosal.engine.agent.abilities.ability import Brief
from bosal.engine.agent.agent import Agent
from bosal.engine.memory import profile
from bosal.engine.memory.backend import backend_of
from bosal.engine.memory.local import Local
from bosal.engine.memory.owner import digest
from bosal.engine.memory.wording import framed, keepable, worded
from bosal.engine.records.base import encodable, new_id
from bosal.engine.records.facts import Noticed, Said, TurnStarted
from bosal.engine.records.memory import PROFILE, Memory, Recalled, Scope, Source
from bosal.engine.records.text import count, one_line
from bosal.engine.tools.tool import Grant, Prepared, Result, ToolError
from bosal.engine.views.recalled import InMind
from bosal.engine.views.turn import Turn
from bosal.engine.waiting import uninterrupted

if TYPE_CHECKING:
    from bosal.engine.memory.service import Service

RECALLED = 5


def backend(agent: Agent) -> "Local | Service":
    """Ask for it with `agent.part`."""
    return backend_of(agent.config, agent.guest)


async def recall(agent: Agent, message: Said) -> Brief:
    config = agent.config
    items: list[Memory | profile.Section] = []
    if config.settings.memory.enabled and message.text.strip():
        items += await agent.part(backend).recall(encodable(message.text), RECALLED)
    if not agent.guest:
        items += profile.matching(profile.sections(config.places.config / PROFILE), message.text)
    held = agent.state[InMind].digests
    new = {key: item for item in items if (key := digest(agent.storable(worded(item)))) not in held}
    if not new:
        return Brief()
    titles = [one_line(item.title, 40) or "the top" for item in new.values() if isinstance(item, profile.Section)]
    parts = [count(len(new) - len(titles), "fact")] if len(new) > len(titles) else []
    parts += [f"{', '.join(titles)} from {PROFILE}"] if titles else []
    notice = agent.storable(Noticed(f"Recalled {' and '.join(parts)}"))
    return Brief(framed(map(worded, new.values())), (Recalled(tuple(new)), notice))


def remembering(agent: Agent, text: str, scope: Scope) -> Prepared:
    text, started = keepable(text, agent.secrets), agent.state[Turn].started
    turn = started.fact.id if started and isinstance(started.fact, TurnStarted) else ""

    async def run(grant: Grant) -> Result:
        fact = Memory(new_id("f_"), scope, text, time.time(), (Source(agent.log.id, turn),))
        fact = await uninterrupted(agent.part(backend).remember(fact))
        return Result(f"Remembered as {fact.id}.", brief=fact.id, facts=(Recalled((digest(worded(fact)),)),))

    return Prepared(f"remember{_reach(scope)}: {text}", run)


async def forgetting(agent: Agent, name: str) -> tuple[Prepared, Scope]:
    if not (fact := await agent.part(backend).get(encodable(name))):
        raise ToolError("no fact has that id. Give the id that stands before a recalled fact.")

    async def run(grant: Grant) -> Result:
        await uninterrupted(agent.part(backend).forget(fact))
        return Result(f"Forgot {fact.id}.", brief=fact.id)

    return Prepared(f"forget{_reach(fact.scope)}: {fact.text}", run, digests={fact.id: fact.text}), fact.scope


def _reach(scope: Scope) -> str:
    return " in all your repositories" if scope == "user" else ""
