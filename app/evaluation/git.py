"""Runs git for an evaluation."""

import asyncio
import contextlib
from collections.abc import Mapping
from pathlib import Path

from bosal.engine.records.base import BosalError
from bosal.engine.records.text import one_line


async def git(folder: Path, environ: Mapping[str, str], *words: str, stdin: bytes = b"", ok: int = 0) -> bytes:
    """Returns its output. `ok` is a status besides 0 that is no failure."""
    pipe = asyncio.subprocess.PIPE
    try:  # in a session of its own, or Ctrl-C would pass for a failure of git's
        process = await asyncio.create_subprocess_exec(
            "git", *words, cwd=folder, env=environ, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except FileNotFoundError as error:
        raise BosalError(f"Cannot find {error.filename}. Evaluation needs git on PATH.") from None
    try:
        out, errors = await process.communicate(stdin)
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        raise
    if process.returncode not in (0, ok):
        raise BosalError(f"git {words[0]} failed: {one_line(errors.decode(errors='replace'), 400)}")
    return out
