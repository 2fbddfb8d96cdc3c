"""The ledger of findings: a fold over a stage's journal, which is only ever appended to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Literal

from msgspec.structs import replace

from sensorgate.basics.serialization import Value
from sensorgate.model.verdict import DECIDED, RAW_OUTPUT_RULE, Finding, Status


class FindingEventKind(StrEnum):
    RAISED = "raised"
    SUSTAINED = "sustained"
    REOPENED = "reopened"
    CLAIMED = "claimed"
    CLOSED = "closed"
    WAIVED = "waived"
    DEFERRED = "deferred"
    SPLIT = "split"


SIGHTINGS = (FindingEventKind.RAISED, FindingEventKind.SUSTAINED)


class FindingEvent(Value, frozen=True, kw_only=True, omit_defaults=True):
    """Something that happened to one finding. `reopened` is never stored: the fold works it out."""

    finding_id: str
    event: FindingEventKind
    sensor_id: str | None = None
    finding: Finding | None = None
    reason: str | None = None
    reference: str | None = None


class JournalEntry(Value, frozen=True, kw_only=True):
    """The close of a round, a person's decision, or a person's leave for one more round."""

    schema_version: Literal[1] = 1
    execution_id: str
    stage: str
    sequence: int
    """From 1, with no gaps. Two writers cannot take one number, so each has seen all that came before."""
    timestamp: str
    round: int | None = None
    tree_digest: str = ""
    beyond_change: bool = False
    """Whether the round had everything in scope, and so may have found what the stage never touched."""
    actor: str | None = None
    changes: tuple[FindingEvent, ...] = ()
    authorization: str | None = None
    """The actor's reason for allowing one round past the cap."""
    reviewed: tuple[str, ...] = ()
    """The reviewers whose slot was filled."""
    sketches: dict[str, tuple[int, ...]] = {}


class HistoryItem(Value, frozen=True, kw_only=True):
    event: FindingEventKind
    timestamp: str
    round: int | None = None
    actor: str | None = None
    reason: str | None = None
    reference: str | None = None


class LedgerFinding(Value, frozen=True, kw_only=True):
    id: str
    execution_id: str
    stage: str
    sensor_id: str
    title: str
    severity: int | None
    """A reviewer's, from 0 to 100. None for a deterministic sensor's finding."""
    gating: bool
    """Whether it holds a blocking sensor's stage while it is open or claimed."""
    status: Status
    reopen_count: int = 0
    file: str | None = None
    line: int | None = None
    column: int | None = None
    rule: str | None = None
    body: str = ""
    provenance: dict[str, str] | None = None
    tree_digest: str = ""
    """The tree on which it was last seen."""
    history: tuple[HistoryItem, ...] = ()

    @property
    def outstanding(self) -> bool:
        return self.gating and self.status in (Status.OPEN, Status.CLAIMED)

    def decided_for(self, tree_digest: str) -> bool:
        """A tail of output says too little about what failed for a decision on it to outlive the tree."""
        return self.status in DECIDED and (self.rule != RAW_OUTPUT_RULE or self.tree_digest == tree_digest)


Ledger = Mapping[str, LedgerFinding]


def fold(journal: Iterable[JournalEntry]) -> dict[str, LedgerFinding]:
    """Every finding by its id, in the order in which they were first raised."""
    ledger: dict[str, LedgerFinding] = {}
    history = defaultdict(list)
    for entry in journal:
        for change in entry.changes:
            before = ledger.get(change.finding_id)
            status, event = _next(before, change.event, entry.tree_digest)
            described = _described(entry, change.sensor_id or "", change.finding) if change.finding else before
            if described is None or status is None:
                continue
            reopened = (before.reopen_count if before else 0) + (event is FindingEventKind.REOPENED)
            ledger[change.finding_id] = replace(described, status=status, reopen_count=reopened)
            history[change.finding_id].append(
                HistoryItem(
                    event=event,
                    timestamp=entry.timestamp,
                    round=entry.round,
                    actor=entry.actor,
                    reason=change.reason,
                    reference=change.reference,
                )
            )
    return {key: replace(finding, history=tuple(history[key])) for key, finding in ledger.items()}


def claims(finding_ids: Iterable[str]) -> Iterator[FindingEvent]:
    return (FindingEvent(finding_id=finding_id, event=FindingEventKind.CLAIMED) for finding_id in finding_ids)


def with_status(finding: Finding, ledger: Ledger, tree_digest: str) -> Finding:
    """A finding that was seen on that tree, with the decision that covers it if there is one."""
    known = ledger.get(finding.id)
    return replace(finding, status=known.status) if known and known.decided_for(tree_digest) else finding


def _next(
    before: LedgerFinding | None, event: FindingEventKind, tree_digest: str
) -> tuple[Status | None, FindingEventKind]:
    """The status after an event, or None if it has no effect, and the name that history gives the event."""
    status = before.status if before else None
    if event in SIGHTINGS:
        if before and before.decided_for(tree_digest):
            return status, event
        return Status.OPEN, event if status in (None, Status.OPEN) else FindingEventKind.REOPENED
    if event is FindingEventKind.CLAIMED and status is not Status.OPEN:
        return None, event
    if event is FindingEventKind.CLOSED and status is Status.CLOSED:
        return None, event
    return Status(event.value), event


def _described(entry: JournalEntry, sensor_id: str, finding: Finding) -> LedgerFinding:
    remark = finding.review
    return LedgerFinding(
        id=finding.id,
        execution_id=entry.execution_id,
        stage=entry.stage,
        sensor_id=sensor_id,
        title=finding.message,
        severity=remark.severity if remark else None,
        gating=remark.gates if remark else True,
        status=Status.OPEN,
        file=finding.file,
        line=finding.line,
        column=finding.column,
        rule=finding.rule,
        body=remark.body if remark else "",
        provenance=remark.provenance if remark else None,
        tree_digest=entry.tree_digest,
    )
