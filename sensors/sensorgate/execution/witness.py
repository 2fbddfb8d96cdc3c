"""Blame for a job on new files or a new project, which the base lacks: there the tool is tried on the nearest code."""

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.execution.evaluate import result_of
from sensorgate.execution.round_context import RoundContext
from sensorgate.execution.running_job import RunningJob
from sensorgate.execution.trees import base_tree
from sensorgate.model import scope
from sensorgate.model.jobs import Job, JobResult, SensorPlan, TreeKind
from sensorgate.model.tree_state import TreeState
from sensorgate.model.verdict import Reason
from sensorgate.policy.types import Scope, Sensor
from sensorgate.results.blame import has_question


def with_blame(round_context: RoundContext, plan: SensorPlan, job: Job, result: JobResult) -> JobResult:
    """The result, blamed on the change if it is no verdict, the job is new, and the tool works on the base."""
    verdict = result.verdict
    is_new = job.at_base is not None and all(old.neighbour for old in job.at_base)
    if verdict.conclusive or not (is_new and plan.sensor.blame and has_question(plan.sensor, verdict)):
        return result
    if verdict.reason is Reason.MISSING_DEPENDENCY:
        blamed = bool(verdict.undeclared)
    else:
        # That another project has tests does not show that the change took any away.
        blamed = verdict.reason is not Reason.NO_TESTS and _works_on_base(round_context, plan, job, verdict.reason)
    return replace(result, verdict=replace(verdict, blamed=blamed))


def _works_on_base(round_context: RoundContext, plan: SensorPlan, job: Job, reason: Reason | None) -> bool:
    base = round_context.tree.state.of_base()
    nearest = base and _nearest(plan.sensor, job, base)
    if not nearest:
        return False
    answer = round_context.once(
        ("witness", plan.sensor.id, nearest.folder, nearest.files),
        lambda: result_of(RunningJob(round_context, plan, nearest, base_tree(round_context))),
    )
    in_time = reason is not Reason.TIMEOUT or answer.duration_ms < plan.sensor.timeout * 1000 / 2
    return answer.verdict.conclusive and in_time


def _nearest(sensor: Sensor, job: Job, base: TreeState) -> Job | None:
    around = set(paths.self_and_ancestors(job.files[0] if job.files else job.folder))
    candidates = [(path, target) for target in scope.select(sensor, base).targets for path in target.files]
    if not candidates:
        return None
    path, target = max(candidates, key=lambda candidate: len(around.intersection(paths.ancestors(candidate[0]))))
    files = (path,) if sensor.scope is Scope.FILE or sensor.uses("{file}") else target.files
    return Job(index=job.index, folder=target.folder, files=files, tree=TreeKind.BASE)
