"""A conversation's workers."""

from msgspec.structs import replace

from bosal.engine.records.base import Record
from bosal.engine.records.facts import Row
from bosal.engine.records.workers import WorkerMoved, WorkerSpawned, WorkerState
from bosal.engine.views.fold import Fold, on


class Worker(Record, frozen=True):
    id: str
    name: str
    task: str
    write: bool
    started: float  # Unix time
    state: WorkerState = "queued"
    action: str = ""
    ended: float | None = None
    cost_nanousd: int | None = None

    @property
    def busy(self) -> bool:
        return self.state in ("queued", "running", "waiting")


class Workers(Fold):
    rewinds = False

    def __init__(self) -> None:
        self.by_id: dict[str, Worker] = {}

    @property
    def all(self) -> tuple[Worker, ...]:
        return tuple(self.by_id.values())

    @on(WorkerSpawned)
    def _spawned(self, fact: WorkerSpawned, row: Row) -> None:
        self.by_id[fact.worker] = Worker(fact.worker, fact.name, fact.task, fact.write, row.at)

    @on(WorkerMoved)
    def _moved(self, fact: WorkerMoved, row: Row) -> None:
        worker = replace(self.by_id[fact.worker], state=fact.state, action=fact.action, cost_nanousd=fact.cost_nanousd)
        self.by_id[fact.worker] = replace(worker, ended=None if worker.busy else row.at)
