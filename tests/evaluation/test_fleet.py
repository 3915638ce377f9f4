"""Workers on a real Temporal server."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from support.model_server import call, held

pytestmark = pytest.mark.skipif(not shutil.which("temporal"), reason="needs `temporal`, which .ci/run installs")


@pytest.fixture
def temporal(environ, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    variables = environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    with subprocess.Popen(words, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout)  # it names its address once it serves
            yield "--temporal", f"127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_lost_task_is_held_and_not_repeated_until_asked(suite, bosal, solver, temporal):
    def worker():
        return bosal.start("eval", "worker", *temporal, "--allow-host-verifier", "--sandbox", "off")

    stuck = solver.instead["a"] = held(call("write_file", path="x", content=""))
    (large := suite.fixture.with_name("large")).mkdir()
    (large / "noise").write_bytes(os.urandom(2_000_000))
    suite.write(a={}, b={"verifier": "test -s README"}, c={}, large={"fixture_repo": "large"})
    words = (*temporal, "--cost-limit", "1")
    doomed, submitter = worker(), suite.start(*words, "--jobs", "1", "--lost-after", "5", "--task", "a")
    stuck.reached.wait()
    for process in (doomed, submitter):
        process.kill()

    others, words = [worker(), worker()], (*temporal, "--cost-limit", "2")
    run = suite.run(*words)
    results = suite.results
    assert run.returncode == 1 and "--rerun unknown" in run.stdout and sorted(solver.begun) == ["a", "b", "c"]
    assert [result["status"] for result in results.values()] == ["unknown", "done", "done", "error"]
    assert results["b"]["passed"] and "+ok" in results["b"]["patch"] and "commit" in results["large"]["reasons"][0]
    assert sum(attempt["share_nanousd"] for attempt in suite.artifact["attempts"]) <= 2 * 10**9
    assert results["a"]["charged_nanousd"] == 10**9

    suite.run(*words)
    assert len(solver.begun) == 3
    suite.run(*words, "--rerun", "unknown")
    assert solver.begun[3:] == ["a"] and suite.results["a"]["passed"] and suite.artifact["charged_nanousd"] > 10**9
    for process in others:
        process.send_signal(signal.SIGTERM)
    assert [bosal.finish(process).returncode for process in others] == [0, 0]
