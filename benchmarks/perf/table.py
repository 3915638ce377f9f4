"""Ranks what was measured."""

from statistics import median
from typing import NamedTuple

from .bench import Case
from .measuring import Cost, Reading

UNNOTICED = 50  # milliseconds, or three frames
HEAD = ["Case", "Through", "By", "Distance", "Sizes", "Usual", "Large", "CPU usual", "CPU large", "Baseline", "Stall"]
HEAD += ["Growth", "To baseline"]

LEGEND = f"""\
Times are medians in milliseconds. Wall time includes the scripted model's work; CPU time does not.
Growth is large over usual. The baseline and the longest stall of the event loop are those at the large size.
Distance is the worst of three ratios: growth over what is allowed, time over what the baseline allows, and the stall
over {UNNOTICED} ms. What takes under {UNNOTICED} ms counts as that much.
Linear growth is allowed, and equality with the baseline, unless a target follows "of"."""


class Row(NamedTuple):
    case: Case
    usual: list[Reading]
    large: list[Reading]


def _middle(costs: list[Cost | None], clock: str) -> float | None:
    return median(getattr(cost, clock) for cost in costs) if all(costs) else None


def _ratio(figure: float, to: float | None, target: float | None) -> str:
    return f"{figure / to:.2f}" + f" of {target}" * bool(target) if to else ""


def _cells(row: Row, clock: str) -> tuple[float, list[str]]:
    first, (few, many) = row.large[0], row.case.sizes
    times = {
        kind: [_middle([one.cost for one in side], kind) for side in (row.usual, row.large)] for kind in ("wall", "cpu")
    }
    usual, large = times[clock]
    baseline = _middle([one.baseline for one in row.large], clock)
    stall = _middle([one.cost.stall for one in row.large], clock)
    distance, cause = max(
        (large / max(usual * (first.most or many / few), UNNOTICED), "growth"),
        (0 if baseline is None else large / max(baseline * (first.over or 1), UNNOTICED), "baseline"),
        ((stall or 0) / UNNOTICED, "stall"),
    )
    figures = [*times["wall"], *times["cpu"], baseline, stall]
    return distance, [
        f"{row.case.name}: {first.what}",
        first.through,
        cause,
        f"{distance:.2f}",
        f"{few:,} > {many:,}",
        *("" if figure is None else f"{figure:,.{figure < 10:d}f}" for figure in figures),
        _ratio(large, usual, first.most),
        _ratio(large, baseline, first.over),
    ]


def render(rows: list[Row], clock: str) -> str:
    ranked = sorted((_cells(row, clock) for row in rows), reverse=True)
    lines = [HEAD, *(cells for _, cells in ranked)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ((f"{cell:{'<' if at < 3 else '>'}{widths[at]}}" for at, cell in enumerate(cells)) for cells in lines)
    return "\n".join([*("  ".join(cells).rstrip() for cells in padded), "", f"Ranked by {clock} time. {LEGEND}"])
