"""Telling the ignored files that a sensor wrote from those that it may read, so that its output does not void its key.

A file is a sensor's output if it appeared while the sensor ran, or was rewritten during two of its runs in a row.
Until something else changes such a file, keys go on seeing it as it was before the sensor wrote it.
"""

import hashlib
import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from sensorgate.basics.best_effort import best_effort
from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Value, pack, unpack
from sensorgate.system.state import write_whole

# File times come from a clock that lags by up to one tick.
_TICK_NS = 10_000_000

_logger = logging.getLogger(__name__)


class _Seen(Value, frozen=True, array_like=True):
    stamp: str
    in_key: str | None
    """The stamp that keys hold for the file. None to leave it out."""
    written_in_run: bool = False


class LastOutput(Value, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    started_ns: int = 0
    finished_ns: int = 0
    before: dict[str, dict[str, _Seen]] = {}
    """The files that each folder's key held when the run began. Names are hashed, since one may hold a secret."""


class OwnOutput:
    """One sensor's record. Losing it only costs a run."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._last = LastOutput()
        with best_effort(_logger, f"read {file}", OSError, EngineError), suppress(FileNotFoundError):
            self._last = unpack(file.read_bytes(), LastOutput)
        self._now: dict[str, dict[str, _Seen]] = {}
        self._started_ns: int | None = None

    def discounted(self, folder: str, stamps: Mapping[str, str]) -> list[str]:
        """What the folder's key holds for these files, which are given with their stamps."""
        before = self._last.before.get(folder)
        self._now[folder] = {_hash(file): self._judge(file, _hash(stamp), before) for file, stamp in stamps.items()}
        return sorted(seen.in_key for seen in self._now[folder].values() if seen.in_key)

    def run_started(self) -> None:
        self._started_ns = time.time_ns() - _TICK_NS

    def run_finished(self) -> None:
        if self._started_ns is not None and self._now:
            run = LastOutput(
                started_ns=self._started_ns, finished_ns=time.time_ns(), before=self._last.before | self._now
            )
            with best_effort(_logger, f"write {self._file}", OSError):
                write_whole(self._file, pack(run), durable=False)

    def _judge(self, place: str, stamp: str, before: Mapping[str, _Seen] | None) -> _Seen:
        earlier = before.get(_hash(place)) if before else None
        if earlier and earlier.stamp == stamp:
            return earlier
        if before is None or not self._written_in_last_run(place):
            return _Seen(stamp, stamp)
        if earlier is None:
            return _Seen(stamp, None, written_in_run=True)
        # The first time, it may be an input that somebody saved while the sensor ran.
        return _Seen(stamp, earlier.in_key if earlier.written_in_run else stamp, written_in_run=True)

    def _written_in_last_run(self, place: str) -> bool:
        if not os.path.isfile(place):
            return False
        changed = max(os.stat(place).st_ctime_ns, os.lstat(place).st_ctime_ns)
        return self._last.started_ns <= changed <= self._last.finished_ns


def _hash(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=16).hexdigest()
