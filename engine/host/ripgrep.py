"""Lists and searches files with ripgrep."""

import asyncio
import os
import re
import sys
from pathlib import Path

from bosal.engine.host import process
from bosal.engine.host.paths import has_sensitive_name, is_hidden
from bosal.engine.host.policy import Policy
from bosal.engine.records.base import BosalError, Record, encodable

_TIMEOUT = 60
_OUTPUT_LIMIT = 128 << 20  # the names of about two million files


class BadPattern(BosalError):
    """The pattern is no regular expression that ripgrep takes. The message is ripgrep's reason."""


class Counts(Record, frozen=True):
    matches: dict[str, int]  # matching lines by relative path, sorted by path
    skipped: list[str]  # files with sensitive names, whether or not they match
    searched: int


class Hit(Record, frozen=True):
    path: str
    line: int
    column: int  # of the first match, in bytes from 0
    text: bytes


def find() -> Path:
    """An `rg` on PATH, else the one installed with Bosal."""
    import sysconfig

    # A relative entry of PATH would run a program out of the workspace.
    for folder in (*os.get_exec_path(), os.path.dirname(sys.executable), sysconfig.get_path("scripts")):
        program = Path(folder, "rg")
        if program.is_absolute() and os.access(program, os.X_OK) and program.is_file():
            return program
    raise BosalError("ripgrep (rg) was not found. Install it with your package manager, or install Bosal again.")


async def workspace_files(policy: Policy) -> list[str]:
    """The workspace's files, relative and sorted, without those that are ignored or have undecodable names."""
    return [name for name in await files(policy, policy.root) if encodable(name) == name]


async def files(policy: Policy, folder: Path, glob: str = "") -> list[str]:
    """The files under a folder, relative to it and sorted."""
    names = await _walk(policy, folder, glob, ["--files"], "\0")
    names.sort()
    return names


async def count(policy: Policy, folder: Path, glob: str, pattern: list[str], most: int) -> Counts:
    """Counts up to `most` matching lines in each file under a folder. `pattern` comes from `matching`."""
    # Files without a match are listed too: to name a skipped file only when it matches would give its content away.
    options = ["--count", "--include-zero", f"--max-count={most}", *pattern]
    entries = await _walk(policy, folder, glob, options, "\n")
    matches, skipped = {}, []
    for entry in entries:
        name, _, number = entry.partition("\0")
        if has_sensitive_name(name):
            skipped.append(name)
        elif number != "0":
            matches[name] = int(number)
    return Counts(dict(sorted(matches.items())), sorted(skipped), len(entries))


async def lines(folder: Path, names: list[str], pattern: list[str], most: int, longest: int) -> list[Hit]:
    """Up to `most` matching lines of each of these files, in order, each cut after `longest` characters."""
    options = ["--threads=1", "--text", "--with-filename", "--no-heading", "--line-number", "--column"]
    limits = [f"--max-count={most}", f"--max-columns={longest}", "--max-columns-preview"]
    output = await _run(folder, [*options, *limits, *pattern, "--", *(f"./{name}" for name in names)])
    return [
        Hit(os.fsdecode(name), int(line), int(column or 1) - 1, text.removesuffix(b"\r"))
        for name, line, column, text in re.findall(rb"\./([^\0]+)\0(\d+):(?:(\d+):)?([^\n]*)\n", output)
    ]


def matching(pattern: str, *, literal: bool = False) -> list[str]:
    return ["--crlf", *(["--fixed-strings"] if literal else []), f"--regexp={pattern}"]


async def _walk(policy: Policy, folder: Path, glob: str, options: list[str], end: str) -> list[str]:
    """Runs ripgrep over a folder, and returns its entries, each of which starts with a relative path."""
    walk = ["--hidden", "--glob=!.git"]
    # Inside a repository this flag would also apply ignore files from above its root.
    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        walk.append("--no-require-git")
    entries = await _entries(folder, walk, glob, options, end)
    # A folder of which everything is ignored, such as a virtual environment, was asked for on purpose.
    if not entries and not await _has_files(folder, walk):
        entries = await _entries(folder, [*walk, "--no-ignore-parent"], glob, options, end)
    if any(hidden.is_relative_to(folder) for hidden in policy.hidden):
        entries = [entry for entry in entries if not is_hidden(policy, os.path.join(folder, entry.partition("\0")[0]))]
    return entries


async def _entries(folder: Path, walk: list[str], glob: str, options: list[str], end: str) -> list[str]:
    async def listing(arguments: list[str], end: str) -> list[str]:
        text = os.fsdecode(await _run(folder, [*arguments, *walk, "--", "."]))
        # No name holds "/./", but one may hold a line feed or end in a dot.
        if end == "\n":
            return [f"{name}\0{number}" for name, number in re.findall(r"\./([^\0]+)\0(\d+)", text)]
        return text[2:-1].split("\0./") if text else []

    # A --glob overrides ignore files. A file type does not, but sees only the name, and cannot hold a colon.
    name = glob.removeprefix("**/")
    if not glob:
        return await listing(options, end)
    if not re.search("[/:]|^!", name):
        return await listing([*options, f"--type-add=wanted:{name}", "--type=wanted"], end)
    entries, allowed = await asyncio.gather(listing([*options, f"--glob={glob}"], end), listing(["--files"], "\0"))
    unignored = set(allowed)
    return [entry for entry in entries if entry.partition("\0")[0] in unignored]


async def _has_files(folder: Path, walk: list[str]) -> bool:
    return (await _start(folder, ["--files", "--quiet", *walk, "--", "."])).status == 0


async def _start(folder: Path, arguments: list[str]) -> process.Finished:
    argv = [str(find()), "--no-config", "--no-messages", "--no-ignore-messages", "--null", *arguments]
    return await process.run(argv, cwd=folder, timeout=_TIMEOUT, limit=_OUTPUT_LIMIT)


async def _run(folder: Path, arguments: list[str]) -> bytes:
    done = await _start(folder, arguments)
    if done.truncated or done.status not in (0, 1, 2):
        raise BosalError("There are too many files to go through. Give a narrower path.")
    # With --no-messages, an unreadable file gives status 2 too, but says nothing.
    problem = done.stderr.decode(errors="replace").strip().removeprefix("rg: ")
    if done.status == 2 and problem:
        if problem.startswith("regex parse error"):
            raise BadPattern(next((line for line in problem.split("\n") if line.startswith("error")), "error"))
        raise BosalError(f"{problem[:300]}\nCorrect the pattern or the glob, and try again.")
    return done.stdout
