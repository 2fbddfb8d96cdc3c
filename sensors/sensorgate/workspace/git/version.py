"""A version of a repository that need not be on disk: what is staged, or a commit."""

import os

from sensorgate.basics.errors import UsageError
from sensorgate.basics.serialization import Value
from sensorgate.basics.text import abbreviated_list
from sensorgate.model.tree_state import Entry
from sensorgate.workspace.git.commands import GitCommand, Repository

_STAGED = ("diff", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")


class Version(Value, frozen=True):
    entries: dict[str, Entry]
    commit: str | None
    """What HEAD would be if it were checked out. None before the first commit."""
    branch: str = ""
    merging: tuple[str, ...] = ()
    """The other parents of a merge that is not yet committed."""


def staged(repository: Repository) -> Version:
    """What `git commit` would record. A file that is only marked with `git add -N` is not in it."""
    head = repository.commit("HEAD")
    entries = repository.tree(head) if head else {}
    fields = GitCommand(repository.top, *_STAGED, env=_hooks_index(repository)).fields()
    conflicts = []
    for row, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, object_id, status = row.split()
        if status == "U":
            conflicts.append(path)
        elif status == "D":
            del entries[path]
        else:
            entries[path] = f"{mode} {object_id}"
    if conflicts:
        raise UsageError(f"--staged: resolve the conflicts and `git add` them first: {abbreviated_list(conflicts)}")
    return Version(entries, head, repository.branch(), _merging(repository))


def committed(repository: Repository, revision: str) -> Version:
    """A commit, on a branch that ends there if one does: a default branch must not be its own base."""
    commit = repository.commit(revision)
    if commit is None:
        raise UsageError(f"--commit {revision} is not a commit in {repository.top}")
    ending = repository.start("for-each-ref", "--format=%(refname:strip=2)", f"--points-at={commit}", "refs/heads/")
    branches = ending.output().split()
    preferred = (revision.removeprefix("refs/heads/"), repository.branch(), *branches)
    return Version(repository.tree(commit), commit, next((name for name in preferred if name in branches), ""))


def _hooks_index(repository: Repository) -> dict[str, str]:
    """For `git commit --all` or `git commit PATH`, git gives its hooks an index that is not the usual one."""
    index = os.environ.get("GIT_INDEX_FILE")
    if index and (repository.top / index).resolve().parent == repository.git_path("index").resolve().parent:
        return {"GIT_INDEX_FILE": str(repository.top / index)}
    return {}


def _merging(repository: Repository) -> tuple[str, ...]:
    """git runs the pre-merge-commit hook before it writes MERGE_HEAD, and names the parents in variables."""
    file = repository.git_path("MERGE_HEAD")
    if file.exists():
        return tuple(file.read_text().split())
    named = (name.removeprefix("GITHEAD_") for name in sorted(os.environ) if name.startswith("GITHEAD_"))
    return tuple(filter(repository.commit, named))
