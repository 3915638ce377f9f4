"""Reads a JSON file that the user names."""

from pathlib import Path
from typing import TypeVar

import msgspec

from bosal.engine.records.base import UsageError

T = TypeVar("T")

MAX_BYTES = 1 << 30


def read_json(path: Path, shape: type[T], what: str) -> T:
    """`what` ends the sentence "FILE is not …", as "a benchmark" does."""
    try:
        if not path.is_file():
            raise UsageError(f"There is no file {path}. Give the path of {what}.")
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over 1 GiB, too large for {what}. Split it.")
        return msgspec.json.decode(path.read_bytes().decode("utf-8-sig"), type=shape)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Mend that, or name another file.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not {what}: {error}. Mend it, or name another file.") from None
