"""The untracked files that appeared while sensors ran, remembered so that they do not count as the stage's change."""

from pathlib import Path
from typing import Literal

from sensorgate.basics.errors import EngineError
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
        self.files: dict[str, Entry] = {}
        self.warning: str | None = None
        try:
            self.files = unpack(self._file.read_bytes(), Leftovers).files
        except FileNotFoundError:
            pass
        except EngineError as error:
            # Going on without the record is safe: it can only put more files in scope.
            self.warning = f"files that sensors left count as changed, because {self._file} is unusable: {error}"

    def write(self, files: dict[str, Entry]) -> None:
        if files != self.files or self.warning:
            write_whole(self._file, pack(Leftovers(files=files)))
            self.files, self.warning = files, None
