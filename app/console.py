"""What the commands print, and the status that they exit with."""

import os
import sys
import time
from argparse import ArgumentParser

import msgspec

from bosal.app.options import variable_for
from bosal.engine.records.base import BosalError, UsageError, encodable
from bosal.engine.records.facts import Status
from bosal.engine.records.text import printable

FORMATS = ("text", "json", "stream-json")
EXIT_STATUS: dict[Status, int] = {
    "done": 0,
    "failed": 1,
    "cost_limit": 3,
    "waiting": 4,
    "step_limit": 5,
    "no_progress": 5,
    "unverified": 6,
    "cancelled": 130,
}
BAD_USAGE = 2


def from_variable(option: str) -> str | None:
    return os.environ.get(variable_for(option), "").strip() or None


def add_output_options(parser: ArgumentParser) -> None:
    default = from_variable("output_format") or "text"
    parser.add_argument("--output-format", choices=FORMATS, default=default, help="how a headless run reports")


def say(*lines: str) -> None:
    """Prints to stdout as UTF-8, whatever the locale, and with nothing that a terminal would act on."""
    sys.stdout.buffer.write("".join(f"{printable(line)}\n" for line in lines).encode())
    sys.stdout.buffer.flush()


def warn(*lines: str) -> None:
    if lines:
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))


def say_json(*values: object) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(values))
    sys.stdout.buffer.flush()


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def fail(error: BosalError, output_format: str) -> int:
    """Reports an error that left no turn to report on, and returns the exit status."""
    warn(f"bosal: {error}")
    if output_format in ("json", "stream-json"):
        from bosal.engine.views.outcome import Outcome

        say_json(Outcome("failed", error=encodable(str(error))))
    return BAD_USAGE if isinstance(error, UsageError) else EXIT_STATUS["failed"]
