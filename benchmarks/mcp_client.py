"""Bosal as the client of one conformance scenario. mcp_trial.py has the suite start it, with the server's URL.

It does what a user would: it adds the server, has the model call each tool, and signs in when Bosal asks for that.
"""

import asyncio
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.harness import Driver, provider_environment, scratch_environment
from support.mcp_user import Setup, Surface
from support.model_server import ModelServer

ARGUMENTS = {"mcp__peer__add_numbers": {"a": 2, "b": 3}}
SIGN_INS = 2  # one, and one more for further scopes


async def sign_in(slash: Surface) -> None:
    async with httpx.AsyncClient(follow_redirects=True) as browser:
        await browser.get((await slash("/mcp login peer")).split()[-1])
    print(await slash.told.get())


async def use(agent: Driver) -> bool:
    """False if Bosal asks for a sign-in."""
    print(said := (await agent.call("mcp_search")).text)
    for name in re.findall(r"mcp__peer__[\w-]+", said):
        finished = await agent.call("mcp_call", name=name, arguments=ARGUMENTS.get(name, {}))
        print(said := finished.text)
        assert finished.outcome == "ok" or "/mcp login" in said
    assert "not available" not in said or "/mcp login" in said
    return "/mcp login" not in said


def issuer_of(url: str) -> str:
    """A user knows it from having registered the client there."""
    metadata = httpx.get(httpx.URL(url).join("/.well-known/oauth-protected-resource/mcp")).json()
    return str(metadata["authorization_servers"][0])


async def main(url: str, home: Path, model: ModelServer) -> None:
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = {key: given[key] for key in ("client_id", "client_secret") if key in given}
    Setup(home, home).add("peer", url=url, oauth=oauth and oauth | {"issuer": issuer_of(url)})
    (home / "work").mkdir()
    agent = Driver(home / "work", scratch_environment(home) | provider_environment(model) | {"BROWSER": "true"}, model)
    try:
        for _ in range(SIGN_INS):
            if await use(agent):
                return
            await sign_in(Surface(agent))
        assert await use(agent)
    finally:
        await agent.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        asyncio.run(main(sys.argv[-1], Path(scratch), server))
