"""What waits for a decision, over the rows of all conversations. It keeps nothing of a request that is closed."""

from bosal.engine.records.facts import Asked, CallFinished, CallStarted, Decided, Deleted, Opened, Row
from bosal.engine.records.guests import Received
from bosal.engine.views.fold import Fold, on


class Undecided(Fold):
    def __init__(self) -> None:
        self._open: dict[tuple[str, str], Asked] = {}  # by conversation and call
        self._decided: set[str] = set()
        self._guests: set[str] = set()  # their conversations, and those that these started

    @property
    def by_id(self) -> dict[str, tuple[str, Asked]]:
        """Each with its conversation."""
        return {asked.id: (where, asked) for (where, _), asked in self._open.items() if asked.id not in self._decided}

    @property
    def local(self) -> dict[str, tuple[str, Asked]]:
        """Those that are for the user of this machine."""
        return {name: found for name, found in self.by_id.items() if found[0] not in self._guests}

    @on(Received, Opened)
    def _began(self, fact: Received | Opened, row: Row) -> None:
        if isinstance(fact, Received) or fact.parent in self._guests:
            self._guests.add(row.conversation)

    @on(Asked)
    def _asked(self, fact: Asked, row: Row) -> None:
        self._open[row.conversation, fact.call] = fact

    @on(Decided)
    def _decision(self, fact: Decided, row: Row) -> None:
        (self._decided.discard if fact.verdict == "pending" else self._decided.add)(fact.approval)

    @on(CallStarted, CallFinished)
    def _closed(self, fact: CallStarted | CallFinished, row: Row) -> None:
        if asked := self._open.pop((row.conversation, fact.call), None):
            self._decided.discard(asked.id)

    @on(Deleted)
    def _deleted(self, fact: Deleted, row: Row) -> None:
        self._open = {key: asked for key, asked in self._open.items() if key[0] != row.conversation}
