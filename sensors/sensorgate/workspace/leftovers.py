"""The untracked files that sensors left in a workspace, remembered so that they do not count as the stage's change."""

from pathlib import Path
from typing import Literal

from sensorgate.basics.serialization import Value, pack, unpack
from sensorgate.model.tree_state import Entry
from sensorgate.system.state import write_whole
from sensorgate.workspace.git.pins import place_of


class Leftovers(Value, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    files: dict[str, Entry] = {}


class LeftoverStore:
    def __init__(self, home: Path, root: Path) -> None:
        self._file = home / "litter" / f"{place_of(root)}.json"

    def read(self) -> dict[str, Entry]:
        try:
            return unpack(self._file.read_bytes(), Leftovers).files
        except FileNotFoundError:
            return {}

    def write(self, files: dict[str, Entry]) -> None:
        write_whole(self._file, pack(Leftovers(files=files)), durable=False)
