"""Parts of a conversation as plain lines."""

from collections.abc import Iterable, Iterator, Sequence

from bosal.engine.records.details import Diff, Execution, Plan, Question
from bosal.engine.records.facts import Asked
from bosal.engine.records.reports import Bars, Line, Report, Table


def preview_lines(asked: Asked) -> list[str]:
    """Exactly what would happen, and why it asks."""
    match asked.preview:
        case Question(question, choices):
            return [question, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1))]
        case Plan(markdown):
            return [markdown]
        case Diff(hunks=hunks):
            return [hunks.rstrip("\n"), asked.reason]
        case Execution(command, folder):
            return [f"{folder}$ {command}", asked.reason]
        case _:
            return [asked.reason]


def report_lines(report: Report) -> Iterator[str]:
    yield report.title
    for part in report.parts:
        match part:
            case Line(text):
                yield text
            case Table(rows, header):
                yield from (f"  {line}" for line in table_lines([header, *rows] if header else rows))
            case Bars(parts, whole):
                shares = [(label, words, f"{amount / (whole or 1):.0%}") for label, amount, words in parts]
                yield from (f"  {line}" for line in table_lines(shares))
            case Diff(path, hunks):
                yield from (f"--- {path}", hunks.rstrip("\n"))


def table_lines(rows: Iterable[Sequence[str]]) -> list[str]:
    """The last column may be of any width."""
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([*map(str.ljust, row[:-1], widths), row[-1]]).rstrip() for row in cells]
