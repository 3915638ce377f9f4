"""The file tools, beside ripgrep."""

import os
from collections.abc import Iterator
from pathlib import Path

from support.harness import Program
from support.model_server import call

from .bench import Bench, Case
from .interfaces import Interface, command
from .measuring import Cost, Reading
from .sources import NEEDLE, NOTES, sources, text_of, tree


def _rg(bosal: Program, *words: str) -> Cost:
    """Its output is dropped, and the first run warms the disk's cache."""
    return [command(bosal, *words, program=("sh", "-c", 'exec rg "$@" >/dev/null', "rg")) for _ in range(2)][-1]


def _edit(interface: Interface, path: str) -> Cost:
    change = call("edit_file", path=path, old_text=f"{NEEDLE} = ", new_text=f"{NEEDLE} = {os.urandom(2).hex()}")
    return interface.turn(change, expect="(+1 -1)")


def files(bench: Bench, size: int) -> Iterator[Reading]:
    """List, search, read and edit in a tree of so many files, beside rg"""
    bosal = bench.user(tree(bench, size))
    calls = {
        "list": (call("list_files"), "files in all", _rg(bosal, "--files")),
        "list by glob": (call("list_files", pattern="*.pyi"), ".pyi", _rg(bosal, "--files", "-g*.pyi")),
        "search, one match": (call("search", pattern=NEEDLE), NOTES, _rg(bosal, "-n", NEEDLE, ".")),
        "search, many": (call("search", pattern=r"def \w+"), "first 100", _rg(bosal, "-n", r"def \w+", ".")),
        "read": (call("read_file", path=NOTES), NEEDLE, None),
    }
    for interface in bench.interfaces(bosal):
        with interface.launch():
            interface.turn()
            for what, (step, expect, baseline) in calls.items():
                yield Reading(what, interface.name, interface.turn(step, expect=expect), baseline)
            yield Reading("edit", interface.name, _edit(interface, NOTES))
            if interface.name == "tui":
                began = interface.now()
                interface.type("@", ".gitignore")
                yield Reading("@, the first list", "tui", interface.since(began), calls["list"][2])
                yield Reading("@, a key", "tui", interface.each_key("client_session"))


def large_file(bench: Bench, size: int) -> Iterator[Reading]:
    """Read, search and edit a file of so many megabytes, beside rg"""

    def build(folder: Path) -> None:
        text = text_of(size * 10**6, (text for _, text in sources()))
        (folder / "large.py").write_text(f"{text}{NEEDLE} = 0\n", newline="\n")

    bosal = bench.user(folder := bench.built(f"file-{size}", build))
    last, baseline = (folder / "large.py").read_bytes().count(b"\n"), _rg(bosal, "-n", NEEDLE, "large.py")
    calls = {
        "read its start": (call("read_file", path="large.py"), "import"),
        "search": (call("search", pattern=NEEDLE, path="large.py"), f":{last}:"),
        "read its end": (call("read_file", path="large.py", offset=last - 20), NEEDLE),
    }
    for interface in bench.interfaces(bosal):
        with interface.launch():
            interface.turn()
            for what, (step, expect) in calls.items():
                yield Reading(what, interface.name, interface.turn(step, expect=expect), baseline)
            yield Reading("edit", interface.name, _edit(interface, "large.py"))


CASES = Case(files, (5_000, 50_000)), Case(large_file, (10, 100))
