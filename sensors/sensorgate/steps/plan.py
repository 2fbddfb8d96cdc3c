"""Step one: work out what must run, and store the round as pending before any of it does."""

from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from sensorgate.basics.errors import UsageError
from sensorgate.basics.serialization import Value
from sensorgate.basics.text import abbreviated_list
from sensorgate.cache.keys import Toolchain
from sensorgate.cache.lookup import VerdictCache
from sensorgate.model import gate, ledger, scope
from sensorgate.model.jobs import Job, SensorPlan, comparable
from sensorgate.model.ledger import JournalEntry, StageLedger
from sensorgate.model.round import Changes, Round, stage_history
from sensorgate.model.round_key import RoundKey
from sensorgate.model.tree_state import Request, TreeState
from sensorgate.policy.types import Sensor
from sensorgate.steps.journal import read_ledger
from sensorgate.store.protocol import Store
from sensorgate.system import clock

# A built-in may run a few processes for one job; a reviewer is tried twice; `new_only` runs both sides.
_PROCESSES_PER_JOB = 4
_SLACK_SECONDS = 900
_LONGEST_ROUND_SECONDS = 7 * 86_400
_NO_FINDINGS = StageLedger()


class Plan(Value, frozen=True):
    round: Round
    sensors: tuple[SensorPlan, ...]
    """Empty when the round is decided with nothing run."""
    ledger: StageLedger
    """As it was when the round opened."""


def plan(
    store: Store,
    request: Request,
    state: TreeState,
    longest: float = _LONGEST_ROUND_SECONDS,
    toolchain: Toolchain | None = None,
) -> Plan:
    """Planning one request again gives the same round.

    `longest` bounds the round's deadline, in seconds. With no `toolchain`, nothing is cached.
    """
    stage = request.stage
    key = key_of(request)
    rounds = store.rounds(key.whole)
    own = [other for other in rounds if other.stage == stage.name]
    stored = next((other for other in own if other.round_id == request.round_id), None)
    if stored is None:
        check_order(request, rounds)
    known = read_ledger(store, key, stored.journal_length if stored else None)
    journal = store.journal(key)[: known.length] if any(map(_sees_history, stage.sensors)) else []
    cache = VerdictCache(store, request, toolchain)
    sensors = tuple(
        _with_cache_and_base_jobs(cache, planned, state) for planned in sensor_plans(request, state, known, journal)
    )

    if stored is None:
        draft = _draft(request, state, known.length, min(longest, _worst_case(sensors)))
        runs = gate.before_running(stage_history(draft, own, known.acts)) is None
        stored = store.open_round(replace(draft, sensors=tuple(s.id for s in stage.sensors)) if runs else draft)
    return Plan(stored, sensors if stored.sensors and stored.gate is None else (), known)


def key_of(request: Request) -> RoundKey:
    return RoundKey(None, request.execution_id, request.stage.name)


def sensor_plans(
    request: Request, state: TreeState, known: StageLedger = _NO_FINDINGS, journal: Sequence[JournalEntry] = ()
) -> tuple[SensorPlan, ...]:
    """`journal` is read only for the histories that reviewers and `{context}` are given."""
    claimed = JournalEntry(
        execution_id=request.execution_id,
        stage=request.stage.name,
        sequence=known.length + 1,
        timestamp=clock.now(),
        changes=tuple(ledger.claims(request.addressed)),
    )
    if unknown := [finding_id for finding_id in request.addressed if finding_id not in known.findings]:
        raise UsageError(
            f"--addressed: this stage has no finding {abbreviated_list(unknown)}; `sensorgate findings` lists them"
        )
    own = known.after([claimed]).by_sensor()
    wanted = {name for sensor in filter(_sees_history, request.stage.sensors) for name in own[sensor.id].findings}
    with_history = ledger.fold((*journal, claimed), only=wanted) if wanted else {}
    plans = []
    for sensor in request.stage.sensors:
        earlier = [with_history.get(name, finding) for name, finding in own[sensor.id].findings.items()]
        plans.append(_sensor_plan(sensor, state, earlier, sensor.id in known.reviewed))
    return tuple(plans)


