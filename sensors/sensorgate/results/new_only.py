"""Which of a job's findings the base already had."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from sensorgate.model.jobs import JobResult
from sensorgate.model.verdict import RAW_OUTPUT_RULE, Finding
from sensorgate.results.fingerprint import fingerprint

Anchor = tuple[int, int]
Mark = tuple[object, ...]


def anchors(findings: Sequence[Finding], source: Callable[[str], bytes]) -> tuple[Anchor, ...]:
    found = [(0, 0)] * len(findings)
    by_file = defaultdict(list)
    for position, finding in enumerate(findings):
        if finding.file and finding.line:
            by_file[finding.file].append((position, finding.line))
    for file, places in by_file.items():
        sums = [zlib.crc32(line.strip()) for line in source(file).split(b"\n")]
        for position, line in places:
            near = sums[max(line - 3, 0) : line + 2]
            found[position] = (sums[line - 1] if line <= len(sums) else 0, zlib.crc32(repr(near).encode()))
    return tuple(found)


def new_findings(
    result: JobResult, olds: Sequence[JobResult], nearby: Sequence[JobResult], renames: Mapping[str, str]
) -> tuple[Finding, ...]:
    """The result's findings that the base did not have. `nearby` are the base's results for neighbouring projects."""
    return _new(result, list(_excuses(olds, nearby)), renames)


def _excuses(olds: Sequence[JobResult], nearby: Sequence[JobResult]) -> Iterator[Mark]:
    """The base's findings. One that several jobs reported is still one, and a neighbour's must name its file."""
    first_seen: dict[Finding, int] = {}
    for number, old in enumerate((*olds, *nearby)):
        for finding, mark in zip(old.verdict.findings, _marks(old, {}), strict=True):
            if first_seen.setdefault(finding, number) == number if finding.file else number < len(olds):
                yield mark


def _new(check: JobResult, spare: Sequence[Mark], renames: Mapping[str, str]) -> tuple[Finding, ...]:
    """Each old finding excuses one like it. Among copies, it excuses the one whose surroundings it shares."""
    unmatched = dict(enumerate(_marks(check, renames)))
    for precision in (3, 2, 1):
        had, taken = Counter(mark[:precision] for mark in spare), Counter[Mark]()
        for position, mark in list(unmatched.items()):
            key = mark[:precision]
            if taken[key] < had[key] and check.verdict.findings[position].rule != RAW_OUTPUT_RULE:
                taken[key] += 1
                del unmatched[position]
        spare = list(_less(spare, taken, precision))
    return tuple(check.verdict.findings[position] for position in unmatched)


def _less(marks: Sequence[Mark], taken: Counter[Mark], precision: int) -> Iterator[Mark]:
    for mark in marks:
        taken[mark[:precision]] -= 1
        if taken[mark[:precision]] < 0:
            yield mark


def _marks(check: JobResult, renames: Mapping[str, str]) -> Iterator[Mark]:
    """For each finding: its fingerprint as the base would have had it, then its line, then its surroundings."""
    findings = check.verdict.findings
    places = check.anchors if len(check.anchors) == len(findings) else [(0, 0)] * len(findings)
    for finding, anchor in zip(findings, places, strict=True):
        file, rule, message = finding.file, finding.rule, finding.message
        if file and (former := renames.get(file)):
            rule, message = rule and _renamed(rule, file, former), _renamed(message, file, former)
            file = former
        yield fingerprint(file, rule, message), *anchor


def _renamed(text: str, name: str, former: str) -> str:
    """A test's id, or a message, may spell out its file: as a path, as a module or by its last part."""
    if name in text:
        return text.replace(name, former)
    module, former_module = (path.rpartition(".")[0].replace("/", ".") for path in (name, former))
    if "." in module and module in text:
        return text.replace(module, former_module)
    stem, former_stem = (dotted.rpartition(".")[2] for dotted in (module, former_module))
    return re.sub(rf"(?<![\w-]){re.escape(stem)}(?=[.:])", lambda _: former_stem, text) if stem else text
