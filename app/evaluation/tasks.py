"""A benchmark's tasks, and the file that holds them."""

import difflib
import os
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from bosal.app.evaluation.reading import read_json
from bosal.engine.records.base import Json, Record, UsageError
from bosal.engine.records.text import one_line
from bosal.engine.runtime.verifier import TIMEOUT

VERSION = 1

Word = Annotated[str, Meta(pattern=r"\A\s*[^\s\x00][^\x00]*\Z")]
Way = Literal["failed", "step_limit", "no_progress", "cost_limit", "unverified", "artifact", "verifier"]


class Task(Record, frozen=True, kw_only=True):
    id: Word
    category: str = ""
    prompt: Word
    fixture_repo: Word  # a folder; with `commit`, a git repository's folder or URL
    commit: Word | None = None
    allowed_tools: tuple[Word, ...] | None = None  # None: all
    step_budget: Annotated[int, Meta(ge=1, le=10**6)]
    expected_artifact: Word | None  # a path in the workspace
    verifier: Word | None  # None: the patch is judged elsewhere
    verifier_timeout: Annotated[float, Meta(gt=0, le=86_400)] = TIMEOUT
    protected: tuple[Word, ...] = ()  # patterns of further files that the verifier relies on
    responses: tuple[str | Json, ...] | None = None
    expect_failure: Way | bool | None = None
    expect_events: tuple[Json, ...] = ()
    plan: bool = False
    secrets: tuple[Word, ...] = ()
    then: tuple[Word, ...] = ()  # after the first turn: more prompts, `/undo`, `/resume` or `/new`

    def __post_init__(self) -> None:
        if self.expected_artifact:
            path = PurePosixPath(self.expected_artifact)
            if path.is_absolute() or ".." in path.parts or not path.parts:
                raise ValueError("expected_artifact must be a relative path within the workspace")

    @property
    def is_remote(self) -> bool:
        """Whether git reads `fixture_repo` as a URL, which has a colon before any slash."""
        return bool(self.commit) and ":" in self.fixture_repo.partition("/")[0]


class Benchmark(Record, frozen=True, omit_defaults=False):
    """The file. To write one, give it tasks as `msgspec.to_builtins` returns them."""

    tasks: list[Json]
    version: int = VERSION


def read_benchmark(path: Path, fixtures: Path | None = None) -> list[Task]:
    """Each local `fixture_repo` comes back as the absolute path of a folder."""
    benchmark = read_json(path, Benchmark, "a benchmark")
    if benchmark.version != VERSION:
        raise UsageError(f"{path} is of version {benchmark.version}, and this Bosal reads {VERSION}. Update Bosal.")
    if not benchmark.tasks:
        raise UsageError(f"{path} has no tasks. Add one to its `tasks`.")
    root = Path(os.path.realpath(fixtures or path.parent))
    tasks: dict[str, Task] = {}
    for number, fields in enumerate(benchmark.tasks, 1):
        try:
            task = _located(_checked(fields), root)
            if task.id in tasks:
                raise ValueError("an earlier task has the same id")
        except (ValueError, msgspec.ValidationError) as error:
            name = f" ({one_line(str(fields['id']))})" if "id" in fields else ""
            raise UsageError(f"{path}, task {number}{name}: {error}. Mend that task.") from None
        tasks[task.id] = task
    return list(tasks.values())


def _checked(fields: Json) -> Task:
    for name in fields.keys() - Task.__struct_fields__:
        # Notes of the author's own are welcome, but a misspelt field would silently change what is measured.
        for meant in difflib.get_close_matches(name, Task.__struct_fields__, 1, 0.85):
            raise ValueError(f"there is no field {name}, but there is {meant}")
    return msgspec.convert(fields, Task)


def _located(task: Task, root: Path) -> Task:
    if task.is_remote:
        return task
    if not (folder := Path(os.path.abspath(root / task.fixture_repo))).is_relative_to(root):
        raise ValueError(f"fixture_repo lies outside {root}, which --fixtures can move")
    if not os.path.isdir(folder):
        raise ValueError(f"fixture_repo names {folder}, which is not a folder; --fixtures says where to look")
    return msgspec.structs.replace(task, fixture_repo=os.path.realpath(folder))
