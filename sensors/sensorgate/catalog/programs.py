"""Finding the program behind a built-in, and knowing when it is no longer the same program."""

import os
import shutil
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.catalog import ECOSYSTEMS


def find(name: str, root: Path, folder: str, search_path: str | None) -> str | None:
    """The project's own copy, from `folder` up to the root, before the one on PATH."""
    if "/" in name:
        return shutil.which(root / folder / name) and os.path.abspath(root / folder / name)
    near = [f"{root / place / bins}" for place in paths.self_and_ancestors(folder) for bins in ECOSYSTEMS.tool_folders]
    found = shutil.which(name, path=os.pathsep.join([*near, search_path or os.defpath]))
    return found and os.path.abspath(found)


def identity(file: str) -> str:
    """Changes whenever the file, or the one that it links to, is replaced or edited."""
    status = os.stat(file)
    return f"{file} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_shim(program: str) -> bool:
    """A version manager's stand-in stays the same while the program behind it changes."""
    return Path(program).parent.name == "shims"


def installed(place: str) -> list[str]:
    """The identities of the programs and packages in a place where they are installed, one level deep."""
    return sorted(
        _as_installed(child)
        for folder in ECOSYSTEMS.package_folders(Path(place))
        if folder.is_dir()
        for name in os.listdir(folder)
        if not ECOSYSTEMS.is_cache(name) and os.path.exists(child := f"{folder}/{name}")
    )


def _as_installed(file: str) -> str:
    # Some package managers hard-link from a shared store, so an install anywhere else on the machine moves the ctime.
    status = os.stat(file)
    return identity(file) if status.st_nlink == 1 else f"{file} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
