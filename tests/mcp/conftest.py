import asyncio
import json
import socket
import sys
import threading
from pathlib import Path

import pytest

from bosal.app.plain import report_lines
from bosal.app.slash.registry import run_command

HERE = Path(__file__).parent


class Setup:
    """The user's servers."""

    def __init__(self, home, folder):
        self.home, self.folder, self.entries = home / "bosal", folder, {}
        self.home.mkdir(exist_ok=True)
        self.wait(100)

    def wait(self, seconds):
        (self.home / "config.toml").write_text(f"mcp = {{ config = 'servers.json', wait = {seconds} }}")

    def add(self, name, **entry):
        self.entries[name] = entry
        (self.home / "servers.json").write_text(json.dumps({"mcpServers": self.entries}))

    def bare(self, name="bare", tools=("echo",), **more):
        self.tools(name, tools)
        words = ["-S", str(HERE / "bare_server.py"), str(self.folder / name)]
        self.add(name, command=sys.executable, args=words, **more)
        return self.folder / name

    def tools(self, name, tools):
        (self.folder / name).mkdir(exist_ok=True)
        whole = [
            each if isinstance(each, dict) else {"name": each, "inputSchema": {"type": "object"}} for each in tools
        ]
        (self.folder / name / "tools.json").write_text(json.dumps(whole))


@pytest.fixture
def servers(home, tmp_path_factory):
    return Setup(home, tmp_path_factory.mktemp("servers"))


@pytest.fixture
def offered(model):
    return lambda n=-1: [tool["name"] for tool in model.requests[n]["tools"] if tool["name"].startswith("mcp_")]


class Surface:
    def __init__(self, agent):
        self.agent, self.told = agent, asyncio.Queue()
        self.tell = self.draft = self.told.put_nowait

    async def show(self, report):
        self.tell("\n".join(report_lines(report)))

    async def __call__(self, line):
        self.conversation = await self.agent.open()
        await run_command(self, line)
        return await self.told.get()


@pytest.fixture
def slash(agent):
    return Surface(agent)


@pytest.fixture(scope="module")
def host():
    """Serves `make(url)`, an ASGI app, on loopback, and returns that URL."""
    import uvicorn

    running = []

    def serve(make):
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(make(url), log_config=None, timeout_graceful_shutdown=1))
        running.append((server, threading.Thread(target=server.run, args=([listener],), daemon=True)))
        running[-1][1].start()
        return url

    yield serve
    for server, _ in running:
        server.should_exit = True
    for _, thread in running:
        thread.join()
