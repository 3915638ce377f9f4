"""Reads rows in batches, for work that must not hold a whole journal in memory."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import Any

from bosal.engine.journal.database import Database
from bosal.engine.journal.encoding import kind_of
from bosal.engine.journal.journal import Journal
from bosal.engine.records.facts import Fact, Row

BATCH = 500


@contextlib.asynccontextmanager
async def apart(journal: Journal) -> AsyncIterator[Database]:
    """A connection of its own, so that no commit of a running turn lands inside its transaction."""
    database = await Database.open(journal.database.path)
    try:
        yield database
    finally:
        await database.close()  # rolls back what was not committed


async def batches(
    database: Database,
    columns: str,
    *,
    after: int = 0,
    conversation: str | None = None,
    kinds: Iterable[type[Fact]] = (),
) -> AsyncIterator[list[Any]]:
    """In order. `columns` begins with `seq`."""
    where, parameters = "", list[object]()
    if conversation is not None:
        where, parameters = " AND conversation = ?", [conversation]
    if names := [*map(kind_of, kinds)]:
        # The plus keeps SQLite off the index by kind, whose rows it would sort anew for each batch.
        where += f" AND +kind IN ({', '.join('?' * len(names))})"
        parameters += names
    sql = f"SELECT {columns} FROM facts WHERE seq > ?{where} ORDER BY seq LIMIT {BATCH}"
    while found := await database.query(sql, (after, *parameters)):
        yield found
        after = found[-1][0]


async def rows(
    journal: Journal, *, after: int = 0, conversation: str | None = None, kinds: Iterable[type[Fact]] = ()
) -> AsyncIterator[Row]:
    columns = "seq, conversation, at, kind, body, NULL"
    async for found in batches(journal.database, columns, after=after, conversation=conversation, kinds=kinds):
        for one in found:
            yield journal._decode(one)
