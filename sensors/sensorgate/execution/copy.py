"""Copies of a workspace, with some files as the base had them."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.catalog import ECOSYSTEMS
from sensorgate.model.tree_state import EXECUTABLE, SYMLINK, Entry, mode
from sensorgate.workspace.tree import Tree

Leave = Callable[[str], bool]
"""Whether to leave an ignored path out of a copy."""


def copy_tree(
    tree: Tree,
    destination: Path,
    wanted: Mapping[str, Entry],
    written: Mapping[str, bytes],
    leave_out: Leave = lambda _: False,
) -> None:
    """Lay out `wanted`, each file being the tree's own or the base's, with `written` put over them."""
    displaced = {place for path in written for place in paths.self_and_ancestors(path)}
    beneath = tuple(f"{path}/" for path in written)
    files = {path: entry for path, entry in wanted.items() if path not in displaced and not path.startswith(beneath)}
    folders = {folder for path in (*files, *written) for folder in paths.ancestors(path)} | {""}
    for folder in sorted(folders):
        (destination / folder).mkdir(parents=True, exist_ok=True)

    unchanged = {path for path, entry in files.items() if entry == tree.state.files.get(path)}
    for path in unchanged - tree.state.unreadable.keys():
        _copy(tree.root, destination, path, files[path])
    for path, content in tree.read_base(files.keys() - unchanged):
        _write(destination / path, files[path], content)
    for path, content in written.items():
        _write(destination / path, EXECUTABLE, content)
    borrow_ignored(tree, destination, [*files, *written], leave_out)


def borrow_ignored(tree: Tree, destination: Path, files: Collection[str], leave_out: Leave = lambda _: False) -> None:
    """Link what git ignores in the tree, such as installed dependencies, into a copy that holds `files`."""
    folders = {"", *(folder for path in files for folder in paths.ancestors(path))}
    versioned = {*files, *folders, *tree.state.files, *tree.state.by_folder}
    for folder in folders:
        names = os.listdir(tree.root / folder) if (tree.root / folder).is_dir() else ()
        for name in names:
            path = paths.join(folder, name)
            if not (path in versioned or ECOSYSTEMS.is_cache(name) or leave_out(path)):
                _borrow(tree.root, destination, path, versioned, _folders_leading_back(tree.root, path, versioned))


def _copy(root: Path, destination: Path, path: str, entry: Entry) -> None:
    if mode(entry) != SYMLINK or not (root / path).is_symlink():
        shutil.copy(root / path, destination / path)
        return
    # A link into the workspace leads to the copy's file; any other leads where it did.
    target = Path(os.path.abspath((root / path).parent / os.readlink(root / path)))
    (destination / path).symlink_to(destination / target.relative_to(root) if target.is_relative_to(root) else target)


def _write(file: Path, entry: Entry, content: bytes) -> None:
    if mode(entry) == SYMLINK:
        file.symlink_to(os.fsdecode(content))
    else:
        file.write_bytes(content)
        file.chmod(0o755 if mode(entry) == EXECUTABLE else 0o644)


def _borrow(root: Path, destination: Path, path: str, versioned: set[str], leading_back: set[str]) -> None:
    """A link to a versioned file must lead to the copy's, so the folders above such a link are made anew."""
    source = root / path
    if source.is_symlink():
        target = _target(root, path)
        (destination / path).symlink_to(destination / target if target in versioned else source)
    elif source.is_dir() and (path in leading_back or paths.matcher(ECOSYSTEMS.linking_folders)(source.name)):
        (destination / path).mkdir()
        for child in os.listdir(source):
            _borrow(root, destination, f"{path}/{child}", versioned, leading_back)
    else:
        (destination / path).symlink_to(source)


def _folders_leading_back(root: Path, ignored: str, versioned: set[str]) -> set[str]:
    """The folders at or under `ignored` that hold a link to something versioned, outside installed packages."""
    found: set[str] = set()
    pending = [] if (root / ignored).is_symlink() else [ignored]
    while pending:
        folder = pending.pop()
        if paths.name(folder) in ECOSYSTEMS.installed_folders:
            continue
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    pending.append(path)
                elif entry.is_symlink() and _target(root, path) in versioned:
                    found.update(paths.ancestors(path))
    return found


def _target(root: Path, link: str) -> str:
    target = os.path.relpath(os.path.realpath(root / link), root)
    return "" if target == os.curdir else target
