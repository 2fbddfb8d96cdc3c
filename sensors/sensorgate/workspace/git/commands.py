"""Asking git questions. Nothing here writes to a repository."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sensorgate.basics.errors import EngineError

# A repository's own settings must not run code for us, hide an edit or change what a commit holds.
_SETTINGS = (
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.untrackedCache=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "log.showSignature=false",
    # With so few cores, git's twenty threads only take turns away from Python.
    *(["core.preloadIndex=false"] if (os.cpu_count() or 1) <= 2 else []),
    *(["core.ignoreCase=false"] if sys.platform == "linux" else []),
)
_VARIABLES = {
    "GIT_GRAFT_FILE": "/dev/null/none",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
# The other GIT_ variables, which git sets for a hook, would point every call at one repository or index.
_KEPT = ("GIT_CEILING", "GIT_CONFIG_", "GIT_DISCOVERY", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL")
_NAMES_PER_CALL_BYTES = 100_000
_CHUNK = 1 << 20

DEFAULT_BRANCHES = (
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
)
# What every round asks first.
_WHERE = ("rev-parse", "--is-inside-work-tree", "--show-object-format", "--show-prefix")
_MERGING = ("rev-parse", "--quiet", "--verify", "MERGE_HEAD")
_BRANCHES = ("for-each-ref", "--format=%(HEAD)%(refname)", *DEFAULT_BRANCHES)
_TREE = ("ls-tree", "-r", "-z", "--full-name")
LISTED = ("ls-files", "-z", "--full-name", "--stage", "-v", "--others", "--exclude-standard")
STALE = ("diff-files", "-z", "--raw", "--no-renames", "--ignore-submodules=all", "--", ".")


class GitMissingError(EngineError):
    """There is no git to run."""


class GitCommand:
    """One git command, started at once and read later, so that several can run side by side."""

    def __init__(self, folder: Path, *args: str, stdin: int = subprocess.DEVNULL) -> None:
        self._label = f"git {args[0]} in {folder}"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT)}
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        try:
            self.process = subprocess.Popen(
                ["git", "-C", folder, *settings, *args],
                env=inherited | _VARIABLES,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except FileNotFoundError as error:
            raise GitMissingError("git is not on PATH") from error
        self.stderr = ""
        self._printed: tuple[bytes, bytes] | None = None
        if sys.platform == "linux" and self.process.stdout:
            # With room for a whole listing, git can finish before anyone reads.
            with suppress(OSError):
                fcntl.fcntl(self.process.stdout, fcntl.F_SETPIPE_SZ, _CHUNK)

    def output(self, *, unless: tuple[int, ...] = (), feed: str | None = None) -> str:
        """What git printed. Exit codes in `unless` mean "no" and give an empty answer."""
        self._printed = self._printed or self.process.communicate(None if feed is None else os.fsencode(feed))
        stdout, stderr = self._printed
        self.stderr = stderr.decode(errors="replace").strip()
        if self.process.returncode in unless:
            return ""
        if self.process.returncode:
            raise self.failure()
        return os.fsdecode(stdout)

    def fields(self, feed: str | None = None) -> list[str]:
        return self.output(feed=feed).split("\0")[:-1]

    def failure(self) -> EngineError:
        said = " ".join(filter(None, map(str.strip, self.stderr.splitlines())))
        return EngineError(f"{self._label} failed: {said or f'exit {self.process.returncode}'}")


_prefetched: dict[tuple[Path, tuple[str, ...]], GitCommand] = {}


@contextmanager
def prefetch(folder: Path) -> Iterator[None]:
    """Let git answer a round's first questions while Python is still importing. Each answer is used once."""

    def start(*args: str) -> GitCommand:
        return _prefetched.setdefault((folder, args), GitCommand(folder, *args))

    try:
        # A question that fails here fails again for the one who reads its answer.
        with suppress(EngineError):
            branches = start(*_BRANCHES)
            start(*_WHERE)
            start(*_MERGING)
            forks = [start("merge-base", ref, "HEAD") for ref in _other_branches(branches)[:1]]
            start(*LISTED)
            for fork in forks:
                start(*_TREE, fork.output().strip())
            start(*STALE)
        yield
    finally:
        while _prefetched:
            with _prefetched.popitem()[1].process as unused:
                unused.kill()


def _start(folder: Path, args: tuple[str, ...]) -> GitCommand:
    return _prefetched.pop((folder, args), None) or GitCommand(folder, *args)


def _other_branches(listing: GitCommand) -> list[str]:
    lines = listing.output().splitlines()
    return [ref for ref in DEFAULT_BRANCHES if f" {ref}" in lines]


