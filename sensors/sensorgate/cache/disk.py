"""Listing and stamping the files that git does not list: ignored ones, and those outside the workspace."""

import os
from collections.abc import Iterator
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.basics.serialization import digest
from sensorgate.catalog import ECOSYSTEMS, programs
from sensorgate.workspace.tree import Tree

# Past this many files in one folder, looking at them all would cost more than most sensors do.
MOST_FILES = 20_000


class UnseenError(Exception):
    """Says what a verdict depends on that cannot be seen, and so why it is not cached."""


class Disk:
    """The machine around one tree, at one moment. Places are absolute paths."""

    def __init__(self, tree: Tree) -> None:
        self.root = str(tree.root)
        self.state = tree.state
        self._listings: dict[str, dict[str, os.DirEntry[str]]] = {}
        self._installed: dict[str, str] = {}

    def path_of(self, place: str) -> str:
        """The workspace path, or the place itself if it is outside."""
        return "" if place == self.root else place.removeprefix(f"{self.root}/")

    def listing(self, folder: str) -> dict[str, os.DirEntry[str]]:
        if folder not in self._listings:
            try:
                with os.scandir(folder) as entries:
                    self._listings[folder] = {entry.name: entry for entry in entries}
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                # A sensor finds nothing there either.
                self._listings[folder] = {}
        return self._listings[folder]

    def unlisted(self, top: str) -> Iterator[str]:
        """The files at or below a place that git does not list, through links too.

        A folder of installed packages is given whole, and tools' caches are left out.
        """
        waiting, followed, room = [top], set(), MOST_FILES
        while waiting:
            place = waiting.pop()
            path = self.path_of(place)
            if path in self.state.files and not os.path.islink(place):
                continue
            if path not in self.state.by_folder:
                if (room := room - 1) < 0:
                    raise UnseenError(f"{top} holds over {MOST_FILES:,} files that git does not list")
                if not os.path.isdir(place) or ECOSYSTEMS.package_folders(Path(place)):
                    yield place
                    continue
                if place == top or os.path.islink(place):
                    real = os.path.realpath(place)
                    if self.root.startswith(os.path.join(real, "")):
                        raise UnseenError(f"{place} leads to a folder above the workspace")
                    if real in followed:
                        continue
                    followed.add(real)
            names = sorted(name for name in self.listing(place) if not ECOSYSTEMS.is_cache(name))
            waiting += (f"{place}/{name}" for name in names)

    def stamp(self, place: str) -> str:
        """Changes whenever the file does, and never changes back. For a folder, stands for the packages in it."""
        if os.path.isfile(place):
            return programs.identity(place)
        return f"{place} {self.installed(place) if os.path.isdir(place) else os.path.exists(place)}"

    def installed(self, place: str) -> str:
        if place not in self._installed:
            linked = (file for package in self._linked_packages(place) for file in self.unlisted(package))
            stamps = [programs.identity(file) for file in linked if os.path.exists(file)]
            self._installed[place] = digest(programs.installed(place), stamps)
        return self._installed[place]

    def _linked_packages(self, place: str) -> Iterator[str]:
        """Packages that were installed as a link to a checkout elsewhere, where they can be edited."""
        links_back = paths.matcher(ECOSYSTEMS.linking_folders)
        for folder in ECOSYSTEMS.package_folders(Path(place)):
            for _, entry in sorted(self.listing(str(folder)).items()) if links_back(folder.name) else ():
                if entry.is_symlink() and entry.is_dir():
                    real = os.path.realpath(entry.path)
                    installed = not set(real.split("/")).isdisjoint(ECOSYSTEMS.installed_folders)
                    if not (installed or paths.within(real, self.root)):
                        yield real
