"""What the full-screen app costs in a short and in a very long conversation, and `@` among many files.

It drives the installed `bosal` on a pseudo-terminal. Run it from the repository's root: python benchmarks/ui.py
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from bosal.engine.records.facts import Said, TurnStarted
from support.harness import AUTO, BOSAL, Driver, provider_environment, scratch_environment
from support.model_server import ModelServer, say
from support.terminal import Terminal

SIZES = (100, 10_000)
ANSWER = """\
Answer NUMBER: the **parser** reads each `token` once and keeps a small stack, so memory stays flat as the input grows.

- first, split the input into lines
- then, fold each line into the total

```python
def total(lines: list[str]) -> int:
    return sum(len(line.strip()) * NUMBER for line in lines)
```"""


async def store(workspace: Path, environ: dict[str, str], model: ModelServer, messages: int) -> None:
    """Runs two real turns, and appends the second one's facts again and again under new ids."""
    driver = Driver(workspace, environ, model)
    await driver.turn(say("Ready."))
    first = len(driver.facts())
    await driver.turn(say(ANSWER), text="Question NUMBER")
    turn = [(type(fact), msgspec.json.encode(fact).decode()) for fact in driver.facts()[first:]]
    ids = [fact.id for fact in driver.facts()[first:] if hasattr(fact, "id")]
    assert {Said, TurnStarted} <= {kind for kind, _ in turn}
    for start in range(2, messages // 2, 100):
        facts = []
        for number in range(start, min(start + 100, messages // 2)):
            for kind, text in turn:
                for name in ids:
                    text = text.replace(name, f"{name}{number}")
                facts.append(msgspec.json.decode(text.replace("NUMBER", f"{number + 1}"), type=kind))
        await driver.conversation.agent.log.append(*facts)
    await driver.close()


def cpu_ms(terminal: Terminal) -> float:
    return sum(psutil.Process(terminal.process.pid).cpu_times()[:2]) * 1e3


def each(terminal: Terminal, times: int, act: Callable[[int], object]) -> float:
    """CPU time for an action. Each one waits for the screen to change."""
    before = cpu_ms(terminal)
    for number in range(times):
        screen = terminal.screen
        act(number)
        terminal.wait_for(lambda screen=screen: terminal.screen != screen)
        until = time.monotonic() + 0.03  # so that no two actions share a frame
        terminal.wait_for(lambda until=until: time.monotonic() > until)
    return (cpu_ms(terminal) - before) / times


def conversation(workspace: Path, environ: dict[str, str], messages: int) -> dict[str, float]:
    began = time.monotonic()
    with Terminal([BOSAL, *AUTO, "-c"], home=environ["HOME"], cwd=workspace, env=environ, size=(120, 40)) as terminal:
        terminal.wait_for(lambda: f"Answer {messages // 2}:".encode() in terminal.output)
        figures = {"open, until it shows": (time.monotonic() - began) * 1e3}
        time.sleep(1.5)
        figures["open, CPU until idle"] = cpu_ms(terminal)

        def resize(number: int) -> None:
            terminal.resize(columns := 100 + number, 40)
            terminal.wait_for(lambda: terminal.screen.split("\n")[-2] == "─" * columns)

        figures["scroll a page"] = each(terminal, 60, lambda n: terminal.send("\x1b[6~" if n // 12 % 2 else "\x1b[5~"))
        figures["resize"] = each(terminal, 20, lambda number: resize(21 + number))
        figures["type a key"] = each(terminal, 60, lambda number: terminal.send("abcde"[number % 5]))
        return figures


def completion(workspace: Path, environ: dict[str, str], files: int) -> dict[str, float]:
    for number in range(files):
        folder = workspace / f"package{number // 1000}" / f"module{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"handler_{number}.py").touch()
    with Terminal([BOSAL, *AUTO], home=environ["HOME"], cwd=workspace, env=environ, size=(120, 40)) as terminal:
        terminal.wait_for("no sandbox")
        time.sleep(1)
        began, typed, waits = time.monotonic(), "@", []
        terminal.send(typed)
        terminal.wait_for("handler_0.py")
        listed = time.monotonic() - began
        for key in f"handler_{files - 1}":
            began, typed = time.monotonic(), typed + key
            terminal.send(key)
            terminal.wait_for(f"› {typed}")
            waits.append((time.monotonic() - began) * 1e3)
        terminal.wait_for(f"/handler_{files - 1}.py")
        return {"first list": listed * 1e3, "a key, median": statistics.median(waits), "a key, worst": max(waits)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--files", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
        root = Path(scratch).resolve()
        environ = scratch_environment(root) | provider_environment(model) | {"BOSAL_CONTEXT_WINDOW_TOKENS": "2000000"}
        for name in (*SIZES, "files"):
            (root / str(name)).mkdir()
        for size in SIZES:
            asyncio.run(store(root / str(size), environ, model, size))
        # The sizes take turns, so that they share the noise. The first round warms the caches.
        rounds = [[conversation(root / str(n), environ, n) for n in SIZES] for _ in range(arguments.runs + 1)][1:]
        print(f"{'median ms':26}{SIZES[0]:>8,}{SIZES[1]:>8,}   ratio")
        for name in rounds[0][0]:
            short, long = (statistics.median(one[at][name] for one in rounds) for at in (0, 1))
            print(f"{name:26}{short:8.1f}{long:8.1f}{long / short:8.2f}")
        if arguments.files:
            print(f"\n@ among {arguments.files:,} files, ms")
            for name, value in completion(root / "files", environ, arguments.files).items():
                print(f"{name:26}{value:8.1f}")


if __name__ == "__main__":
    main()
