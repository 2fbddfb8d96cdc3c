"""Step two: run the planned jobs side by side. It reads no store and writes to none."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from sensorgate.basics.serialization import Value
from sensorgate.catalog import CATALOG
from sensorgate.catalog.context import EarlyVerdict
from sensorgate.execution import command_sensor, version
from sensorgate.execution.finalize import finalize_result
from sensorgate.execution.round_context import RoundContext
from sensorgate.execution.running_job import RunningJob
from sensorgate.model.jobs import Event, Job, JobResult, Listener, SensorPlan, ShardResult, comparable
from sensorgate.model.verdict import Reason, Verdict, combine, undecided
from sensorgate.system import clock


class _Done(Value, frozen=True):
    check: JobResult
    checks: dict[int, JobResult]
    """With those on the base's tree."""
    started: float
    finished: float


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(round_context: RoundContext, plans: Sequence[SensorPlan], workers: int, listen: Listener) -> list[ShardResult]:
    """One outcome for each plan. `listen` may be called from any thread."""
    done: list[dict[int, _Done]] = [{} for _ in plans]
    totals = [len(plan.to_run) for plan in plans]
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = {
                pool.submit(_work, round_context, plan, job, listen, totals[number] if position == 0 else None): (
                    number,
                    job,
                )
                for number, plan in enumerate(plans)
                for position, job in enumerate(plan.to_run)
            }
            for future in as_completed(futures):
                number, job = futures[future]
                done[number][job.index] = future.result()
                _announce(listen, plans[number], job, done[number], totals[number])
        except BaseException:
            round_context.stop.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [_outcome(jobs) for jobs in done]


def _work(round_context: RoundContext, plan: SensorPlan, job: Job, listen: Listener, first_of: int | None) -> _Done:
    if first_of:
        listen(
            Event(
                timestamp=clock.now(),
                event="sensor-started",
                sensor_id=plan.sensor.id,
                done=0,
                total=first_of,
            )
        )
    started = time.monotonic()
    check = job.reused or _check(RunningJob(round_context, plan, job, round_context.tree))
    checks = {job.index: check}
    if job.at_base and comparable(check.verdict):
        from sensorgate.execution.base_run import call_at_base

        checks |= {old.index: _check(call_at_base(round_context, plan, old)) for old in job.at_base if not old.reused}
    return _Done(check, checks, started, time.monotonic())


def _check(context: RunningJob) -> JobResult:
    try:
        return finalize_result(context, _verdict(context))
    finally:
        context.discard_output()


def _verdict(context: RunningJob) -> Verdict:
    sensor = context.sensor
    if not context.cwd.is_dir():
        return undecided(Reason.UNREADABLE_INPUT, f"the folder {context.job.folder} is not in the checkout")
    try:
        context.adapt()
        if sensor.verdict is not None:
            return command_sensor.check(context, sensor.verdict)
        builtin = CATALOG[sensor.use or ""]
        verdict = builtin.check(context)
        context.tool_version = context.tool_version or (builtin.tool and version.of(context, builtin.tool))
        codes = sensor.fail_codes
        if codes and verdict.findings and context.exits and context.exits[-1].code not in (0, *codes):
            return undecided(Reason.SCRIPT_ERROR, f"exit {context.exits[-1].code} is not among fail_codes")
        return verdict
    except EarlyVerdict as halt:
        return halt.verdict


def _announce(listen: Listener, plan: SensorPlan, job: Job, done: dict[int, _Done], total: int) -> None:
    def tell(event: str, message: str) -> None:
        sensor_id = plan.sensor.id
        listen(
            Event(
                timestamp=clock.now(),
                event=event,
                sensor_id=sensor_id,
                message=message,
                done=len(done),
                total=total,
            )
        )

    verdict = done[job.index].check.verdict
    tell("job-finished", " ".join(filter(None, (verdict.result, verdict.reason))))
    if len(done) == total:
        verdicts = (finished.check.verdict for finished in done.values())
        tell("sensor-finished", " ".join(filter(None, combine((v.result, v.reason) for v in verdicts))))


def _outcome(jobs: dict[int, _Done]) -> ShardResult:
    if not jobs:
        return ShardResult()
    seconds = max(job.finished for job in jobs.values()) - min(job.started for job in jobs.values())
    checks = {index: check for job in jobs.values() for index, check in job.checks.items()}
    return ShardResult(checks=checks, duration_ms=round(seconds * 1000))
