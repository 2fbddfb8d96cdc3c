"""Coverage: which changed files a profile should hold, and the floors that a project sets itself."""

import re
from collections.abc import Iterator
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.javascript import KINDS
from sensorgate.catalog.javascript.checks import SUPPORT_FILES
from sensorgate.catalog.javascript.common import MAY_BE_TEST, SOURCES
from sensorgate.catalog.javascript.testing import Outcome
from sensorgate.model.verdict import Finding, TestStatus

_NOT_MEASURED = (*MAY_BE_TEST, *SUPPORT_FILES, f"*.{{config,d}}.{KINDS}", ".*")
_GLOB_CHARACTER = re.compile(r"[][(){}*?!+@|]")
_SOURCE_FILE = re.compile(r"^SF:(.+)$", re.MULTILINE)


def changed_sources(context: JobContext) -> list[str]:
    """The job's changed code. The profile must list it even if no test loaded it."""
    changed, left_out = context.tree.state.changed, paths.matcher(_NOT_MEASURED)
    files = context.job.files if changed is None else set(changed).intersection(context.job.files)
    return sorted(path for path in paths.matching((SOURCES,), files) if not left_out(path))


def changed_globs(context: JobContext, folder: str) -> list[str]:
    """The same files as globs from a folder."""
    return [_GLOB_CHARACTER.sub(r"\\\g<0>", paths.relative(path, folder)) for path in changed_sources(context)]


def hand_over(context: JobContext, profile: Path, folder: Path, *, add_unloaded: bool = False) -> None:
    """Give the engine an LCOV profile whose paths start from `folder`.

    `add_unloaded` is for a tool that lists only the files which some test loaded.
    """
    if context.coverage_file is None or not profile.is_file():
        return
    written = profile.read_text(encoding="utf-8", errors="surrogateescape")
    placed = _SOURCE_FILE.sub(lambda found: f"SF:{folder / found[1]}", written)
    if add_unloaded:
        loaded = set(map(context.locate, _SOURCE_FILE.findall(placed)))
        placed += "".join(
            _never_run(context.tree.root / path) for path in changed_sources(context) if path not in loaded
        )
    context.coverage_file.write_text(placed, encoding="utf-8", errors="surrogateescape")


def _never_run(file: Path) -> str:
    from sensorgate.catalog.javascript.syntax import statement_lines

    lines = statement_lines(file.name, file.read_bytes())
    return "".join((f"SF:{file}\n", *(f"DA:{line},0\n" for line in lines), "end_of_record\n"))


def shortfalls(pattern: re.Pattern[str], printed: str) -> Iterator[Outcome]:
    for message in pattern.findall(printed):
        yield Outcome(None, TestStatus.FAILED, Finding(rule="coverage", message=message))
