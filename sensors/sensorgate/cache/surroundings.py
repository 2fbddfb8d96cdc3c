"""What a sensor may meet that git does not list: tools, packages, variables, and ignored or outside files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sensorgate.basics import globs, paths
from sensorgate.basics.serialization import digest
from sensorgate.cache import mentions, own_code
from sensorgate.cache.disk import Disk, UnseenError
from sensorgate.cache.keys import command_words
from sensorgate.cache.lookup import configs, reads
from sensorgate.catalog import CATALOG, ECOSYSTEMS, programs
from sensorgate.execution import environment
from sensorgate.policy.preset import Reads
from sensorgate.policy.types import Sensor


@dataclass
class Met:
    facts: set[str] = field(default_factory=set)
    """Stamps and digests that go into the key as they are."""
    files: set[str] = field(default_factory=set)
    """The places of files that the sensor may read, or may itself have written."""


class Surroundings:
    def __init__(self, sensor: Sensor, disk: Disk, environ: Mapping[str, str]) -> None:
        self.sensor = sensor
        self._disk = disk
        self._variables = environment.variables(sensor, environ)
        self._declared = [value for name, value in environment.declared(sensor, environ).items() if name != "PATH"]
        self._builtin = CATALOG[sensor.use] if sensor.use else None
        self._reads = reads(sensor)
        self._reads_folders = self._reads in (Reads.PROJECT, Reads.TREE)
        self._is_input = paths.matcher(configs(sensor))
        own_configs = (*self._builtin.config_files, *self._builtin.config_sections) if self._builtin else ()
        self._is_config = paths.matcher(own_configs)

    def of(self, folder: str) -> Met:
        """What it meets in one folder that git lists. The root's has all that is the same for every folder."""
        met, place = Met(), os.path.normpath(f"{self._disk.root}/{folder}")
        self._add_folder(met, folder, place)
        if not folder or any(map(paths.matcher(self.sensor.project_config), self._disk.listing(place))):
            self._add_command(met, place)
        if not folder:
            met.facts |= {self._disk.root, digest(sorted(self._variables.items())), own_code.identity(), *self._tools()}
            met.facts |= set(map(self._disk.stamp, self._inputs()))
            for config in self._outside_configs():
                if self._is_config(paths.name(config)):
                    self._add_config(met, config)
                else:
                    met.facts.add(self._disk.stamp(config))
        return met

    def _add_folder(self, met: Met, folder: str, place: str) -> None:
        disk = self._disk
        for name, entry in disk.listing(place).items():
            path = paths.join(folder, name)
            if self._is_config(path):
                self._add_config(met, entry.path)
            elif path in disk.state.files or path in disk.state.by_folder:
                if entry.is_symlink():
                    met.files |= set(disk.unlisted(entry.path) if self._reads_folders else [entry.path])
            elif ECOSYSTEMS.is_cache(name):
                continue
            elif self._is_input(path) or (entry.is_dir() and ECOSYSTEMS.package_folders(Path(entry.path))):
                met.facts |= set(map(disk.stamp, disk.unlisted(entry.path)))
            elif self._reads_folders:
                for file in disk.unlisted(entry.path):
                    if self._is_input(disk.path_of(file)):
                        met.facts.add(disk.stamp(file))
                    else:
                        met.files.add(file)
            elif self._reads is Reads.LAYOUT and (entry.is_dir() or mentions.is_source(path)):
                met.facts.add(name)

    def _add_command(self, met: Met, cwd: str) -> None:
        words = [word.replace("{root}", self._disk.root) for word in (*self.sensor.command, *self._declared)]
        for place in mentions.in_texts(self._disk, words, cwd, self._variables) - {self._disk.root}:
            met.files |= set(self._disk.unlisted(place))
            # A file that a built-in's command names is most likely a config, which may extend another.
            if self._builtin and os.path.isfile(place) and not os.access(place, os.X_OK):
                self._add_named(met, mentions.by_config(self._disk, place, self._variables))

    def _add_config(self, met: Met, config: str) -> None:
        met.facts |= set(map(self._disk.stamp, self._disk.unlisted(config)))
        self._add_named(met, mentions.by_config(self._disk, config, self._variables))

    def _add_named(self, met: Met, places: Iterable[str]) -> None:
        """What a config names. It names the code to check as well, which must not come into every file's key."""
        disk, is_subject = self._disk, paths.matcher(self.sensor.matches)
        for place in places:
            path = disk.path_of(place)
            if path in disk.state.files and (self._reads_folders or not is_subject(path)):
                met.facts.add(f"{path} {disk.state.files[path]}")
            # Lists of what to exclude name tools' caches, and git's own folder.
            if path in disk.state.by_folder or ECOSYSTEMS.is_cache(paths.name(place)):
                continue
            if self._reads_folders or not os.path.isdir(place):
                met.files |= set(disk.unlisted(place))
            else:
                met.facts.add(digest(place, sorted(disk.listing(place))))

    def _inputs(self) -> Iterator[str]:
        """The sensor's script, its `inputs` and the files that its set-up names, where git does not list them."""
        disk = self._disk
        for place in (os.path.join(disk.root, name) for step in self.sensor.setup for name in step.inputs):
            if os.path.isfile(place):
                yield from disk.unlisted(place)
        if self.sensor.script:
            yield from disk.unlisted(f"{disk.root}/{self.sensor.script}")
        outside = [glob for glob in self.sensor.inputs if glob.startswith(("/", "../", "~/"))]
        for place in mentions.in_texts(disk, outside, disk.root, self._variables):
            yield from disk.unlisted(place)
        inside = globs.with_folders(tuple(glob for glob in self.sensor.inputs if not glob.startswith(("../", "~/"))))
        is_input = paths.matcher(inside)
        for folder in set(map(globs.fixed_folder, inside)):
            found = disk.unlisted(os.path.normpath(f"{disk.root}/{folder}"))
            yield from (place for place in found if is_input(disk.path_of(place)) or os.path.isdir(place))

    def _tools(self) -> Iterator[str]:
        """The stamps of each program that the command names, and of the packages installed with it."""
        disk, tool = self._disk, self._builtin and self._builtin.tool
        prefixes = {place for ecosystem in ECOSYSTEMS for place in ecosystem.environments(self._variables)}
        for word in (*command_words(self.sensor), *([tool] if tool else [])):
            program = programs.find(word, Path(disk.root), "", self._variables.get("PATH"))
            if program and any(disk.unlisted(program)):
                if programs.is_shim(program):
                    raise UnseenError(f"{program} is a stand-in, which picks the program to run each time")
                yield disk.stamp(program)
                prefixes |= {str(Path(place).parent.parent) for place in (program, os.path.realpath(program))}
        yield from map(disk.installed, filter(None, prefixes))

    def _outside_configs(self) -> Iterator[str]:
        """Tools look for their configs above the workspace, and in the user's own folders."""
        if self._builtin is None:
            return
        home = self._variables.get("HOME", "/")
        settings = self._variables.get("XDG_CONFIG_HOME") or f"{home}/.config"
        is_own = paths.matcher(self._builtin.configs)
        for folder in (*map(str, Path(self._disk.root).parents), home, settings):
            listing = self._disk.listing(folder)
            yield from (entry.path for name, entry in listing.items() if is_own(name) or is_own(f".{name}"))
        if self._builtin.tool:
            yield from (entry.path for entry in self._disk.listing(f"{settings}/{self._builtin.tool}").values())
