"""How full the window is, as far as the provider has said."""

from bosal.engine.records.facts import Replied, RequestStarted, Row
from bosal.engine.views.fold import Fold, on


class Fill(Fold):
    def __init__(self) -> None:
        self.tokens = 0
        self._request = ""

    @on(RequestStarted)
    def _sent(self, fact: RequestStarted, row: Row) -> None:
        if fact.purpose == "turn":
            self._request = fact.id

    @on(Replied)
    def _replied(self, fact: Replied, row: Row) -> None:
        if fact.request == self._request and (usage := fact.reply.usage):
            self.tokens = usage.whole_input + usage.output_tokens