def _sees_history(sensor: Sensor) -> bool:
    return sensor.reviews or sensor.uses("{context}")


def _sensor_plan(sensor: Sensor, state: TreeState, earlier: list[ledger.LedgerFinding], reviewed: bool) -> SensorPlan:
    selection = scope.select(sensor, state)
    if sensor.reviews:
        batches = [(target, target.files) for target in _one_review(sensor, selection.targets, earlier)]
    else:
        batches = [(target, files) for target in selection.targets for files in scope.batches(sensor, target.files)]
    return SensorPlan(
        sensor=sensor,
        jobs=tuple(Job(index=i, folder=t.folder, files=files, why=t.why) for i, (t, files) in enumerate(batches)),
        matched=selection.matched,
        skipped=selection.skipped,
        unreadable=selection.unreadable,
        earlier=tuple(earlier) if _sees_history(sensor) else (),
        reviewed_before=reviewed,
        gone=tuple(sorted({f.file for f in earlier if f.file and f.file not in state.files})),
        whole_change=not state.listed_by_caller,
    )


def _one_review(
    sensor: Sensor, targets: Sequence[scope.Target], earlier: Sequence[ledger.LedgerFinding]
) -> list[scope.Target]:
    """A review answers for all the reviewer's findings, so it is never split, nor skipped while one is open."""
    if targets:
        return [scope.Target("", tuple(path for target in targets for path in target.files), targets[0].why)]
    if any(finding.outstanding for finding in earlier):
        return [scope.Target("", (".",) if sensor.uses("{files}") else (), "it has findings that only it can close")]
    return []


def _with_cache_and_base_jobs(cache: VerdictCache, planned: SensorPlan, state: TreeState) -> SensorPlan:
    """The plan with what the cache already knows, the base's side of `new_only`, and an index for every job."""
    sensor, indexes = planned.sensor, count()
    if not planned.jobs:
        return planned
    jobs = [job for parts in cache.answer(sensor, planned.jobs, state, "change") for job in parts]
    in_question = [job for job in jobs if not job.reused or comparable(job.reused.verdict)]
    if not (sensor.new_only and in_question and (base := state.of_base())):
        return replace(planned, jobs=tuple(replace(job, index=next(indexes)) for job in jobs))

    from sensorgate.results.new_only import base_jobs

    olds = base_jobs(sensor, in_question, state, base)
    answers = iter(cache.answer(sensor, [old for group in olds for old in group], base, "base"))
    at_base = {
        id(job): tuple(replace(part, index=next(indexes)) for _ in group for part in next(answers))
        for job, group in zip(in_question, olds, strict=True)
    }
    numbered = (replace(job, index=next(indexes), at_base=at_base.get(id(job))) for job in jobs)
    return replace(planned, jobs=tuple(numbered), renames=state.renames)


def check_order(request: Request, rounds: Sequence[Round]) -> None:
    latest = {other.stage: other.gate for other in rounds}
    for name in request.stage.after:
        if (exit_ := latest.get(name)) is None or exit_.action is not gate.Action.ADVANCE:
            where = f"execution {request.execution_id}" if request.named else "the same --execution"
            raise UsageError(f"stage {request.stage.name!r} comes after {name!r}, which has not advanced in {where}")


def _draft(request: Request, state: TreeState, journal_length: int, seconds: float) -> Round:
    stage = request.stage
    return Round(
        round_id=request.round_id,
        execution_id=request.execution_id,
        stage=stage.name,
        started_at=clock.now(),
        deadline=clock.now(seconds),
        tree_digest=state.tree_digest,
        changes=Changes.of(state),
        rules=gate.Rules(max_rounds=stage.max_rounds, min_rounds=stage.min_rounds, can_confirm=request.named),
        external_review=stage.external_review,
        addressed=request.addressed,
        journal_length=journal_length,
        notices=request.notices,
    )


def _worst_case(sensors: Sequence[SensorPlan]) -> float:
    """How long the round could take with one worker, if every process ran to its timeout."""
    timeouts = (s.timeout * len(plan.jobs) for plan in sensors for s in (plan.sensor, *plan.sensor.fallbacks))
    return sum(timeouts) * _PROCESSES_PER_JOB + _SLACK_SECONDS
