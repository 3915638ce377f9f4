"""What resuming a 2,000-step conversation costs beside a 200-step one, through the installed program.

Run it from the repository's root: python benchmarks/resume.py
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.harness import AUTO, Program, provider_environment, scratch_environment
from support.long_tasks import Provider, reads
from support.model_server import ModelServer

STEPS = (200, 2000)
OPTIONS = (*AUTO, "--context-window-tokens", "32000", "--max-steps", "5000")


def prepare(folder: Path, steps: int, model: ModelServer, provider: Provider) -> Program:
    (folder / "work").mkdir(parents=True)
    bosal = Program(folder / "work", scratch_environment(folder / "home") | provider_environment(model))
    provider.play(reads(bosal.workspace, steps, lines=30))
    task = bosal.start("-p", "Read the book", *OPTIONS)
    _, progress = task.communicate()
    assert task.returncode == 0, progress[-2000:]
    shutil.copytree(folder / "home", folder / "saved")
    return bosal


def resume(bosal: Program, compacted: bool) -> tuple[float, float]:
    """CPU and wall milliseconds of one more turn on the conversation as it was saved."""
    folder = bosal.workspace.parent
    shutil.rmtree(folder / "home")
    shutil.copytree(folder / "saved", folder / "home")
    # Whether a turn begins by trimming depends on where the last one stopped, so both sizes are made to do the same.
    window = "16000" if compacted else "64000"
    started = time.perf_counter()
    process = bosal.start(
        "-c", "-p", "Sum it up", *AUTO, "--context-window-tokens", window, "--history-selector", "rule"
    )
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    _, progress = process.communicate()
    assert status == 0 and ("Trimmed" in progress) == compacted, progress
    return (usage.ru_utime + usage.ru_stime) * 1000, wall * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--keep", type=Path, help="a new folder to work in, which stays for profiling")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
        provider = Provider(model, window=None)
        provider.forgets = True
        programs = [prepare((options.keep or Path(scratch)) / str(steps), steps, model, provider) for steps in STEPS]
        for compacted in (False, True):
            runs = [[resume(bosal, compacted) for bosal in programs] for _ in range(options.runs)]
            print("The turn begins by trimming:" if compacted else "The history passes untouched:")
            for at, unit in enumerate(("ms of CPU", "ms")):
                short, long = (statistics.median(run[which][at] for run in runs) for which in (0, 1))
                print(f"  {short:.0f} against {long:.0f} {unit}: {long / short:.2f} times")


if __name__ == "__main__":
    main()
