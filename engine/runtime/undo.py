"""Undo, redo and rewind for front ends."""

from bosal.engine.agent.upkeep import prune
from bosal.engine.config import Config
from bosal.engine.host.snapshots.store import Store
from bosal.engine.journal.journal import Journal


async def forget(config: Config, journal: Journal) -> None:
    """Erases the snapshots that no stored conversation refers to. Call it after deleting one."""
    if (store := Store(config)).path.exists():
        await prune(store, journal)
