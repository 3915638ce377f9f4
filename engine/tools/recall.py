"""Lets the `artifact` tool read the history too, so that nothing which was trimmed has to be run again."""

import re

from bosal.engine.tools.tool import Blobs
from bosal.engine.views.fold import State
from bosal.engine.views.history import History


class Recall:
    """A conversation's blobs, and beside them `history`, a group such as `m12`, and a piece of it such as `m12.1`."""

    def __init__(self, blobs: Blobs, state: State) -> None:
        self._blobs = blobs
        self._state = state

    async def put(self, body: bytes) -> str:
        return await self._blobs.put(body)

    async def get(self, name: str) -> bytes | None:
        groups = self._state[History].groups
        if name == "history":
            return "\n\n".join(f"[{group.name()}] {group.text}" for group in groups).encode()
        if not (named := re.fullmatch(r"m(\d{1,9})(?:\.(\d{1,9}))?", name)):
            return await self._blobs.get(name)
        try:
            group = groups[int(named[1])]
            return (group.pieces[int(named[2])] if named[2] else group.text).encode()
        except IndexError:
            return None
