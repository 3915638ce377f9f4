"""Times the installed program. The script that imports it has put tests/ on the path."""

import os
import time

from support.harness import AUTO, Program


def timed(bosal: Program, request: str) -> tuple[float, float]:
    """CPU and wall milliseconds of a run of one request."""
    started = time.perf_counter()
    process = bosal.start("-p", request, *AUTO)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    _, progress = process.communicate()
    assert status == 0, progress
    return (usage.ru_utime + usage.ru_stime) * 1000, wall * 1000
