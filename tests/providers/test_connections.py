"""Keep-alive, proxies, certificates, and what is imported."""

import asyncio
import subprocess
import sys

import pytest

from support.model_server import PROTOCOLS, ModelServer, held, say
from support.tls import Secure, Tunnel
from support.wire_client import KEY


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_one_connection_serves_a_conversation(talk, server, protocol):
    chat = talk(protocol)
    for _ in range(3):
        await chat.ask(say("Yes."))
    assert len(server.connections) == 1


async def test_a_dropped_kept_alive_connection_is_retried_at_once(talk, server):
    def drop(request):
        server.drop_connections()
        return say("Lost.")

    chat = talk("chat")
    assert (await chat.failure(drop)).retry_after is None  # a new connection: the server is in trouble
    await chat.ask(say("Yes."))
    error = await chat.failure(drop)
    assert (error.fault, error.retry_after, error.maybe_billed) == ("transient", 0, True)


async def test_requests_run_side_by_side(talk, server):
    chat, slow = talk("chat"), held(say("Slow."))
    waiting = asyncio.create_task(chat.ask(slow))
    await asyncio.to_thread(slow.reached.wait)
    assert (await chat.ask(say("Quick."))).text == "Quick."
    slow.release.set()
    assert (await waiting).text == "Slow."


@pytest.fixture
def secure(tmp_path):
    with Secure(tmp_path) as server:
        yield server


async def test_an_unknown_certificate_is_refused_until_it_is_named(talk, secure, monkeypatch):
    error = await talk("chat", secure).failure(say("Yes."))
    assert (error.fault, error.maybe_billed, secure.requests) == ("rejected", False, [])
    assert "SSL_CERT_FILE" in str(error)
    monkeypatch.setenv("SSL_CERT_FILE", secure.certificate + ".missing")
    assert "SSL_CERT_FILE" in str(await talk("chat", secure).failure(say("Yes.")))
    monkeypatch.setenv("SSL_CERT_FILE", secure.certificate)
    assert (await talk("chat", secure).ask(say("Yes."))).text == "Yes."


async def test_https_proxy_and_no_proxy(talk, secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", secure.certificate)
    with ModelServer(Tunnel) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert (await talk("chat", secure).ask(say("Tunnelled."))).text == "Tunnelled."
        monkeypatch.setenv("NO_PROXY", "fe80::/10, 127.0.0.1")
        assert (await talk("chat", secure).ask(say("Direct."))).text == "Direct."
        assert len(proxy.headers) == 1 and KEY not in proxy.headers[0]


async def test_an_unusable_proxy_is_named(talk, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "ftp://me:secret@127.0.0.1")
    message = str(await talk("chat").failure(say("Unused")))
    assert "HTTP_PROXY" in message and "secret" not in message


def test_a_request_imports_nothing_heavy(server):
    server.script(say("Yes."))
    program = f"""
import asyncio, sys
from bosal.engine.config.endpoint import Endpoint
from bosal.engine.providers.client import Client
from bosal.engine.records.messages import Request, UserMessage
client = Client(Endpoint("local", "anthropic", "m", {server.url!r}))
print(asyncio.run(client.send(client.encode(Request("", (), [UserMessage("Hi")], 9)), lambda *_: None)).text)
print(sys.modules.keys() & {{"anthropic", "openai", "httpx2", "rich", "click", "pydantic"}})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["Yes.", "set()"]


async def test_a_login_in_the_url_is_sent(talk, server):
    await talk("anthropic", base_url=server.url.replace("//", "//me:p%40ss@")).ask(say("Yes."))
    assert server.headers[0]["authorization"] == "Basic bWU6cEBzcw=="
