"""Two calls that overlap in time, with neither inside the other, both see what changes meanwhile."""

import asyncio
import os
import subprocess

from bosal.engine.records.commands import Undo
from support.cast import Cast
from support.model_server import call, say


async def test_a_change_that_a_worker_saw_too_is_undone_once(agent, model, workspace, environ, tmp_path):
    (workspace / "a.txt").write_text("zero\n")
    subprocess.run(["git", "init", "-q"], cwd=workspace, env=environ, check=True)
    for gate in (begun := tmp_path / "begun", ended := tmp_path / "ended", spawn := tmp_path / "spawn"):
        os.mkfifo(gate)
    Cast(model)(
        BOSS=[
            call("shell", command="echo one >> a.txt"),
            call("worker_spawn", task="WORKER", write=True),
            call("shell", command=f"echo > {spawn}; read < {begun}; echo two >> a.txt"),
            call("shell", command=f"echo > {ended}"),
            call("worker_wait"),
            call("shell", command="echo three >> a.txt"),
            say("Done."),
        ],
        WORKER=[
            call("shell", command=f"read < {spawn}"),
            call("shell", command=f"echo > {begun}; read < {ended}"),
            say("Done."),
        ],
    )
    assert (await asyncio.wait_for(agent.turn(text="BOSS"), 60)).status == "done"

    await agent.send(Undo())

    assert (workspace / "a.txt").read_text() == "zero\n"
