"""From pytest's report, or from what it said when it wrote none, to a verdict."""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sensorgate.basics import paths, text
from sensorgate.catalog.python.common import TEST_FILES, not_installed, third_party
from sensorgate.catalog.python.pytest import failures
from sensorgate.catalog.support.files import opening
from sensorgate.catalog.support.projects import on_the_change
from sensorgate.model.verdict import Finding, Reason, Result, ToolReport, Unreadable, Verdict, by_report, undecided
from sensorgate.parsers import junit

if TYPE_CHECKING:
    from sensorgate.catalog.context import Finished, JobContext

_INTERNAL_ERROR, _USAGE_ERROR = 3, 4
# How pytest announces -x, --maxfail, an interrupt and pytest.exit().
_STOPPED = re.compile(r"^!+ (?:stopping after|Interrupted|KeyboardInterrupt|xdist\.|_pytest\.outcomes\.Exit).*", re.M)
_DEFINES_TEST = re.compile(rb"^[ \t]*(?:async )?def test", re.MULTILINE)
_CONFTEST = "ImportError while loading conftest"


def judge(context: "JobContext", done: "Finished") -> Verdict:
    written = context.read_report()
    cases = written if isinstance(written, Unreadable) else junit.cases(written)
    if isinstance(cases, Unreadable):
        return _never_started(context, done) if done.code else by_report(done.code, cases)

    # An internal error is written as a failed case, and an interrupted test as a nameless one that passed.
    cases = [case for case in cases if case.message != "internal error" and case.name]
    report = junit.summarise(cases, lambda case: failures.finding(context, case))
    defects, missing = _split_missing_imports(context, report.findings)
    stopped = _STOPPED.search(text.plain(done.stdout.tail))
    if defects:
        whole = done.code <= 1 and not (missing or stopped or any(map(failures.is_collection, cases)))
        notices = (not_installed(missing),) if missing else ()
        return Verdict(
            Result.FAIL,
            findings=defects,
            complete=whole,
            lacks_dependency=bool(missing),
            skipped=_uncollected(context, cases) if whole else {},
            tests=report.tests,
            notices=notices,
        )
    if missing:
        return replace(undecided(Reason.MISSING_DEPENDENCY, not_installed(missing)), tests=report.tests)
    if done.code in (_INTERNAL_ERROR, _USAGE_ERROR):
        return undecided(Reason.SCRIPT_ERROR)
    if stopped:
        return undecided(Reason.NO_VERDICT, f"pytest stopped before its last test: {stopped[0].strip('! ')}")
    verdict = by_report(done.code, ToolReport(tests=report.tests))
    return on_the_change(context, verdict, _uncollected(context, cases)) if verdict.conclusive else verdict


def _uncollected(context: "JobContext", cases: list[junit.Case]) -> dict[str, str]:
    """The test files that `testpaths`, an ignore list or a filter kept out."""
    # A case's class name spells the file that it was collected from; its `file` is where it was defined.
    folders = list(paths.self_and_ancestors(context.job.folder))
    names = {name for case in cases for name in (case.classname or case.name, (case.file or "").removesuffix(".py"))}
    met = {module for name in names for module in paths.self_and_ancestors(name.replace(".", "/"))}

    def collected(path: str) -> bool:
        return any(paths.relative(path, folder).removesuffix(".py").replace(".", "/") in met for folder in folders)

    unmet = [path for path in filter(paths.matcher(TEST_FILES), context.job.files) if not collected(path)]
    if not any(map(collected, context.job.files)):
        return {}  # Its rootdir lies elsewhere, so the names say nothing of these files.
    return {path: "no test in it ran" for path in unmet if _DEFINES_TEST.search(opening(context, path))}


def _never_started(context: "JobContext", done: "Finished") -> Verdict:
    """With no report, the stage is at fault only if its own conftest or plugin could not be imported."""
    said = text.plain(done.stderr.tail)
    crash = failures.crash(context, said, "conftest")
    defects, missing = _split_missing_imports(context, (crash,))
    if missing:
        return undecided(Reason.MISSING_DEPENDENCY, not_installed(missing))
    unparsed = crash.message.startswith(("SyntaxError", "IndentationError", "TabError"))
    plugin = "Error importing plugin" in crash.message and failures.wanted_module(crash.message)
    if plugin or (crash.file and (unparsed or _CONFTEST in said)):
        return Verdict(Result.FAIL, findings=defects, complete=False)
    return undecided(Reason.SCRIPT_ERROR)


def _split_missing_imports(
    context: "JobContext", findings: tuple[Finding, ...]
) -> tuple[tuple[Finding, ...], set[str]]:
    """The failures that are the code's, and what the others found not to be installed."""
    modules = {finding: module for finding in findings if (module := failures.wanted_module(finding.message))}
    absent = third_party(modules.values(), context.tree.state, context.job.folder)
    excused = {finding: module for finding, module in modules.items() if module in absent}
    excused |= {finding: plugin for finding in findings if (plugin := failures.wanted_plugin(finding.message))}
    return tuple(finding for finding in findings if finding not in excused), set(excused.values())
