"""From what a test run reported, or from what it printed when it reported nothing, to a verdict."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from sensorgate.basics import paths, text
from sensorgate.catalog.context import Finished, JobContext
from sensorgate.catalog.python.common import not_installed, third_party
from sensorgate.catalog.python.testing import failures
from sensorgate.catalog.python.testing.events import Report
from sensorgate.catalog.support.files import opening
from sensorgate.catalog.support.projects import on_the_change
from sensorgate.model.verdict import (
    Finding,
    Reason,
    Result,
    TestCase,
    TestId,
    Tests,
    TestStatus,
    ToolReport,
    Verdict,
    by_report,
    undecided,
)

COVERAGE_FLOOR_RULE = "coverage-floor"
_TESTS_FAILED, _INTERNAL_ERROR, _USAGE_ERROR = 1, 3, 4
_DEFINES_TEST = re.compile(rb"^[ \t]*(?:async )?def test", re.MULTILINE)
_CONFTEST = "ImportError while loading conftest"


def judge(context: JobContext, done: Finished, report: Report, test_files: tuple[str, ...]) -> Verdict:
    met = tuple(_cases(context, report))
    cases = _asked_for(context, met)
    if report.finished is None or report.garbled:
        return replace(_unfinished(context, done, report), cases=cases)
    # A file that the command names is loaded whatever was asked for, and its failure sets the exit code.
    code = 0 if done.code == _TESTS_FAILED and len(cases) < len(met) else done.code
    return replace(_finished(context, code, report, cases, test_files), cases=cases)


def _cases(context: JobContext, report: Report) -> Iterator[TestCase]:
    """A test that failed in several ways, such as in two subtests, is a failed case for each."""
    for (file, name), results in report.results.items():
        test = TestId(context.locate(file), text.clean(name))
        outcomes = {result.outcome for result in results}
        if "failed" in outcomes:
            found = (failures.finding(context, result) for result in results if result.outcome == "failed")
            yield from (TestCase(test, TestStatus.FAILED, finding) for finding in found)
        else:
            yield TestCase(test, TestStatus.PASSED if "passed" in outcomes else TestStatus.SKIPPED)


def _asked_for(context: JobContext, cases: tuple[TestCase, ...]) -> tuple[TestCase, ...]:
    if context.job.tests is None:
        return cases
    places = {place for test in context.job.tests for place in paths.self_and_ancestors(test.file)}
    return tuple(case for case in cases if case.id.file in places or case.id.file not in context.tree.state.files)


def _finished(
    context: JobContext, code: int, report: Report, cases: tuple[TestCase, ...], test_files: tuple[str, ...]
) -> Verdict:
    assert report.finished is not None
    statuses = Counter(case.status for case in cases)
    tests = Tests(len(cases) - statuses[TestStatus.SKIPPED], statuses[TestStatus.FAILED], statuses[TestStatus.SKIPPED])
    defects, missing = _split_missing_imports(context, tuple(case.failure for case in cases if case.failure))
    stopped = report.finished.stopped or _never_run(report)
    unloaded = any(case.failure and not case.id.name for case in cases)
    whole = code <= _TESTS_FAILED and not (missing or stopped or unloaded)
    if whole and tests.executed and report.finished.missed_floor:
        defects = (*defects, Finding(rule=COVERAGE_FLOOR_RULE, message=report.finished.missed_floor))

    if defects:
        return Verdict(
            Result.FAIL,
            findings=defects,
            complete=whole,
            lacks_dependency=bool(missing),
            skipped=_uncollected(context, cases, test_files) if whole else {},
            tests=tests,
            notices=(not_installed(missing),) if missing else (),
        )
    if missing:
        return replace(undecided(Reason.MISSING_DEPENDENCY, not_installed(missing)), tests=tests)
    if code in (_INTERNAL_ERROR, _USAGE_ERROR):
        return undecided(Reason.SCRIPT_ERROR)
    if stopped:
        return undecided(Reason.NO_VERDICT, f"the run stopped before its last test: {stopped}")
    verdict = by_report(code, ToolReport(tests=tests))
    return on_the_change(context, verdict, _uncollected(context, cases, test_files)) if verdict.conclusive else verdict


def _never_run(report: Report) -> str:
    ran = sum(not results[0].is_collection for results in report.results.values())
    return (
        f"{text.count(report.collected - ran, 'collected test')} gave no result" if 0 < ran < report.collected else ""
    )


def _uncollected(context: JobContext, cases: tuple[TestCase, ...], test_files: tuple[str, ...]) -> dict[str, str]:
    """The test files that `testpaths`, an ignore list or a filter kept out."""
    met = {case.id.file for case in cases}
    if context.job.tests is not None or met.isdisjoint(context.job.files):
        return {}
    unmet = (path for path in paths.matching(test_files, context.job.files) if path not in met)
    return {path: "no test in it ran" for path in unmet if _DEFINES_TEST.search(opening(context, path))}


def _unfinished(context: JobContext, done: Finished, report: Report) -> Verdict:
    """The code is known to be at fault only if its own conftest or plugin could not be imported."""
    if report.running:
        tests = text.abbreviated_list(sorted(report.running.values()))
        return undecided(Reason.NO_VERDICT, f"the process exited with code {done.code} in {tests}")
    if done.code == 0:
        return undecided(Reason.NO_VERDICT, "the process exited before it ran any test")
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


def _split_missing_imports(context: JobContext, findings: tuple[Finding, ...]) -> tuple[tuple[Finding, ...], set[str]]:
    """The failures that are the code's, and what the others found not to be installed."""
    modules = {finding: module for finding in findings if (module := failures.wanted_module(finding.message))}
    absent = third_party(modules.values(), context.tree.state, context.job.folder)
    excused = {finding: module for finding, module in modules.items() if module in absent}
    excused |= {finding: plugin for finding in findings if (plugin := failures.wanted_plugin(finding.message))}
    return tuple(finding for finding in findings if finding not in excused), set(excused.values())
