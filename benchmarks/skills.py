"""What routing among 1,000 skills adds to a start, through the installed program.

Run it from the repository's root: python benchmarks/skills.py
"""

import argparse
import random
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from timing import timed

from support.harness import Program, provider_environment, scratch_environment
from support.model_server import ModelServer, say

# Words are drawn by Zipf's law, so that, as in real text, a request's common ones are in every skill.
VOCABULARY = [f"word{rank}" for rank in range(1, 20_001)]
WEIGHTS = [1 / rank for rank in range(1, 20_001)]


def text(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(VOCABULARY, WEIGHTS, k=words))


def prepare(folder: Path, skills: int, model: ModelServer) -> Program:
    (folder / "work").mkdir(parents=True)
    rng = random.Random(1)
    for number in range(skills):
        (skill := folder / f"home/.claude/skills/skill-{number}").mkdir(parents=True)
        (skill / "references").mkdir()
        (skill / "references/more.md").write_text("More.")
        head = f"---\nname: skill-{number}\ndescription: {text(rng, 30)}\n---\n"
        (skill / "SKILL.md").write_text(head + text(rng, 1000))
    return Program(folder / "work", scratch_environment(folder / "home") | provider_environment(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--skills", type=int, default=1000)
    options = parser.parse_args()
    request = text(random.Random(2), 30)
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
        model.fallback = say("Done.")
        programs = [prepare(Path(scratch, str(skills)), skills, model) for skills in (0, options.skills)]
        bare, indexing = (timed(bosal, request)[1] for bosal in programs)
        runs = [[timed(bosal, request) for bosal in programs] for _ in range(options.runs)]
        assert model.bodies[-1].count(b"- skill-") == 5 and b"- skill-" not in model.bodies[-2]
    print(f"The first start, which indexes {options.skills:,} skills: {indexing:.0f} against {bare:.0f} ms")
    for at, unit in enumerate(("ms of CPU", "ms")):
        without, routed = (statistics.median(run[which][at] for run in runs) for which in (0, 1))
        print(f"Later starts: {routed:.0f} against {without:.0f} {unit}, {routed / without - 1:+.0%}")


if __name__ == "__main__":
    main()
