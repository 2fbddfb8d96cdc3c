"""The ledger as people use it: listing findings, deciding one, and allowing a round past the cap."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sensorgate.basics.errors import EngineError, NotFoundError, UsageError
from sensorgate.basics.names import checked
from sensorgate.basics.text import head, mask
from sensorgate.model import ledger
from sensorgate.model.ledger import FindingEvent, FindingEventKind, JournalEntry, LedgerFinding
from sensorgate.model.round import Disclosure
from sensorgate.model.round_key import RoundKey
from sensorgate.model.verdict import DECIDED, Status
from sensorgate.steps import query
from sensorgate.store.protocol import Store
from sensorgate.system import clock

ACTOR_CHARS = 2_048
"""As long as an IAM identity can be."""
REASON_CHARS = 4_000
REFERENCE_CHARS = 2_000

# Each lost race means that another round or decision went through, so this bounds only a broken store.
_ATTEMPTS = 100


def findings(store: Store, execution_id: str, stage: str | None = None) -> list[LedgerFinding]:
    """Newest first, by when each was first raised. Those of one round keep the order in which it listed them."""
    found = [
        finding for key in _stages(store, execution_id, stage) for finding in ledger.fold(store.journal(key)).values()
    ]
    return sorted(found, key=lambda f: (f.history[0].timestamp, f.history[0].round or 0), reverse=True)


def decide_finding(
    store: Store,
    execution_id: str,
    finding_id: str,
    status: Status | str,
    actor: str,
    reason: str,
    reference: str | None = None,
) -> LedgerFinding:
    """The finding as it stands after the decision, which counts from the stage's next round."""
    if status not in DECIDED:
        raise UsageError(f"a finding can be {', '.join(DECIDED)}, not {head(str(status), 50)!r}")
    if status == Status.SPLIT and not (reference or "").strip():
        raise UsageError("a split needs a reference: say where the work went")
    actor = _stated("actor", actor, ACTOR_CHARS)
    change = FindingEvent(
        finding_id=finding_id,
        event=FindingEventKind(status),
        reason=_stated("reason", reason, REASON_CHARS),
        reference=_stated("reference", reference, REFERENCE_CHARS) if reference else None,
    )
    stage = next((found.stage for found in findings(store, execution_id) if found.id == finding_id), None)
    if stage is None:
        raise NotFoundError(f"execution {execution_id!r} has no finding {head(finding_id, 100)!r}")

    def still_there(journal: Sequence[JournalEntry]) -> None:
        if ledger.fold(journal)[finding_id].status is Status.CLOSED:
            raise UsageError(f"finding {finding_id} is closed, so there is nothing to decide")

    draft = replace(_act(execution_id, stage, actor), changes=(change,))
    return ledger.fold(_append(store, draft, still_there))[finding_id]


def authorize(store: Store, execution_id: str, stage: str, actor: str, reason: str) -> Disclosure:
    """Allow the stage one round more than it would otherwise get."""
    actor, reason = _stated("actor", actor, ACTOR_CHARS), _stated("reason", reason, REASON_CHARS)
    rounds = query.rounds(store, checked("execution", execution_id), checked("stage", stage))
    # A round that failed before it had a tree never read the policy.
    cap = next((round_.rules.max_rounds for round_ in reversed(rounds) if round_.tree_digest), None)
    if cap == 0:
        raise UsageError(f"stage {stage!r} is disabled (max_rounds = 0), and stays so until its policy changes")
    if cap is None:
        raise UsageError(f"stage {stage!r} has no cap, so its next round needs no authorization")
    draft = replace(_act(execution_id, stage, actor), authorization=reason)
    entry = _append(store, draft, lambda _: None)[-1]
    return Disclosure(kind="authorized", actor=actor, reason=reason, timestamp=entry.timestamp)


def _stages(store: Store, execution_id: str, stage: str | None) -> list[RoundKey]:
    rounds = query.rounds(store, checked("execution", execution_id), None if stage is None else checked("stage", stage))
    return list(dict.fromkeys(round_.key for round_ in rounds))


def _stated(name: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise UsageError(f"the {name} is longer than {limit:,} characters")
    if not (said := mask(text).strip()):
        raise UsageError(f"the {name} is blank; every decision is recorded with who made it and why")
    return said


def _act(execution_id: str, stage: str, actor: str) -> JournalEntry:
    return JournalEntry(execution_id=execution_id, stage=stage, sequence=0, timestamp="", actor=actor)


def _append(store: Store, draft: JournalEntry, check: Callable[[Sequence[JournalEntry]], None]) -> list[JournalEntry]:
    """The journal with the entry at its end. `check` has seen everything that comes before the entry."""
    for _ in range(_ATTEMPTS):
        journal = store.journal(RoundKey.of(draft))
        check(journal)
        entry = replace(draft, sequence=len(journal) + 1, timestamp=clock.now())
        if store.append(entry):
            return [*journal, entry]
    raise EngineError(f"the decision was not stored: the journal of stage {draft.stage!r} keeps changing")
