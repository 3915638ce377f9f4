"""For work that goes through a whole journal."""

import contextlib
from collections.abc import AsyncIterator, Iterable

from bosal.engine.journal.batches import batches
from bosal.engine.journal.database import Database
from bosal.engine.journal.journal import Journal
from bosal.engine.records.facts import Fact, Row


@contextlib.asynccontextmanager
async def apart(journal: Journal) -> AsyncIterator[Database]:
    """A connection of its own, so that no commit of a running turn lands inside its transaction."""
    database = await Database.open(journal.database.path)
    try:
        yield database
    finally:
        await database.close()  # rolls back what was not committed


async def rows(
    journal: Journal, *, after: int = 0, conversation: str | None = None, kinds: Iterable[type[Fact]] = ()
) -> AsyncIterator[Row]:
    async for found in batches(journal.database, after=after, conversation=conversation, kinds=kinds):
        for one in found:
            yield journal._decode(one)
