import os
import re

import pytest

from support.model_server import ModelServer
from support.wire_client import Talk


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch, tmp_path):
    for name in list(os.environ):
        if re.match(r"ANTHROPIC_|OPENAI_|AWS_|AZURE_|GOOGLE_|CLOUD_ML|SSL_CERT|.*_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
    assert server.problems == []


@pytest.fixture
async def talk(server):
    opened = []

    def open_talk(protocol, server=server, **endpoint):
        opened.append(Talk(server, protocol, **endpoint))
        return opened[-1]

    yield open_talk
    for one in opened:
        await one.client.close()
