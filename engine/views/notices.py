"""What the user has been told."""

from bosal.engine.records.facts import Noticed, Row
from bosal.engine.views.fold import Fold, on


class Notices(Fold):
    def __init__(self) -> None:
        self.given: set[Noticed] = set()

    @on(Noticed)
    def _noticed(self, fact: Noticed, row: Row) -> None:
        self.given.add(fact)
