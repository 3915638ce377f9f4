"""A scripted provider with a window of its own, and tasks long enough to fill it."""

import random
from dataclasses import replace

from bosal.engine.records.messages import Usage
from support.model_server import call, calls, fail, say
from support.wire_checks import output_limit

WORDS = [
    "alpha",
    "basket",
    "candle",
    "return",
    "import",
    "window",
    "garden",
    "value",
    "number",
    "silver",
    "while",
    "stone",
]


def prose(characters, seed=0):
    """Lines of plain words, at about five characters a token."""
    words = random.Random(seed).choices(WORDS, k=characters // 5)
    return "\n".join(" ".join(words[at : at + 10]) for at in range(0, len(words), 10))[:characters]


def reads(workspace, steps, lines=8, reasoning=""):
    """Each step reads another page, at about 70 bytes a line. A read hashes a whole file, hence the volumes."""
    for step in range(steps):
        volume, page = divmod(step, 100)
        name = f"book{volume or ''}.txt"
        if not page:
            (workspace / name).write_text(prose(min(steps, 100) * lines * 70, seed=volume))
        yield calls(call("read_file", path=name, offset=1 + page * lines, limit=lines), reasoning=reasoning)


def from_manager(request):
    return "You manage the history" in str(
        request.get("system") or request.get("instructions") or request["messages"][0]
    )


def good_manager(request):
    if len(request.get("messages") or request["input"]) > 2:
        return say("Done")
    return calls(call("working_state", goals=["Read the whole book"], decisions=["Page by page"]))


class Provider:
    """Counts what it is sent, reports it, refuses what is over its window, and caches what a request repeats."""

    def __init__(self, model, window=None, count=lambda body: len(body) // 4, manager=good_manager):
        self.model, self.window, self.count, self.manager = model, window, count, manager
        self.refusal = "prompt is too long"
        self.reports = True
        self.forgets = False  # keeps only the last request, for runs of thousands
        self.steps = iter(())
        self.sizes, self.extended, self.refused, self.managed = [], [], [], []
        self._last = {False: b"", True: b""}
        model.fallback = self

    def play(self, *steps):
        self.steps = (one for step in steps for one in (step if hasattr(step, "__next__") else [step]))

    def __call__(self, request):
        body, managing = self.model.bodies[-1], from_manager(request)
        if self.forgets:
            del self.model.bodies[:-1], self.model.requests[:-1], self.model.paths[:-1]
        tokens = self.count(body)
        if self.window and tokens + output_limit(request) > self.window:
            self.refused.append(tokens)
            return fail(400, self.refusal, kind="invalid_request_error")
        plain = body.replace(b',"cache_control":{"type":"ephemeral"}', b"").rpartition(b"],")[0]
        last, self._last[managing] = self._last[managing], plain
        extends = plain.startswith(last)
        if managing:
            self.managed.append(request)
            step = self.manager(request)
        else:
            self.sizes.append(tokens)
            self.extended.append(extends)
            step = next(self.steps, None) or say("Finished.")
        step = step(request) if callable(step) else step
        # Anthropic finds a cached prefix only where a request once ended, or at the end of the system prompt.
        head = last.partition(b'"messages"')[0]
        cached = tokens * len(last if extends else head if plain.startswith(head) else b"") // len(body)
        return replace(step, usage=Usage(0, 40, cached, tokens - cached) if self.reports else None)
