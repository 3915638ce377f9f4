"""What the scripted model can do in answer to one request, in no protocol's format."""

import json
import threading
from dataclasses import dataclass, field, replace

from bosal.engine.records.messages import Usage

USAGE = Usage(input_tokens=100, output_tokens=20)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str | None = None  # None: the server numbers it


@dataclass(frozen=True)
class Step:
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage | None = USAGE
    stop: str = "end"  # a `Stop`, which each protocol spells in its own way
    ending: str = "closed"  # or "cut", or "error"
    hold: str = ""  # or "before", or "after_text"
    reached: threading.Event | None = None
    release: threading.Event | None = None
    status: int = 200
    message: str = ""
    kind: str = ""
    headers: dict = field(default_factory=dict)
    chunks: tuple[bytes, ...] | None = None


def say(text, *, reasoning="", usage=USAGE, stop="end"):
    return Step(text=text, reasoning=reasoning, usage=usage, stop=stop)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments_text, *, stop="end", id=None):
    return Step(calls=(Call(name, arguments_text, id),), stop=stop)


def calls(*steps, text="", reasoning="", usage=USAGE, stop="end"):
    made = tuple(one for step in steps for one in step.calls)
    return Step(text=text, reasoning=reasoning, calls=made, usage=usage, stop=stop)


def fail(status, message="The scripted model failed.", *, kind="api_error", headers=None):
    return Step(status=status, message=message, kind=kind, headers=headers or {})


def cut(step):
    """The stream ends before its closing event."""
    return replace(step, ending="cut")


def error_in_stream(step, message="Overloaded", *, kind="overloaded_error"):
    """An error takes the place of the closing event, inside a 200."""
    return replace(step, ending="error", message=message, kind=kind)


def held(step, after_text=False):
    """Sets `.reached`, then waits for `.release`: before the first byte, or once the text has been sent."""
    hold = "after_text" if after_text else "before"
    return replace(step, hold=hold, reached=threading.Event(), release=threading.Event())


def verbatim(*chunks, status=200, headers=None):
    """Exactly these bytes, each as one HTTP chunk."""
    return Step(chunks=chunks, status=status, headers=headers or {})
