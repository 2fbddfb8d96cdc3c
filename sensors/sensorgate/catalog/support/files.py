"""Sorting a job's files into those that a tool inspects and those that it leaves out."""

import codecs
from collections.abc import Container, Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sensorgate.model.tree_state import TreeState
from sensorgate.model.verdict import Finding, Reason, Result, Verdict, undecided

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext

_OPENING_BYTES = 64 * 1024


def all_skipped(skipped: Mapping[str, str]) -> Verdict:
    return replace(undecided(Reason.NO_CHANGED_FILES), skipped=dict(skipped))


def with_skipped(context: "JobContext", verdict: Verdict, skipped: Mapping[str, str]) -> Verdict:
    """The verdict, less its claim to the skipped files. A PASS that inspected none of the job's files is none."""
    if verdict.result is Result.PASS and skipped and all(path in skipped for path in context.job.files):
        return all_skipped(skipped)
    return replace(verdict, skipped=verdict.skipped | dict(skipped))


def hide_a_change(context: "JobContext", findings: Iterable[Finding], parse_rules: Container[str]) -> bool:
    """Whether the tool gave up on a file that differs from the base. An old, broken fixture hides nothing new."""
    base = context.tree.state.base
    return any(f.rule in parse_rules and (base is None or context.locate(f.file or "") in base) for f in findings)


def opening(context: "JobContext", path: str, size: int = _OPENING_BYTES) -> bytes:
    """The start of a file. If it cannot be read, the job ends with no verdict."""
    from sensorgate.catalog.context import EarlyVerdict

    try:
        with (context.tree.root / path).open("rb") as stream:
            return stream.read(size)
    except IsADirectoryError:
        return b""
    except OSError as error:
        raise EarlyVerdict(undecided(Reason.UNREADABLE_INPUT, f"{path}: {error.strerror}")) from error


def shebang(context: "JobContext", path: str) -> bytes:
    """A script's `#!` line, or nothing."""
    line = opening(context, path).removeprefix(codecs.BOM_UTF8).partition(b"\n")[0]
    return line if line.startswith(b"#!") else b""


def now_or_at_base(state: TreeState) -> set[str]:
    return {*state.files, *(state.base or ()), *(state.changed or ())}
