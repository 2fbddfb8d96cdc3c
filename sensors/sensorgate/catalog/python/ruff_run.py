"""Running `ruff check` or `ruff format`, and reading its report and the log that says which files it read."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from sensorgate.basics import text
from sensorgate.catalog.python.common import NO_BYTECODE, is_absent
from sensorgate.catalog.support.files import all_skipped, hide_a_change, shebang, with_skipped
from sensorgate.catalog.support.flags import without
from sensorgate.model.verdict import Finding, Reason, Verdict, by_findings, undecided
from sensorgate.policy import command

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext

_KNOWN_KINDS = (".py", ".pyi", ".pyw", ".ipynb")
_KINDS_ON_REQUEST = ("md", "toml")
# Ruff refuses these beside the flags that stand in for them.
_REPLACED_FLAGS = {"-q", "--quiet", "-s", "--silent", "-v", "-n"}
_IO_RULES = ("E902", "io")
_SYNTAX_RULE = "invalid-syntax"
# The report of a clean file and of an excluded one are the same, so only the log tells them apart.
_TOTAL = re.compile(r"\[DEBUG\] (?:Checked|Formatted) (\d+) files in")
_READ = re.compile(r"\[DEBUG\] (?:Checking: |format_path; path=|Formatting )(.+)")
_LOG_LINE = re.compile(r"^\[[\d-]+\]\[[\d:]+\]\[.*\n?", re.MULTILINE)
# Where E902 is not selected, a file that ruff cannot read gets this warning and no finding.
_UNREAD = re.compile(r"^warning: Failed to lint (.+?): (.+)", re.MULTILINE)
_WOULD_REFORMAT = re.compile(r"^Would reformat: (.+)", re.MULTILINE)
_FAILED = re.compile(r"^error: Failed to \w+ (.+?)(?::(\d+):(\d+))?: (.+)", re.MULTILINE)


class _Location(msgspec.Struct):
    row: int
    column: int


class _Diagnostic(msgspec.Struct):
    filename: str
    message: str
    code: str | None = None
    location: _Location | None = None
    cell: int | None = None


def lint_findings(output: bytes, warnings: str) -> list[Finding] | None:
    found = _diagnostics(output)
    if found is None:
        return None
    return found + [Finding(file=file, rule="E902", message=why) for file, why in _UNREAD.findall(warnings)]


def format_findings(output: bytes, warnings: str) -> list[Finding]:
    found = _diagnostics(output)
    if found is not None:
        return found
    unformatted = _WOULD_REFORMAT.findall(output.decode(errors="replace"))
    return [Finding(file=file, rule="unformatted", message="File would be reformatted") for file in unformatted] + [
        Finding(file=file, line=int(line), column=int(column), rule=_SYNTAX_RULE, message=why)
        if line
        else Finding(file=file, rule="io", message=why)
        for file, line, column, why in _FAILED.findall(warnings)
    ]


def _diagnostics(output: bytes) -> list[Finding] | None:
    """The findings of a JSON report, or None if this is not one."""
    try:
        listed = msgspec.json.decode(output, type=list[_Diagnostic])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return [
        Finding(
            file=item.filename,
            line=item.location.row if item.location else None,
            column=item.location.column if item.location else None,
            rule=item.code or _SYNTAX_RULE,
            # Written as a position, which a finding's fingerprint leaves out.
            message=item.message if item.cell is None else f"{item.message} (cell:{item.cell})",
        )
        for item in listed
    ]


def check(
    context: "JobContext",
    flags: Sequence[str],
    read: Callable[[bytes, str], list[Finding] | None],
    env: Mapping[str, str] | None = None,
) -> Verdict:
    """Run ruff once. `read` takes its stdout and its warnings, and gives None if they hold no report."""
    foreign = {path: "not a Python file" for path in context.job.files if not _is_python(context, path)}
    files = [path for path in context.job.files if path not in foreign]
    if foreign and not files:
        return all_skipped(foreign)

    own = without(context.sensor.command, _REPLACED_FLAGS, ("--output-format", "--output-file", "-o"))
    argv = command.with_flags(own, (*flags, "--force-exclude", "--no-cache", "--verbose"))
    done = context.run(argv, files=files, env={**NO_BYTECODE, **(env or {})})
    if is_absent("ruff", done):
        return undecided(Reason.TOOL_UNAVAILABLE)
    log = done.errors().decode(errors="replace")
    warnings = text.plain(_LOG_LINE.sub("", log)).strip()
    context.quotes_output = False
    total = _TOTAL.search(log)
    findings = read(done.output(), warnings)
    if not (total or findings) and done.code == 0 and "No Python files found" in warnings:
        return all_skipped(foreign | _left_out(files, set()))
    if done.code and not findings:
        return undecided(Reason.SCRIPT_ERROR, warnings or done.stdout.tail)
    seen = {context.locate(path) for path in _READ.findall(log)}
    if findings is None or total is None or (int(total[1]) and not seen):
        return undecided(Reason.NO_VERDICT, f"{warnings}\nruff did not report which files it read and what it found")

    named = context.sensor.uses("{files}") or context.sensor.uses("{file}")
    seen.update(context.locate(finding.file or "") for finding in findings)
    skipped = {} if named and int(total[1]) == len(files) else _left_out(files, seen)
    return with_skipped(context, _verdict(context, findings), foreign | skipped)


def _verdict(context: "JobContext", findings: list[Finding]) -> Verdict:
    """A file in the wrong encoding is the stage's to fix; one that cannot be opened is not."""
    unopened = {f: context.locate(f.file or "") for f in findings if f.rule in _IO_RULES and "(os error" in f.message}
    defects = [finding for finding in findings if finding not in unopened]
    if unopened and not defects:
        return undecided(Reason.UNREADABLE_INPUT, "\n".join(f"{path}: {f.message}" for f, path in unopened.items()))
    return replace(
        by_findings(defects),
        complete=not (unopened or hide_a_change(context, defects, (_SYNTAX_RULE, *_IO_RULES))),
        skipped={path: finding.message for finding, path in unopened.items()},
    )


def _left_out(files: Sequence[str], seen: set[str]) -> dict[str, str]:
    return {path: "excluded by ruff's configuration" for path in files if text.clean(path) not in seen}


def _is_python(context: "JobContext", path: str) -> bool:
    """Ruff parses whatever it is given as Python."""
    kind = path.rpartition(".")[2]
    requested = kind in _KINDS_ON_REQUEST and any(kind in glob.rpartition(".")[2] for glob in context.sensor.matches)
    return requested or path.endswith(_KNOWN_KINDS) or b"python" in shebang(context, path)
