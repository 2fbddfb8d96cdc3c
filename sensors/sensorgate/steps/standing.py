"""Carrying decisions from one execution of a branch to the next.

A new execution gets each standing decision in its own journal, with the finding as it was last seen. From there the
ledger's own rules say whether a finding is still the same one, and every report discloses the decision.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sensorgate.basics.errors import EngineError
from sensorgate.model import ledger
from sensorgate.model.ledger import FindingEvent, FindingEventKind, JournalEntry, LedgerFinding, StageLedger
from sensorgate.model.standing import StandingDecision, Twin, decision_id
from sensorgate.model.tree_state import Request
from sensorgate.model.verdict import DECIDED, Status
from sensorgate.results.fingerprint import Fingerprint, fingerprint
from sensorgate.steps.journal import read_ledger
from sensorgate.store.protocol import Store
from sensorgate.system import clock

_MOST_TWINS = 2_000
# Each lost race means that another round or decision went through, so this bounds only a broken store.
_ATTEMPTS = 100


def opening_ledger(store: Store, request: Request) -> StageLedger:
    """The ledger that a new round starts from, once the journal has the branch's decisions."""
    if request.repository is None or request.branch is None:
        return read_ledger(store, request.key)
    standing = store.standing(request.repository, request.branch, request.stage.name)
    for _ in range(_ATTEMPTS):
        known = read_ledger(store, request.key)
        missing = enumerate(_entries(request, known, standing), start=known.length + 1)
        entries = [replace(entry, sequence=sequence) for sequence, entry in missing]
        if all(map(store.append, entries)):
            return known.after(entries)
    raise EngineError(
        f"the branch's decisions were not taken over: the journal of {request.stage.name!r} keeps changing"
    )


def refresh(store: Store, earlier: StageLedger, latest: Sequence[JournalEntry]) -> None:
    """Store a stage's decisions for their branch, with their findings as they are after the latest entries."""
    decisions = [act for act in (*earlier.acts, *latest) if act.actor and act.changes and act.repository and act.branch]
    if not decisions:
        return
    known = earlier.after(latest)
    places = {(act.repository or "", act.branch or "", act.stage) for act in decisions}
    stored = {(*place, one.id): one for place in places for one in store.standing(*place)}
    sightings = {event.finding_id: event for entry in latest for event in entry.changes if event.finding}
    last_act = {act.changes[0].finding_id: act for act in known.acts if act.changes}
    alike = _by_likeness(known.findings)
    for act in decisions:
        finding = known.findings[act.changes[0].finding_id]
        before = stored.get((act.repository or "", act.branch or "", act.stage, decision_id(act)))
        sighting = sightings.get(finding.id, before.sighting if before else None)
        if sighting is None or (before and before.ended):
            continue
        now = StandingDecision(
            act=before.act if before else act,
            sighting=replace(sighting, event=FindingEventKind.RAISED),
            tree_digest=finding.tree_digest,
            twins=_twins(finding, alike[_likeness(finding)]),
            ended=finding.status not in DECIDED or last_act[finding.id] is not act,
        )
        # Each round is on a new tree, and that alone is not worth a write.
        if before is None or replace(now, tree_digest=before.tree_digest) != before:
            store.put_standing(now)


def _entries(request: Request, known: StageLedger, standing: Sequence[StandingDecision]) -> Iterator[JournalEntry]:
    """What the journal lacks: first the findings, then the decisions on them."""
    taken = {decision_id(act) for act in known.acts if act.changes}
    newest = {one.sighting.finding_id: one for one in sorted(standing, key=lambda one: one.id)}
    fresh = [one for one in newest.values() if not one.ended and one.id not in taken]
    if not fresh:
        return
    alike = _by_likeness(known.findings)
    unseen = [one for one in fresh if one.sighting.finding_id not in known.findings and _of(one) not in alike]

    def entry(tree_digest: str, changes: Sequence[FindingEvent], *, beyond_change: bool) -> JournalEntry:
        return JournalEntry(
            **request.origin,
            execution_id=request.execution_id,
            stage=request.stage.name,
            sequence=0,
            timestamp=clock.now(),
            tree_digest=tree_digest,
            beyond_change=beyond_change,
            changes=tuple(changes),
        )

    twins = {twin.id: _as_sighting(twin, one.sighting) for one in unseen for twin in one.twins}
    if twins:
        yield entry("", list(twins.values()), beyond_change=False)
    # This execution's change need not include the file, and the finding has not gone just because it does not.
    for tree_digest in dict.fromkeys(one.tree_digest for one in unseen):
        yield entry(tree_digest, [one.sighting for one in unseen if one.tree_digest == tree_digest], beyond_change=True)
    for one in (*unseen, *(one for one in fresh if _is_open_here(one, known))):
        yield replace(one.act, **request.origin, execution_id=request.execution_id)


def _is_open_here(decision: StandingDecision, known: StageLedger) -> bool:
    """Two executions may give one id to different twins, so the place must agree too."""
    here, there = known.findings.get(decision.sighting.finding_id), decision.sighting.finding
    if here is None or there is None or here.status not in (Status.OPEN, Status.CLAIMED):
        return False
    same_evidence = replace(here, status=Status.WAIVED).decided_for(decision.tree_digest)
    return same_evidence and (_likeness(here), here.line, here.column) == (_of(decision), there.line, there.column)


def _likeness(finding: LedgerFinding) -> tuple[str, Fingerprint]:
    return finding.sensor_id, fingerprint(finding.file, finding.rule, finding.title)


def _of(decision: StandingDecision) -> tuple[str, Fingerprint]:
    finding = decision.sighting.finding
    assert finding is not None
    return decision.sighting.sensor_id or "", fingerprint(finding.file, finding.rule, finding.message)


def _by_likeness(findings: ledger.Ledger) -> dict[tuple[str, Fingerprint], list[LedgerFinding]]:
    grouped = defaultdict(list)
    for finding in findings.values():
        grouped[_likeness(finding)].append(finding)
    return dict(grouped)


def _twins(finding: LedgerFinding, alike: Sequence[LedgerFinding]) -> tuple[Twin, ...]:
    """A reviewer tells its own findings apart, and would have to answer for any that it was handed."""
    if finding.severity is not None:
        return ()
    live = (other for other in alike if other.id != finding.id and other.status is not Status.CLOSED)
    nearest = sorted(live, key=lambda other: abs((other.line or 0) - (finding.line or 0)))[:_MOST_TWINS]
    return tuple(Twin(other.id, other.line, other.column) for other in nearest)


def _as_sighting(twin: Twin, of: FindingEvent) -> FindingEvent:
    assert of.finding is not None
    return replace(of, finding_id=twin.id, finding=replace(of.finding, id=twin.id, line=twin.line, column=twin.column))
