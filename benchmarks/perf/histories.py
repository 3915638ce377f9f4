"""Stored conversations. A few turns really run, and their facts are appended again and again under new ids."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import msgspec

from bosal.engine.records.facts import Fact
from support.harness import Driver
from support.model_server import Step, call, say

from .bench import Bench
from .sources import lines_of

ANSWER = """\
Answer NUMBER: at a stray `bracket` our **parser** unwinds its stack to the last good line, and says where it gave up.

- first, split the input into lines
- then, fold each line into the total

```python
def total(lines: list[str]) -> int:
    return sum(len(line.strip()) * NUMBER for line in lines)
```"""
STEPS = 10  # of a turn that reads
WINDOW = 32_000  # in which a conversation of many steps was held

_ID = re.compile(r'(?<="id":")[^"]+')


def _stored(bench: Bench, name: str, fill: Callable[[Driver], Awaitable[None]]) -> tuple[Path, Path]:
    """The workspace and the home."""

    async def build(folder: Path) -> None:
        bosal = bench.program(folder / "work", folder / "home")
        (bosal.workspace / "book.py").write_text(lines_of(10_000))
        driver = Driver(bosal.workspace, bosal.environ, bench.model)
        try:
            await fill(driver)
        finally:
            await driver.close()

    folder = bench.built(name, lambda folder: asyncio.run(build(folder)))
    return folder / "work", folder / "home"


async def _pattern(driver: Driver, *steps: Step) -> Callable[[Iterable[int]], list[Fact]]:
    """Runs a turn, and returns what makes numbered copies of it."""
    first = len(driver.facts()) if driver.conversation else 0
    outcome = await driver.turn(*steps, say(ANSWER), text="Question NUMBER")
    assert outcome.status == "done", outcome
    turn = [(type(fact), msgspec.json.encode(fact).decode()) for fact in driver.facts()[first:]]
    ids = re.compile("|".join({re.escape(name) for _, text in turn for name in _ID.findall(text)}))
    marked = [(kind, ids.sub(r"\g<0>nNUMBER", text)) for kind, text in turn]
    return lambda numbers: [
        msgspec.json.decode(text.replace("NUMBER", str(number)), type=kind)
        for number in numbers
        for kind, text in marked
    ]


def _reading(lines: int) -> list[Step]:
    return [call("read_file", path="book.py", offset=1 + step * lines, limit=lines) for step in range(STEPS - 1)]


async def _repeated(driver: Driver, turns: int, *steps: Step) -> None:
    await driver.turn(say("Ready."))
    copies = await _pattern(driver, *steps)
    for start in range(3, turns + 1, 20):
        await driver.conversation.agent.log.append(*copies(range(start, min(start + 20, turns + 1))))


def chat(bench: Bench, messages: int) -> tuple[Path, Path]:
    return _stored(bench, f"chat-{messages}", lambda driver: _repeated(driver, messages // 2))


def untrimmed(bench: Bench, tokens: int) -> tuple[Path, Path]:
    """It fills about half of a window of so many tokens."""

    async def fill(driver: Driver) -> None:
        driver.options |= {"context_window_tokens": tokens}
        await _repeated(driver, tokens // 10_000 + 1, *_reading(40))
        await driver.turn(say("Noted."))

    return _stored(bench, f"window-{tokens}", fill)


def long_task(bench: Bench, steps: int) -> tuple[Path, Path]:
    """A real turn after each 500 steps trims the history, and so does one 50 steps before the end."""

    async def fill(driver: Driver) -> None:
        driver.options |= {"context_window_tokens": WINDOW}
        await driver.turn(say("Ready."))
        copies = await _pattern(driver, *_reading(30))
        for turn in range(2, (turns := steps // STEPS) + 1):
            await driver.conversation.agent.log.append(*copies([turn]))
            if turn % 50 == 25 or turn == turns - 5:
                assert (await driver.turn(say("Noted."))).status == "done"

    return _stored(bench, f"steps-{steps}", fill)


def many(bench: Bench, conversations: int) -> tuple[Path, Path]:
    """Of ten steps each."""

    async def fill(driver: Driver) -> None:
        copies = await _pattern(driver, *_reading(30))
        for number in range(1, conversations):
            await driver.engine.journal.new_log(f"{number:012}").append(*copies([number]))

    return _stored(bench, f"many-{conversations}", fill)
