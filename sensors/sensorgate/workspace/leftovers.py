"""The untracked files that appeared while sensors ran, remembered so that they do not count as the stage's change."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Value, digest, pack, unpack
from sensorgate.model.tree_state import Entry
from sensorgate.system.state import write_whole
from sensorgate.workspace.git.pins import place_of


class Leftovers(Value, frozen=True, kw_only=True):
    schema_version: Literal[1, 2] = 2
    fingerprints: tuple[str, ...] = ()
    """A digest of each file's name and entry. The name is not kept, because a sensor may put a secret in it."""
    files: dict[str, Entry] = {}
    """What version 1 had instead."""


class LeftoverStore:
    def __init__(self, home: Path, root: Path) -> None:
        self._file = home / "litter" / f"{place_of(root)}.json"
        self.warning: str | None = None
        record = Leftovers()
        try:
            record = unpack(self._file.read_bytes(), Leftovers)
        except FileNotFoundError:
            pass
        except EngineError as error:
            # Going on without the record is safe: it can only put more files in scope.
            self.warning = f"files that sensors left count as changed, because {self._file} is unusable: {error}"
        self._fingerprints = {*record.fingerprints, *_fingerprints(record.files)}

    def among(self, untracked: Iterable[str], files: Mapping[str, Entry]) -> set[str]:
        """Those that sensors left, and that nothing has edited since."""
        if not self._fingerprints:
            return set()
        return {path for path in untracked if digest(path, files[path]) in self._fingerprints}

    def write(self, files: Mapping[str, Entry]) -> None:
        fingerprints = _fingerprints(files)
        if fingerprints != self._fingerprints or self.warning:
            write_whole(self._file, pack(Leftovers(fingerprints=tuple(sorted(fingerprints)))))
            self._fingerprints, self.warning = fingerprints, None


def _fingerprints(files: Mapping[str, Entry]) -> set[str]:
    return {digest(path, entry) for path, entry in files.items()}
