"""Real source code, from the packages that are installed beside Bosal, and trees that are made of it."""

import itertools
import os
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .bench import Bench
from .interfaces import command

PACKAGES = Path(sysconfig.get_path("purelib"))
NEEDLE = "needle_in_the_tree"  # occurs once, in `NOTES`
NOTES = "notes.py"


@cache
def _names() -> list[Path]:
    return sorted(path for path in PACKAGES.rglob("*.py*") if path.suffix != ".pyc" and path.stat().st_size < 64_000)


def sources() -> Iterator[tuple[Path, str]]:
    """Without end: the packages come again and again, and a last line makes each file's content its own."""
    for copy in itertools.count():
        for path in _names():
            name = f"copy{copy}" / path.relative_to(PACKAGES)
            yield name, f"{path.read_text(errors='replace')}\n# {name}\n"


def code() -> Iterator[str]:
    """Lines, none of which would end a code fence."""
    lines = (line for _, text in sources() for line in text.splitlines())
    return (f"{line}\n" for line in lines if "```" not in line and line.isascii() and line.isprintable())


def text_of(size: int, lines: Iterator[str] | None = None) -> str:
    taken, lines = [], lines or code()
    while size > 0:
        taken.append(next(lines))
        size -= len(taken[-1])
    return "".join(taken)


def lines_of(count: int) -> str:
    return "".join(itertools.islice(code(), count))


def repository(bench: Bench, name: str, files: Iterator[tuple[Path, str]]) -> Path:
    def build(folder: Path) -> None:
        for path, text in (*files, (Path(".gitignore"), "build/\n"), (Path(NOTES), f"{NEEDLE} = 0\n")):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        # All goes into one pack, uncompressed, which is quick to write and makes no difference to `git status`.
        git = ("git", "-c", "core.bigFileThreshold=1", "-c", "core.compression=0", "-c", "gc.auto=0")
        for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "Add the packages")):
            command(bench.program(folder, bench.scratch), *words, program=git)
        os.sync()

    return bench.built(name, build)


def tree(bench: Bench, files: int) -> Path:
    return repository(bench, f"tree-{files}", itertools.islice(sources(), files))
