"""Reading what the steps stored, as the command line and the API show it."""

from msgspec.structs import replace

from sensorgate.basics.errors import EngineError, NotFoundError
from sensorgate.basics.serialization import from_json
from sensorgate.model.round import Report, Round, report
from sensorgate.model.round_key import ExecutionKey
from sensorgate.model.sensor_run import FullDetail, SensorRun
from sensorgate.store.protocol import Store
from sensorgate.system import clock


def rounds(store: Store, execution_id: str, stage: str | None = None) -> list[Round]:
    """By stage, then by number, as they read now. Never empty."""
    now = clock.now()
    found = [round_.as_of(now) for round_ in store.rounds(ExecutionKey(None, execution_id).narrowed(stage))]
    if not found:
        which = f"stage {stage!r} of execution" if stage else "execution"
        raise NotFoundError(f"no round is stored for {which} {execution_id!r}")
    return found


def round_report(store: Store, round_: Round) -> Report:
    journal = store.journal(round_.key) if round_.journal_length else []
    return report(round_.as_of(clock.now()), store.round_rows(round_), journal)


def latest_report(store: Store, execution_id: str, stage: str) -> Report:
    return round_report(store, rounds(store, execution_id, stage)[-1])


def sensor_run(store: Store, sensor_run_id: str, *, full: bool = False) -> SensorRun:
    row = store.row(sensor_run_id)
    if row is None:
        raise NotFoundError(f"no sensor run {sensor_run_id!r} is stored")
    return untrimmed(store, row) if full else row


def untrimmed(store: Store, row: SensorRun) -> SensorRun:
    return replace(row, detail=full_detail(store, row).detail)


def full_detail(store: Store, row: SensorRun) -> FullDetail:
    if row.blob is None:
        return FullDetail(detail=row.detail)
    content = store.blob(row.blob)
    if content is None:
        raise EngineError(f"the full detail of {row.sensor_run_id} is missing from blob storage ({row.blob})")
    return from_json(content, FullDetail)
