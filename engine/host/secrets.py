"""Keeps known secrets from the model, the journal and the screen."""

import os
from collections.abc import Iterable
from typing import AnyStr

MASK = "[masked secret]"

# Local servers take keys such as "x" or "ollama". Masking those would garble ordinary text and protect nothing.
_SHORTEST = 8
_SHORTEST_LINE = 40  # longer than a line of armour, such as -----BEGIN OPENSSH PRIVATE KEY-----


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        whole = {text for value in values if len(text := value.strip()) >= _SHORTEST}
        # Search results and diffs show a key that spans lines one line at a time.
        lines = {text for value in whole for line in value.split("\n") if len(text := line.strip()) >= _SHORTEST_LINE}
        self._texts = tuple(whole | lines)
        self._bytes = tuple(os.fsencode(text) for text in self._texts)
        self.longest = max(map(len, self._bytes), default=0)  # in bytes

    def mask(self, text: str) -> str:
        return _masked(text, self._texts, MASK, 0, len(text))

    def mask_part(self, data: bytes, start: int, end: int) -> bytes:
        """`data[start:end]`, masked even where a secret reaches over either edge into the rest of `data`."""
        return _masked(data, self._bytes, MASK.encode(), start, end)

    def unfinished(self, data: bytes) -> int:
        """How many of the last bytes could be the beginning of a secret whose rest is still to come."""
        longest = 0
        for secret in self._bytes:
            at = data.find(secret[0], max(0, len(data) - len(secret) + 1))
            while at != -1 and not secret.startswith(data[at:]):
                at = data.find(secret[0], at + 1)
            if at != -1:
                longest = max(longest, len(data) - at)
        return longest


def _masked(whole: AnyStr, secrets: tuple[AnyStr, ...], mark: AnyStr, start: int, end: int) -> AnyStr:
    # Secrets can overlap, and replacing one after the other would leave a part of the second on show.
    spans = []
    for secret in secrets:
        at = whole.find(secret, max(0, start - len(secret) + 1))
        while 0 <= at < end:
            spans.append((at, at + len(secret)))
            at = whole.find(secret, at + 1)
    pieces: list[AnyStr] = []
    done = start
    for first, last in sorted(spans):
        if first >= done or not pieces:
            pieces += (whole[done:first], mark)
        done = max(done, last)
    pieces.append(whole[done:end])
    return mark[:0].join(pieces)
