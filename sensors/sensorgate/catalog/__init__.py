"""Built-in sensors. Each module whose name has no leading underscore is one, and defines `BUILTIN`.

`ruff_format.py` is `use = "ruff-format"`. Reading a policy imports the modules that it uses, so a
module imports a slow library only inside the function that needs it.
"""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from sensorgate.model.verdict import Verdict
from sensorgate.policy.schema import Preset, Reads

if TYPE_CHECKING:
    from sensorgate.execution.job_context import JobContext
    from sensorgate.workspace.tree import Tree


__all__ = ["CATALOG", "Builtin", "Reads", "outdated_builds"]


class Builtin(Preset, frozen=True, kw_only=True):
    summary: str
    check: Callable[["JobContext"], Verdict]
    """A finding's file is as a tool prints it: absolute, or relative to the job's folder."""
    reads: Reads = Reads.TREE
    also_reads: tuple[str, ...] = ()
    """Globs for other files that a config may pull in. They are in the cache's key, but put nothing in scope."""
    tool: str | None = None
    """The program that it needs, which must answer `--version`."""


def outdated_builds(tree: "Tree") -> tuple[str, ...]:
    """The folders of build output that a built-in would find older than the change."""
    from sensorgate.catalog.javascript.builds import outdated

    return tuple(outdated(tree))


_MODULES = {
    "browser": "browser",
    "cfn-lint": "cfn_lint",
    "eslint": "javascript.eslint",
    "integrity": "integrity",
    "mypy": "python.mypy",
    "node-test": "javascript.node_test",
    "oxlint": "javascript.oxlint",
    "pytest": "python.pytest",
    "required-sections": "documents.required_sections",
    "ruff": "python.ruff",
    "ruff-format": "python.ruff_format",
    "shellcheck": "shellcheck",
    "tsc": "javascript.tsc",
    "upstream-coverage": "documents.upstream_coverage",
    "vitest": "javascript.vitest",
}


class _Catalog(Mapping[str, Builtin]):
    def __getitem__(self, name: str) -> Builtin:
        builtin: Builtin = import_module(f"{__name__}.{_MODULES[name]}").BUILTIN
        return builtin

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


CATALOG: Mapping[str, Builtin] = _Catalog()
