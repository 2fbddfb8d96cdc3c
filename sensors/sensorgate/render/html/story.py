"""What a page tells about one stage: its rounds, its findings, and what people decided."""

from collections.abc import Iterable, Sequence

from sensorgate.basics.serialization import Value
from sensorgate.model.ledger import LedgerFinding
from sensorgate.model.round import Disclosure, Report
from sensorgate.model.sensor_run import SensorRun
from sensorgate.model.verdict import Finding, ReviewDetails, Status
from sensorgate.policy.types import Severity


class Story(Value, frozen=True, kw_only=True):
    reports: Sequence[Report]
    """The stage's last rounds, oldest first."""
    ledger: Sequence[LedgerFinding]
    acts: Sequence[Disclosure]
    """Every act so far, including those that came after the latest round began."""

    @property
    def latest(self) -> Report:
        return self.reports[-1]

    @property
    def grid(self) -> dict[str, list[SensorRun | None]]:
        """For each sensor, its row in each round. The latest round's sensors come first."""
        rounds = [{row.sensor_id: row for row in report.sensor_runs} for report in self.reports]
        sensors = dict.fromkeys(sensor for rows in reversed(rounds) for sensor in rows)
        return {sensor: [rows.get(sensor) for rows in rounds] for sensor in sensors}

    @property
    def findings(self) -> list[LedgerFinding]:
        """What holds the stage comes first, and what is closed comes last."""
        advisory = {row.sensor_id for row in self.latest.sensor_runs if row.severity is Severity.ADVISORY}
        return sorted(
            self.ledger, key=lambda f: (f.status is Status.CLOSED, not f.outstanding, f.sensor_id in advisory)
        )

    @property
    def unsettled(self) -> Iterable[SensorRun]:
        """Rows with findings that the ledger lacks: it takes them only when their round is decided."""
        known = {finding.id for finding in self.ledger}
        return [row for row in self.latest.sensor_runs if any(f.id not in known for f in row.detail.findings)]


def as_reported(entry: LedgerFinding) -> Finding:
    """The ledger's entry in the shape that a row gives it, so that one template shows both."""
    remark = None
    if entry.severity is not None:
        remark = ReviewDetails(
            severity=entry.severity, gates=entry.gating, body=entry.body, provenance=entry.provenance
        )
    return Finding(
        id=entry.id,
        file=entry.file,
        line=entry.line,
        column=entry.column,
        rule=entry.rule,
        message=entry.title,
        status=entry.status,
        review=remark,
    )
