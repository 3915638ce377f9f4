"""Tokens used and money spent."""

from bosal.engine.records.facts import Replied, RequestFailed, Row, TurnStarted
from bosal.engine.records.messages import Usage
from bosal.engine.views.fold import Fold, on


class Tally:
    def __init__(self) -> None:
        self.usage = Usage()
        self.cost_nanousd: int | None = 0  # None once the cost of any request is unknown

    def add(self, usage: Usage | None, cost: int | None) -> None:
        self.usage += usage or Usage()
        self.cost_nanousd = None if cost is None or self.cost_nanousd is None else self.cost_nanousd + cost


class Spending(Fold):
    rewinds = False

    def __init__(self) -> None:
        self.total = Tally()
        self.turn = Tally()

    @on(TurnStarted)
    def _started(self, fact: TurnStarted, row: Row) -> None:
        self.turn = Tally()

    @on(Replied, RequestFailed)
    def _settled(self, fact: Replied | RequestFailed, row: Row) -> None:
        for tally in (self.total, self.turn):
            tally.add(fact.reply.usage if isinstance(fact, Replied) else None, fact.cost_nanousd)
