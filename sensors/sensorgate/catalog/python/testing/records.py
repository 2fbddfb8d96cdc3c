"""What earlier test runs left in the tool cache. A record that cannot be verified is as good as none."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Literal, TypeVar

from sensorgate.basics.best_effort import best_effort
from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Value, pack, unpack
from sensorgate.catalog.python.testing.outline import Outline

T = TypeVar("T")
_logger = logging.getLogger(__name__)

Test = tuple[str, str]
"""A test's workspace file, and its name in that file."""
Unit = tuple[str, str]
"""A workspace file, and a function's qualified name in it or one of the names below."""
MODULE, TEXT = "<module>", "<text>"
OUTSIDE: Unit = ("", "<outside>")


class LastRun(Value, frozen=True, kw_only=True):
    """Each test's latest outcome."""

    schema_version: Literal[1] = 1
    seconds: tuple[tuple[str, str, float], ...] = ()
    failed: tuple[Test, ...] = ()
    fixture_seconds: float = 0.0
    """How long the fixtures that tests share took to set up."""
    untraced_runs: int = 0
    """How many whole runs in a row left the `Reach` as it was."""


class Reach(Value, frozen=True, kw_only=True):
    """The tests that pass on one tree, and what each of them runs. Numbers are positions in `units`."""

    schema_version: Literal[1] = 1
    surroundings: str | None = None
    files: dict[str, str] = {}
    """A stamp of every file in the tree."""
    outlines: dict[str, Outline] = {}
    units: tuple[Unit, ...] = ()
    tests: tuple[tuple[str, str, tuple[int, ...]], ...] = ()
    other_runs: tuple[tuple[int, ...], ...] = ()
    """What ran in tests that did not pass, or have since changed. One of `tests` may use a result that they stored."""
    loading: tuple[int, ...] = ()
    shared: tuple[int, ...] = ()
    calls: tuple[tuple[int, int], ...] = ()
    """Pairs of a unit and its caller."""


def load(file: Path, kind: type[T]) -> T:
    with best_effort(_logger, f"read {file.name}", OSError, EngineError):
        checksum, _, content = file.read_bytes().partition(b"\n")
        if checksum == _checksum(content):
            return unpack(content, kind)
    return kind()


def save(file: Path, record: object) -> None:
    content, draft = pack(record), file.with_suffix(f".{os.urandom(4).hex()}")
    with best_effort(_logger, f"write {file.name}", OSError):
        draft.write_bytes(_checksum(content) + b"\n" + content)
        draft.replace(file)


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
