"""Copies of a workspace, with some files as the base had them."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping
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
                _borrow(tree.root, destination, path, versioned)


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


def _borrow(root: Path, destination: Path, path: str, versioned: set[str]) -> None:
    source = root / path
    name = paths.name(path)
    if source.is_symlink():
        target = os.path.relpath(os.path.realpath(source), root)
        (destination / path).symlink_to(destination / target if target in versioned else source)
    elif source.is_dir() and paths.matcher(ECOSYSTEMS.linking_folders)(name):
        # Package managers link the workspace's own packages into these, and the links must follow the copy.
        (destination / path).mkdir()
        for child in os.listdir(source):
            _borrow(root, destination, f"{path}/{child}", versioned)
    else:
        (destination / path).symlink_to(source)
