"""The gateway under load and faults: who got an answer, how fast events were acknowledged, and its memory.

Run it from the repository's root: python benchmarks/gateway.py
An open conversation holds its history. To see memory apart from that, add: --kills 0 --rounds 80 --turns 5
"""

import argparse
import contextlib
import resource
import statistics
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import feishu_trial
from support.feishu import Feishu
from support.feishu_gateway import Gateway
from support.harness import Program, provider_environment, scratch_environment
from support.model_server import ModelServer

SIZES = {"chats": 50, "rounds": 20, "kills": 3, "seed": 1, "turns": 0}


def measure(transport: str, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model, contextlib.closing(Feishu()) as feishu:
        (workspace := Path(scratch, "work")).mkdir()
        program = Program(workspace, scratch_environment(Path(scratch, "home")) | provider_environment(model))
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        gateway = Gateway(program, feishu, feishu_trial.people(options.chats)).start(transport=transport)
        try:
            trial = feishu_trial.run(gateway, model, **{name: getattr(options, name) for name in SIZES})
        finally:
            gateway.process.kill()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert not model.problems + feishu.problems, model.problems + feishu.problems
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    centiles = statistics.quantiles(trial.acknowledged, n=100, method="inclusive")
    faults = ", ".join(f"{number} {name}" for name, number in trial.faults.items() if name)
    print(f"{transport}: {options.chats * options.rounds:,} messages, {trial.repeats} repeats, {options.kills} kills")
    print(f"  sends met: {faults}")
    print(f"  answered {trial.answered}, told of a kill {trial.cut}, listed for the operator {trial.listed}")
    median, high, longest = (1000 * seconds for seconds in (centiles[49], centiles[98], max(trial.acknowledged)))
    print(f"  acknowledged in {median:.0f} ms (median), {high:.0f} ms (99%), {longest:.0f} ms (longest)")
    lives = (" ".join(f"{size / 2**20:.0f}" for _, size in life) for _, life in groupby(trial.memory, lambda m: m[0]))
    print(f"  resident MiB after each round, with | for a kill: {' | '.join(lives)}")
    print(f"  {cpu:.1f} s of CPU in {time.perf_counter() - began:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transport", choices=("websocket", "webhook"), action="append")
    for name, default in SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    for transport in options.transport or ("websocket", "webhook"):
        measure(transport, options)


if __name__ == "__main__":
    main()
