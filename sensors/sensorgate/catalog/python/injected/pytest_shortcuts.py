"""Failing fast, and leaving out the tests that the change cannot reach. `testing/shortcuts.py` says which."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import nullcontext
from typing import Any

import pytest

from . import channel, pytest_probe

_STOPPED = "stopped at the first failure"
_UNKNOWN_SECONDS = 0.5
_SLACK_SECONDS = 3.0


class ShortcutsPlugin:
    def __init__(self, asked: dict[str, Any], identify: Callable[[Any], tuple[str, str]], reach: Any) -> None:
        self._asked = asked
        self._identify = identify
        self._reach = reach
        self._seconds = {(file, name): seconds for file, name, seconds in asked["seconds"]}
        self._tolerated = {tuple(test) for test in asked["tolerated"]}
        self._session: Any = None
        self._names: dict[str, tuple[str, str]] = {}
        self._failed: list[str] = []
        self._fixture_seconds = 0.0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        started = time.perf_counter()
        yield
        if fixturedef.scope != "function":
            self._fixture_seconds += time.perf_counter() - started

    def pytest_runtest_logreport(self, report: Any) -> None:
        stops = self._asked["fail_fast"] and self._names.get(report.nodeid) not in self._tolerated
        if report.failed and stops and self._session is not None:
            self._failed.append(report.nodeid)
            if report.nodeid != self._session.items[-1].nodeid:
                self._session.shouldfail = self._session.shouldfail or _STOPPED

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        self._session = session
        everything = list(session.items)
        self._names = {item.nodeid: self._identify(item) for item in everything}
        reusable = {tuple(test) for test in self._asked["reusable"]}
        wanted = [item for item in everything if self._names[item.nodeid] not in reusable]
        with self._reach.ignoring() if self._reach else nullcontext():
            chosen, suspect = self._choose(session, everything, wanted)
        session.items[:] = chosen
        outcome = yield
        session.items[:] = everything
        if self._reach:
            self._reach.finish()

        stopped = session.shouldfail == _STOPPED
        if stopped and outcome.excinfo and issubclass(outcome.excinfo[0], session.Failed):
            outcome.force_result(True)
        failed = self._failed[0] if self._failed else None
        before = next((n for n, item in enumerate(chosen) if item.nodeid == failed), len(chosen))
        reused = [name for name in self._names.values() if name in reusable] if chosen is wanted else []
        channel.emit(
            "hurried",
            cut_short=stopped or not (chosen is wanted or chosen is everything),
            out_of_order=chosen[: before + 1] != everything[: len(chosen[: before + 1])],
            reproduced=suspect is not None and failed == suspect.nodeid,
            reused=reused,
            fixture_seconds=self._fixture_seconds,
        )

    def _choose(self, session: Any, everything: list[Any], wanted: list[Any]) -> tuple[list[Any], Any]:
        """The tests to run, and the one among them that has already failed twice in a probe."""
        if not self._asked["fail_fast"]:
            return wanted, None
        if session.testsfailed and wanted and not self._tolerated:
            # A file did not load.
            session.shouldfail = _STOPPED
            return [], None
        likely = self._likely(wanted)
        if not (likely and pytest_probe.is_safe()):
            return wanted, None
        budget = self._asked["probe_seconds"]
        position = pytest_probe.first_failure(session, likely, budget, self._limit(likely[:1], budget))
        if position is None:
            return wanted, None
        first_events, tried = channel.read(pytest_probe.EVENTS), likely[: position + 1]
        limit = self._limit(tried, budget)
        if pytest_probe.first_failure(session, tried, limit, limit) != position:
            # It is flaky. The gate has its own way with such a failure.
            channel.replay(first_events)
            session.testsfailed += 1
            session.shouldfail = _STOPPED
            return [], None
        if self._reach:
            self._reach.abandon()
        return self._leading_to(tried[-1], everything), tried[-1]

    def _likely(self, items: list[Any]) -> list[Any]:
        """The gate's ranking, with the tests that it has never seen after those that failed last time."""
        ranks = {tuple(test): rank for rank, test in enumerate(self._asked["likely"])}
        files, new = set(self._asked["likely_files"]), self._asked["failed_count"] - 0.5
        for item in items:
            test = self._names[item.nodeid]
            if test not in self._seconds and test[0] in files:
                ranks.setdefault(test, new)
        ranked = [item for item in items if self._names[item.nodeid] in ranks]
        return sorted(ranked, key=lambda item: ranks[self._names[item.nodeid]])

    def _leading_to(self, suspect: Any, everything: list[Any]) -> list[Any]:
        """The suspect after its usual predecessors, if they cost less than asking the base whether it needs them."""
        usual = everything[: everything.index(suspect) + 1]
        if self._expected(usual[:-1]) <= self._asked["predecessor_seconds"]:
            return everything
        file = self._names[suspect.nodeid][0]
        # The base cannot speak for a test that the change wrote.
        if file in self._asked["changed_files"]:
            return [item for item in usual if self._names[item.nodeid][0] == file]
        return [suspect]

    def _expected(self, items: list[Any]) -> float:
        return float(sum(self._seconds.get(self._names[item.nodeid], _UNKNOWN_SECONDS) for item in items))

    def _limit(self, items: list[Any], budget: float) -> float:
        return 2 * (budget + self._expected(items)) + _SLACK_SECONDS
