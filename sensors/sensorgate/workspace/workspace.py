"""The workspace on this machine: its root, its change set, and what the sensors did to it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sensorgate.basics import paths, similarity
from sensorgate.basics.errors import UsageError
from sensorgate.basics.serialization import Value
from sensorgate.basics.text import abbreviated_list, count
from sensorgate.model.tree_state import SYMLINK, Entry, TreeState, differences, object_id, tree_digest
from sensorgate.policy.types import POLICY_FILE
from sensorgate.workspace.git.base_tree import BaseTree
from sensorgate.workspace.git.commands import GitMissingError, Repository
from sensorgate.workspace.leftovers import LeftoverStore
from sensorgate.workspace.listing import Listing
from sensorgate.workspace.tree import Tree

_LARGEST_RENAME_BYTES = 1024 * 1024
_OPENING_BYTES = 64 * 1024


class TreeChanges(Value, frozen=True):
    modified: tuple[str, ...]
    notices: tuple[str, ...]


def locate(path: Path) -> tuple[Path, Repository | None]:
    """The workspace's root, and the repository around it."""
    start = starting_folder(path)
    root = next((folder for folder in (start, *start.parents) if os.path.lexists(folder / POLICY_FILE)), None)
    repository = repository_around(root or start)
    if root is None and repository:
        return repository.top, Repository(repository.top, "", repository.algorithm)
    return root or start, repository


def starting_folder(path: Path) -> Path:
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist")
    return path.resolve() if path.is_dir() else path.parent.resolve()


def repository_around(folder: Path) -> Repository | None:
    try:
        return Repository.around(folder)
    except GitMissingError:
        return None


