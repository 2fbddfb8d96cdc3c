"""One planned job from start to end: on the change, then on whichever other trees its verdict raises a question for."""

import time

from msgspec.structs import replace

from sensorgate.basics.serialization import Value
from sensorgate.execution.evaluate import result_of, verdict_of
from sensorgate.execution.finalize import finalize_result
from sensorgate.execution.round_context import RoundContext
from sensorgate.execution.running_job import RunningJob
from sensorgate.model.jobs import Job, JobResult, LineRanges, SensorPlan
from sensorgate.model.verdict import Reason, Result, TestId
from sensorgate.policy.types import Guard
from sensorgate.results import blame


class JobOutcome(Value, frozen=True):
    results: dict[int, JobResult]
    """By job index: the job's own, and those of its counterparts on the base."""
    changed_lines: dict[str, LineRanges] = {}


def run_job(round_context: RoundContext, plan: SensorPlan, job: Job) -> JobOutcome:
    result, failed_tests = (job.reused, None) if job.reused else _on_change(round_context, plan, job)
    results = {job.index: result}
    if not (job.at_base and blame.has_question(plan.sensor, result.verdict)):
        return JobOutcome(results)

    from sensorgate.execution.trees import base_tree
    from sensorgate.workspace.changed_lines import changed_lines

    tests = failed_tests and tuple(replace(test, file=plan.renames.get(test.file, test.file)) for test in failed_tests)
    for old in job.at_base:
        if not old.reused and (plan.sensor.new_only or not old.neighbour):
            on_base = RunningJob(round_context, plan, replace(old, tests=tests), base_tree(round_context))
            results[old.index] = result_of(on_base)
    olds = (old.reused or results.get(old.index) for old in job.at_base)
    if all(old and old.verdict.conclusive and old.verdict.complete for old in olds):
        return JobOutcome(results)
    files = {finding.file for finding in result.verdict.findings if finding.file}
    return JobOutcome(results, changed_lines(round_context.tree, files))


def _on_change(round_context: RoundContext, plan: SensorPlan, job: Job) -> tuple[JobResult, tuple[TestId, ...] | None]:
    """The job's result, and its failed tests if those are all that the base need be asked about."""
    result, failed_tests = _attempt(RunningJob(round_context, plan, job, round_context.tree))
    if result.verdict.reason is Reason.KILLED and plan.sensor.blame and job.at_base:
        # Something outside may have ended it, so the change is blamed only for a crash that comes back.
        return _attempt(RunningJob(round_context, plan, job, round_context.tree))
    return result, failed_tests


def _attempt(running: RunningJob) -> tuple[JobResult, tuple[TestId, ...] | None]:
    sensor, started = running.sensor, time.monotonic()
    failed_tests = None
    try:
        if guarded := sensor.guard is not Guard.OFF and sensor.verdict is None:
            from sensorgate.execution import guard

            guard.plant_failure(running)
        if sensor.min_changed_coverage is None:
            verdict = verdict_of(running)
        else:
            from sensorgate.execution import coverage

            verdict = coverage.measured(running, sensor.min_changed_coverage)
        if sensor.blame and verdict.result is Result.FAIL and verdict.tests and verdict.tests.failed:
            from sensorgate.execution import reruns

            rerun = reruns.confirm(running, verdict)
            verdict, failed_tests = rerun.verdict, rerun.reproducible
        if guarded:
            verdict = guard.check(running, verdict)
        result = finalize_result(running, verdict)
    finally:
        running.discard_output()
    return replace(result, duration_ms=round((time.monotonic() - started) * 1000)), failed_tests
