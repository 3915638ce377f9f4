"""What a case works with: scratch folders, and a scripted model."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bosal.engine.records.messages import Usage
from support.harness import AUTO_OPTIONS, Program, provider_environment, scratch_environment
from support.model_server import Handler, ModelServer, Step

from .interfaces import INTERFACES, Interface
from .measuring import Reading

# As variables, so that all commands and interfaces have the same settings, and one run caches them for the others.
UNASKED = {f"BOSAL_{name.upper()}": value for name, value in (AUTO_OPTIONS | {"history_selector": "rule"}).items()}


class _Paced(Handler):
    def frame(self, event: dict) -> bytes:
        if self.server.pace:
            self.wfile.flush()
            time.sleep(self.server.pace)
        return Handler.frame(event)


class Model(ModelServer):
    """Reports the size of each request, as a provider does."""

    pace = 0.0  # seconds between the events of a stream

    def _concrete(self, step: Step, request: dict) -> Step:
        return super()._concrete(replace(step, usage=Usage(len(self.bodies[-1]) // 4, 20)), request)


class Bench(contextlib.ExitStack):
    def __init__(self, folder: Path, through: list[str]) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.through = folder, through
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        self.model = self.enter_context(Model(_Paced))

    def built(self, name: str, build: Callable[[Path], object]) -> Path:
        """A folder that is built once for all cases."""
        folder, mark = self.folder / name, self.folder / f"{name}.built"
        if not mark.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            mark.touch()
        return folder

    def program(self, workspace: Path, home: Path) -> Program:
        workspace.mkdir(exist_ok=True)
        home.mkdir(exist_ok=True)
        environ = scratch_environment(home) | provider_environment(self.model)
        return Program(workspace, environ | UNASKED)

    def user(self, workspace: Path | None = None, like: Path | None = None, window: int = 0) -> Program:
        """Has a new home, or a copy of one. The user before is gone."""
        for name in ("home", "work"):
            shutil.rmtree(self.scratch / name, ignore_errors=True)
        if like:
            shutil.copytree(like, self.scratch / "home")
        bosal = self.program(workspace or self.scratch / "work", self.scratch / "home")
        if window:
            bosal.environ["BOSAL_CONTEXT_WINDOW_TOKENS"] = str(window)
        assert bosal("trust", "--revoke").returncode == 0  # fills the cache of settings, as any earlier run has
        return bosal

    def interfaces(self, bosal: Program, *names: str) -> Iterator[Interface]:
        """Those named, or all, as far as they are wanted. None has been launched."""
        return (INTERFACES[name](bosal, self.model) for name in names or INTERFACES if name in self.through)


class Case(NamedTuple):
    run: Callable[[Bench, int], Iterator[Reading]]
    sizes: tuple[int, int]
    runs: int = 1

    @property
    def name(self) -> str:
        return self.run.__name__.replace("_", "-")

    @property
    def about(self) -> str:
        return self.run.__doc__
