"""Finding compiled files that Python would run in place of a source that has since been edited."""

import struct
from collections.abc import Iterable
from pathlib import Path

from sensorgate.basics import paths

_HEADER = struct.Struct("<4xIII")
_NEVER_CHECKED = 0b01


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
