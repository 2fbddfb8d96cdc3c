"""Looking over a workspace for the policy that suits it."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.basics.errors import UsageError
from sensorgate.basics.serialization import Value
from sensorgate.basics.text import clean
from sensorgate.catalog import CATALOG, ECOSYSTEMS, programs
from sensorgate.detect import starter
from sensorgate.detect.choose import detect
from sensorgate.model.tree_state import EXECUTABLE, FILE, mode
from sensorgate.policy import load
from sensorgate.policy.types import POLICY_FILE, Policy
from sensorgate.workspace.gate_files import BaseAndWorkingFiles
from sensorgate.workspace.git import base_tree
from sensorgate.workspace.git.base_tree import BaseTree
from sensorgate.workspace.listing import Listing
from sensorgate.workspace.workspace import locate

_READ_BYTES = 256 * 1024


class Written(Value, frozen=True, kw_only=True):
    schema_version: int = 1
    path: str
    sensors: tuple[str, ...]
    notices: tuple[str, ...]


class CatalogEntry(Value, frozen=True):
    name: str
    summary: str
    tool: str | None
    """The program that it needs, if any."""
    found: str | None
    """Where that program is."""


class _WorkspaceView:
    def __init__(self, listing: Listing, base: BaseTree | None) -> None:
        self._listing = listing
        self._base = base
        self.files: Collection[str] = listing.files.keys() | (base.files.keys() if base else ())
        self.added: Collection[str] = listing.files.keys() - base.files.keys() if base else ()

    def texts(self, wanted: Iterable[str]) -> Iterator[tuple[str, str]]:
        listing, differing = self._listing, []
        for path in wanted:
            entry = listing.files.get(path, "")
            readable = mode(entry) in (FILE, EXECUTABLE) and path not in listing.unreadable
            if readable:
                with (listing.root / path).open("rb") as file:
                    yield path, _text(file.read(_READ_BYTES))
            if self._base and not (readable and self._base.files.get(path) == entry):
                differing.append(path)
        if self._base:
            yield from ((path, _text(content[:_READ_BYTES])) for path, content in self._base.read(differing))

    def has_tool(self, use: str, folder: str) -> bool:
        return _find(CATALOG[use].tool, self._listing.root, [folder]) is not None


def implied_policy(versions: BaseAndWorkingFiles) -> tuple[Policy, str]:
    """What `init` would write, and the notice that says so."""
    _, policy, gaps = _draft(versions.listing, versions.base)
    using = f"there is no {POLICY_FILE}, so this uses what `sensorgate init` would write: {', '.join(policy.sensors)}"
    return policy, ". ".join([using, *gaps])


def init(path: Path) -> Written:
    """Write a policy at the workspace's root. One that is there is never replaced."""
    root, repository = locate(path)
    file = root / POLICY_FILE
    if os.path.lexists(file):
        raise UsageError(f"{file} already exists; edit it, or delete it to start afresh")
    listing = Listing(root, repository)
    base = base_tree.find(listing, None, None, None)
    text, policy, gaps = _draft(listing, base if isinstance(base, BaseTree) else None)
    with file.open("x", encoding="utf-8") as stream:
        try:
            stream.write(text)
            stream.flush()
        except OSError:
            # Part of a policy would read as a weaker one.
            file.unlink()
            raise
    return Written(path=clean(str(file)), sensors=tuple(policy.sensors), notices=gaps)


def catalog(path: Path) -> list[CatalogEntry]:
    """Every built-in, with its tool as the workspace's root or any of its projects would find it."""
    root, repository = locate(path)
    projects = filter(paths.matcher(ECOSYSTEMS.project_files), Listing(root, repository).files if repository else ())
    folders = {"", *map(paths.parent, projects)}
    return [
        CatalogEntry(
            name, builtin.summary, builtin.tool, (found := _find(builtin.tool, root, folders)) and clean(found)
        )
        for name, builtin in CATALOG.items()
    ]


def _draft(listing: Listing, base: BaseTree | None) -> tuple[str, Policy, tuple[str, ...]]:
    detected = detect(_WorkspaceView(listing, base), CATALOG, ECOSYSTEMS)
    text = starter.policy_text(detected)
    return text, load.parse(text.encode(), "the detected policy", CATALOG), tuple(starter.gaps(detected))


def _find(tool: str | None, root: Path, folders: Iterable[str]) -> str | None:
    found = (programs.find(tool, root, folder, os.environ.get("PATH")) for folder in sorted(folders) if tool)
    return next(filter(None, found), None)


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")
