"""Tells the tracer which test is running, and reports what each one reached."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from . import channel
from .tracer import OUTSIDE, Place, Tracer


class ReachTracer:
    def __init__(self, asked: dict[str, Any], identify: Callable[[Any], tuple[str, str]]) -> None:
        self._identify = identify
        self._untraced = channel.Selection(asked["untraced"])
        self._process = os.getpid()
        self._tests: dict[tuple[str, str], set[Place]] = {}
        self.tracer = Tracer(asked["seconds"], asked["thorough"])
        self.tracer.start()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        tracer, test = self.tracer, self._identify(item)
        # Tracing slows a test, and must not be why the run times out.
        if self._untraced.includes(*test) or time.monotonic() > tracer.deadline or os.getpid() != self._process:
            tracer.stop()
        elif not tracer.active and Tracer.is_possible():
            tracer.start()
        if not tracer.active:
            yield
            return
        reached = self._tests.setdefault(test, set())
        tracer.switch_to(reached)
        tracer.forget_sources()
        yield
        tracer.switch_to(tracer.loading)
        if not tracer.is_intact():
            reached.add(OUTSIDE)
            tracer.stop()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function" or not self.tracer.active:
            yield
            return
        before = self.tracer.switch_to(self.tracer.shared)
        yield
        self.tracer.switch_to(before)
        # Finalizers run last first, so this comes just before the fixture's own.
        request.addfinalizer(lambda: self.tracer.switch_to(self.tracer.shared))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        if not self.tracer.is_intact():
            self.tracer.loading.add(OUTSIDE)

    @contextmanager
    def ignoring(self) -> Iterator[None]:
        """For the gate's own work, which would otherwise pass for the project's."""
        before = self.tracer.switch_to(set())
        yield
        self.tracer.switch_to(before)

    def abandon(self) -> None:
        self.tracer.stop()
        self.tracer.deadline = 0.0

    def finish(self) -> None:
        """Call it before the planted test runs. The project's hooks that end the session run in any case."""
        self.abandon()
        numbers: dict[Place, int] = {}

        def numbered(places: Any) -> list[int]:
            return [numbers.setdefault(place, len(numbers)) for place in places]

        channel.emit(
            "traced",
            tests=[(*test, numbered(places)) for test, places in self._tests.items()],
            loading=numbered(self.tracer.loading),
            shared=numbered(self.tracer.shared),
            calls=[numbered(pair) for pair in self.tracer.calls.union(self._unseen_calls())],
            places=list(numbers),
        )

    def _unseen_calls(self) -> Iterator[tuple[Place, Place]]:
        """In a crowded test any function may have called any other. A ring says so in few pairs."""
        for places in self.tracer.crowded:
            if places is not self.tracer.loading:
                ring = list(places | self.tracer.shared)
                yield from zip(ring, ring[1:] + ring[:1])  # noqa: B905 - Python 3.8
