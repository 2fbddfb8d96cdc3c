"""One planned job from start to end: on the change, then on whichever other trees its verdict raises a question for."""

import time

from msgspec.structs import replace

from sensorgate.basics.serialization import Value
from sensorgate.execution.evaluate import result_of, verdict_of
from sensorgate.execution.finalize import finalize_result
from sensorgate.execution.round_context import RoundContext
from sensorgate.execution.running_job import RunningJob
from sensorgate.model.jobs import Job, JobResult, LineRanges, SensorPlan
from sensorgate.model.verdict import Reason, Result, Shortcut, TestId, Verdict
from sensorgate.policy.types import Guard, Select
from sensorgate.results import blame


class JobOutcome(Value, frozen=True):
    results: dict[int, JobResult]
    """By job index: the job's own, and those of its counterparts on the base."""
    changed_lines: dict[str, LineRanges] = {}


def run_job(round_context: RoundContext, plan: SensorPlan, job: Job, *, fail_fast: bool = False) -> JobOutcome:
    """With `fail_fast` the verdict may be cut short. If it then gates nothing, the caller runs the job again."""
    if job.reused:
        return _with_base(round_context, plan, job, job.reused, None)
    # Changed-line coverage needs every test.
    may_hurry = plan.sensor.min_changed_coverage is None
    fail_fast = fail_fast and may_hurry
    may_reorder = fail_fast or (may_hurry and plan.sensor.select is Select.AFFECTED)
    result, failed_tests = _on_change(round_context, plan, job, fail_fast, may_reorder)
    if result.verdict.cut_short and result.verdict.result is not Result.FAIL:
        # What it stopped at was no defect after all, as when a package is missing.
        return run_job(round_context, plan, job)
    outcome = _with_base(round_context, plan, job, result, failed_tests)
    if _may_be_due_to_order(job, outcome, failed_tests):
        result, failed_tests = _on_change(round_context, plan, job, fail_fast, may_reorder=False)
        return _with_base(round_context, plan, job, result, failed_tests)
    return outcome


def _with_base(
    round_context: RoundContext, plan: SensorPlan, job: Job, result: JobResult, failed_tests: tuple[TestId, ...] | None
) -> JobOutcome:
    if not result.verdict.conclusive:
        from sensorgate.execution import witness

        result = witness.with_blame(round_context, plan, job, result)
    results = {job.index: result}
    shortcut = result.verdict.shortcut or Shortcut()
    known_to_be_new = shortcut.passed_before and not (shortcut.out_of_order or plan.sensor.new_only)
    if known_to_be_new or not (job.at_base and blame.has_question(plan.sensor, result.verdict)):
        return JobOutcome(results)

    from sensorgate.execution.trees import base_tree
    from sensorgate.workspace.changed_lines import changed_lines

    tests = failed_tests and tuple(replace(test, file=plan.renames.get(test.file, test.file)) for test in failed_tests)
    for old in job.at_base:
        # A cached answer is that of the whole suite, and does not show whether a test can pass on its own.
        unanswered = not old.reused or (shortcut.out_of_order and tests)
        if unanswered and (plan.sensor.new_only or not old.neighbour):
            on_base = RunningJob(round_context, plan, replace(old, tests=tests), base_tree(round_context))
            results[old.index] = result_of(on_base)
    olds = (old.reused or results.get(old.index) for old in job.at_base)
    if all(old and old.verdict.conclusive and old.verdict.complete for old in olds):
        return JobOutcome(results)
    files = {finding.file for finding in result.verdict.findings if finding.file}
    return JobOutcome(results, changed_lines(round_context.tree, files))


def _may_be_due_to_order(job: Job, outcome: JobOutcome, failed_tests: tuple[TestId, ...] | None) -> bool:
    """Whether tests failed out of their usual order, and the base does not show that they can pass on their own."""
    verdict = outcome.results[job.index].verdict
    if not (verdict.shortcut and verdict.shortcut.out_of_order and verdict.tests and verdict.tests.failed):
        return False
    olds = [outcome.results.get(old.index) for old in job.at_base or () if not old.neighbour]
    passes = [old and (old.verdict.result is Result.PASS or old.verdict.reason is Reason.NO_TESTS) for old in olds]
    return not (failed_tests and passes and all(passes))


def _on_change(
    round_context: RoundContext, plan: SensorPlan, job: Job, fail_fast: bool, may_reorder: bool
) -> tuple[JobResult, tuple[TestId, ...] | None]:
    """The job's result, and its failed tests if those are all that the base need be asked about."""

    def attempt() -> tuple[JobResult, tuple[TestId, ...] | None]:
        running = RunningJob(round_context, plan, job, round_context.tree)
        running.fail_fast, running.may_reorder = fail_fast, may_reorder
        return _attempt(running)

    result, failed_tests = attempt()
    if result.verdict.reason is Reason.KILLED and plan.sensor.blame and job.at_base is not None:
        # Something outside may have ended it, so the change is blamed only for a crash that comes back.
        return attempt()
    return result, failed_tests


def _attempt(running: RunningJob) -> tuple[JobResult, tuple[TestId, ...] | None]:
    if running.job.split is None:
        return _in_one_piece(running)

    from sensorgate.execution import split

    return split.attempt(running, running.job.split, _in_one_piece)


def _in_one_piece(running: RunningJob) -> tuple[JobResult, tuple[TestId, ...] | None]:
    sensor, started = running.sensor, time.monotonic()
    guarded = sensor.guard is not Guard.OFF and sensor.verdict is None
    try:
        if guarded:
            from sensorgate.execution import guard

            guard.plant_failure(running)
        if sensor.min_changed_coverage is None:
            verdict = verdict_of(running)
        else:
            from sensorgate.execution import coverage

            verdict = coverage.measured(running, sensor.min_changed_coverage)
        verdict, failed_tests = _confirmed(running, verdict)
        # The guard compares whole suites. It has its say in the full run, without which nothing advances.
        if guarded and not verdict.cut_short:
            verdict = guard.check(running, verdict)
        result = finalize_result(running, verdict)
    finally:
        running.discard_output()
    elapsed = round((time.monotonic() - started) * 1000)
    return replace(result, duration_ms=elapsed, partial=verdict.cut_short), failed_tests


def _confirmed(running: RunningJob, verdict: Verdict) -> tuple[Verdict, tuple[TestId, ...] | None]:
    """The verdict with its flaky tests told apart, and the failed tests if each also fails on its own."""
    if not (running.sensor.blame and verdict.result is Result.FAIL and verdict.tests and verdict.tests.failed):
        return verdict, None
    if verdict.shortcut and verdict.shortcut.reproduced:
        return verdict, tuple(sorted({case.id for case in verdict.cases if case.failure}))

    from sensorgate.execution import reruns

    rerun = reruns.confirm(running, verdict)
    if not verdict.cut_short or rerun.verdict.cut_short:
        return rerun.verdict, rerun.reproducible
    # It had stopped at a flaky test, and this is the verdict of the whole suite, whose failures may be flaky too.
    whole, failed_tests = _confirmed(running, rerun.verdict)
    flaky = tuple(dict.fromkeys((*rerun.verdict.flaky, *whole.flaky)))
    return replace(whole, flaky=flaky, planted_failure_seen=verdict.planted_failure_seen), failed_tests
