"""Writes git's pack and index files, both in version 2 of `gitformat-pack`."""

import io
import os
import struct
import time
import zlib
from bisect import bisect_left
from functools import lru_cache
from hashlib import sha1
from pathlib import Path

BLOB, TREE = 3, 2
_NAMES = {BLOB: b"blob", TREE: b"tree"}
_IDS_AT = 8 + 256 * 4
_LARGEST_BLOCK = 0xFFFF
LARGEST = 1 << 31  # offsets past this need a second table in the index


def object_id(kind: int, body: bytes) -> bytes:
    digest = sha1(b"%s %d\0" % (_NAMES[kind], len(body)), usedforsecurity=False)
    digest.update(body)
    return digest.digest()


def ids_in(index: Path) -> list[bytes]:
    with index.open("rb") as file:
        table = file.read(20 * int.from_bytes(file.read(_IDS_AT)[-4:]))
    return [table[at : at + 20] for at in range(0, len(table), 20)]


def prefix() -> str:
    """Sorts packs by age. A pack refers only to objects in itself and in older ones."""
    return f"pack-{time.time_ns():020}"


def _head(kind: int, size: int) -> bytes:
    rest, head = size >> 4, bytearray([kind << 4 | size & 15])
    while rest:
        head[-1] |= 0x80
        head.append(rest & 0x7F)
        rest >>= 7
    return bytes(head)


@lru_cache(maxsize=8192)
def _block_head(kind: int, size: int) -> bytes:
    """And the start of a zlib stream of one stored block (RFC 1950, 1951): zlib takes longer to set up than to run."""
    return _head(kind, size) + struct.pack("<3sHH", b"\x78\x01\x01", size, size ^ _LARGEST_BLOCK)


class Pack:
    """A pack that is being written. It counts once `finish` has put its index beside it."""

    def __init__(self, folder: Path) -> None:
        self.places: dict[bytes, tuple[int, int]] = {}  # by id: the checksum and the offset
        self.size = 12
        self._draft = folder / f"tmp_{os.urandom(6).hex()}"
        self._file = io.BufferedRandom(io.FileIO(self._draft, "x+"), 1 << 18)
        self._file.seek(self.size)

    def add(self, oid: bytes, kind: int, body: bytes) -> None:
        # Compression would take several times as long as all the rest of a first snapshot.
        if (size := len(body)) > _LARGEST_BLOCK:
            entry = _head(kind, size) + zlib.compress(body, 0)
        else:
            entry = b"".join((_block_head(kind, size), body, zlib.adler32(body).to_bytes(4)))
        self.places[oid] = zlib.crc32(entry), self.size
        self.size += self._file.write(entry)

    def finish(self) -> str:
        """Blocks until the disk has it all, and returns the name of its index."""
        file, digest = self._file, sha1(usedforsecurity=False)
        file.seek(0)
        file.write(b"PACK" + struct.pack(">II", 2, len(self.places)))
        file.seek(0)
        while chunk := file.read(1 << 18):
            digest.update(chunk)
        file.write(digest.digest())
        file.flush()
        os.fsync(file.fileno())
        name = self._draft.with_name(f"{prefix()}-{digest.hexdigest()}")
        self._draft.rename(name.with_suffix(".pack"))
        with self._draft.open("xb") as index:
            index.write(self._index(digest.digest()))
            index.flush()
            os.fsync(index.fileno())
        return self._draft.rename(name.with_suffix(".idx")).name

    def close(self) -> None:
        self._draft.unlink(missing_ok=True)
        self._file.raw.close()  # without a flush, which would fail again on a full disk

    def _index(self, checksum: bytes) -> bytes:
        ids = sorted(self.places)
        fan_out = [*(bisect_left(ids, bytes([first])) for first in range(1, 256)), len(ids)]
        checksums, offsets = zip(*map(self.places.__getitem__, ids), strict=True)
        columns = struct.pack(f">{2 * len(ids)}I", *checksums, *offsets)
        index = b"".join([b"\xfftOc", struct.pack(">257I", 2, *fan_out), *ids, columns, checksum])
        return index + sha1(index, usedforsecurity=False).digest()
