"""A package that is imported through its build output is seen as it was last built."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from sensorgate.basics import paths, text
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.javascript import package_json
from sensorgate.catalog.javascript.common import COMPONENTS, MAY_BE_TEST, SETUP_HINT, SOURCES
from sensorgate.catalog.support import projects
from sensorgate.model.tree_state import TreeState
from sensorgate.model.verdict import Reason, Verdict, undecided
from sensorgate.workspace.tree import Tree


def unless_stale(
    context: JobContext, verdict: Verdict, may_have_read: Callable[[str], bool] = lambda _: True
) -> Verdict:
    """A check that saw a package's old build says nothing of the change, whether it passed or failed."""
    if not verdict.conclusive or not (needed := sorted(projects.needed(context))):
        return verdict
    # A copy's files are all new, so the times are taken from the working tree.
    tree = replace(context.tree, root=context.working_root)
    changed = context.once("changed sources", lambda: _changed_sources(tree.state))
    old = (folder for package in needed for folder in _older_outputs(tree, package, changed.get(package, ())))
    if not (stale := list(filter(may_have_read, old))):
        return verdict
    cause = (
        f"built before the change: {text.abbreviated_list(stale)}. "
        f"Delete output that nothing imports, or build afresh. {SETUP_HINT}"
    )
    return replace(undecided(Reason.MISSING_DEPENDENCY, cause), complete=False)


def outdated(tree: Tree) -> Iterator[str]:
    """The output folders that are older than a changed source of their own package."""
    for package, sources in sorted(_changed_sources(tree.state).items()):
        yield from _older_outputs(tree, package, sources)


def _older_outputs(tree: Tree, package: str, sources: Iterable[str]) -> Iterator[str]:
    if edited := _newest(tree.root / path for path in sources):
        outputs = package_json.outputs(tree, package)
        yield from (folder for folder in outputs if (_newest((tree.root / folder).rglob("*")) or edited) < edited)


def _changed_sources(state: TreeState) -> dict[str, list[str]]:
    """By package. Not its tests, nor the files of a package inside it: its build does not read those."""
    found: dict[str, list[str]] = {}
    packages, is_test = package_json.folders(state.files), paths.matcher(MAY_BE_TEST)
    for path in paths.matching((SOURCES, COMPONENTS), state.changed or ()):
        if (package := paths.owner(path, packages)) in packages and not is_test(paths.relative(path, package)):
            found.setdefault(package, []).append(path)
    return found


def _newest(files: Iterable[Path]) -> int:
    return max((file.stat().st_mtime_ns for file in files if file.is_file()), default=0)
