"""Fits a text to cards: in pieces that Feishu takes, and with nothing in it that a card would act on."""

import json
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

ROOM = 24_000  # bytes of a request that the text may take; Feishu refuses a card over 30 KB
TABLES = 3  # Feishu refuses a card with many more
_STRETCH = 1_500  # characters of a long line that are placed at once; each takes at most 14 bytes

_blocks = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_CODE_OR_MARKUP = re.compile(r"(?<![`\\])(`{1,3})[^`]+\1(?!`)|<|!(?=\[)")
_MENTION = re.compile(r"<(?=\s*(?:at|person)\b)", re.IGNORECASE)


def markdown_pieces(text: str) -> list[str]:
    """A code block or a table that is cut begins again in the next piece."""
    lines = re.split(r"\r\n?|\n", text)
    code: set[int] = set()
    tables: set[int] = set()
    inside: dict[int, tuple[str, str]] = {}  # what ends a piece before this line, and what begins the next
    for token in _blocks.parse(text):
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            code.update(range(start, end))
        if token.type == "fence" and len(token.markup) < 20:
            language = "".join(re.findall(r"^[\w+#-]{1,20}", token.info))
            inside |= dict.fromkeys(range(start + 1, end), (f"\n{token.markup}", f"{token.markup}{language}\n"))
        elif token.type == "table_open":
            tables.add(start)
            if _weight(head := f"{_inert(lines[start])}\n{lines[start + 1]}\n") < 2_000:
                inside |= dict.fromkeys(range(start + 2, end), ("", head))
    safe = [_in_code(line) if number in code else _inert(line) for number, line in enumerate(lines)]
    return _pack(safe, inside, tables)


def plain_pieces(text: str) -> list[str]:
    return _pack(text.split("\n"), {}, set())


def _in_code(text: str) -> str:
    """An entity would show as typed here. Yet Feishu may not see code where we do, so no mention stays whole."""
    return _MENTION.sub("<\u200b", text)


def _inert(line: str) -> str:
    """Tags show as text, and an image becomes a link, since a card takes only images that were uploaded."""
    return _CODE_OR_MARKUP.sub(lambda found: _in_code(found[0]) if found[1] else f"&#{ord(found[0])};", line)


def _weight(text: str) -> int:
    """A card is JSON within the JSON of a request."""
    return len(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False).encode()) - 6


def _stretches(line: str) -> Iterator[str]:
    if _weight(line) <= ROOM // 2:
        yield line
    else:
        yield from (line[at : at + _STRETCH] for at in range(0, len(line), _STRETCH))


def _pack(lines: list[str], inside: dict[int, tuple[str, str]], tables: set[int]) -> list[str]:
    pieces: list[list[str]] = [[]]
    weight = held = 0
    for number, line in enumerate(lines):
        held += number in tables
        for stretch in _stretches(f"{line}\n"):
            if (weight := weight + _weight(stretch)) > ROOM or held > TABLES:
                closing, opening = inside.get(number, ("", ""))
                pieces[-1] = ["".join(pieces[-1]).removesuffix("\n"), closing]
                pieces.append([opening])
                weight, held = _weight(opening + stretch), int(bool(opening) or number in tables)
            pieces[-1].append(stretch)
    return [text for piece in pieces if (text := "".join(piece).strip("\n")).strip()]
