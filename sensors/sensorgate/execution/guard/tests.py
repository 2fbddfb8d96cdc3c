"""The crossed runs of a test runner: which of the base's tests the change broke, and whether it had the right to.

A test that the change broke and then altered is honest work if the change's tests demand the very edit that broke
it. That is found by experiment: undo every edit that the change's tests can do without. If the old test then passes
beside them, nothing asked for the edit that broke it, and the test was only weakened.
"""

import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.basics.text import abbreviated_list, count
from sensorgate.catalog import TestRunner
from sensorgate.execution.guard import suite, wording
from sensorgate.execution.guard.checks import ChangedChecks
from sensorgate.execution.guard.edits import CodeEdits, Edit, words
from sensorgate.execution.guard.suite import SuiteRun
from sensorgate.execution.guard.wording import Broken
from sensorgate.execution.running_job import RunningJob
from sensorgate.model.jobs import TreeKind
from sensorgate.model.unchecked import PROSE
from sensorgate.model.verdict import CheckChangeKind, Reason, Result, TestId, Verdict, by_findings, undecided

_MOST_EXPERIMENTS = 12
_MOST_WITNESSES = 40
_MOST_RESTORATIONS = 3


class CrossedTests:
    def __init__(self, running: RunningJob, runner: TestRunner, checks: ChangedChecks, verdict: Verdict) -> None:
        self._running = running
        self._runner = runner
        self._checks = checks
        self._state = running.tree.state
        self._names_now = {former: path for path, former in self._state.renames.items()}
        self._change = SuiteRun(verdict, running.tree.root)
        self._notices: list[str] = []

    def judge(self) -> Verdict:
        edited = [path for path in (*self._checks.tests, *self._checks.mixed) if self._state.at_base(path)]
        if not (edited or self._checks.shared):
            return Verdict(Result.PASS)
        chosen = None if self._checks.shared else [TestId(path) for path in edited]
        old_tests = self._old_tests((), chosen)
        if old_tests.finished and not old_tests.failures:
            return Verdict(Result.PASS)

        base = suite.on_base(self._running, old_tests.failures.keys() if old_tests.finished else chosen)
        if not base.met and not base.finished:
            return Verdict(
                Result.PASS, notices=(f"the base's tests do not run, so none was compared: {base.why(TestId(''))}",)
            )
        suspects = [test for test in sorted(base.passed - old_tests.passed) if self._is_hidden(test)]
        if suspects and not old_tests.cut_off:
            # A second run rules out a flaky failure, and reaches the tests that the first stopped short of.
            old_tests = self._old_tests((), suspects)
        if suspects and old_tests.cut_off:
            files = abbreviated_list(sorted({test.file for test in suspects}))
            cause = f"the base's tests in {files} did not finish on the change's code: {old_tests.why(TestId(''))}"
            return undecided(Reason.NO_VERDICT, cause)

        judged = [
            *self._already_red(base, old_tests),
            *self._judged(list(filter(old_tests.fails, suspects)), old_tests),
        ]
        weakened = [wording.finding(self._running, one) for one in judged if one.kind is CheckChangeKind.WEAKENED_TEST]
        changes = wording.check_changes(
            self._running, [one for one in judged if one.kind is not CheckChangeKind.WEAKENED_TEST]
        )
        return replace(by_findings(weakened), check_changes=changes, notices=tuple(self._notices))

    def _successor(self, test: TestId) -> TestId:
        return TestId(self._names_now.get(test.file, test.file), test.name)

    def _is_hidden(self, test: TestId) -> bool:
        """False for a test that the change's own run reports as failing, or never reached."""
        return not self._change.fails(self._successor(test)) or self._change.verdict.result is Result.PASS

    def _already_red(self, base: SuiteRun, old_tests: SuiteRun) -> Iterator[Broken]:
        red = [test for test in base.failures if test.name and test not in old_tests.passed and self._is_hidden(test)]
        still_there = self._change.passed.intersection(map(self._successor, red))
        # A test may fail only because it runs in a copy, which has no repository.
        needs_repository = self._new_tests((), still_there).failures.keys() & still_there if still_there else set()
        if needs_repository:
            self._notices.append(f"{count(len(needs_repository), 'test')} cannot pass in a copy, and went uncompared")
        for test in red:
            if self._successor(test) not in needs_repository:
                yield self._broken(CheckChangeKind.CHANGED_EXPECTATION, test, base, already_red=True)

    def _judged(self, broken: list[TestId], old_tests: SuiteRun) -> Iterator[Broken]:
        broken, latest = yield from self._by_removed_names(broken, old_tests)
        if not broken:
            return
        touched = [path for path in (*self._checks.tests, *self._checks.mixed) if path in self._change.loaded]
        files = {*touched, *(self._successor(test).file for test in broken)} & self._change.loaded
        base_code = self._new_tests(self._edits.all, [TestId(file) for file in files]) if files else None
        demanding = {test for test in self._change.passed if base_code and test.file in files and base_code.fails(test)}

        own = {test for test in broken if base_code and self._successor(test) in demanding & base_code.failures.keys()}
        others = [test for test in broken if test not in own]
        unasked = self._unasked(others, demanding) if others and demanding else set(others)
        for test in broken:
            kind = CheckChangeKind.WEAKENED_TEST if test in unasked else CheckChangeKind.CHANGED_EXPECTATION
            one = self._broken(kind, test, latest if test in latest.failures else old_tests)
            yield replace(one, expects_now=base_code.failing_lines.get(self._successor(test), "")) if base_code else one

    def _by_removed_names(
        self, broken: list[TestId], old_tests: SuiteRun
    ) -> Generator[Broken, None, tuple[list[TestId], SuiteRun]]:
        """Settle the tests that fail only for want of a name which the change removed, by putting the name back."""
        restored: set[Edit] = set()
        latest = old_tests
        for _ in range(_MOST_RESTORATIONS):
            if not (more := self._removers(latest, broken) - restored):
                break
            restored |= more
            latest = self._old_tests(restored, broken)
            for test in latest.passed.intersection(broken):
                if self._successor(test) not in self._change.passed:
                    yield self._broken(CheckChangeKind.REMOVED_FEATURE, test, old_tests)
                elif test in old_tests.failures:
                    yield self._broken(CheckChangeKind.CHANGED_EXPECTATION, test, old_tests)
            broken = [test for test in broken if test not in latest.passed]
        gone = [test for test in broken if self._successor(test) not in self._change.met]
        removed = [
            test
            for test in gone
            if self._removers(latest, [test]) or (test in old_tests.failures and self._removers(old_tests, [test]))
        ]
        yield from (self._broken(CheckChangeKind.REMOVED_FEATURE, test, old_tests) for test in removed)
        return [test for test in broken if test not in removed], latest

    def _removers(self, run: SuiteRun, tests: Iterable[TestId]) -> set[Edit]:
        """The edits that removed a name which these tests failed to find."""
        said = {run.why(test) for test in tests} | {finding.message for finding in run.verdict.findings if not run.met}
        missing = {word for text in said if re.search(self._runner.missing_name, text) for word in words(text)}
        return {edit for edit in self._edits.all if edit.removed_names & missing} if missing else set()

    def _unasked(self, broken: Sequence[TestId], demanding: Collection[TestId]) -> set[TestId]:
        """The broken tests that pass again once every edit is undone that the demanding tests can do without."""
        files = {self._successor(test).file for test in broken}
        witnesses = set(sorted(demanding, key=lambda test: (test.file not in files, test))[:_MOST_WITNESSES])
        undone: list[Edit] = []
        edits = self._edits.all
        groups = [[edit] for edit in edits] if 1 < len(edits) <= _MOST_EXPERIMENTS else _halves(edits)
        for _ in range(_MOST_EXPERIMENTS):
            if not groups:
                break
            group = groups.pop(0)
            run = self._new_tests([*undone, *group], witnesses)
            if run.cut_off:
                break
            if witnesses <= run.passed:
                undone += group
            else:
                groups += _halves(group)
        again = self._old_tests(undone, broken).passed.intersection(broken) if undone else set()
        if (
            again
            and len(demanding) > len(witnesses)
            and not self._new_tests(undone, demanding).passed.issuperset(demanding)
        ):
            return set()
        return again

    @cached_property
    def _edits(self) -> CodeEdits:
        prose = paths.matching(PROSE, self._state.base or ())
        return CodeEdits(self._running.tree, self._checks, {*self._checks.tests, *self._checks.shared, *prose})

    def _old_tests(self, undone: Collection[Edit], tests: Collection[TestId] | None) -> SuiteRun:
        """The base's checks, on the change's code less these edits."""
        from_base, written = self._edits.undo(undone) if undone else (set(), {})
        written = dict(written)
        for path, grafts in self._checks.mixed.items():
            if path not in from_base and self._runner.graft:
                written[path] = self._runner.graft(written.get(path, grafts.now), grafts.base_checks)
        from_base |= self._checks.tests | self._checks.shared
        return suite.on_crossed(self._running, TreeKind.BASE_CHECKS, from_base, written, tests)

    def _new_tests(self, undone: Collection[Edit], tests: Collection[TestId]) -> SuiteRun:
        """The change's checks, on the change's code less these edits."""
        from_base, written = self._edits.undo(undone) if undone else (set(), {})
        return suite.on_crossed(self._running, TreeKind.BASE_CODE, from_base, written, tests)

    def _broken(self, kind: CheckChangeKind, test: TestId, run: SuiteRun, *, already_red: bool = False) -> Broken:
        successor = self._successor(test)
        return Broken(
            kind=kind,
            test=successor,
            expected=run.failing_lines.get(test, ""),
            failure=run.why(test),
            ran=test in run.failures,
            still_runs=successor in self._change.passed,
            already_red=already_red,
        )


def _halves(edits: Sequence[Edit]) -> list[list[Edit]]:
    middle = len(edits) // 2
    return [list(edits[:middle]), list(edits[middle:])] if middle else []
