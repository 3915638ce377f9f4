"""What all records share."""

import os
import re
from typing import Any

from msgspec import Struct

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(Struct, frozen=True, omit_defaults=True):
    """An immutable value that converts to and from JSON."""


class BosalError(Exception):
    """A failure to show as it is, with no traceback: its message names the cause and the remedy."""


class UsageError(BosalError):
    """Bad options or configuration."""


def new_id(prefix: str = "") -> str:
    return prefix + os.urandom(6).hex()


def encodable(text: str) -> str:
    """Replaces lone surrogates, which neither a request, SQLite nor a terminal can take."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
