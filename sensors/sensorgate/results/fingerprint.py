"""What makes a deterministic finding the same one in another round, or on another tree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

from msgspec.structs import replace

from sensorgate.basics.serialization import digest
from sensorgate.model.ledger import Ledger, LedgerFinding
from sensorgate.model.verdict import RAW_OUTPUT_RULE, Finding, Status

Fingerprint = tuple[str | None, str | None, str]
Namespace = tuple[str, str]
"""The stage and the sensor."""

# Positions, addresses and numbered temporary folders differ between two runs that found the same defect.
_VOLATILE = re.compile(r"(?<=\bline )\d+|(?<=\bat )0x[0-9a-fA-F]+|(?<=[a-z]:)\d+(?::\d+)?(?=[:)\s]|$)|(?<=/pytest-)\d+")


def fingerprint(file: str | None, rule: str | None, message: str) -> Fingerprint:
    return file, rule, _VOLATILE.sub("#", message)


def finding_id(*parts: object) -> str:
    return f"f-{digest(*parts)[:12]}"


def identify(
    findings: Iterable[Finding], earlier: Ledger, renames: Mapping[str, str], namespace: Namespace
) -> list[Finding]:
    """The findings with their ledger ids, by file and line. `renames` leads from old names to new ones."""
    known: dict[Fingerprint, list[LedgerFinding]] = defaultdict(list)
    for old in sorted(earlier.values(), key=_position):
        known[renames.get(old.file or "", old.file), *_wording(old.file, old.rule, old.title)].append(old)
    alike: dict[Fingerprint, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=_position):
        alike[finding.file, *_wording(finding.file, finding.rule, finding.message)].append(finding)

    identified = []
    for key, copies in alike.items():
        live = [old for old in known[key] if old.status is not Status.CLOSED]
        kept = {now: live[then].id for then, now in _aligned(live, copies)}
        spare = chain((old.id for old in known[key] if old.status is Status.CLOSED), _unused(namespace, key, earlier))
        identified += [replace(copy, id=kept.get(index) or next(spare)) for index, copy in enumerate(copies)]
    return sorted(identified, key=_position)


def _wording(file: str | None, rule: str | None, message: str) -> tuple[str | None, str]:
    """A tail of output may differ on every run, and a message that names its file changes with the name."""
    if rule == RAW_OUTPUT_RULE:
        return rule, ""
    return rule, _VOLATILE.sub("#", message).replace(file or "\0", "\0")


def _position(finding: Finding | LedgerFinding) -> tuple[str, int, int]:
    return finding.file or "", finding.line or 0, finding.column or 0


def _aligned(before: Sequence[LedgerFinding], now: Sequence[Finding]) -> Iterator[tuple[int, int]]:
    """Pairs of indexes, in order. Where copies came or went, those that lie furthest from a partner are the ones."""

    def distance(then: int, here: int) -> tuple[int, int]:
        (_, line, column), (_, new_line, new_column) = _position(before[then]), _position(now[here])
        return abs(line - new_line), abs(column - new_column)

    then = here = 0
    while then < len(before) and here < len(now):
        surplus = (len(before) - then) - (len(now) - here)
        if surplus > 0 and distance(then + 1, here) < distance(then, here):
            then += 1
        elif surplus < 0 and distance(then, here + 1) < distance(then, here):
            here += 1
        else:
            yield then, here
            then, here = then + 1, here + 1


def _unused(namespace: Namespace, key: Fingerprint, earlier: Ledger) -> Iterator[str]:
    return (name for number in count() if (name := finding_id(namespace, key, number)) not in earlier)
