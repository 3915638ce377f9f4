"""Facts that a conversation keeps about its workers. Each worker is a child conversation with the same id."""

from typing import Literal

from bosal.engine.records.facts import Fact

WorkerState = Literal["queued", "running", "waiting", "done", "failed", "stopped", "interrupted"]


class WorkerSpawned(Fact, frozen=True):
    worker: str
    name: str  # short, and unique in the conversation: "explorer-2"
    task: str
    write: bool = False


class WorkerMoved(Fact, frozen=True):
    """What a worker does now."""

    worker: str
    state: WorkerState
    action: str = ""
    cost_nanousd: int | None = None
