"""Which of a job's findings the base already had. A base finding cancels at most one finding of the change."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sensorgate.model.jobs import JobResult
from sensorgate.model.verdict import RAW_OUTPUT_RULE, Finding
from sensorgate.results import drift
from sensorgate.results.anchors import Anchor, checksum, unpacked
from sensorgate.results.fingerprint import fingerprint

# Of the old findings that differ from a new one only in their measures, no more than these are tried.
_MOST_TRIED = 50


@dataclass(eq=False)
class _Defect:
    """A finding, worded as the base would have had it."""

    finding: Finding
    file: str | None
    rule: str | None
    message: str
    at: Anchor
    definitions: Sequence[int]
    renamed: bool = False
    """Whether the definition that it is in has no namesake on the other tree."""

    @cached_property
    def drifting(self) -> drift.Drifting:
        """Without the name of its definition, which may have changed."""
        return drift.drifting(
            re.sub(r"\w+", lambda word: "" if checksum(word[0]) == self.at.name else word[0], self.message)
        )


_Evidence = Callable[[_Defect], Hashable | None]
"""What two findings of one file and rule must share to be the same defect. None where it says nothing."""

_STRONGEST_FIRST: tuple[_Evidence, ...] = (
    # Untouched, or moved within its definition.
    lambda d: (d.message, d.at.definition, d.at.line, d.at.before, d.at.after),
    lambda d: (d.message, d.at.definition, d.at.line),
    # Its message drifted, or its line was edited where it stands.
    lambda d: (d.drifting.shape, d.at.definition, d.at.line),
    lambda d: (d.drifting.shape, d.at.definition, d.at.before, d.at.after),
    lambda d: (d.drifting.shape, d.at.definition) if d.at.is_header else None,
    lambda d: (d.drifting.shape, d.at.definition, d.at.before),
    lambda d: (d.drifting.shape, d.at.definition, d.at.after),
    # Its definition was renamed, or the code moved to another.
    lambda d: (d.drifting.shape, d.at.line) if d.renamed else None,
    lambda d: (d.drifting.shape, d.at.before, d.at.after) if d.renamed else None,
    lambda d: (d.drifting.shape, d.at.stretch_up) if d.at.stretch_up else None,
    lambda d: (d.drifting.shape, d.at.stretch_down) if d.at.stretch_down else None,
    # The code around it was rewritten, and the tool says just the same of the same definition.
    lambda d: (d.message, d.at.definition),
)


def new_findings(
    result: JobResult, olds: Sequence[JobResult], nearby: Sequence[JobResult], renames: Mapping[str, str]
) -> tuple[Finding, ...]:
    """The result's findings that the base did not have. `nearby` are the base's results for neighbouring projects."""
    new, old = list(_defects(result, renames)), list(_of_base(olds, nearby))
    _mark_renamed(new, old)
    _mark_renamed(old, new)
    for evidence in _STRONGEST_FIRST:
        new, old = _cancel(new, old, evidence)
    return tuple(defect.finding for defect in new)


def _cancel(new: list[_Defect], old: list[_Defect], evidence: _Evidence) -> tuple[list[_Defect], list[_Defect]]:
    """What is left of each side once those that share the evidence are paired, unless a measure got worse."""
    in_question = {(defect.file, defect.rule) for defect in new}
    old = [defect for defect in old if (defect.file, defect.rule) in in_question]
    candidates = defaultdict(list)
    for defect in reversed(old):
        if (shared := evidence(defect)) is not None:
            candidates[defect.file, defect.rule, shared].append(defect)
    paired = set()
    for defect in new if candidates else ():
        alike = candidates.get((defect.file, defect.rule, evidence(defect)), [])
        for position in range(len(alike) - 1, -1, -1)[:_MOST_TRIED]:
            if defect.message == alike[position].message or not defect.drifting.worse_than(alike[position].drifting):
                paired |= {defect, alike.pop(position)}
                break
    return [defect for defect in new if defect not in paired], [defect for defect in old if defect not in paired]


def _mark_renamed(defects: Sequence[_Defect], others: Sequence[_Defect]) -> None:
    defined = {(other.file, definition) for other in others for definition in other.definitions}
    for defect in defects:
        defect.renamed = bool(defect.at.definition) and (defect.file, defect.at.definition) not in defined


def _of_base(olds: Sequence[JobResult], nearby: Sequence[JobResult]) -> Iterator[_Defect]:
    """A finding that several jobs reported is still one, and a neighbour's must name its file."""
    first_reporter: dict[Finding, int] = {}
    for number, old in enumerate((*olds, *nearby)):
        for defect in _defects(old, {}):
            first_reporter.setdefault(defect.finding, number)
            counts = first_reporter[defect.finding] == number if defect.file else number < len(olds)
            if counts and defect.rule != RAW_OUTPUT_RULE:
                yield defect


def _defects(result: JobResult, renames: Mapping[str, str]) -> Iterator[_Defect]:
    findings = result.verdict.findings
    stored = result.anchors if len(result.anchors) == len(findings) else [()] * len(findings)
    for finding, anchor in zip(findings, stored, strict=True):
        file, rule, message = finding.file, finding.rule, finding.message
        if file and (former := renames.get(file)):
            rule, message = rule and _renamed(rule, file, former), _renamed(message, file, former)
            file = former
        yield _Defect(finding, *fingerprint(file, rule, drift.without_positions(message)), *unpacked(anchor))


def _renamed(text: str, name: str, former: str) -> str:
    """A test's id, or a message, may spell out its file: as a path, as a module or by its last part."""
    if name in text:
        return text.replace(name, former)
    module, former_module = (path.rpartition(".")[0].replace("/", ".") for path in (name, former))
    if "." in module and module in text:
        return text.replace(module, former_module)
    stem, former_stem = (dotted.rpartition(".")[2] for dotted in (module, former_module))
    return re.sub(rf"(?<![\w-]){re.escape(stem)}(?=[.:])", lambda _: former_stem, text) if stem else text
