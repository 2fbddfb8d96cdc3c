"""Running a shard's jobs against a deadline, and keeping those that finish."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from msgspec.structs import replace

from sensorgate.execution.process import StoppedError
from sensorgate.execution.round_context import RoundContext
from sensorgate.model.jobs import Event, Job, SensorPlan, ShardResult
from sensorgate.model.verdict import Reason, undecided
from sensorgate.runner.protocol import Answer
from sensorgate.steps.run import default_workers, run

# Lambda allows 1,024 descriptors and as many threads and processes.
_MOST_WORKERS = 32
_POLL_SECONDS = 0.25
_OUT_OF_TIME = undecided(Reason.TIMEOUT, "stopped because the runner's own time was nearly up")


def run_until(
    time_is_up: Callable[[], bool], round_context: RoundContext, plan: SensorPlan, workers: int | None
) -> Answer:
    events: list[Event] = []

    def alone(job: Job) -> ShardResult:
        """A run that is stopped gives nothing, so each job has a run of its own."""
        try:
            return run(round_context, [replace(plan, jobs=(job,))], 1, events.append)[0]
        except StoppedError:
            return ShardResult()

    started = time.monotonic()
    with ThreadPoolExecutor(min(workers or default_workers(), _MOST_WORKERS)) as pool:
        futures = [pool.submit(alone, job) for job in plan.jobs]
        try:
            while wait(futures, _POLL_SECONDS).not_done and not time_is_up():
                pass
        finally:
            round_context.stop.set()
            pool.shutdown(cancel_futures=True)
    outcomes = [future.result() for future in futures if not future.cancelled()]
    checks = {index: check for outcome in outcomes for index, check in outcome.checks.items()}
    merged = ShardResult(
        checks=checks,
        duration_ms=round((time.monotonic() - started) * 1000),
        notices=tuple(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
        lost=None if all(job.index in checks for job in plan.jobs) else _OUT_OF_TIME,
    )
    return Answer(outcome=merged, events=tuple(events))
