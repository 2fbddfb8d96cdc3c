"""What a `package.json` says. One that cannot be read says nothing, and the tool itself will complain of it."""

import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sensorgate.basics import paths
from sensorgate.workspace.tree import Tree

PackageJson = dict[str, Any]

_log = logging.getLogger(__name__)

_DEPENDENCY_TABLES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_ENTRY_KEYS = ("main", "module", "types", "typings", "exports")
_IN_OUTPUT = re.compile(r'"(?:\./)?(build|dist|out|lib|esm|cjs)[/"]')


def folders(files: Iterable[str]) -> set[str]:
    return {paths.parent(path) for path in files if paths.name(path) == "package.json"}


def read(folder: Path) -> PackageJson:
    try:
        return parsed((folder / "package.json").read_bytes())
    except OSError:
        return {}


def parsed(content: bytes) -> PackageJson:
    try:
        found = json.loads(content)
    except (ValueError, RecursionError) as error:
        _log.debug("a package.json does not parse: %s", error)
        return {}
    return found if isinstance(found, dict) else {}


def dependencies(manifest: PackageJson) -> set[str]:
    return {name for key in _DEPENDENCY_TABLES if isinstance(table := manifest.get(key), dict) for name in table}


def outputs(tree: Tree, package: str) -> list[str]:
    """The folders through which a package of the workspace is imported, and that only its build can fill."""
    manifest, state = read(tree.root / package), tree.state
    entries = json.dumps([manifest.get(key) for key in _ENTRY_KEYS])
    named = sorted({paths.join(package, name) for name in _IN_OUTPUT.findall(entries)} - state.by_folder.keys())
    return [folder for folder in named if not any(paths.within(path, folder) for path in state.base or ())]
