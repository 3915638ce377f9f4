import socket
import threading

import pytest

from support.mcp_user import Setup, Surface


@pytest.fixture
def servers(home, tmp_path_factory):
    return Setup(home, tmp_path_factory.mktemp("servers"))


@pytest.fixture
def offered(model):
    return lambda n=-1: [tool["name"] for tool in model.requests[n]["tools"] if tool["name"].startswith("mcp_")]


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
