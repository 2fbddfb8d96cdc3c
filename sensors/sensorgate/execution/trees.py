"""The trees other than the change's own that a job can run on. Each is a copy in the round's scratch folder.

The danger is a copy that still reaches the working tree's code: a new defect would show on both sides, and pass for
an old one. So a copy gets no output that was built from other code than its own.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.catalog import ECOSYSTEMS
from sensorgate.execution.copy import copy_tree
from sensorgate.execution.round_context import RoundContext
from sensorgate.model.jobs import TreeKind
from sensorgate.model.tree_state import FILE, GITLINK, TreeState, mode, tree_digest
from sensorgate.workspace.tree import Tree


def base_tree(round_context: RoundContext) -> Tree:
    """One copy of the base serves the whole round."""

    def make() -> Tree:
        base = round_context.tree.state.of_base()
        assert base is not None, "a job is planned for the base only where there is one"
        return _copy(round_context, TreeKind.BASE, base, {})

    return round_context.once(TreeKind.BASE, make)


def crossed_tree(
    round_context: RoundContext, kind: TreeKind, from_base: Collection[str], written: Mapping[str, bytes]
) -> Tree:
    """The change, with `from_base` as the base had them, or absent if it lacked them, and then `written`."""
    state = round_context.tree.state
    entries = state.files | {path: state.at_base(path) for path in from_base} | dict.fromkeys(written, FILE)
    files = {path: entry for path, entry in entries.items() if entry and mode(entry) != GITLINK}
    crossed = replace(state, files=files, tree_digest=tree_digest(files), changed=None, renames={})
    return _copy(round_context, kind, crossed, written)


def _copy(round_context: RoundContext, kind: TreeKind, state: TreeState, written: Mapping[str, bytes]) -> Tree:
    source, sensors = round_context.tree, round_context.request.stage.sensors
    hidden = set() if kind is TreeKind.BASE_CODE else set(source.state.hidden)
    needed = {name for sensor in sensors for name in sensor.needs}
    builds = any(sensor.setup or (sensor.id in needed and sensor.verdict is not None) for sensor in sensors)

    def leave_out(path: str) -> bool:
        name = paths.name(path)
        if builds:
            # Nothing that a set-up step or a needed command built from the change may be linked in, or written through.
            return name not in ECOSYSTEMS.installed_folders and not ECOSYSTEMS.package_folders(source.root / path)
        if name not in ECOSYSTEMS.build_output:
            return path in hidden
        return name not in ECOSYSTEMS.imported_output or (
            kind is not TreeKind.BASE_CHECKS and _changed(source.state, paths.parent(path))
        )

    # Every tree runs the same scripts, each from inside the tree that it is to look at.
    trusted = {sensor.script for sensor in sensors if sensor.script and (sensor.new_only or sensor.blame)}
    scripts = {script: round_context.script(script).read_bytes() for script in trusted}
    destination = round_context.scratch.new_tree()
    copy_tree(source, destination, state.files, {**written, **scripts}, leave_out)
    return Tree(destination.resolve(), state, source.read_base)


def _changed(state: TreeState, project: str) -> bool:
    """Whether the change touches a project, or any that it needs."""
    folders = [project]
    for folder in folders:
        folders += [needed for needed in state.needs.get(folder, ()) if needed not in folders]
    return any(paths.within(path, folder) for path in state.base or () for folder in folders)
