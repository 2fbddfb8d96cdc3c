"""The base of every value, and how values become bytes."""

import hashlib
import json
from typing import Generic, TypeVar

import msgspec

from sensorgate.basics import versions
from sensorgate.basics.errors import EngineError

T = TypeVar("T")


class Value(msgspec.Struct, frozen=True, rename="camel"):
    """An immutable record whose JSON names are in camel case."""


class Page(Value, Generic[T], frozen=True):
    items: list[T]
    next_cursor: str | None = None


def to_json(value: object) -> bytes:
    """Compact UTF-8 JSON, for values whose text has been through `text.clean`."""
    return msgspec.json.encode(value)


def from_json(data: bytes | str, kind: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            return versions.convert(msgspec.json.decode(data), kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _unreadable(kind, error) from error


def pack(value: object) -> bytes:
    """JSON that keeps file names which are not UTF-8, as escaped surrogates."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def unpack(data: bytes, kind: type[T]) -> T:
    try:
        return versions.convert(json.loads(data), kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise _unreadable(kind, error) from error


def digest(*parts: object) -> str:
    """A SHA-256 over the parts, which no other list of parts shares."""
    return hashlib.sha256(pack(parts)).hexdigest()


def _unreadable(kind: type, error: Exception) -> EngineError:
    cause = "was written by a newer sensorgate" if isinstance(error, versions.NewerVersionError) else "is corrupt"
    return EngineError(f"a stored {kind.__name__} {cause}: {error}")
