"""Moved to the catalog."""

from sensorgate.catalog import dependencies
from sensorgate.workspace.tree import Tree


def discover(tree: Tree) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    found = dependencies.discover(tree)
    return found.needs, found.notices
