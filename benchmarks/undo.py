"""What snapshots cost. Run it from the project's root: `.venv/bin/python benchmarks/undo.py [RUNS]`."""

import asyncio
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from bosal.engine.agent import effects
from support.harness import AUTO, Driver, Program, provider_environment, scratch_environment
from support.model_server import ModelServer, call, say

SIZES = (3_000, 30_000)


def make_workspace(folder: Path, files: int) -> Path:
    """A git repository with 50 files of 1 KB in each folder."""
    for number in range(files):
        (inner := folder / f"part{number // 1000}" / f"module{number // 50}").mkdir(parents=True, exist_ok=True)
        (inner / f"file{number}.py").write_text(f"value_{number:06} = 1234\n" * 50)
    (folder / ".gitignore").write_text("build/\n")
    subprocess.run(["git", "init", "-q", folder], check=True, env=scratch_environment(folder.parent))
    return folder


def whole_runs(scratch: Path, model: ModelServer, runs: int) -> None:
    workspaces = {size: make_workspace(scratch / str(size), size) for size in SIZES}
    environ = scratch_environment(scratch) | provider_environment(model)
    times: dict[tuple[str, int], list[tuple[float, float]]] = defaultdict(list)
    for _ in range(runs):
        for size, workspace in workspaces.items():
            shutil.rmtree(scratch / "bosal" / "data", ignore_errors=True)
            for case in ("first turn", "later turn"):
                model.script(call("shell", command="echo more >> notes.txt"), say("Done."))
                began, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
                Program(workspace, environ)("-p", "Go", *AUTO).check_returncode()
                cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
                times[case, size].append((time.perf_counter() - began, cpu))
    for case in ("first turn", "later turn"):
        for column, kind in enumerate(("wall", "CPU")):
            small, large = (median(run[column] for run in times[case, size]) * 1000 for size in SIZES)
            print(f"{case}, {kind}: {small:.0f} ms in 3,000 files, {large:.0f} ms in 30,000: {large / small:.2f} times")


async def snapshots_alone(workspace: Path, model: ModelServer, label: str) -> None:
    """The time in `before` and `after`, around commands that change nothing."""
    spent: list[tuple[float, float]] = []

    def timed(function):
        async def run(*arguments):
            began, cpu = time.perf_counter(), time.process_time()
            result = await function(*arguments)
            spent.append((time.perf_counter() - began, time.process_time() - cpu))
            return result

        return run

    plain = effects.before, effects.after
    effects.before, effects.after = map(timed, plain)
    agent = Driver(workspace, scratch_environment(workspace.parent) | provider_environment(model), model)
    await agent.turn(*(call("shell", command=f"sh -c 'echo {step}'") for step in range(21)), say("Done."))
    await agent.close()
    effects.before, effects.after = plain
    for column, kind in enumerate(("wall", "CPU")):
        first, *rest = ((a[column] + b[column]) * 1000 for a, b in zip(spent[::2], spent[1::2], strict=True))
        print(f"both snapshots, {label}, {kind}: {first:.1f} ms for the first command, {median(rest):.2f} ms later")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        scratch = Path(name).resolve()
        asyncio.run(snapshots_alone(make_workspace(scratch / "small", 20), model, "20 files"))
        whole_runs(scratch, model, int(sys.argv[1]) if sys.argv[1:] else 5)
        shutil.rmtree(scratch / "bosal" / "data")
        for size in SIZES:
            asyncio.run(snapshots_alone(scratch / str(size), model, f"{size:,} files"))


if __name__ == "__main__":
    main()
