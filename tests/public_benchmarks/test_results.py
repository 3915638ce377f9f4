import json

import pytest

from bosal.engine.records.base import UsageError

REPORT = {
    "schema_version": 2,
    "total_instances": 5,
    "resolved_instances": 1,
    "resolved_ids": ["a"],
    "unresolved_ids": ["b"],
    "empty_patch_ids": ["c"],
    "error_ids": ["d"],
    "incomplete_ids": ["e"],
}
EVAL = {
    "metrics": [{"mean": 0.25}],
    "reward_stats": {"reward": {"1.0": ["a__1"], "0.0": ["b__1", "b__2"]}},
    "exception_stats": {"ApiRateLimitError": ["a__2"]},
}
TRIAL = {"task_name": "a", "trial_name": "a__2", "verifier_result": {"rewards": {"reward": 1.0}}}


@pytest.fixture
def read(act, workspace):
    async def run(content, *words):
        (workspace / "result.json").write_text(json.dumps(content))
        return (await act("results", workspace, *words)).out

    return run


async def test_the_rate_is_of_the_whole_dataset(read):
    [score] = json.loads(await read(REPORT, "--json"))
    assert (score["metrics"], score["missing"], score["outcomes"]["error"]) == ({"resolved": 0.2}, 1, ["d"])
    assert "partial" in await read(REPORT)


async def test_a_job_keeps_its_own_figure_for_each_agent(read):
    evals = {"bosal__one__set": EVAL, "other__one__set": EVAL | {"metrics": [{"mean": 0.75}]}}
    printed = await read({"n_total_trials": 8, "stats": {"n_completed_trials": 8, "evals": evals}})
    assert "bosal__one__set, graded by harbor: mean 0.25\n" in printed
    assert "other__one__set, graded by harbor: mean 0.75\n" in printed
    assert "ApiRateLimitError  1" in printed
    assert "partial" not in printed


async def test_a_reward_that_harbor_voids_is_no_score(read):
    assert "harbor: reward 1\n" in await read(TRIAL)
    voided = TRIAL | {"reward_valid": False, "exception_info": {"exception_type": "ApiRateLimitError"}}
    assert "harbor: no score\n" in await read(voided)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (REPORT | {"schema_version": 3}, "schema 2"),
        (REPORT | {"resolved_instances": 4}, "disagree"),
        ({"n_total_trials": 2, "stats": {"n_completed_trials": 0, "evals": {}}}, "No trial"),
        ({"passed": 3, "failed": 0}, "no grader's result"),
    ],
)
async def test_no_score_comes_from_another_file(read, content, said):
    with pytest.raises(UsageError, match=said):
        await read(content)
