"""Snapshots, beside `git status`, and what they and the journal take on disk."""

from collections.abc import Iterator
from pathlib import Path

from support.harness import Program
from support.model_server import call, say

from .bench import Bench, Case
from .interfaces import Headless, Library, command
from .measuring import Cost, Reading
from .sources import NOTES, lines_of, repository, tree

CHANGE = call("shell", command=f"echo '# more' >> {NOTES}")
TWICE = 2  # a command is snapshot before and after


def _stored(bosal: Program, pattern: str) -> int:
    return sum(path.stat().st_size for path in Path(bosal.environ["HOME"]).rglob(pattern))


def _kilobytes(size: float) -> Cost:
    return Cost(size / 1e3, size / 1e3)


def undo(bench: Bench, size: int) -> Iterator[Reading]:
    """Snapshot, diff and undo in a tree of so many files, beside git status"""
    bosal = bench.user(tree(bench, size))
    status = [command(bosal, "status", program=("git",)) for _ in range(2)][-1]
    with Headless(bosal, bench.model).launch() as first:
        yield Reading("the first snapshot, which reads every file", first.name, first.turn(CHANGE))
        before = _stored(bosal, "pack-*")
        first.turn(CHANGE)
        yield Reading("KB of snapshots for a small change", first.name, _kilobytes(_stored(bosal, "pack-*") - before))
    yield Reading("undo", "command", command(bosal, "undo", "--yes", expect=NOTES), status)
    yield Reading("redo", "command", command(bosal, "redo", expect=NOTES), status)
    for interface in bench.interfaces(bosal):
        with interface.launch():
            interface.turn(CHANGE)
            yield Reading("a command's two snapshots", interface.name, interface.turn(CHANGE), status, over=TWICE)
            if interface.name in ("tui", "repl", "acp"):
                yield Reading("/diff", interface.name, interface.slash("/diff", "more"), status)
                asks = {"tui": "leave it", "repl": "[y/N]", "acp": ""}[interface.name]
                yield Reading("/undo", interface.name, interface.slash("/undo", "Undid", asks), status)


def small_files(bench: Bench, size: int) -> Iterator[Reading]:
    """A whole run with one command, among so many files of 1 KB"""
    made = ((Path(f"part{n // 1000}/module{n // 50}/file{n}.py"), f"value_{n:06} = 1234\n" * 50) for n in range(size))
    bosal = bench.user(repository(bench, f"small-{size}", made))
    for what in ("the first turn", "a later turn"):
        bench.model.script(CHANGE, say("Done."))
        yield Reading(what, "headless", command(bosal, "-p", "Go", expect="Done."), most=2.5)


def storage(bench: Bench, size: int) -> Iterator[Reading]:
    """What is stored after so many turns that each read a file and change it"""
    bosal = bench.user()
    (bosal.workspace / NOTES).write_text(lines_of(200))
    with Library(bosal, bench.model).launch() as library:
        for _ in range(size):
            library.turn(call("read_file", path=NOTES, limit=20), CHANGE)
    for what, pattern in (("KB of journal", "journal.db*"), ("KB of snapshots", "pack-*")):
        yield Reading(what, library.name, _kilobytes(_stored(bosal, pattern)))


CASES = Case(undo, (5_000, 50_000)), Case(small_files, (3_000, 30_000), runs=5), Case(storage, (10, 100))
