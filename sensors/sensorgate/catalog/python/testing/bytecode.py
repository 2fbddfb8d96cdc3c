"""Keeping compiled files between runs, so that Python never runs one in place of a source that was since edited."""

import os
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from sensorgate.basics import paths
from sensorgate.basics.serialization import Value
from sensorgate.catalog.python.testing import records

_HEADER = struct.Struct("<4xIII")
_NEVER_CHECKED = 0b01
_CLOCK_GRAIN_NS = 2 * 10**9


def any_stale(root: Path, files: Iterable[str]) -> bool:
    """Python compares only a source's size and the whole second of its mtime, and a quick edit keeps both."""
    for folder in {paths.parent(path) for path in files if path.endswith(".py")}:
        for compiled in (root / folder / "__pycache__").glob("*.pyc"):
            try:
                source = (root / folder / f"{compiled.name.partition('.')[0]}.py").stat()
                with compiled.open("rb") as stream:
                    flags, mtime, size = _HEADER.unpack(stream.read(_HEADER.size))
                older = compiled.stat().st_mtime_ns <= source.st_ctime_ns
            except (OSError, struct.error):
                continue  # Python cannot use it either.
            if flags == _NEVER_CHECKED or (older and (mtime, size) == (int(source.st_mtime), source.st_size)):
                return True
    return False


class CompiledSources(Value, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    stamps: dict[str, str] = {}
    """For each compiled file that can be trusted, the stamp of the source that it was compiled from."""


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Let a run use `folder` as its PYTHONPYCACHEPREFIX, emptied first of whatever may not match its source."""
    record, settled = folder.with_suffix(".sources"), time.time_ns() - _CLOCK_GRAIN_NS
    known = records.load(record, CompiledSources).stamps
    for compiled, source in _compiled_files(folder):
        if source is None or known.get(compiled) != _stamp(source):
            Path(compiled).unlink(missing_ok=True)
    try:
        yield
    finally:
        # A source that was written during the run may have been compiled just before that.
        found = _compiled_files(folder)
        stamps = {compiled: _stamp(source) for compiled, source in found if source and source.st_ctime_ns < settled}
        if stamps != known:
            records.save(record, CompiledSources(stamps=stamps))


def _compiled_files(folder: Path) -> Iterator[tuple[str, os.stat_result | None]]:
    for place, folders, names in os.walk(folder):
        if not (folders or names):
            with suppress(OSError):
                os.rmdir(place)
        for name in names:
            try:
                source = os.stat(f"{place.removeprefix(str(folder))}/{name.partition('.')[0]}.py")
            except OSError:
                source = None
            yield f"{place}/{name}", source


def _stamp(source: os.stat_result) -> str:
    """Unlike its mtime, a file's ctime cannot be set back."""
    return f"{source.st_ino} {source.st_ctime_ns} {source.st_size}"
