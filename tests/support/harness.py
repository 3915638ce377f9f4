"""Two ways to drive Bosal in a scratch home: as the installed program, and as the engine in this process."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from bosal.engine.config import load
from bosal.engine.records.commands import Say
from bosal.engine.records.facts import CallFinished
from bosal.engine.runtime.engine import open_engine
from support.model_server import call, say

BOSAL = str(Path(sys.executable).with_name("bosal"))
KEY = "test-key-0123456789abcdef"
AUTO = ("--approval", "auto", "--sandbox", "off", "--final-readiness", "off")
AUTO_OPTIONS = {"approval": "auto", "sandbox": "off", "final_readiness": "off"}


def scratch_environment(home):
    """Nothing of the real environment but the search path, so no provider variable or proxy gets in."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    return {"PATH": path, "HOME": str(home), "BOSAL_HOME": str(home / "bosal"), "LANG": "C.UTF-8", **identity}


def provider_environment(model, protocol="anthropic"):
    return {
        "BOSAL_PROTOCOL": protocol,
        "BOSAL_BASE_URL": model.base_url(protocol),
        "BOSAL_MODEL": "scripted",
        "BOSAL_API_KEY": KEY,
    }


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        """The last line of stdout."""
        assert self.stdout, self.stderr
        return json.loads(self.stdout.rstrip("\n").rpartition("\n")[2])


class Program:
    """`bosal("-p", "task")` runs the program to its end; `bosal.start(...)` returns the running process."""

    def __init__(self, workspace, environ):
        self.workspace, self.environ, self.started = workspace, environ, []

    def start(self, *words, env=None, cwd=None, stdin=subprocess.DEVNULL, program=(BOSAL,)):
        environ = {name: value for name, value in (self.environ | (env or {})).items() if value is not None}
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        self.started.append(subprocess.Popen([*program, *words], cwd=cwd or self.workspace, env=environ, **pipes))
        return self.started[-1]

    def __call__(self, *words, input=None, **options):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        return self.finish(self.start(*words, stdin=stdin, **options), input)

    def finish(self, process, input=None):
        stdout, stderr = process.communicate(input, timeout=150)
        assert "Traceback" not in stderr, stderr
        return Finished(process.args, process.returncode, stdout, stderr)


class Driver:
    """The engine in this process. Set `options` and `environ` before first use, or call `restart`."""

    def __init__(self, workspace, environ, model):
        self.workspace, self.environ, self.model = workspace, environ, model
        self.options = dict(AUTO_OPTIONS)
        self.engine = self.conversation = None
        self._exits = contextlib.AsyncExitStack()

    async def open(self, resume=None):
        if self.conversation is None:
            config = load({"cwd": self.workspace, **self.options}, self.environ)
            self.engine = await self._exits.enter_async_context(open_engine(config))
            self.conversation = await (self.engine.resume(resume) if resume else self.engine.start())
        return self.conversation

    async def restart(self, **options):
        """Closes the engine, and resumes the same conversation in a new one."""
        name = self.conversation.id
        await self.close()
        self.options |= options
        return await self.open(name)

    async def close(self):
        await self._exits.aclose()
        self.conversation = None

    async def send(self, command):
        """Sends a command, and returns the outcome once the conversation rests."""
        await (await self.open()).send(command)
        return await self.conversation.settled()

    async def turn(self, *steps, text="Go"):
        self.model.script(*steps)
        return await self.send(Say(text))

    async def call(self, name, /, **arguments):
        """Has the model make one call in a turn of its own, and returns its CallFinished."""
        outcome = await self.turn(call(name, **arguments), say("Done."))
        assert outcome.status == "done", outcome
        return self.facts(CallFinished)[-1]

    def facts(self, *kinds):
        return [row.fact for row in self.conversation.state.rows if not kinds or isinstance(row.fact, kinds)]

    async def until(self, condition):
        """Waits until `condition(event)` holds for an event, past or to come, and returns that event."""
        async with contextlib.aclosing((await self.open()).watch()) as batches:
            async for events in batches:
                for event in events:
                    if condition(event):
                        return event
        raise AssertionError("the conversation was closed first")
