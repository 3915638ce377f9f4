"""One engine serves many conversations."""

import asyncio

import pytest

from bosal.engine.records.base import BosalError
from bosal.engine.records.commands import Say
from bosal.engine.records.facts import Delivered, Noticed, TurnEnded
from support.model_server import call, held, say


async def test_an_interrupting_message_ends_the_turn_and_starts_its_own(agent, model):
    model.script(slow := held(say("Never seen.")), say("Changed course."))
    await (await agent.open()).send(Say("First"))
    await asyncio.to_thread(slow.reached.wait)

    with pytest.raises(BosalError, match="empty"):
        await agent.conversation.send(Say(" ", "interrupt"))
    assert not agent.facts(TurnEnded)
    outcome = await agent.send(Say("Second", "interrupt"))

    assert outcome.answer == "Changed course."
    assert [one.status for one in agent.facts(TurnEnded)] == ["cancelled", "done"]


async def test_the_queue_warns_at_50_refuses_beyond_128_and_survives_a_restart(agent, model):
    agent.options["approval"] = "ask"
    await agent.turn(call("write_file", path="a", content="a"))
    for number in range(128):
        assert len(agent.facts(Noticed)) == (number >= 50)
        await agent.conversation.send(Say(f"Message {number}", "append"))
    await agent.restart()

    for delivery in ("append", "interrupt"):
        with pytest.raises(BosalError, match="128 messages are waiting"):
            await agent.conversation.send(Say("One more", delivery))
    assert agent.conversation.activity == "waiting"


async def test_turns_share_the_slots_in_order_and_one_that_waits_holds_none(agent, model, configure):
    configure("[scheduler]\nuser_slots = 1\n")
    agent.options["approval"] = "ask"
    assert (await agent.turn(call("write_file", path="a", content="a"))).status == "waiting"
    first, second = await agent.engine.start(), await agent.engine.start()
    model.script(slow := held(say("1")), say("2"), say("3"))

    await first.send(Say("Go"))
    await asyncio.to_thread(slow.reached.wait)
    await first.send(Say("Again", "append"))
    await second.send(Say("Go"))
    await asyncio.sleep(0)
    assert not [row for row in second.state.rows if isinstance(row.fact, Delivered)]
    slow.release.set()

    assert [(await one.settled()).answer for one in (first, second)] == ["3", "2"]
    load = agent.engine.scheduler.user.load
    assert (load.running, load.queued, load.peak_running) == (0, 0, 1)