class Workspace:
    def __init__(self, root: Path, repository: Repository | None, home: Path) -> None:
        if home.is_relative_to(root):
            raise UsageError(f"the state folder {home} is inside the workspace {root}; set SENSORGATE_HOME to another")
        self.root = root
        self.listing = Listing(root, repository)
        self._leftover_store = LeftoverStore(home, root)
        self._leftovers = {
            path: entry
            for path, entry in self._leftover_store.read().items()
            if path in self.listing.untracked and self.listing.files[path] == entry
        }
        for path in self._leftovers:
            del self.listing.files[path]
        self.listing.loose -= self._leftovers.keys()

    def tree(self, base: BaseTree | None, listed: Sequence[str] | None = None) -> Tree:
        """The workspace measured from the base, or against the caller's list. With neither, the change is unknown."""
        self.listing.adopt(listed or ())
        files, absent = self.listing.files, self.listing.absent_submodules
        delta = differences(base.files, files | absent if absent else files) if base else None
        links = {path: self._target(path) for path, entry in files.items() if entry.startswith(SYMLINK)}
        changed: set[str] | None
        if listed is not None:
            changed = set(self._expanded(listed, delta or {}))
        else:
            changed = None if delta is None else delta.keys() | self.listing.loose
        if changed:
            changed |= {link for link, target in links.items() if target in changed}
        if changed and base and any(path in links for path in changed):
            changed |= {link for link, target in links.items() if target in files and base.resolve(link) != target}
        state = TreeState(
            files=files,
            tree_digest=tree_digest(files),
            changed=None if changed is None else tuple(sorted(changed)),
            listed_by_caller=listed is not None,
            base=delta,
            baseless=tuple(sorted(self.listing.loose - base.files.keys())) if base else (),
            renames=self._renames(base, delta) if base and delta else {},
            skipped={link: why for link, target in links.items() if (why := self._unusable(target))},
            unreadable=self.listing.unreadable,
            unopened=tuple(sorted(absent.keys() & (delta or ()) & (changed or set()))),
        )
        return Tree(self.root, state, base.read if base else _no_base)

    def never_seen(self, listed: Sequence[str], base: BaseTree | None) -> list[str]:
        """Those of the caller's paths that are neither a file nor a folder, now or at the base."""
        absent = [path for path in listed if path not in self.listing.files and not os.path.lexists(self.root / path)]
        if not absent:
            return []
        files = self.listing.files.keys() | (base.files.keys() if base else set())
        folders = {folder for parent in set(map(paths.parent, files)) for folder in paths.self_and_ancestors(parent)}
        return [path for path in absent if path not in files and path not in folders]

    def with_crlf(self, state: TreeState) -> tuple[str, ...]:
        """Those of the changed files that open with CRLF line ends, which their object ids may not show."""
        changed = state.files if state.changed is None else state.files.keys() & state.changed
        return tuple(path for path in sorted(changed) if path not in state.unreadable and self._has_crlf(path))

    @property
    def warnings(self) -> list[str]:
        return [f"some files could not be listed: {line}" for line in self.listing.warnings[:5]]

    def changes_since(self, state: TreeState) -> TreeChanges:
        """Compare the tree with what the sensors were given, and remember any files that they left."""
        after = self.listing.again()
        differing = differences(state.files, after.files)
        # A file that the change deleted, and that a sensor put back, is no mere litter.
        new = {path for path, entry in differing.items() if not entry} - ({*(state.changed or ())} - {*self._leftovers})
        left = {path: after.files[path] for path in new & after.untracked}
        if left != self._leftovers:
            self._leftover_store.write(left)
        fresh = sorted(left.keys() - self._leftovers.keys())
        notice = f"sensors left {count(len(fresh), 'untracked file')}, ignored until edited: {abbreviated_list(fresh)}"
        return TreeChanges(tuple(sorted(differing.keys() - left.keys())), (notice,) if fresh else ())

    def _expanded(self, listed: Sequence[str], delta: Mapping[str, Entry | None]) -> Iterable[str]:
        """The caller's paths, with each folder standing for all that it holds or held."""
        others = {path for path in listed if path not in self.listing.files}
        known = (*self.listing.files, *delta) if others else ()
        inside = [path for path in known if not others.isdisjoint(paths.ancestors(path))]
        folders = {folder for path in inside for folder in paths.ancestors(path)}
        return (*inside, *(path for path in listed if path not in folders))

    def _has_crlf(self, path: str) -> bool:
        if self.listing.files[path].startswith(SYMLINK):
            return False
        with open(f"{self.root}/{path}", "rb", buffering=0) as file:
            return b"\r\n" in file.read(_OPENING_BYTES)

    def _target(self, link: str) -> str:
        return os.path.relpath(os.path.realpath(self.root / link), self.root)

    def _unusable(self, target: str) -> str | None:
        if target == ".." or target.startswith("../"):
            return "a link that leaves the workspace"
        if os.path.isdir(self.root / target):
            return "a link to a folder"
        return None if os.path.isfile(self.root / target) else "a link that dangles"

    def _renames(self, base: BaseTree, delta: Mapping[str, Entry | None]) -> dict[str, str]:
        files = self.listing.files
        gone = {path: entry for path, entry in delta.items() if entry and path not in files}
        added = sorted(path for path, entry in delta.items() if not entry and path in files) if gone else []
        by_content: dict[str, list[str]] = {}
        for path in sorted(gone, reverse=True):
            by_content.setdefault(object_id(gone[path]), []).append(path)
        exact = {path: same.pop() for path in added if (same := by_content.get(object_id(files[path])))}

        rest = [path for path in added if path not in exact and self._is_small_file(path)]
        if not rest:
            return exact
        unpaired = gone.keys() - set(exact.values())
        old = {path: similarity.sketch(content) for path, content in base.read(unpaired, _LARGEST_RENAME_BYTES)}
        return exact | similarity.pair(old, {path: similarity.sketch((self.root / path).read_bytes()) for path in rest})

    def _is_small_file(self, path: str) -> bool:
        if path in self.listing.unreadable or self.listing.files[path].startswith(SYMLINK):
            return False
        return (self.root / path).stat().st_size <= _LARGEST_RENAME_BYTES


def _no_base(_: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    return iter(())
