"""The change to the code, as separate edits, so that a tree can have some of them undone."""

import re
from collections.abc import Collection, Iterable, Mapping

from sensorgate.basics import diff
from sensorgate.basics.serialization import Value
from sensorgate.execution.guard.checks import ChangedChecks
from sensorgate.workspace import changed_lines
from sensorgate.workspace.tree import Tree

_WORD = re.compile(rb"[A-Za-z_]\w*")


class Edit(Value, frozen=True):
    file: str
    hunk: diff.Hunk | None
    """None for a file that was added or deleted, or that is not text."""
    removed_names: frozenset[str]
    """The words that it took out, and that the file no longer has anywhere."""


class CodeEdits:
    def __init__(self, tree: Tree, checks: ChangedChecks, not_code: Collection[str]) -> None:
        state = tree.state
        files = sorted(path for path in state.base or () if path not in not_code)
        before = dict(tree.read_base([path for path in files if state.at_base(path)]))
        self._versions: dict[str, tuple[list[bytes], list[bytes]]] = {}
        self.all: list[Edit] = []
        for path in files:
            old, new = before.get(path), changed_lines.read(tree, path)
            if old is None or new is None or b"\0" in old + new:
                names = words(path) | _words(old or b"")
                self.all.append(Edit(path, None, frozenset(() if path in state.files else names)))
                continue
            if grafts := checks.mixed.get(path):
                old, new = grafts.base_code, grafts.now
            self._add_hunks(path, old.splitlines(keepends=True), new.splitlines(keepends=True))

    def undo(self, edits: Iterable[Edit]) -> tuple[set[str], Mapping[str, bytes]]:
        """The paths to take from the base whole, and the contents of the files that have only some edits undone."""
        chosen = list(edits)
        lines: dict[str, list[bytes]] = {}
        for file, hunk in sorted(((edit.file, edit.hunk) for edit in chosen if edit.hunk), reverse=True):
            old, new = self._versions[file]
            lines.setdefault(file, list(new))[hunk.new : hunk.new_end] = old[hunk.old : hunk.old_end]
        return {edit.file for edit in chosen if not edit.hunk}, {file: b"".join(text) for file, text in lines.items()}

    def _add_hunks(self, path: str, old: list[bytes], new: list[bytes]) -> None:
        self._versions[path] = (old, new)
        kept = _words(b"".join(new))
        for hunk in diff.hunks(old, new):
            self.all.append(Edit(path, hunk, frozenset(_words(b"".join(old[hunk.old : hunk.old_end])) - kept)))


def words(text: str) -> set[str]:
    return _words(text.encode(errors="replace"))


def _words(content: bytes) -> set[str]:
    return {word.decode() for word in _WORD.findall(content)}