class Repository:
    """The part of a repository that lies in `folder`. Its paths are relative to the repository's top."""

    def __init__(self, folder: Path, prefix: str, algorithm: str) -> None:
        self.folder = folder
        self.prefix = prefix
        """The folder's path from the top with a slash after it, or empty at the top."""
        self.algorithm = algorithm
        self.digits = 64 if algorithm == "sha256" else 40
        """The length of an object id."""

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        command = _start(folder, _WHERE)
        printed = command.output(unless=(128,))
        if not printed:
            # A damaged repository is not the same as none: that would drop the trusted policy.
            if "not a git repository (or any" in command.stderr and not holds_repository(folder):
                return None
            raise command.failure()
        inside, algorithm, prefix = printed.removesuffix("\n").split("\n", 2)
        if inside != "true" and holds_repository(folder):
            raise EngineError(f"git says that {folder} is no work tree; see `git config core.bare`")
        return cls(folder, prefix, algorithm) if inside == "true" else None

    @property
    def top(self) -> Path:
        return self.folder.parents[self.prefix.count("/") - 1] if self.prefix else self.folder

    def start(self, *args: str) -> GitCommand:
        return _start(self.folder, args)

    def commit(self, revision: str) -> str | None:
        command = self.start("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return command.output(unless=(1, 128)).strip() or None

    def merge_base(self, one: str, *others: str) -> str | None:
        return self.start("merge-base", one, *others).output(unless=(1, 128)).strip() or None

    def fork_from(self, revision: str) -> str | None:
        """The merge base with what is checked out, a merge that is not yet committed included."""
        return self.merge_base(revision, "HEAD", *self.start(*_MERGING).output(unless=(1,)).split())

    def default_branches(self) -> list[str]:
        """Those that exist, best first, but for the one that is checked out."""
        return _other_branches(self.start(*_BRANCHES))

    def branch(self) -> str:
        """Empty if HEAD is detached."""
        return self.start("symbolic-ref", "--quiet", "HEAD").output(unless=(1,)).strip().removeprefix("refs/heads/")

    def tree(self, commit: str) -> dict[str, str]:
        """A row is `MODE TYPE ID<tab>PATH`, and an entry has no type."""
        rows = self.start(*_TREE, commit).fields()
        tab = len("100644 blob ") + self.digits
        blobs = {row[tab + 1 :]: row[:7] + row[12:tab] for row in rows if row[7] == "b"}
        if len(blobs) == len(rows):
            return blobs
        return blobs | {row[tab + 3 :]: row[:7] + row[14 : tab + 2] for row in rows if row[7] != "b"}

    def written_by(self, commits: Sequence[str]) -> list[tuple[str, str, str | None]]:
        """Each commit with each path that it changed, and the entry that it left there."""
        args = ("diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--raw", "--no-renames")
        fields = iter(GitCommand(self.top, *args, stdin=subprocess.PIPE).fields("".join(f"{c}\n" for c in commits)))
        written, commit = [], ""
        for field in fields:
            if not field.startswith(":"):
                commit = field
                continue
            # The modes of each parent and of the result, their ids in the same order, then a status.
            words = field.lstrip(":").split()
            file_mode = words[len(words) // 2 - 1]
            written.append((commit, next(fields), f"{file_mode} {words[-2]}" if int(file_mode) else None))
        return written

    def object_ids(self, paths: Sequence[str]) -> Iterator[str]:
        """The ids that these files would get in a commit, line-ending conversion included."""
        for names in _chunks(paths):
            yield from GitCommand(self.top, "hash-object", "--", *names).output().split()

    def blobs(self, object_ids: Iterable[str], largest: float) -> Iterator[bytes | None]:
        """None for one that has more bytes than `largest`."""
        command = GitCommand(self.folder, "cat-file", "--batch", stdin=subprocess.PIPE)
        with command.process as process:
            assert process.stdin is not None
            assert process.stdout is not None
            for object_id in object_ids:
                process.stdin.write(f"{object_id}\n".encode())
                process.stdin.flush()
                header = process.stdout.readline().split()
                if len(header) != 3:
                    raise EngineError(f"git has no object {object_id} in {self.folder}; try `git fetch --refetch`")
                size = int(header[2])
                if size <= largest:
                    yield process.stdout.read(size)
                else:
                    for start in range(0, size, _CHUNK):
                        process.stdout.read(min(_CHUNK, size - start))
                    yield None
                process.stdout.read(1)


def holds_repository(folder: Path) -> bool:
    marker = folder / ".git"
    return marker.is_file() or (marker / "objects").is_dir()


def _chunks(paths: Sequence[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for path in paths:
        chunk.append(path)
        size += len(path) + 9
        if size > _NAMES_PER_CALL_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
