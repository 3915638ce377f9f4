"""The headless program under the streams, locales and command lines that parents really give it."""

import json
import os
import select
import signal
import subprocess

import pytest

from support.harness import AUTO, BOSAL
from support.model_server import call, calls, say

needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has /dev/full")


def redirected(redirection):
    return ("/bin/sh", "-c", f'exec "$0" "$@" {redirection}', BOSAL)


@pytest.mark.parametrize(
    "redirection", [">&-", "2>&-", "<&- >&- 2>&-", pytest.param("2>/dev/full", marks=needs_full_device)]
)
def test_the_work_is_done_with_closed_streams(bosal, model, workspace, redirection):
    model.script(call("shell", command="echo hi"), call("write_file", path="new.txt", content="x"), say("Done."))
    assert bosal("-p", "Go", *AUTO, program=redirected(redirection)).returncode == 0
    assert (workspace / "new.txt").read_text() == "x"


@needs_full_device
@pytest.mark.parametrize("words", [["Go"], ["Go", "--output-format", "stream-json"], ["--help"]])
def test_output_that_cannot_be_written_is_a_plain_failure(bosal, model, words):
    model.fallback = say("Done.")
    run = bosal(*words, program=redirected(">/dev/full"))
    assert run.returncode == 1
    assert run.stderr == "bosal: Cannot write the output: No space left on device. Send it somewhere else.\n"


def test_a_non_blocking_pipe_is_read_to_its_end(bosal, model):
    model.script(say("Done."))
    theirs, ours = os.pipe()
    os.set_blocking(theirs, False)
    with open(ours, "wb", buffering=0) as pipe:
        pipe.write(b"first ")
        process = bosal.start("-p", "-", stdin=theirs)
        while process.poll() is None and select.select([theirs], [], [], 0)[0]:
            os.sched_yield()
        pipe.write(b"second")
    assert bosal.finish(process).returncode == 0
    assert os.get_blocking(theirs) and b"first second" in model.bodies[0]
    os.close(theirs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_wait_for_input_still_gives_the_result(bosal, number):
    process = bosal.start("-p", "--output-format", "json", stdin=subprocess.PIPE)
    process.stdin.write("x" * 2_000_000)  # more than a pipe holds, so Bosal is reading by now
    process.stdin.flush()
    process.send_signal(number)
    run = bosal.finish(process)
    assert (run.returncode, json.loads(run.stdout)["status"]) == (128 + number, "cancelled")


def test_a_stray_nul_is_text_but_binary_and_utf16_are_refused(bosal, model, workspace):
    model.script(say("Done."))
    assert bosal("-p", "Explain", input="log\0line").returncode == 0
    assert b"log\\u0000line" in model.bodies[0]
    for data in ("你好".encode("utf-16"), bytes(100)):
        (workspace / "input").write_bytes(data)
        run = bosal("-p", "Explain", program=redirected("<input"))
        assert run.returncode == 2 and "not UTF-8" in run.stderr


def test_words_after_a_double_dash_are_the_prompt(bosal, model):
    model.script(say("Done."))
    assert bosal("-p", "--", "--plan", "-x").stdout == "Done.\n"
    assert b"--plan -x" in model.bodies[0]


def test_an_ascii_locale_does_not_limit_prompts_paths_or_commands(bosal, model, workspace):
    model.script(calls(call("write_file", path="中.txt", content="文"), call("shell", command="cat 中.txt")), say("好"))
    run = bosal("-p", "写", *AUTO, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (run.stdout, (workspace / "中.txt").read_text()) == ("好\n", "文")
    assert "写".encode() in model.bodies[0] and "cat 中.txt" in run.stderr and "failed" not in run.stderr
