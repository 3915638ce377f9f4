"""What recall among 100,000 facts adds to a one-turn run of the installed program.

Run it from the repository's root: python benchmarks/memory.py
"""

import argparse
import asyncio
import itertools
import random
import statistics
import string
import sys
import tempfile
from pathlib import Path
from sqlite3 import Connection

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from timing import timed

from bosal.engine.config import load
from bosal.engine.memory.backend import local_store
from bosal.engine.memory.local import insert
from bosal.engine.records.memory import Memory, Source
from support.harness import Program, provider_environment, scratch_environment
from support.model_server import ModelServer, say

VOCABULARY = 20_000
OLDEST = "Releases are signed with the hardware key"
QUESTION = "Which key are releases signed with?"


class Prose:
    """Made-up words with the frequencies of real ones (Zipf's law), so that most facts share some with a request."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._words = ["".join(self._random.choices(string.ascii_lowercase, k=7)) for _ in range(VOCABULARY)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def __call__(self, words: int) -> str:
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=words))


def fill(bosal: Program, facts: int, prose: Prose) -> None:
    """All in one repository, which is the worst case."""
    store = local_store(load({"cwd": bosal.workspace}, bosal.environ), guest="")
    shelf = store.owner.shelf("repository")

    def work(sql: Connection) -> None:
        for number in range(facts):
            text = prose(12) if number else OLDEST
            insert(sql, shelf, Memory(f"f_{number}", "repository", text, 1e9 + number, (Source("c", "t"),)))

    asyncio.run(store.database.write(work))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=21)
    options, prose = parser.parse_args(), Prose()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
        model.fallback = say("Done.")
        (workspace := Path(scratch, "work")).mkdir()
        programs = [
            Program(workspace, scratch_environment(Path(scratch, name)) | provider_environment(model))
            for name in ("empty", "full")
        ]
        fill(programs[1], options.facts, prose)
        for bosal in programs:
            timed(bosal, QUESTION)  # which also fills the cache of settings
        assert OLDEST.encode() in model.bodies[-1]
        for words in (20, 1000):
            request = prose(words)
            runs = [[timed(bosal, request) for bosal in programs] for _ in range(options.runs)]
            assert [body.count(b"- [f_") for body in model.bodies[-2:]] == [0, 5]
            print(f"A request of {words:,} words, with no facts and with {options.facts:,}:")
            for at, unit in enumerate(("ms of CPU", "ms")):
                empty, full = (statistics.median(each[which][at] for each in runs) for which in (0, 1))
                print(f"  {empty:.0f} against {full:.0f} {unit}: {full / empty - 1:+.0%}")


if __name__ == "__main__":
    main()
