"""The input cost of one long task at real cache prices, with the history managed and not.

The scripted provider counts four bytes as a token. It bills as cached the whole of the last request if the new one
extends it, and otherwise only the tools and the system prompt. Its cache never expires.
Run it from the repository's root: python benchmarks/context_cost.py
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from bosal.engine.config import load
from bosal.engine.config.settings import Prices
from bosal.engine.records.messages import Usage
from support.harness import AUTO, Program, provider_environment, scratch_environment
from support.long_tasks import Provider, reads
from support.model_server import ModelServer

CASES = ((1_000_000, "rule"), (200_000, "model"), (65_536, "model"), (32_000, "model"), (32_000, "rule"))


def catalogue_prices(folder: Path, name: str) -> Prices:
    """Those for short requests: where long ones cost more, the unmanaged run is dearer than shown."""
    config = load({"cwd": folder, "model": name}, scratch_environment(folder) | {"ANTHROPIC_API_KEY": "unused"})
    prices = config.endpoint().prices_at(0, float("inf"))
    assert prices and prices.cache_read and prices.cache_write, f"the catalogue has no cache prices for {name}"
    return prices


def run(folder: Path, steps: int, window: int, selector: str) -> tuple[Provider, Usage]:
    (folder / "work").mkdir(parents=True)
    with ModelServer() as model:
        provider = Provider(model, window)
        provider.forgets = True
        provider.play(reads(folder / "work", steps, lines=60))
        bosal = Program(folder / "work", scratch_environment(folder / "home") | provider_environment(model))
        limits = ("--context-window-tokens", str(window), "--max-steps", str(steps + 1))
        task = bosal.start("-p", "Read the book", *AUTO, *limits, "--history-selector", selector)
        _, progress = task.communicate()
        assert task.returncode == 0 and not model.problems, progress[-2000:]
        return provider, sum(model.billed, Usage())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--model", default="claude-sonnet-4-5", help="whose prices to use")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        prices = catalogue_prices(Path(scratch), options.model)
        print(f"{options.steps} steps of 4 KB; {options.model}: {prices}")
        print("| Window | Selector | Trims | Manager's requests | Extend the last | Input tokens | Input cost |")
        for window, selector in CASES:
            provider, usage = run(Path(scratch) / f"{window}-{selector}", options.steps, window, selector)
            cost = usage.cache_read_tokens * prices.cache_read + usage.cache_write_tokens * prices.cache_write
            extended = provider.extended
            print(
                f"| {window:,} | {selector} | {extended.count(False)} | {len(provider.managed)} "
                f"| {sum(extended) / len(extended):.1%} | {usage.whole_input / 1e6:.1f} M | ${cost / 1e6:.2f} |"
            )


if __name__ == "__main__":
    main()
