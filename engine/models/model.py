"""Sends a request, with bounded retries, and records every attempt."""

import asyncio
import random
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bosal.engine.config import Config
from bosal.engine.config.endpoint import Endpoint
from bosal.engine.journal.journal import Log
from bosal.engine.records.base import new_id
from bosal.engine.records.facts import ModelChosen, Replied, RequestFailed, RequestStarted
from bosal.engine.records.live import Delta
from bosal.engine.records.messages import ProviderError, Reply, Request, ToolCall
from bosal.engine.views.turn import Turn

if TYPE_CHECKING:
    from bosal.engine.providers.client import Client

LONGEST_WAIT = 300  # seconds; a provider that asks for more is not waited for


class Model:
    def __init__(self, config: Config, log: Log, endpoint: Endpoint) -> None:
        self.endpoint = endpoint  # may be replaced between requests
        self._config = config
        self._log = log
        self._clients: dict[Endpoint, Client] = {}

    @property
    def choice(self) -> ModelChosen:
        return ModelChosen(self.endpoint.provider, self.endpoint.model, self.endpoint.effort)

    async def open(self) -> None:
        """Gets ready for a conversation that is started or resumed."""

    async def ask(self, request: Request, show: Callable[[Delta], None], purpose: str = "turn") -> Reply:
        endpoint = self.endpoint
        if endpoint not in self._clients:
            from bosal.engine.providers.client import Client

            self._clients[endpoint] = Client(endpoint)
        client = self._clients[endpoint]
        body, failures = client.encode(request), 0
        while True:
            attempt = _Attempt(show)
            await self._log.append(RequestStarted(attempt.id, endpoint.provider, endpoint.model, purpose))
            try:
                reply = await client.send(body, attempt.hear)
            except asyncio.CancelledError:
                await self._log.append(RequestFailed(attempt.id, "cancelled", "", attempt.text))
                raise
            except ProviderError as error:
                wait = _wait(error, failures) if failures < self._config.settings.runtime.provider_retries else None
                cost = None if error.maybe_billed else 0
                await self._log.append(RequestFailed(attempt.id, error.fault, str(error), attempt.text, wait, cost))
                if wait is None:
                    raise
                failures += 1
                await asyncio.sleep(wait)
            else:
                reply = _with_unique_ids(reply, self._log.state[Turn].call_ids)
                await self._log.append(Replied(attempt.id, reply))
                return reply

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


class _Attempt:
    def __init__(self, show: Callable[[Delta], None]) -> None:
        self.id = new_id("r_")
        self._show = show
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def hear(self, text: str, reasoning: bool) -> None:
        if not reasoning:
            self._pieces.append(text)
        self._show(Delta(self.id, text, reasoning))


def _wait(error: ProviderError, failures: int) -> float | None:
    """Seconds until the next attempt, or None if there is no point in one."""
    if error.fault != "transient":
        return None
    if error.retry_after is None:
        return min(2.0**failures, 30) * random.uniform(0.75, 1)
    return error.retry_after if error.retry_after <= LONGEST_WAIT else None


def _with_unique_ids(reply: Reply, taken: set[str]) -> Reply:
    """Some servers give calls no id, or the same one in every reply."""
    parts, here = [], {""}
    for part in reply.parts:
        if isinstance(part, ToolCall):
            if part.id in taken or part.id in here:
                part = replace(part, id=new_id("call_"))
            here.add(part.id)
        parts.append(part)
    return replace(reply, parts=tuple(parts))
