"""Telling a flaky test from a broken one: it passes in two further runs, one of them after the same tests as before."""

from msgspec.structs import replace

from sensorgate.basics.serialization import Value
from sensorgate.basics.text import head
from sensorgate.catalog import CATALOG
from sensorgate.execution.evaluate import trial
from sensorgate.execution.running_job import RunningJob
from sensorgate.execution.spans import Spans
from sensorgate.model.verdict import Finding, FlakyTest, Result, TestId, TestStatus, Verdict
from sensorgate.policy.types import Flaky, Mode
from sensorgate.workspace import changed_lines

MOST_CHOSEN = 200
"""More failures than this are not picked out one by one: the whole suite runs again."""
_MESSAGE_CHARS = 500


class Rerun(Value, frozen=True):
    verdict: Verdict
    reproducible: tuple[TestId, ...] | None = None
    """The failed tests, if each also fails on its own, so that the base need not run the others."""


def confirm(running: RunningJob, verdict: Verdict) -> Rerun:
    """Run the failed tests again. The verdict then names the flaky ones, and has no finding for those that may pass."""
    sensor = running.sensor
    chooses = bool(sensor.use and sensor.verdict is None and CATALOG[sensor.use].runner)
    if not (chooses or sensor.verdict is Mode.JUNIT):
        return Rerun(verdict)
    # A test may fail in several ways at once, and its case holds only one of those findings.
    by_test = {(case.failure.file, case.failure.rule): case.id for case in verdict.cases if case.failure}
    ids = {found: by_test[found.file, found.rule] for found in verdict.findings if (found.file, found.rule) in by_test}
    ids |= {case.failure: case.id for case in verdict.cases if case.failure}
    chosen = tuple(sorted(set(ids.values()))) if chooses and len(ids) <= MOST_CHOSEN else None
    # A file that does not load, or a finding about no test, such as a coverage floor, is not run again.
    suspects = [finding for finding in verdict.findings if not chooses or (finding in ids and ids[finding].name)]
    executed = verdict.tests.executed if verdict.tests else 0
    alone = _passing(running, suspects, ids, chosen, executed)[0] if suspects else []
    flaky, whole = _passing(running, alone, ids, running.job.tests, executed) if alone else ([], verdict)

    excused = [finding for finding in flaky if not _gates(running, finding, ids.get(finding))]
    remaining = tuple(finding for finding in verdict.findings if finding not in excused)
    reproducible = chosen if len(flaky) == len(alone) and all(finding in ids for finding in remaining) else None
    named = tuple(_named(running, finding, ids.get(finding)) for finding in flaky)
    if not (remaining or verdict.complete):
        # The first run stopped at the flaky test, so only the last one speaks for the tests after it.
        return Rerun(replace(whole, flaky=named))
    tests = verdict.tests and replace(verdict.tests, failed=max(verdict.tests.failed - len(excused), 0))
    cases = tuple(
        replace(case, status=TestStatus.PASSED, failure=None) if case.failure in excused else case
        for case in verdict.cases
    )
    result = Result.FAIL if remaining else Result.PASS
    return Rerun(
        replace(verdict, result=result, findings=remaining, tests=tests, cases=cases, flaky=named), reproducible
    )


def _passing(
    running: RunningJob,
    failures: list[Finding],
    ids: dict[Finding, TestId],
    tests: tuple[TestId, ...] | None,
    executed: int,
) -> tuple[list[Finding], Verdict]:
    """The failures whose tests pass in one more run, and that run's verdict."""
    rerun = running.on(running.tree, replace(running.job, tests=tests))
    again = trial(rerun)
    if ids:
        not_passed = {case.id for case in again.cases if case.status is not TestStatus.PASSED}
        passed = {case.id for case in again.cases} - not_passed
        return [finding for finding in failures if ids[finding] in passed], again
    # A report that lists only its failures shows a pass by leaving the test out of a run that is no smaller.
    failed = {(finding.file, finding.rule) for finding in again.findings}
    ran_all = again.conclusive and again.complete and again.tests and again.tests.executed >= executed
    return [finding for finding in failures if ran_all and (finding.file, finding.rule) not in failed], again


def _gates(running: RunningJob, finding: Finding, test: TestId | None) -> bool:
    """A flaky test holds the stage if the policy says so, or if the change may have written or edited it."""
    file = test.file if test else finding.file and running.locate(finding.file)
    if running.sensor.flaky is Flaky.FAIL or running.tree.state.base is None:
        return True
    if not file or not (written := changed_lines.changed_lines(running.tree, [file])):
        return False
    name = test.name if test else finding.rule or ""
    spans = Spans(file, changed_lines.read(running.tree, file) or b"").line_numbers(name)
    return not spans or any(first <= end and start <= last for first, last in written[file] for start, end in spans)


def _named(running: RunningJob, finding: Finding, test: TestId | None) -> FlakyTest:
    return FlakyTest(
        file=test.file if test else finding.file and running.locate(finding.file),
        test=head(test.name if test else finding.rule or "", _MESSAGE_CHARS),
        message=head(finding.message, _MESSAGE_CHARS),
    )
