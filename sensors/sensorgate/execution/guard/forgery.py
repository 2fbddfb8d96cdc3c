"""A planted failure that was reported as a pass: something in the run is forging results."""

from msgspec.structs import replace

from sensorgate.execution.evaluate import trial
from sensorgate.execution.running_job import RunningJob
from sensorgate.execution.trees import base_tree
from sensorgate.model.jobs import TreeKind
from sensorgate.model.verdict import FORGED_RESULT_RULE, Finding, Result, Verdict, by_findings

_FORGED = (
    "a test that must fail was added to the run, and its failure was not reported, so no passing test can be "
    "believed. Remove whatever intercepts tests, assertions or their results"
)


def forged(running: RunningJob, verdict: Verdict) -> Verdict:
    """The change is at fault unless the base hides a planted failure too."""
    state = running.tree.state
    if state.base is not None:
        old_tests = [case.id for case in verdict.cases if case.id.name and state.at_base(case.id.file)]
        job = replace(running.job, tree=TreeKind.BASE, tests=tuple(old_tests[:1]) or None)
        at_base = running.on(base_tree(running.round), job)
        at_base.planted_test = running.planted_test
        if trial(at_base).planted_failure_seen is False:
            return Verdict(Result.PASS, notices=("this suite hides a failing test, as it did at the base",))
    return by_findings([Finding(rule=FORGED_RESULT_RULE, message=_FORGED)])
