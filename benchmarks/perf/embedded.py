"""A program with the engine as a library. It takes a message a line, in a new conversation or the one named."""

import asyncio
import json
import sys

from bosal.engine.config import load
from bosal.engine.records.commands import Say
from bosal.engine.runtime.engine import open_engine


async def main() -> None:
    async with open_engine(load({})) as engine:
        conversation = await (engine.resume(sys.argv[1]) if sys.argv[1:] else engine.start())
        while line := await asyncio.to_thread(sys.stdin.readline):
            await conversation.send(Say(json.loads(line)))
            outcome = await conversation.settled()
            print(json.dumps(outcome.answer or outcome.error), flush=True)


asyncio.run(main())
