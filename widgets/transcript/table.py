"""Tables that fit the width."""

from collections.abc import Sequence
from itertools import zip_longest

from bosal.widgets.transcript.lines import Line, Span, Spans, blank, width_of, wrap

_BETWEEN = 2
_NARROWEST = 12  # a column that would have to be narrower makes the table a list of records


def _columns(wanted: list[int], room: int) -> list[int] | None:
    """Narrow columns get what they want, and the wide ones share the rest."""
    widths = wanted.copy()
    room -= _BETWEEN * (len(wanted) - 1)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        if widths[column] < min(wanted[column], _NARROWEST):
            return None
        room -= widths[column]
    return widths


def _row(row: Sequence[Spans], widths: list[int], alignments: list[str]) -> list[Line]:
    lines = []
    columns = [wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
    for parts in zip_longest(*columns, fillvalue=Line()):
        spans: list[Span] = []
        owed = 0
        for part, width, alignment in zip(parts, widths, alignments, strict=True):
            spare = width - width_of(part.spans)
            left = spare if alignment == "right" else spare // 2 if alignment == "center" else 0
            spans += *blank(owed + left), *part.spans
            owed = spare - left + _BETWEEN
        lines.append(Line(tuple(spans)))
    return lines


def table_lines(rows: list[list[Spans]], alignments: list[str], width: int, above: int) -> list[Line]:
    """The first `above` rows, if any, were drawn by an earlier chunk. Here they only set the columns."""
    head, body = rows[0], rows[above or 1 :]
    wanted = [max(2, *map(width_of, column)) for column in zip(*rows[: above or None], strict=True)]
    widths = _columns(wanted, width)
    lines: list[Line] = []
    if not widths:
        for row in body:
            lines += [Line()] if lines or above else []
            for name, cell in zip(head, row, strict=True):
                lines += wrap((*name, (": ", "muted"), *cell), width)
        return lines or [line for name in head for line in wrap(name, width)]
    if not above:
        rule = (" " * _BETWEEN).join("─" * column for column in widths)
        lines += *_row(head, widths, alignments), Line(gutter=((rule, "rule"),), glue="")
    for row in body:
        # Where cells wrap, only space between the rows shows where each begins.
        lines += [Line(glue="")] if widths != wanted and row is not rows[1] else []
        lines += _row(row, widths, alignments)
    return lines
