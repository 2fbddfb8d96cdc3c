"""The whole workspace as it was at the base, over all of its repositories."""

import math
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator

from sensorgate.basics import paths
from sensorgate.basics.errors import UsageError
from sensorgate.model.tree_state import GITLINK, SYMLINK, Entry, mode, object_id
from sensorgate.policy.types import POLICY_FILE
from sensorgate.workspace.git.merge_base import Base, NoBase, caught_up, default_base, is_null, named_base
from sensorgate.workspace.git.pins import Pin, Pins
from sensorgate.workspace.listing import UNKNOWN_CONTENT, Listing, Mount

_MOST_LINKS = 40


class BaseTree:
    def __init__(self, listing: Listing, pins: Pins | None) -> None:
        self.files: dict[str, Entry] = {}
        """A submodule that is not checked out stands here as one entry."""
        self.bases: dict[str, Base] = {}
        self.missing: NoBase | None = None
        """Why some repository has no base, which leaves the change set unknown."""
        self._mounts = {mount.folder: mount for mount in listing.mounts}
        self._pins = pins

    @property
    def has_gate(self) -> bool:
        """Whether it can say what the policy was, though other repositories may lack their base."""
        return self.missing is None or "" in self.bases or POLICY_FILE in self.files

    def read(self, wanted: Iterable[str], largest: float = math.inf) -> Iterator[tuple[str, bytes]]:
        """The contents of those of the paths that were readable files or links, in no set order."""
        from_git = defaultdict(list)
        for path in wanted:
            entry = self.files.get(path)
            if entry is None or mode(entry) == GITLINK or entry == UNKNOWN_CONTENT:
                continue
            if self._pins and (kept := self._pins.kept(entry)).exists():
                if kept.stat().st_size <= largest:
                    yield path, kept.read_bytes()
            elif (folder := paths.owner(path, self._mounts)) in self._mounts:
                from_git[folder].append(path)
        for folder, names in from_git.items():
            blobs = self._mounts[folder].repository.blobs((object_id(self.files[path]) for path in names), largest)
            yield from ((path, blob) for path, blob in zip(names, blobs, strict=True) if blob is not None)

    def resolve(self, path: str) -> str | None:
        """The file that the path led to, by way of any links."""
        for _ in range(_MOST_LINKS):
            steps = (*reversed(list(paths.ancestors(path))), path)
            link = next((step for step in steps if mode(self.files.get(step, "")) == SYMLINK), None)
            if link is None:
                return path if path in self.files else None
            target = os.fsdecode(dict(self.read([link]))[link])
            path = posixpath.normpath(posixpath.join(paths.parent(link), target) + path.removeprefix(link))
        return None


def find(listing: Listing, pins: Pins | None, pin: Pin | None, revision: str | None) -> BaseTree:
    """The base that a pin gives, else `revision`, else the default branch."""
    tree = BaseTree(listing, pins)
    lacks = [] if listing.mounts else [no_repository()]
    merged_in: set[str] = set()
    for mount in listing.mounts:
        recorded = tree.files.pop(mount.folder) if mode(tree.files.get(mount.folder, "")) == GITLINK else None
        if pin and (held := pin.bases.get(mount.folder)) and mount.folder not in merged_in:
            base = _pinned(listing, mount, held, None if revision == pin.revision else revision)
            if isinstance(base, Base):
                merged_in.update(mount.in_workspace(p) for p, e in base.overlay.items() if e != held.overlay.get(p))
        elif mount.submodule or pin or ("" in tree.bases and not mount.repository.commit("HEAD")):
            base = _recorded(mount, recorded)
        else:
            base = default_base(mount.repository) if revision is None else named_base(mount.repository, revision)
        if isinstance(base, NoBase):
            lacks.append(in_mount(mount, base))
        else:
            tree.bases[mount.folder] = base
            tree.files |= mount.placed(base.tree(mount.repository))
    if pin:
        mounted = {mount.folder for mount in listing.mounts}
        gone = (folder for folder in pin.bases.keys() - mounted if not _within_submodule(folder, tree))
        lacks += (NoBase(f"the repository that was pinned at {folder or '.'} is gone") for folder in sorted(gone))
        tree.files |= {path: entry for path, entry in pin.gate.items() if paths.owner(path, mounted) not in tree.bases}
    tree.missing = lacks[0] if lacks else None
    return tree


def _within_submodule(folder: str, tree: BaseTree) -> bool:
    return any(mode(tree.files.get(place, "")) == GITLINK for place in (folder, *paths.ancestors(folder)))


def no_repository() -> NoBase:
    from shutil import which

    if which("git") is None:
        return NoBase("git is not on PATH; install it")
    return NoBase("this is not a git repository; run `git init` and commit, or pass --changed-from FILE")


def _pinned(listing: Listing, mount: Mount, base: Base, revision: str | None) -> Base | NoBase:
    repository = mount.repository
    if base.commit and not repository.commit(base.commit):
        return NoBase(f"the pinned commit {base.commit[:12]} is not here; fetch it, or start a new execution")
    if mount.submodule:
        return base
    current = caught_up(repository, base, own_files(listing, mount))
    if revision is not None and not is_null(revision):
        asked = named_base(repository, revision)
        agreeing = (base.commit, current.fork) if base.commit == base.fork else (base.commit,)
        if isinstance(asked, NoBase) or asked.commit not in agreeing:
            raise UsageError(
                f"--base {revision} conflicts with the base pinned for this execution and stage "
                f"({(base.commit or 'empty')[:12]}); leave --base out, or start a new execution"
            )
    return current


def _recorded(mount: Mount, gitlink: Entry | None) -> Base | NoBase:
    """A submodule starts from the commit that its parent's base names. One that is new starts from nothing."""
    if gitlink is None:
        return Base(None)
    if not mount.repository.commit(object_id(gitlink)):
        return NoBase(f"the base's commit is not here; run `git -C {mount.folder} fetch origin {object_id(gitlink)}`")
    return Base(object_id(gitlink))


def own_files(listing: Listing, mount: Mount) -> dict[str, Entry]:
    """The files of one repository, without those of the repositories inside it, named as it names them."""
    inner = tuple(f"{m.folder}/" for m in listing.mounts if m is not mount and paths.within(m.folder, mount.folder))
    return {
        mount.in_repository(path): entry
        for path, entry in (listing.files | listing.absent_submodules).items()
        if paths.within(path, mount.folder) and not path.startswith(inner)
    }


def in_mount(mount: Mount, missing: NoBase) -> NoBase:
    return NoBase(f"in {mount.folder}, {missing.why}") if mount.folder else missing
