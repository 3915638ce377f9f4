"""One cost limit for a run, and going on after an interruption."""

import signal

import pytest

from support import billing
from support.model_server import call, held

LIVE = ("--allow-host-verifier", "--sandbox", "off", "--allowed-tools", "write_file")


def test_tasks_side_by_side_keep_one_limit(suite, model):
    def spendthrift(request):
        step = call("write_file", path=f"{len(model.requests)}.txt", content="")
        return type(step)(calls=step.calls, usage=billing.metered(request, 10**6))

    model.fallback, limit = spendthrift, 150_000_000
    suite.write(**{name: {"step_budget": 50} for name in "abcd"})
    run = suite.run(*LIVE, "--jobs", "3", "--cost-limit-nanousd", str(limit))

    assert run.returncode == 1 and "--rerun cost_limit" in run.stdout
    assert {result["status"] for result in suite.results.values()} == {"cost_limit"}
    assert limit / 2 < billing.bill(model.billed) == suite.artifact["charged_nanousd"] <= limit

    suite.run(*LIVE, "--rerun", "cost_limit", "--cost-limit-nanousd", str(2 * limit))
    assert limit < billing.bill(model.billed) == suite.artifact["charged_nanousd"] <= 2 * limit


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_and_still_counts_what_was_cut_off(suite, bosal, solver, model, leftovers, number):
    stuck = solver.instead["b"] = held(call("write_file", path="x", content=""))
    suite.write(a={}, b={}, c={})
    words = (*LIVE, "--cost-limit", "1")
    running = suite.start(*words)
    stuck.reached.wait()
    if number == signal.SIGKILL:
        assert "Another run is writing" in suite.run(*words).stderr
    running.send_signal(number)
    assert bosal.finish(running).returncode in (128 + number, -number)
    if number == signal.SIGINT:
        assert "this is an offline run" in suite.run("--offline", "--allow-host-verifier").stderr

    run = suite.run(*words)
    assert run.returncode == 0 and "1 of 3 tasks done" in run.stderr and solver.begun == ["a", "b", "b", "c"]
    assert billing.bill(model.billed) <= suite.artifact["charged_nanousd"] < billing.USD // 10
    assert suite.artifact["cost_nanousd"] < suite.artifact["charged_nanousd"] and not leftovers()


def test_a_finished_run_that_was_paid_for_is_kept(suite, solver):
    suite.write(a={})
    suite.run(*LIVE)
    first, name = suite.path.read_text(), suite.artifact["run"]
    suite.run(*LIVE)
    assert solver.begun == ["a", "a"] and suite.path.with_name(f"run.{name}.json").read_text() == first
