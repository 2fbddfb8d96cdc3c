"""Saying what became of a test of the base: what it expected, how the change's code fails it, and what replaced it."""

from collections.abc import Sequence
from itertools import groupby

from sensorgate.basics.serialization import Value
from sensorgate.basics.text import abbreviated_list, count
from sensorgate.execution.running_job import RunningJob
from sensorgate.model.verdict import WEAKENED_TEST_RULE, CheckChange, CheckChangeKind, Finding, TestId


class Broken(Value, frozen=True, kw_only=True):
    """A test of the base that fails on the change's code, and that the change's own run does not report."""

    kind: CheckChangeKind
    test: TestId
    expected: str
    """The line at which it fails, if that is known."""
    failure: str
    ran: bool
    """False if its file did not load."""
    still_runs: bool
    """Whether the change has a passing test of the same name."""
    already_red: bool = False
    expects_now: str = ""
    """The line at which that test fails on the base's code, if it does."""


def finding(running: RunningJob, broken: Broken) -> Finding:
    fate = "was altered to accept that" if broken.still_runs else "no longer runs"
    lines = (
        f"{broken.test.name} passed at the base, fails on this code, and {fate}",
        *_expectations(broken),
        "No test of the change asks for the new behaviour. Mend the code and restore the test, "
        "or, if the behaviour is meant, test for it",
    )
    return Finding(file=str(running.tree.root / broken.test.file), rule=WEAKENED_TEST_RULE, message="\n".join(lines))


def check_changes(running: RunningJob, broken: Sequence[Broken]) -> tuple[CheckChange, ...]:
    """The tests of a file that did not load have one cause, so they are named together."""

    def cause(one: Broken) -> tuple[str, str, str]:
        return one.test.file, one.kind, one.test.name if one.ran else ""

    changes = []
    for _, grouped in groupby(sorted(broken, key=cause), key=cause):
        first, *others = group = list(grouped)
        names = abbreviated_list([one.test.name for one in group])
        headline = f"{count(len(group), 'test')}: {_headline(first)}" if others else _headline(first)
        message = "\n".join((headline, *_expectations(first)))
        changes.append(
            CheckChange(kind=first.kind, sensor_id=running.sensor.id, file=first.test.file, test=names, message=message)
        )
    return tuple(changes)


def _headline(broken: Broken) -> str:
    if broken.kind is CheckChangeKind.REMOVED_FEATURE:
        return "removed with the code that it tested"
    fate = "rewritten" if broken.still_runs else "no longer run"
    return f"{fate}, and already failing at the base" if broken.already_red else f"{fate}, as the behaviour changed"


def _expectations(broken: Broken) -> list[str]:
    lines = [f"expected: {broken.expected}"] if broken.expected else []
    lines.append(f"gives now: {broken.failure}")
    if broken.expects_now and broken.expects_now != broken.expected:
        lines.append(f"expects now: {broken.expects_now}")
    return lines
