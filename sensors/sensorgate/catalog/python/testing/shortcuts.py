"""What a pytest run may skip, try first or stop at, and what its verdict then has to say about that."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.python.common import TEST_FILES
from sensorgate.catalog.python.testing import records
from sensorgate.catalog.python.testing.events import PytestRun
from sensorgate.catalog.python.testing.history import History
from sensorgate.catalog.python.testing.records import LastRun, Test
from sensorgate.model.verdict import Shortcut, Verdict
from sensorgate.policy.types import Flaky, Select

_PROBE_SHARE, _SHORTEST_PROBE_SECONDS = 0.03, 0.1
"""How much a green run may be slowed by trying the likeliest tests first."""
_PREDECESSOR_SECONDS = 0.5
"""About what it costs to ask the base whether a test can pass on its own."""
_TRACED_SHARE_OF_TIMEOUT = 0.25
_TRACED_SHARE_OF_SUITE = 1 / 3
"""Tracing can triple a test's time, so up to this share a traced run is no slower than the whole suite."""
_MOST_UNTRACED_RUNS = 3


class Shortcuts:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._file = context.tool_cache / "last-run"
        self._last = records.load(self._file, LastRun)
        self._seconds = {(file, name): seconds for file, name, seconds in self._last.seconds}
        self._selects = context.may_reorder and context.sensor.select is Select.AFFECTED
        self._history = History(context) if context.may_reorder and context.keeps_tool_cache else None
        self._changed_tests = paths.matching(TEST_FILES, context.tree.state.base or ())
        self._reusable: set[Test] = set()
        if self._history and self._selects:
            self._reusable = self._history.reusable().difference(self._last.failed)

    def request(self) -> dict[str, object]:
        """For `injected/pytest_shortcuts.py` and `injected/pytest_reach.py`."""
        context, root = self._context, self._context.tree.root
        # Under `new_only`, what failed last time is most often old, and stopping at it would gain nothing.
        tolerated = self._last.failed if context.sensor.new_only else ()
        # Only the base can show that a test which fails out of its order does not depend on that order.
        probes = context.fail_fast and context.may_reorder and bool(context.job.at_base)
        failed = [test for test in self._last.failed if test not in tolerated] if probes else []
        budget = max(_SHORTEST_PROBE_SECONDS, _PROBE_SHARE * sum(self._seconds.values()))
        guesses = probes and self._last.fixture_seconds <= budget
        files = self._likely_files() if guesses else set()
        likely = [test for test in self._likely(files) if self._seconds[test] <= budget] if guesses else []
        return {
            "fail_fast": context.fail_fast,
            "seconds": [(f"{root}/{file}", *rest) for file, *rest in self._last.seconds] if probes else [],
            "tolerated": self._absolute(tolerated),
            "reusable": self._absolute(self._reusable),
            "likely": self._absolute([*failed, *likely]),
            "failed_count": len(failed),
            "likely_files": [f"{root}/{path}" for path in files],
            "changed_files": [f"{root}/{path}" for path in self._changed_tests],
            "probe_seconds": budget,
            "predecessor_seconds": _PREDECESSOR_SECONDS,
            "trace": self._trace_request(),
        }

    def settle(self, verdict: Verdict, report: PytestRun) -> Verdict:
        """Record the run, and say in its verdict what it left out."""
        hurried = report.hurried
        if hurried is None or report.finished is None or report.garbled:
            return verdict
        located = {file: self._context.locate(file) for file in {file for file, _ in report.results}}
        results = {(located[file], name): phases for (file, name), phases in report.results.items() if name}
        outcomes = {test: {phase.outcome for phase in phases} for test, phases in results.items()}
        failed = {test for test, outcome in outcomes.items() if "failed" in outcome}
        passed = {test for test, outcome in outcomes.items() if outcome == {"passed"}}
        reused = {(located[file], name) for file, name in hurried.reused}
        shortcut = Shortcut(
            cut_short=hurried.cut_short,
            out_of_order=hurried.out_of_order and bool(failed),
            reproduced=hurried.reproduced,
            passed_before=bool(failed) and all(t in self._seconds and t not in self._last.failed for t in failed),
        )
        ran_to_the_end = not (hurried.cut_short or report.finished.stopped)
        seconds = {test: self._seconds[test] for test in self._seconds if not ran_to_the_end or test in reused}
        seconds |= {test: phases[0].seconds or 0.0 for test, phases in results.items() if test in passed - reused}
        still_failed = set() if ran_to_the_end else set(self._last.failed) - results.keys()
        record = LastRun(
            seconds=tuple((*test, round(took, 4)) for test, took in seconds.items()),
            failed=(*sorted(failed), *sorted(still_failed)),
            fixture_seconds=max(
                hurried.fixture_seconds, 0 if ran_to_the_end and not reused else self._last.fixture_seconds
            ),
            untraced_runs=0 if report.traced and ran_to_the_end else self._last.untraced_runs + ran_to_the_end,
        )
        records.save(self._file, record)
        if self._history and ran_to_the_end and (report.traced or not self._selects):
            # Where the record only guides the order, an entry that is a little out of date will do.
            self._history.update(report.traced, passed, reused if self._selects else passed)

        if self._selects and verdict.tests:
            tests = replace(verdict.tests, executed=verdict.tests.executed - len(reused), reused=len(reused))
            verdict = replace(verdict, tests=tests)
        return replace(verdict, shortcut=shortcut) if self._context.fail_fast or reused else verdict

    def _likely_files(self) -> set[str]:
        """The test files that changed, or that are named after a module that did."""
        state = self._context.tree.state
        stems = {PurePosixPath(path).stem for path in state.base or ()}
        tests = paths.matching(TEST_FILES, state.files)
        named = (
            path for path in tests if PurePosixPath(path).stem.removeprefix("test_").removesuffix("_test") in stems
        )
        return {*self._changed_tests, *named}

    def _likely(self, files: set[str]) -> list[Test]:
        """Those that run an edited function, then those that run an edited file, then those in a likely file."""
        ranks = {test: 2 for test in self._seconds if test[0] in files}
        if self._history:
            reach, edits = self._history.reach, self._history.edits
            functions = {number for number, unit in enumerate(reach.units) if unit in edits.units}
            nearby = {number for number, (path, _) in enumerate(reach.units) if path in edits.files}
            ranks |= {
                (f, name): int(functions.isdisjoint(ran)) for f, name, ran in reach.tests if not nearby.isdisjoint(ran)
            }
            if 0 in ranks.values() and not edits.untraceable:
                ranks = {test: rank for test, rank in ranks.items() if rank == 0}
        known = (test for test in ranks if test in self._seconds and test not in self._last.failed)
        return sorted(known, key=lambda test: (ranks[test], self._seconds[test]))

    def _trace_request(self) -> dict[str, object] | None:
        context, untraced = self._context, []
        if self._history is None or (self._selects and context.job.surroundings is None):
            return None
        if not self._selects:
            # One traced run is enough to order by. A test that only fails when traced counts as flaky,
            # so none is traced where being flaky would hold the stage.
            if self._history.reach.tests or context.sensor.flaky is Flaky.FAIL or context.tree.state.base is None:
                return None
            untraced = self._absolute([*self._last.failed, *((path, "") for path in self._changed_tests)])
        elif self._history.has_record() and not self._is_worth_tracing():
            return None
        seconds = context.sensor.timeout * _TRACED_SHARE_OF_TIMEOUT
        return {"untraced": untraced, "seconds": seconds, "thorough": self._selects}

    def _is_worth_tracing(self) -> bool:
        """An old record stays sound, since edits are measured from its own tree. It only selects more and more."""
        wanted = sum(seconds for test, seconds in self._seconds.items() if test not in self._reusable)
        is_cheap = wanted <= _TRACED_SHARE_OF_SUITE * sum(self._seconds.values())
        return is_cheap or self._last.untraced_runs >= _MOST_UNTRACED_RUNS

    def _absolute(self, tests: Iterable[Test]) -> list[Test]:
        root = self._context.tree.root
        return [(f"{root}/{file}", name) for file, name in tests]
