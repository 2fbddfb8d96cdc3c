"""The lines that a change wrote. They are worked out only for the files that someone asks about."""

from collections.abc import Iterable

from sensorgate.basics import diff
from sensorgate.model.jobs import LineRanges
from sensorgate.model.tree_state import EXECUTABLE, FILE, mode
from sensorgate.workspace.tree import Tree

LARGEST_BYTES = 16 * 1024 * 1024
EVERY_LINE: LineRanges = ((1, 2**31),)


def changed_lines(tree: Tree, wanted: Iterable[str]) -> dict[str, LineRanges]:
    """For each of the files that differs from the base. A renamed file is compared with its former self.

    All of a file counts as written if there is no base, or if either version cannot be read.
    """
    state = tree.state
    differing = [path for path in wanted if path in state.files and (state.base is None or path in state.base)]
    found = dict.fromkeys(differing, EVERY_LINE)
    names_now = {state.renames.get(path, path): path for path in differing}
    for former, before in tree.read_base([path for path in names_now if state.at_base(path)]):
        path = names_now[former]
        if len(before) <= LARGEST_BYTES and (after := read(tree, path)) is not None:
            hunks = diff.hunks(before.splitlines(), after.splitlines())
            found[path] = tuple((hunk.new + 1, hunk.new_end) for hunk in hunks if hunk.new < hunk.new_end)
    return found


def read(tree: Tree, path: str) -> bytes | None:
    """A regular file's contents. None for any other kind, and for one that is too large or cannot be read."""
    if mode(tree.state.files.get(path, "")) not in (FILE, EXECUTABLE) or path in tree.state.unreadable:
        return None
    try:
        with (tree.root / path).open("rb") as stream:
            content = stream.read(LARGEST_BYTES + 1)
    except OSError:
        return None
    return content if len(content) <= LARGEST_BYTES else None
