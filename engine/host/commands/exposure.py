"""Which of the files that a command reads are not the model's to see unasked."""

import asyncio
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from bosal.engine.host import process, ripgrep
from bosal.engine.host.commands.ground import Ground
from bosal.engine.host.commands.repository import ask_git, is_harmless, top_of
from bosal.engine.host.commands.uses import Reading, Survey
from bosal.engine.host.commands.words import UNKNOWN
from bosal.engine.host.paths import has_sensitive_name, is_hidden, is_sensitive
from bosal.engine.host.sandbox import find_program
from bosal.engine.records.base import BosalError

_TIMEOUT = 5


class Exposure(Struct):
    """The first path of each kind."""

    denied: str = ""
    secret: str = ""
    outside: str = ""
    unsure: bool = False  # there may be files that were not looked at


def holds_credentials(path: str, ground: Ground) -> bool:
    """For a real path. The places in the home folder count too, since a workspace may include them."""
    return is_sensitive(Path(path)) or f"{path}/".startswith(ground.private)


async def exposure(reading: Reading, ground: Ground, denied: Callable[[str], bool] | None) -> Exposure:
    found = Exposure()

    def look(paths: Iterable[str], *, opened: bool, bounded: bool = True) -> None:
        for named in paths:
            real = ground.real(named)
            if denied and (denied(real) or denied(os.path.normpath(named))):
                found.denied = found.denied or real
            if bounded and (not ground.within(real) or is_hidden(ground.policy, real)):
                found.outside = found.outside or real
            if opened and not found.secret and not os.path.isdir(real):
                found.secret = named if has_sensitive_name(named) or holds_credentials(real, ground) else ""

    def look_at_many(paths: list[str], suspects: list[str]) -> None:
        guarded = tuple(place for place in ground.private if ground.within(place))
        odd = (p for p in paths if has_sensitive_name(p) or f"{p}/".startswith(guarded) or (denied and denied(p)))
        look((*odd, *suspects), opened=True)

    look(reading.contents, opened=True)
    look(reading.names, opened=False)
    look(filter(os.path.lexists, reading.mentions), opened=True, bounded=False)
    for survey in reading.surveys:
        if found.outside and not denied:
            break
        if (listed := await _survey(survey, ground)) is None:
            found.unsure = True
        elif any(listed):
            await asyncio.to_thread(look_at_many, *listed)
    return found


async def _survey(survey: Survey, ground: Ground) -> tuple[list[str], list[str]] | None:
    """All the files, and those among them that need a close look. None if they cannot be told."""
    if any(UNKNOWN in word for word in (survey.folder, *survey.names, *survey.objects, *survey.stored)):
        return None
    base = folder = os.path.realpath(survey.folder)
    if survey.starts and not any(os.path.isdir(os.path.join(folder, start)) for start in survey.starts):
        return [], []
    if survey.program == "git":
        if not await is_harmless(folder, ground) or await _names_an_object(survey, ground):
            return None
        base = top_of(folder) or folder if survey.from_top else folder
    lists = await asyncio.gather(*(_list(survey, words, ground) for words in (survey.names, survey.keys)))
    if lists[0] is None or lists[1] is None:
        return None
    names, keys = (
        [os.path.normpath(os.path.join(base, name)) if ".." not in name else os.path.join(base, name) for name in each]
        for each in (list(filter(survey.wanted, found or ())) for found in lists)
    )
    if survey.program == "git" and not survey.keys:  # of a link, git shows only where it leads
        names = [name for name in dict.fromkeys(names) if not os.path.islink(name) or has_sensitive_name(name)]
    stored = [os.path.join(folder if name.startswith(("./", "../")) else base, name) for name in survey.stored]
    # Behind a link, a file's name says nothing of where it lies.
    linked = survey.follows or any(
        os.path.realpath(p := os.path.join(folder, s)) != os.path.normpath(p) for s in survey.starts
    )
    return names, stored + (names if linked or not survey.keys else keys)


async def _names_an_object(survey: Survey, ground: Ground) -> bool:
    words = [part for word in survey.objects for part in word.replace("...", "..").split("..") if part]
    if not words or top_of(os.path.realpath(survey.folder)) is None:
        return False
    asked = os.fsencode("".join(f"{word}\n{word}^{{}}\n" for word in words))
    done = await ask_git(ground, survey.folder, "cat-file", "--batch-check=%(objecttype)", stdin=asked)
    return not done or any(kind in survey.refused for kind in os.fsdecode(done.stdout).split("\n"))


async def _list(survey: Survey, words: list[str], ground: Ground) -> list[str] | None:
    if not words:
        return []
    if survey.program == "git":
        done = await ask_git(ground, survey.folder, *words)
        if (
            done
            and done.status > 1
            and not done.stderr.startswith((b"fatal: ambiguous", b"fatal: bad", b"fatal: your"))
        ):
            return None
    else:
        try:
            program = find_program("rg", ground.environ, ground.policy.folders) or str(ripgrep.find())
            if ground.within(program) or ground.supplies("RIPGREP_CONFIG_PATH"):
                return None
            done = await process.run([program, *words], cwd=survey.folder, env=ground.environ, timeout=_TIMEOUT)
        except BosalError:
            return None
        if done.status > 2 or (done.status == 2 and done.stderr):
            return None
    return [name.lstrip("\n") for name in os.fsdecode(done.stdout).split("\0")] if done and not done.truncated else None
