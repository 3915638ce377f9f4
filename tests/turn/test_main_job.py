"""From a failing test to a passing one, through the real program."""

import subprocess

import pytest

from support.harness import AUTO
from support.model_server import PROTOCOLS
from support.sample import BUG_FIX, make_sample


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_fixes_a_bug_and_leaves_nothing_of_its_own(bosal, model, workspace, environ):
    make_sample(workspace, environ)
    model.script(*BUG_FIX)

    run = bosal("--no-tui", "Fix the failing test", *AUTO)

    assert (run.returncode, run.stdout) == (0, "Fixed `add`.\n"), run.stderr
    first_run, source, _, second_run = model.results()
    assert "FAILED" in first_run and "a - b" in source and "OK" in second_run
    status = subprocess.check_output(["git", "status", "--porcelain", "--ignored"], cwd=workspace, text=True)
    assert status == " M calc.py\n"
    assert "calc.py" in run.stderr
