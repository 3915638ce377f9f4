"""A disk that really is full, and a data folder that really cannot be written."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import need_sandbox
from support.fuzzing import TORTURE


@pytest.mark.skipif(sys.platform != "linux", reason="the small disk is a tmpfs in a namespace")
@pytest.mark.parametrize("seed", range(304, 308 if TORTURE else 305))
@pytest.mark.parametrize("name", ["a full disk", "a read-only data folder"])
def test_a_disk_that_takes_nothing(tmp_path, name, seed, report):
    asyncio.run(need_sandbox())
    confined = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--cap-drop", "ALL"]
    confined += ["--size", str(48 << 20), "--tmpfs", disk := tmp_path / "disk"]
    trial = [sys.executable, "-m", "torture.disks", name, disk, str(seed), "12" if TORTURE else "1"]
    run = subprocess.run([*confined, *trial], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    report(name, json.loads(run.stdout))
