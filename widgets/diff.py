"""A diff on its own, drawn as in the transcript."""

from collections.abc import Sequence
from itertools import islice

from textual.geometry import Size

from bosal.engine.records.details import Diff
from bosal.widgets.transcript.document import Place
from bosal.widgets.transcript.hunks import diff_chunks
from bosal.widgets.transcript.lines import Chunk
from bosal.widgets.transcript.pager import Pager


class DiffView(Pager):
    """As tall as its diff, up to its `max-height`. Beyond that it scrolls."""

    def __init__(self, diff: Diff, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._chunks = diff_chunks(diff)

    def on_resize(self) -> None:
        self.action_top()

    def block_count(self) -> int:
        return 1

    def chunks(self, block: int) -> Sequence[Chunk]:
        return self._chunks

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(list(islice(self.document(width).forward(Place(0)), viewport.height)))
