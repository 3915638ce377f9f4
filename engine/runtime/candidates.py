"""Makes the worktrees in which patches are tried. The user's repository is only read.

Each is a repository of its own with one commit, and no linked worktree, which would share branches, config and hooks.
"""

import hashlib
import os
import stat
from pathlib import Path

from bosal.engine.config import Config
from bosal.engine.host import process
from bosal.engine.host.sandbox import find_program
from bosal.engine.records.base import BosalError, Record, UsageError, encodable
from bosal.engine.records.text import one_line

_NO_FILE = (b"120000", b"160000")  # git's modes for a link and a submodule


class Refused(BosalError):
    """What git said."""


class Touched(Record, frozen=True):
    path: str
    special: bool  # it is or was a link or a submodule


async def check_out(config: Config, repository: Path, target: Path) -> str:
    """Fills the new folder `target` from the repository's HEAD, and returns that commit."""
    target.mkdir()
    try:
        listed = await _git(config, target, "ls-remote", "--", repository, "HEAD")
        if not listed:
            raise UsageError(f"{repository} has no commit to serve as the baseline. Commit, then try again.")
        hashing = "sha256" if len(listed.split()[0]) == 64 else "sha1"
        await _git(config, target, "init", "--template=", f"--object-format={hashing}")
        await _git(config, target, "fetch", "--depth=1", "--no-tags", "--", repository, "HEAD")
        await _git(config, target, "checkout", "--detach", "FETCH_HEAD")
        return (await _git(config, target, "rev-parse", "HEAD")).decode().strip()
    except Refused as error:
        raise BosalError(f"Git cannot copy the HEAD of {repository}: {error} Mend the repository.") from None


async def apply(config: Config, worktree: Path, patch: bytes) -> list[Touched]:
    """Stages the patch in a copy of a check-out. A rename touches both its paths. Raises `Refused`."""
    await _git(config, worktree, "update-index", "-q", "--refresh")
    await _git(config, worktree, "apply", "--index", "--whitespace=nowarn", stdin=patch)
    fields = (await _git(config, worktree, "diff-index", "--cached", "--no-renames", "-z", "HEAD")).split(b"\0")
    return [
        Touched(encodable(os.fsdecode(path)), any(mode in _NO_FILE for mode in modes[1:].split()[:2]))
        for modes, path in zip(fields[:-1:2], fields[1::2], strict=True)
    ]


def digest(worktree: Path) -> str:
    """Of every path, content, link and executable bit, ignored files included, but not of git's own folder."""
    whole = hashlib.sha256()
    for folder, inner, files in os.walk(worktree, onerror=_raise):
        inner[:] = sorted(name for name in inner if name != ".git" or folder != str(worktree))
        for path in sorted(Path(folder, name) for name in (*inner, *files)):
            mode, content = path.lstat().st_mode, b""
            if stat.S_ISLNK(mode):
                content = os.fsencode(os.readlink(path))
            elif stat.S_ISREG(mode):
                with path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest().encode()
            kind = stat.S_IFMT(mode) | mode & stat.S_IXUSR
            whole.update(b"%o %s\0%s\0" % (kind, os.fsencode(path.relative_to(worktree)), content))
    return whole.hexdigest()


def _raise(error: OSError) -> None:
    raise error


async def _git(config: Config, folder: Path, *words: str | Path, stdin: bytes = b"") -> bytes:
    """With none of the user's configuration or variables, so no hook or filter runs and nothing is downloaded."""
    if not (program := find_program("git", config.environ, (config.origin, config.workspace))):
        raise UsageError("Trying patches takes git. Install git, then try again.")
    env = {"GIT_CONFIG_NOSYSTEM": "1", "HOME": os.devnull, "LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "file"}
    env["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    argv = [program, "-c", "gc.auto=0", "-c", "maintenance.auto=false", *words]
    done = await process.run(argv, cwd=folder, env=env, stdin=stdin, timeout=None)
    if done.status:
        raise Refused(one_line(done.stderr.decode(errors="replace"), 300).rstrip(".") + ".")
    return done.stdout
