"""What a verdict on this machine depends on that git does not list: tools, packages, variables, ignored files."""

import functools
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from sensorgate import catalog
from sensorgate.basics import paths
from sensorgate.basics.serialization import digest
from sensorgate.cache.keys import command_words
from sensorgate.cache.lookup import configs, reads
from sensorgate.catalog import ECOSYSTEMS, programs
from sensorgate.execution import environment
from sensorgate.model.jobs import Event
from sensorgate.policy.preset import Reads
from sensorgate.policy.types import Sensor
from sensorgate.workspace.tree import Tree

# Past this many ignored files in one folder, looking at them all would cost more than most sensors do.
_MOST_IGNORED = 20_000


class _UnknowableError(Exception):
    """Something that the verdict depends on has no identity that can be had cheaply."""


class LocalToolchain:
    def __init__(self, tree: Tree, environ: Mapping[str, str] = os.environ) -> None:
        self._tree = tree
        self._environ = environ
        self._installed = functools.cache(lambda place: digest(programs.installed(place)))

    def __call__(self, sensor: Sensor, folder: str) -> str | None:
        try:
            found = sorted(self._in_folder(sensor, folder))
            if not folder:
                found += self._outside(sensor)
        except (_UnknowableError, OSError):
            return None
        return digest(found) if found else "nothing"

    def observe(self, event: Event) -> None:
        """Hear of a round's events, to know when each sensor ran."""

    def _in_folder(self, sensor: Sensor, folder: str) -> Iterator[str]:
        files, folders, prefix = self._tree.state.files, self._tree.state.by_folder, paths.join(folder, "")
        for entry in _entries(f"{self._tree.root}/{folder}"):
            path = prefix + entry.name
            if path in files or path in folders:
                if entry.is_symlink():
                    yield _stamp(entry.path)
            elif ECOSYSTEMS.is_cache(entry.name):
                continue
            elif entry.is_dir() and ECOSYSTEMS.package_folders(Path(entry.path)):
                yield self._installed(entry.path)
            elif reads(sensor) in (Reads.PROJECT, Reads.TREE) or paths.matcher(configs(sensor))(path):
                yield from _everything_in(entry)
            elif reads(sensor) is Reads.LAYOUT:
                yield entry.name

    def _outside(self, sensor: Sensor) -> Iterator[str]:
        root = self._tree.root
        variables = environment.variables(sensor, self._environ)
        yield from (str(root), digest(sorted(variables.items())))
        yield from sorted(stamp for entry in _entries(catalog.__path__[0]) for stamp in _everything_in(entry))

        if sensor.script and sensor.script not in self._tree.state.files:
            yield _stamp(f"{root}/{sensor.script}")
        tool = catalog.CATALOG[sensor.use].tool if sensor.use else None
        prefixes = {place for ecosystem in ECOSYSTEMS for place in ecosystem.environments(variables)}
        for word in (*command_words(sensor), *([tool] if tool else [])):
            if os.path.isabs(word) and os.path.isfile(word):
                yield _stamp(word)
            program = self._program(sensor, word, variables.get("PATH"))
            if program and programs.is_shim(program):
                raise _UnknowableError
            if program and os.path.relpath(program, root) not in self._tree.state.files:
                yield _stamp(program)
                prefixes |= {str(Path(place).parent.parent) for place in (program, os.path.realpath(program))}
        for prefix in sorted(filter(None, prefixes)):
            yield self._installed(prefix)

        # Tools look for their configs above the workspace, and in the user's own folders.
        own_configs = catalog.CATALOG[sensor.use].configs if sensor.use else ()
        is_config = paths.matcher(own_configs)
        home = Path(variables.get("HOME", "/"))
        settings = Path(variables.get("XDG_CONFIG_HOME") or home / ".config")
        for place in (*root.parents, home, settings) if own_configs else ():
            yield from sorted(_stamp(e.path) for e in _entries(place) if is_config(e.name) or is_config(f".{e.name}"))
        if tool:
            yield from sorted(_stamp(entry.path) for entry in _entries(settings / tool))

    def _program(self, sensor: Sensor, word: str, search_path: str | None) -> str | None:
        """Only a built-in looks in the project's own folders. Those further down are met in `_in_folder`."""
        if sensor.use or "/" in word:
            return programs.find(word, self._tree.root, "", search_path)
        return shutil.which(word, path=search_path)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _everything_in(top: os.DirEntry[str]) -> Iterator[str]:
    waiting = [] if ECOSYSTEMS.is_cache(top.name) else [top]
    for _ in range(_MOST_IGNORED):
        if not waiting:
            return
        entry = waiting.pop()
        if entry.is_dir(follow_symlinks=False):
            waiting += (child for child in _entries(entry.path) if not ECOSYSTEMS.is_cache(child.name))
        else:
            yield _stamp(entry.path)
    raise _UnknowableError


def _stamp(path: str) -> str:
    return programs.identity(path) if os.path.exists(path) else f"{path} is absent"
