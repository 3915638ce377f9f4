"""The Harbor adapter's commands, with a local shell for the container."""

import subprocess

import pytest

from bosal.app.evaluation.public import container
from support.harness import BOSAL
from support.model_server import call, fail, say

INSTRUCTION = "--help me: it's `touch injected` $(touch injected)"


@pytest.fixture
def logs(tmp_path):
    (logs := tmp_path / "the logs").mkdir()
    (logs / "instruction.md").write_text(INSTRUCTION)
    return logs


async def work(workspace, environ, logs):
    async def execute(command):
        return subprocess.check_output(["sh", "-c", command], cwd=workspace, env=environ, text=True)

    await container.work(execute, BOSAL, str(logs / "instruction.md"), str(logs))


async def test_a_turn_runs_to_its_end_with_nobody_to_ask(workspace, environ, model, logs):
    (outside := workspace.parent / "outside").mkdir()
    model.script(call("ask_user", question="Which?"), call("shell", command=f"rm -rf {outside}"), say("Done."))
    await work(workspace, environ, logs)
    assert INSTRUCTION in str(model.requests[0]["messages"][0]["content"][0]["text"])
    assert "Decide yourself" in model.results()[0]
    assert not outside.exists()
    assert not (workspace / "injected").exists()
    spent = container.spending(logs)
    assert (spent["n_input_tokens"], spent["n_output_tokens"], spent["cost_usd"]) == (300, 60, None)

    events = logs / container.EVENTS
    events.write_text(events.read_text() + '{"type": "te')
    assert container.spending(logs) == {}


async def test_a_failure_reaches_harbor_with_its_cause(workspace, environ, model, logs):
    model.script(fail(401, "Invalid API key"))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        await work(workspace, environ, logs)
    assert "Invalid API key" in failure.value.stdout
    assert container.spending(logs)["metadata"]["status"] == "failed"
