"""The journal's SQLite file: its format, and its failures in plain words."""

import fcntl
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import aiosqlite

from bosal.engine.records.base import BosalError

FORMAT = 1

# `in_order` makes one INSERT an atomic check-and-write: a writer that has not seen every row is turned away.
# `heads` holds the end of each hash chain, so that rows taken off the end are missed too.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE facts (
    seq INTEGER PRIMARY KEY, conversation TEXT NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
    once TEXT, hash BLOB NOT NULL
);
CREATE INDEX facts_by_conversation ON facts (conversation);
CREATE INDEX facts_by_kind ON facts (kind, conversation);
CREATE UNIQUE INDEX facts_once ON facts (conversation, once) WHERE once IS NOT NULL;
CREATE TABLE heads (conversation TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE blobs (hash TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE blob_uses (conversation TEXT, hash TEXT, PRIMARY KEY (conversation, hash)) WITHOUT ROWID;
CREATE TRIGGER in_order BEFORE INSERT ON facts WHEN NEW.seq <= (SELECT max(seq) FROM facts)
    BEGIN SELECT RAISE(ABORT, 'behind'); END;
CREATE TRIGGER move_head AFTER INSERT ON facts
    BEGIN INSERT OR REPLACE INTO heads VALUES (NEW.conversation, NEW.seq, NEW.hash); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class JournalError(BosalError):
    """The journal cannot be read or written, so nothing may have an effect."""


class Behind(Exception):
    """Another process has appended rows that this one has not seen."""


class Database:
    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self.path = path
        self._connection = connection

    @classmethod
    async def open(cls, path: Path) -> "Database":
        try:
            # SQLite's own locks are lost when any descriptor of its file is closed, so this lock is on the folder.
            guard = os.open(path.parent, os.O_RDONLY)
            try:
                if not path.exists():
                    fcntl.flock(guard, fcntl.LOCK_EX)
                    _create(path)
            finally:
                os.close(guard)
            database = cls(path, await aiosqlite.connect(path, isolation_level=None, timeout=30))
        except (OSError, sqlite3.Error) as error:
            raise _explain(path, error) from error
        try:
            [(version,)] = await database.query("PRAGMA user_version")
            if version > FORMAT:
                raise JournalError(f"{path} was written by a newer Bosal (format {version}). Upgrade Bosal to open it.")
            if version != FORMAT:
                raise damaged(path, "it holds no journal")
            await database.query("PRAGMA synchronous = FULL")
        except BaseException:
            await database.close()
            raise
        return database

    async def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Runs one statement, as a transaction of its own unless one was begun."""
        try:
            return list(await self._connection.execute_fetchall(sql, parameters))
        except sqlite3.Error as error:
            if str(error) == "behind":
                raise Behind from error
            raise _explain(self.path, error) from error

    async def version(self) -> int:
        """A number that changes whenever another connection has written."""
        [(version,)] = await self.query("PRAGMA data_version")
        return int(version)

    async def close(self) -> None:
        await self._connection.close()


def _create(path: Path) -> None:
    """Builds the database beside its place and moves it in, so that a kill leaves no half-made one."""
    if path.exists():
        return
    draft = path.with_suffix(".new")
    for leftover in (*draft.parent.glob(f"{draft.name}*"), *path.parent.glob(f"{path.name}-*")):
        leftover.unlink()
    draft.touch(0o600)
    connection = sqlite3.connect(draft, isolation_level=None)
    try:
        connection.executescript(_SCHEMA)
    finally:
        connection.close()
    draft.rename(path)


def damaged(path: Path, cause: object) -> JournalError:
    return JournalError(
        f"The journal {path} is damaged: {cause}. Bosal has left it as it is. "
        "Restore it from a backup, or move it away to start with no stored conversations."
    )


def _explain(path: Path, error: OSError | sqlite3.Error) -> JournalError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return damaged(path, error)
    if name.startswith("SQLITE_CONSTRAINT"):
        return JournalError("That has been recorded already, and can happen only once.")
    if name.startswith("SQLITE_BUSY"):
        return JournalError(f"Another program keeps the journal {path} locked. Close it and try again.")
    return JournalError(
        f"Bosal cannot write its journal {path}: {error}. Nothing runs unless it can be recorded. "
        "Free some disk space or mend the folder's permissions (BOSAL_HOME names another folder), then try again."
    )
