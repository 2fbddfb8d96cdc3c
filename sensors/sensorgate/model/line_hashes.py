"""A change as one checksum for each line: enough to follow a line from round to round, without keeping any code."""

import zlib

from sensorgate.basics.serialization import Value

HASH_BYTES = 4


class LineHashes(Value, frozen=True, kw_only=True):
    """Covers the files that differ from the base, or every file if there is no base."""

    now: dict[str, bytes] = {}
    base: dict[str, bytes] = {}
    """The base's version of those files, deleted ones included."""
    untraced: tuple[str, ...] = ()
    """Those that are too large, binary or unreadable, in either version."""


def hash_lines(content: bytes) -> bytes:
    """A line that is only indented anew, or given another line end, stays the same line."""
    lines = content.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"".join(zlib.crc32(line.strip()).to_bytes(HASH_BYTES) for line in lines)


def split_hashes(hashes: bytes) -> list[bytes]:
    return [hashes[start : start + HASH_BYTES] for start in range(0, len(hashes), HASH_BYTES)]
