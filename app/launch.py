"""What every front end does to get going."""

import asyncio
import gc
from argparse import Namespace
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from bosal.engine.runtime.conversation import Conversation
    from bosal.engine.runtime.engine import Engine

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    """Call it once the imports are done: what they made is then left out of every garbage collection."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    gc.enable()
    return asyncio.run(main)


async def conversation_for(engine: "Engine", arguments: Namespace) -> "Conversation":
    return await engine.start() if arguments.resume is None else await engine.resume(arguments.resume or "latest")
