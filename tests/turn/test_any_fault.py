"""Under any cancellation or provider fault, every request is valid and every call has exactly one result."""

import asyncio
import contextlib
import random
from collections import Counter

import pytest

from bosal.engine.records.base import BosalError
from bosal.engine.records.commands import Decide, Interrupt, Run, Say
from bosal.engine.records.facts import (
    CallFinished,
    CallStarted,
    Replied,
    RequestFailed,
    RequestStarted,
    TurnEnded,
    TurnStarted,
)
from bosal.engine.views.approvals import Approvals
from support.model_server import PROTOCOLS, call, calls, cut, error_in_stream, fail, raw_call, say


def any_step(chance):
    def any_call():
        mark = chance.getrandbits(40)
        return chance.choice(
            [
                call("shell", command=f"echo {mark} >> ran.log"),
                call("shell", command=f"echo {mark}; exit 1"),
                call("write_file", path=f"{mark}.txt", content="text"),
                call("read_file", path="a.txt"),
                call("list_files"),
                call("no_such_tool"),
            ]
        )

    batch = calls(*(any_call() for _ in range(chance.randint(1, 5))), reasoning=chance.choice(["", "Hm."]))
    return chance.choice(
        [
            *[batch] * 8,
            say("Done.", reasoning="So."),
            say(""),
            say("", reasoning="Only a thought."),
            say("Cut sh", stop="length"),
            raw_call("shell", '{"command": "echo'),
            raw_call("shell", '{"command": "true"}', stop="length"),
            cut(batch),
            error_in_stream(batch),
            fail(chance.choice([400, 429, 500, 529]), headers={"retry-after": "0"}),
        ]
    )


async def any_moment(conversation, chance):
    """Lets a few facts pass, and then a few turns of the event loop, so that it lands inside commits too."""
    goal = len(conversation.state.rows) + chance.randint(0, 14)
    async with contextlib.aclosing(conversation.watch()) as batches:
        async for _ in batches:
            if len(conversation.state.rows) >= goal or conversation.activity != "working":
                break
    for _ in range(chance.randint(0, 12)):
        await asyncio.sleep(0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_requests_stay_valid_and_calls_get_one_result(agent, model, workspace, home, protocol, seed):
    chance, models_chance = random.Random(f"{protocol} {seed}"), random.Random(f"{seed} {protocol}")
    (home / "bosal").mkdir()
    (home / "bosal" / "config.toml").write_text("[runtime]\nprovider_retries = 0\n")
    (workspace / "a.txt").write_text("a\n")
    agent.options["approval"] = "ask" if seed % 2 else "auto"
    model.fallback = lambda request: any_step(models_chance)
    conversation = await agent.open()

    for _ in range(40):
        if pending := conversation.state[Approvals].pending:
            with contextlib.suppress(BosalError):
                await conversation.send(Decide(pending[0].asked.id, chance.choice(["approved"] * 3 + ["denied"])))
        else:
            await conversation.send(chance.choice([Say("Go"), Say("Go"), Say("Then", "append"), Run("echo mine")]))
        await any_moment(conversation, chance)
        if (action := chance.random()) < 0.45:
            await conversation.send(Interrupt())
        elif action < 0.55:
            conversation = await agent.restart()
    model.fallback = say("Done.")
    await agent.send(Interrupt())
    while conversation.activity != "idle":
        await agent.send(Interrupt())

    assert (await agent.send(Say("Finish"))).status == "done"
    assert model.problems == []
    made = [one.id for fact in agent.facts(Replied) for one in fact.reply.calls]
    by_user = [fact.call for fact in agent.facts(CallStarted) if fact.by_user]
    assert made and Counter(fact.call for fact in agent.facts(CallFinished)) == Counter(made + by_user)
    outcomes = [fact.request for fact in agent.facts(Replied, RequestFailed)]
    assert outcomes == [fact.id for fact in agent.facts(RequestStarted)]
    turns = [type(fact) for fact in agent.facts(TurnStarted, TurnEnded)]
    assert turns == [TurnStarted, TurnEnded] * (len(turns) // 2)
    ran = (workspace / "ran.log").read_text().split() if (workspace / "ran.log").exists() else []
    assert len(ran) == len(set(ran))
