"""Asking git whether it would ignore a file that does not exist, such as one that a build generates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext


def any_ignored(context: "JobContext", candidates: Sequence[str]) -> bool:
    """By the working tree's rules. False where there is no repository to ask."""

    def ask() -> bool:
        argv = ["git", "-C", str(context.working_root), "check-ignore", "--no-index", "--", *candidates]
        return context.tool("git") is not None and context.run(argv, probe=True).code == 0

    return context.once(("ignored", tuple(candidates)), ask)
