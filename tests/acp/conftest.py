"""An editor made of the ACP project's client library, which drives the installed program."""

import asyncio
import contextlib
import shutil

import acp
import pytest
import pytest_asyncio
from acp import schema

from support.harness import BOSAL, KEY, scratch_environment


class Request:
    """A request for permission, which stays open until the test answers it."""

    def __init__(self, call, options):
        self.call, self.options = call, {option.name: option for option in options}
        self.outcome = asyncio.get_running_loop().create_future()

    def pick(self, name):
        self.outcome.set_result(schema.AllowedOutcome(option_id=self.options[name].option_id))

    def cancel(self):
        self.outcome.set_result(schema.DeniedOutcome())


class Thread:
    """What the editor holds of one session."""

    def __init__(self, editor, name):
        self.editor, self.id = editor, name
        self.updates, self.requests, self.changed = [], asyncio.Queue(), asyncio.Event()

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    @property
    def calls(self):
        calls = {}
        for update in self.updates:
            if update.session_update == "tool_call":
                assert update.tool_call_id not in calls
                calls[update.tool_call_id] = update
            elif update.session_update == "tool_call_update":
                changes = {name: getattr(update, name) for name in update.model_fields_set}
                calls[update.tool_call_id] = calls[update.tool_call_id].model_copy(update=changes)
        return list(calls.values())

    def prompt(self, *parts):
        """A task that gives the stop reason."""

        async def stop_reason():
            blocks = [schema.TextContentBlock(text=part) if isinstance(part, str) else part for part in parts]
            return (await self.editor.agent.prompt(session_id=self.id, prompt=blocks)).stop_reason

        return asyncio.create_task(stop_reason())

    async def cancel(self):
        await self.editor.agent.cancel(session_id=self.id)

    async def close(self):
        await self.editor.agent.close_session(session_id=self.id)
        del self.editor.threads[self.id]

    async def until(self, condition):
        while not condition():
            self.changed.clear()
            await self.changed.wait()


class Editor:
    def __init__(self, home):
        self.home, self.environ, self.threads = home, scratch_environment(home), {}
        self.settings = home / "bosal" / "config.toml"
        self.exits, self.process = contextlib.AsyncExitStack(), None

    async def start(self):
        errors = self.exits.enter_context((self.home / "stderr").open("w"))
        words = ("acp", "--sandbox", "off", "--final-readiness", "off")
        spawned = acp.spawn_agent_process(
            self, BOSAL, *words, env=self.environ, cwd=self.home, transport_kwargs={"stderr": errors}
        )
        self.agent, self.process = await self.exits.enter_async_context(spawned)
        self.greeting = await self.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)

    def configure(self, text):
        with self.settings.open("a") as file:
            file.write(text)

    async def new(self, workspace, mode=None, servers=()):
        opened = await self.agent.new_session(cwd=str(workspace), mcp_servers=list(servers))
        thread = self.threads[opened.session_id] = Thread(self, opened.session_id)
        thread.modes = opened.modes
        if mode:
            await self.agent.set_session_mode(session_id=thread.id, mode_id=mode)
        return thread

    async def load(self, workspace, name):
        thread = self.threads[name] = Thread(self, name)
        await self.agent.load_session(cwd=str(workspace), session_id=name, mcp_servers=[])
        return thread

    async def session_update(self, session_id, update, **_):
        self.threads[session_id].updates.append(update)
        self.threads[session_id].changed.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        thread, request = self.threads[session_id], Request(tool_call, options)
        assert tool_call.tool_call_id in (call.tool_call_id for call in thread.calls)
        thread.requests.put_nowait(request)
        return schema.RequestPermissionResponse(outcome=await request.outcome)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _editor(tmp_path_factory):
    """Tests share the agent's process, since importing the protocol's package costs more than they do."""
    editor = Editor(tmp_path_factory.mktemp("home"))
    async with editor.exits:
        yield editor


@pytest_asyncio.fixture(loop_scope="session")
async def editor(_editor, model):
    """Each session reads the settings anew, so each test has its own model."""
    editor = _editor
    shutil.rmtree(editor.settings.parent, ignore_errors=True)
    editor.settings.parent.mkdir()
    editor.settings.touch(0o600)
    editor.configure(
        f'provider = "test"\n[providers.test]\nprotocol = "anthropic"\nbase_url = "{model.url}"\nmodel = "scripted"\n'
        f'api_key = "{KEY}"\nprices = {{ input = 3.0, output = 15.0 }}\n'
    )
    if not editor.process or editor.process.returncode is not None:
        await editor.start()
    yield editor
    for thread in list(editor.threads.values()) if editor.process.returncode is None else ():
        with contextlib.suppress(acp.RequestError):  # it failed to load
            await thread.close()
    editor.threads.clear()
    assert (editor.home / "stderr").read_text() == ""


@pytest.fixture
def environ(editor):
    """The `bosal` and `agent` fixtures are then other terminals of the same user."""
    return editor.environ
