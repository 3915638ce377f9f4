"""Spends one conversation's limit from several children at once. As a program: `spender.py SEED [CONVERSATION]`."""

import asyncio
import random
import sys

from bosal.engine.config import load
from bosal.engine.records.base import new_id
from bosal.engine.records.budget import LimitReached
from bosal.engine.records.messages import AssistantMessage, ProviderError, Request, UserMessage
from bosal.engine.runtime.engine import open_engine

WORDS = ("plain ", "größer ", "模型", "🙂", '"\\', "\n", "0x9f3a ")


async def spend(model, chance, interrupts):
    """Asks until the limit refuses, with a history that grows and is sometimes trimmed."""
    messages = []
    for _ in range(400):
        if len(messages) > 4 and chance.random() < 0.15:
            del messages[1:-2]
        messages.append(UserMessage("".join(chance.choices(WORDS, k=chance.choice((1, 30, 400)))) + "."))
        request = Request("Be brief.", (), messages, chance.choice((300, 2000, 20_000)))
        asking = asyncio.create_task(model.ask(request, lambda delta: None))
        if chance.random() < interrupts:
            for _ in range(chance.randrange(60)):
                await asyncio.sleep(0)
            asking.cancel()
        try:
            reply = await asking
            messages.append(AssistantMessage(reply.parts, reply.origin))
        except (ProviderError, asyncio.CancelledError):
            continue
        except LimitReached:
            return
    raise AssertionError("the limit was never reached")


async def spend_all(conversation, seed, interrupts=0.0):
    root = conversation.agent.model
    journal = conversation.agent.log.journal
    models = [root.child(journal.new_log(new_id()), root.endpoint, f"worker {n}") for n in range(3)]
    models.append(models[0].child(journal.new_log(new_id()), root.endpoint, "history"))
    await asyncio.gather(
        *(spend(one, random.Random(f"{seed} {n}"), interrupts) for n, one in enumerate([root, *models]))
    )


async def main(seed, name=None):
    async with open_engine(load()) as engine:
        await spend_all(await (engine.resume(name) if name else engine.start()), seed)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
