"""The files that make up the gate, in the working tree and at the base."""

import os
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.basics.errors import UsageError
from sensorgate.model.tree_state import SYMLINK, mode, object_id
from sensorgate.policy.fields import POLICY_BYTES
from sensorgate.workspace.git.base_tree import BaseTree
from sensorgate.workspace.listing import Listing, raw_id


class BaseAndWorkingFiles:
    def __init__(self, listing: Listing, base: BaseTree | None) -> None:
        self.listing = listing
        self.base = base

    def now(self, path: str) -> bytes | None:
        """The start of the working tree's version: enough to tell that a policy is too large."""
        file = self.listing.root / path
        if not os.path.lexists(file):
            return None
        if not os.path.isfile(file):
            raise UsageError(f"cannot read {file}: it is not a file")
        return read_start(file)

    def at_base(self, path: str) -> bool:
        return self.base is not None and self.base.resolve(path) is not None

    def if_edited(self, path: str) -> bytes | None:
        """The base's contents, if the path led to a file there and now leads to another or to none."""
        if self.base is None:
            return None
        if (before := self.base.resolve(path)) is None:
            return self._if_unlinked(path, self.base)
        root = self.listing.root
        now = os.path.relpath(os.path.realpath(root / path), root)
        entry = self.base.files[before]
        if self.listing.files.get(now) != entry or now in self.listing.unreadable:
            return dict(self.base.stored([before])).get(before)
        # The ids were taken after git's filters, and what runs is the bytes on disk.
        on_disk = (root / now).read_bytes()
        if raw_id(on_disk, len(object_id(entry))) == object_id(entry):
            return None
        trusted = dict(self.base.stored([before])).get(before, on_disk)
        return None if trusted.splitlines() == on_disk.splitlines() else trusted

    def _if_unlinked(self, path: str, base: BaseTree) -> bytes | None:
        """Where the base had a link out of the workspace and the change replaced it, what that link leads to."""
        for step in (path, *paths.ancestors(path)):
            entry = base.files.get(step, "")
            if mode(entry) == SYMLINK and self.listing.files.get(step) != entry:
                target = os.fsdecode(dict(base.stored([step]))[step]) + path.removeprefix(step)
                file = self.listing.root / paths.parent(step) / target
                return file.read_bytes() if os.path.isfile(file) else None
        return None


class GateFiles:
    """Where a policy's manifests are read: from one side, and from the other where that lacks them."""

    def __init__(self, versions: BaseAndWorkingFiles, *, base_first: bool) -> None:
        self.root = str(versions.listing.root)
        self._versions = versions
        self._base_first = base_first

    def read(self, path: str) -> bytes:
        sides = (self._versions.if_edited, self._versions.now)
        for side in sides if self._base_first else reversed(sides):
            if (content := side(path)) is not None:
                return content
        raise UsageError(f"there is no such file in {self.root}")

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self._versions.listing.root / path) or self._versions.at_base(path)

    def is_new(self, path: str) -> bool:
        return self._versions.base is not None and not self._versions.at_base(path)


def read_start(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(POLICY_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error
