"""Moving what sensors left in the wrong part of a scratch folder to where it will not be removed."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from sensorgate.basics import paths, text
from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Value
from sensorgate.catalog import ECOSYSTEMS
from sensorgate.execution.scratch import Scratch, is_folder, require_own
from sensorgate.system.state import make_folder

_AREAS = ("calls", "output", "proof", "trees")
_JOB_FOLDERS = ("proof", "tmp")
_JOB_FILES = ("report", "context.json", "change.diff")


class Mounted(Value, frozen=True):
    """What the engine put in the trusted copy of the workspace."""

    scripts: Mapping[str, bytes] = {}
    files: Container[str] = ()


class Rescue(Value, frozen=True):
    moved: tuple[str, ...] = ()
    """Where each file or folder now is."""
    warnings: tuple[str, ...] = ()
    failed: bool = False
    """Something is still in the scratch folder, which must stay."""


def rescue(scratch: Scratch, mounted: Mounted, destination: Path, secrets: Sequence[str] = ()) -> Rescue:
    """Each thing keeps its path from the scratch folder, and is moved as it is."""
    moved: list[str] = []
    warnings: list[str] = []
    failed = False
    try:
        require_own(scratch.folder)
        for what, found in (
            ("a sensor modified its mounted script", _modified(scratch, mounted)),
            ("a sensor left files outside its report, proof/ and tmp/", _strays(scratch, mounted)),
        ):
            places = [_move(place, destination / place.relative_to(scratch.folder)) for place in list(found)]
            moved += places
            if places:
                more = f" and {len(places) - 3:,} more under {destination}" if len(places) > 3 else ""
                warnings.append(f"{what}; rescued to {', '.join(places[:3])}{more}")
    except (OSError, EngineError, RecursionError) as error:
        warnings.append(f"what a sensor left could not be rescued to {destination} ({error}); {scratch.folder} stays")
        failed = True
    masked = partial(text.mask, secrets=secrets)
    return Rescue(tuple(map(masked, moved)), tuple(map(masked, warnings)), failed)


def _move(source: Path, target: Path) -> str:
    require_own(target.parent)
    if os.path.lexists(target):
        raise EngineError(f"{target} exists")
    make_folder(target.parent)
    return str(source.rename(target))


def _modified(scratch: Scratch, mounted: Mounted) -> Iterator[Path]:
    for path, content in mounted.scripts.items():
        file = _trusted_tree(scratch) / path
        if not (os.path.lexists(file) and file.parent.resolve() == file.parent):
            continue
        alike = not file.is_symlink() and file.is_file() and file.stat().st_size == len(content)
        if not (alike and file.read_bytes() == content):
            yield file


def _strays(scratch: Scratch, mounted: Mounted) -> Iterator[Path]:
    yield from (place for place in _inside(scratch.folder) if not (place.name in _AREAS and is_folder(place)))
    for job_folder in _inside(scratch.folder / "calls"):
        if job_folder.name.isdecimal() and is_folder(job_folder):
            yield from (place for place in _inside(job_folder) if not _belongs(place))
        else:
            yield job_folder
    tree = _trusted_tree(scratch)
    if mounted.scripts and tree.resolve() == tree:
        yield from _added(tree, mounted)


def _belongs(place: Path) -> bool:
    return place.name in (_JOB_FOLDERS if is_folder(place) else _JOB_FILES)


def _added(tree: Path, mounted: Mounted) -> Iterator[Path]:
    """Files that a mounted script wrote beside itself. The links are the engine's, to what git ignores."""
    for parent, folders, names in os.walk(tree):
        folders[:] = sorted(name for name in folders if not ECOSYSTEMS.is_cache(name))
        prefix = parent[len(str(tree)) + 1 :]
        for name in sorted(names):
            path = paths.join(prefix, name)
            if not (path in mounted.files or path in mounted.scripts or (tree / path).is_symlink()):
                yield tree / path


def _inside(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if is_folder(folder) else []


def _trusted_tree(scratch: Scratch) -> Path:
    return scratch.folder / "trees" / "trusted"
