"""A test runner's job, run again on another tree, and what came of each test there."""

from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec.structs import replace

from sensorgate.basics.text import head
from sensorgate.execution import scratch, trees
from sensorgate.execution.evaluate import trial
from sensorgate.execution.reruns import MOST_CHOSEN
from sensorgate.execution.running_job import RunningJob
from sensorgate.model import scope
from sensorgate.model.jobs import TreeKind
from sensorgate.model.verdict import Finding, Reason, Result, TestId, TestStatus, Verdict, undecided
from sensorgate.workspace import changed_lines
from sensorgate.workspace.tree import Tree

SHOWN_CHARS = 300


class SuiteRun:
    def __init__(self, verdict: Verdict, root: Path) -> None:
        self.verdict = verdict
        self._root = root
        self.failures: dict[TestId, Finding | None] = {
            case.id: case.failure for case in reversed(verdict.cases) if case.status is TestStatus.FAILED
        }
        self.met = {case.id for case in verdict.cases if case.id.name}
        self.passed = {case.id for case in verdict.cases if case.status is TestStatus.PASSED} - self.failures.keys()
        self.loaded = {test.file for test in self.met}
        self.failing_lines: dict[TestId, str] = {}
        """For each failed test, the line of its own file at which it failed."""

    @property
    def finished(self) -> bool:
        """Whether the runner reached every test that it was to run."""
        verdict = self.verdict
        return verdict.idle or verdict.reason is Reason.NO_TESTS or (verdict.conclusive and verdict.complete)

    @property
    def cut_off(self) -> bool:
        return self.verdict.result is Result.BLOCKED

    def passes(self, test: TestId) -> bool:
        """Whether the test passed or, for a whole file, whether that loaded."""
        return test in self.passed if test.name else test.file in self.loaded

    def reports_failure(self, test: TestId) -> bool:
        """Whether the runner said that the test failed, or that its file did not load."""
        return test in self.failures or TestId(test.file) in self.failures

    def fails(self, test: TestId) -> bool:
        """Whether the test failed, or the run ended before it. One that is skipped, or does not exist here, did not."""
        reached = test in self.met if test.name else test.file in self.loaded
        return self.reports_failure(test) or not (reached or self.finished)

    def why(self, test: TestId | None = None) -> str:
        """What the runner said of the test's failure, or of what kept it from running."""
        own = (self.failures.get(test), self.failures.get(TestId(test.file))) if test else ()
        messages = (finding.message for finding in (*own, *self.verdict.findings[:1]) if finding)
        said = next(messages, self.verdict.cause or str(self.verdict.reason))
        return self._one_line(said)

    def briefly(self, test: TestId) -> str:
        """The first line of a test's own failure, unless that only introduces the rest."""
        failure = self.failures.get(test) if test.name else None
        first = failure.message.strip().partition("\n")[0].strip() if failure else ""
        return self._one_line(first) if first and not first.endswith(":") else self.why(test)

    def _one_line(self, text: str) -> str:
        return head(" ".join(text.replace(f"{self._root}/", "").split()), SHOWN_CHARS)

    def read_failing_lines(self, tree: Tree) -> None:
        for test, finding in list(self.failures.items())[:MOST_CHOSEN]:
            if finding and finding.line and (finding.file or "").endswith(test.file.rpartition("/")[2]):
                lines = (changed_lines.read(tree, test.file) or b"").splitlines()[finding.line - 1 : finding.line]
                self.failing_lines[test] = head(b"".join(lines).decode(errors="replace").strip(), SHOWN_CHARS)


def on_base(running: RunningJob, tests: Collection[TestId] | None) -> SuiteRun:
    return _run(running, trees.base_tree(running.round), TreeKind.BASE, tests)


def on_crossed(
    running: RunningJob,
    kind: TreeKind,
    from_base: Collection[str],
    written: Mapping[str, bytes],
    tests: Collection[TestId] | None,
) -> SuiteRun:
    tree = trees.crossed_tree(running.round, kind, from_base, written)
    try:
        return _run(running, tree, kind, tests)
    finally:
        scratch.remove(tree.root)


def _run(running: RunningJob, tree: Tree, kind: TreeKind, tests: Collection[TestId] | None) -> SuiteRun:
    targets = scope.select(running.sensor, tree.state).targets
    files = next((target.files for target in targets if target.folder == running.job.folder), None)
    if files is None:
        return SuiteRun(undecided(Reason.NO_TESTS), tree.root)
    if tests is not None and len(tests) > MOST_CHOSEN:
        tests = {TestId(test.file) for test in tests}
    job = replace(running.job, files=files, tree=kind, tests=None if tests is None else tuple(sorted(tests)))
    run = SuiteRun(trial(running.on(tree, job)), tree.root)
    run.read_failing_lines(tree)
    return run
