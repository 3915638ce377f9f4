"""A turn's progress as plain lines."""

from collections.abc import Iterable, Iterator

from bosal.app.plain import preview_lines
from bosal.engine.records.details import Question
from bosal.engine.records.facts import Row
from bosal.engine.records.live import Event
from bosal.engine.views.approvals import Approval
from bosal.engine.views.blocks import Answer, Block, Call, Notice, Receipt
from bosal.engine.views.transcript import Chat


class Progress:
    """Leaves out the last answer, which belongs on stdout."""

    def __init__(self, earlier: Iterable[Row]) -> None:
        self._chat = Chat()
        self._chat.feed(earlier)
        self._shown: set[Block] = set()
        self._aside: Answer | None = None

    def lines(self, events: Iterable[Event]) -> Iterator[str]:
        for block in self._chat.feed(events):
            if isinstance(block, Answer):
                self._aside = None if block.cut else block
            elif isinstance(block, Call) and block not in self._shown:
                if self._aside:
                    yield self._aside.plain().strip()
                    self._aside = None
                if block.state not in ("pending", "waiting", "running"):
                    self._shown.add(block)
                    yield f"- {block.plain()}"
            elif isinstance(block, Notice | Receipt):
                yield block.plain()


def waiting_lines(pending: Iterable[Approval]) -> Iterator[str]:
    for approval in pending:
        asked = approval.asked
        yield f"\nWaiting for you: {asked.tool} {asked.summary}"
        yield from preview_lines(asked)
        if isinstance(asked.preview, Question):
            yield f'  bosal approvals answer {asked.id} "TEXT" --continue'
        else:
            yield f"  bosal approvals approve {asked.id} --continue"
            yield f"  bosal approvals deny {asked.id}"
