"""What a round leaves behind on this machine besides its rows: a log, a manifest, and what was rescued."""

import os
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Value, to_json
from sensorgate.execution.scratch import Scratch, require_own
from sensorgate.local import leases
from sensorgate.local.log import CLOSED, Log
from sensorgate.model.gate import ENGINE_FAILED, Gate
from sensorgate.model.jobs import Event
from sensorgate.model.round import Report, Round
from sensorgate.model.sensor_run import Proof
from sensorgate.model.verdict import Reason, Result
from sensorgate.store import keys
from sensorgate.store.local import LocalStore
from sensorgate.system import clock
from sensorgate.system.state import write_whole

UNRESCUED = "unrescued"
"""A file that marks a scratch folder as holding what could not be rescued."""


class ListedRun(Value, frozen=True):
    sensor_run_id: str
    sensor_id: str
    result: Result
    reason: Reason | None
    proof: tuple[Proof, ...]


class RoundManifest(Value, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    round_id: str
    execution_id: str
    stage: str
    round: int
    started_at: str
    finished_at: str
    tree_digest: str
    result: Result
    gate: Gate
    sensor_runs: tuple[ListedRun, ...]
    rescued: tuple[str, ...]
    log_complete: bool


class RoundFiles:
    """No failure in here may change a verdict, so no method raises one."""

    def __init__(
        self, store: LocalStore, round_: Round, scripts: Mapping[str, bytes] | None = None, files: Container[str] = ()
    ) -> None:
        """`scripts` and `files` are what the trusted copy of the workspace holds, if one is made."""
        self.scratch = Scratch(leases.scratch_root(store.home) / round_.round_id)
        self._store = store
        self._round = round_
        self._mounted = (scripts or {}, files)
        self._log = Log(store.blob_path(keys.log(round_)))
        self._announced: set[str | None] = set()
        self._rescued: tuple[str, ...] = ()
        self._warnings: tuple[str, ...] | None = None
        self._stays = False
        self._lease: int | None = None
        with suppress(OSError):
            self._lease = leases.take(self.scratch.folder)

    def log(self, event: Event) -> None:
        """May be called from any thread."""
        if event.event == "sensor-finished":
            self._announced.add(event.sensor_id)
        self._log.write(event)

    def rescue(self) -> tuple[str, ...]:
        """Once the sensors have run: keep what they left out of place, with warnings that say where."""
        if self._warnings is None:
            # Not imported above: a round with nothing to run has nothing to rescue.
            from sensorgate.execution.stray_files import Mounted, rescue

            done = rescue(self.scratch, Mounted(*self._mounted), rescued_root(self._store.home) / self._round.round_id)
            self._rescued, self._warnings, self._stays = done.moved, done.warnings, done.failed
        return self._warnings

    def close(self, report: Report | None) -> None:
        """Keep the log and the manifest, and only then remove the scratch folder. `gc` finishes what this cannot."""
        try:
            with suppress(OSError, EngineError, RecursionError):
                self._close(report)
        finally:
            self._log.close()
            if self._lease is not None:
                os.close(self._lease)

    def _close(self, report: Report | None) -> None:
        warnings = self.rescue() if self._warnings is not None or not _is_empty(self.scratch.folder) else ()
        if self._stays:
            with suppress(OSError, EngineError):
                require_own(self.scratch.folder)
                (self.scratch.folder / UNRESCUED).touch(exist_ok=False)
        if report is None:
            return
        self._log.write(*self._unannounced(report), *closing_events(report, warnings))
        keep_manifest(self._store, self._round, report, self._rescued, log_complete=self._log.intact)
        if not self._stays:
            self.scratch.remove()

    def _unannounced(self, report: Report) -> Iterator[Event]:
        """The sensors that started no process."""
        for row in report.sensor_runs:
            if row.sensor_id not in self._announced:
                message = " ".join(filter(None, (row.result, row.reason, "cached" if row.cached else "")))
                yield Event(timestamp=row.timestamp, event="sensor-finished", sensor_id=row.sensor_id, message=message)


def rescued_root(home: Path) -> Path:
    return home / "rescued"


def closing_events(report: Report, warnings: tuple[str, ...]) -> Iterator[Event]:
    now, gate = clock.now(), report.gate or ENGINE_FAILED
    for notice in dict.fromkeys((*report.notices, *warnings)):
        yield Event(timestamp=now, event="warning", message=notice)
    yield Event(timestamp=now, event=CLOSED, message=f"{gate.action} {gate.reason}")


def keep_manifest(
    store: LocalStore, round_: Round, report: Report, rescued: tuple[str, ...], *, log_complete: bool
) -> None:
    content = to_json(manifest(round_, report, rescued, log_complete=log_complete))
    # The verdict is already safe in the store, so this need not wait for the disk.
    write_whole(store.blob_path(keys.manifest(round_)), content, durable=False)


def manifest(round_: Round, report: Report, rescued: tuple[str, ...], *, log_complete: bool) -> RoundManifest:
    return RoundManifest(
        round_id=round_.round_id,
        execution_id=round_.execution_id,
        stage=round_.stage,
        round=round_.number,
        started_at=round_.started_at,
        finished_at=report.finished_at or clock.now(),
        tree_digest=round_.tree_digest,
        result=report.result or Result.INCONCLUSIVE,
        gate=report.gate or ENGINE_FAILED,
        sensor_runs=tuple(
            ListedRun(row.sensor_run_id, row.sensor_id, row.result, row.reason, row.evidence.proof)
            for row in report.sensor_runs
        ),
        rescued=rescued,
        log_complete=log_complete,
    )


def _is_empty(folder: Path) -> bool:
    return not (folder.is_dir() and os.listdir(folder))
