"""`new_only`: which work to repeat on the base, and which findings the base already had."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.basics.text import head
from sensorgate.model import scope
from sensorgate.model.jobs import Job, JobResult, SensorPlan, ShardResult, comparable
from sensorgate.model.tree_state import TreeState
from sensorgate.model.verdict import RAW_OUTPUT_RULE, Finding, Reason, Result, Verdict
from sensorgate.policy.types import Scope, Sensor
from sensorgate.results.fingerprint import fingerprint

Anchor = tuple[int, int]
Mark = tuple[object, ...]

_ALL_COUNT = "new_only: {}, so all findings count"
_CUT_SHORT = "new_only: the tool could not check all of the base, so some of these findings may be old"
_NEIGHBOUR = "the job may report on its files"


def base_jobs(sensor: Sensor, jobs: Sequence[Job], state: TreeState, base: TreeState) -> list[list[Job]]:
    """For each job, the jobs that do the same on the base: none, if it has only what the base lacked."""
    whole = {target.folder: target.files for target in scope.select(sensor, base).targets}
    home = {path: folder for folder, files in whole.items() for path in files}
    by_file = sensor.scope is Scope.FILE or sensor.uses("{file}") or sensor.uses("{files}")
    neighbours = _neighbours(sensor, state, whole) if sensor.scope is Scope.PROJECT and not by_file else {}
    found = []
    for job in jobs:
        # A file may have been in another project then, so one job can have several counterparts.
        then: dict[str, list[str]] = {job.folder: []}
        for origin in (state.renames.get(path, path) for path in job.files):
            if origin in home:
                then.setdefault(home[origin], []).append(origin)
        targets = {folder: tuple(files) if by_file else whole.get(folder, ()) for folder, files in then.items()}
        batches = ((f, batch) for f, files in targets.items() if files for batch in scope.batches(sensor, files))
        near = [folder for folder in neighbours.get(job.folder, ()) if folder not in then]
        found.append(
            [Job(index=0, folder=folder, files=batch) for folder, batch in batches]
            + [Job(index=0, folder=folder, files=whole[folder], why=_NEIGHBOUR) for folder in near]
        )
    return found


def _neighbours(sensor: Sensor, state: TreeState, at_base: Collection[str]) -> dict[str, list[str]]:
    """For each new or reconfigured project, others whose old findings it may be reporting for the first time.

    A compiler reports on the projects that it needs. One config for all gives all the same findings, so any will do.
    """
    configs = list(filter(paths.matcher((*sensor.project_config, *sensor.configs)), state.base or ()))
    if not configs:
        return {}
    folders = scope.project_folders(sensor, state)
    needs = scope.dependencies(sensor, state, folders)
    found = {}
    for folder in folders.intersection(map(paths.parent, configs)):
        siblings = [] if folder in at_base else [f for f in at_base if paths.within(f, paths.parent(folder))][-1:]
        found[folder] = sorted(needs.get(folder, set()).intersection(at_base)) or siblings
    return found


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


def drop_preexisting(plan: SensorPlan, outcomes: Sequence[ShardResult]) -> tuple[SensorPlan, list[ShardResult]]:
    """The plan and its outcomes, with what the base already had taken out of every check."""
    ran = {index: check for outcome in outcomes for index, check in outcome.checks.items()}
    jobs, checks = [], {}
    for job in plan.jobs:
        check = job.reused or ran.get(job.index)
        check = check and replace(check, verdict=_net(plan, job, check, ran))
        jobs.append(replace(job, reused=check if job.answered else None, at_base=None))
        if check and not job.answered:
            checks[job.index] = check
    rest = [replace(outcome, checks={}) for outcome in outcomes]
    return replace(plan, jobs=tuple(jobs)), [*rest, ShardResult(checks=checks)]


def _net(plan: SensorPlan, job: Job, check: JobResult, ran: Mapping[int, JobResult]) -> Verdict:
    verdict = check.verdict
    if verdict.result is not Result.FAIL:
        return verdict
    if not comparable(verdict):
        return _all_count(verdict, "the sensor gives no findings that could be compared")
    if job.at_base is None:
        return _all_count(verdict, "there is no base to compare with")
    olds: list[JobResult] = []
    nearby: list[JobResult] = []
    for old in job.at_base:
        before = old.reused or ran.get(old.index)
        if old.why == _NEIGHBOUR:
            nearby += [before] if before else []
            continue
        if before is None:
            return _all_count(verdict, "the base was not checked")
        if before.verdict.reason and not before.verdict.idle and before.verdict.reason is not Reason.NO_TESTS:
            why = head(" ".join(before.verdict.cause.split()), 200)
            return _all_count(verdict, f"the base could not be checked ({before.verdict.reason}: {why})")
        olds.append(before)

    new = _new(check, list(_excuses(olds, nearby)), plan.renames)
    verdict = replace(verdict, findings=new, preexisting=len(verdict.findings) - len(new))
    if new:
        stopped = any(not old.verdict.complete and len(old.verdict.findings) > verdict.preexisting for old in olds)
        return replace(verdict, notices=(*verdict.notices, _CUT_SHORT)) if stopped else verdict
    # A built-in knows what its tool's codes mean. For any other command, a new one may be a crash.
    strange = {*check.exit_codes[-1:]} - {0, *(code for old in (*olds, *nearby) for code in old.exit_codes)}
    if strange and plan.sensor.verdict is not None:
        cause = f"only old findings, but exit {strange.pop()}, which they did not cause at the base"
        return replace(verdict, result=Result.INCONCLUSIVE, reason=Reason.SCRIPT_ERROR, cause=cause)
    if verdict.complete:
        return replace(verdict, result=Result.PASS)
    if verdict.lacks_dependency:
        cause = "\n".join(verdict.notices)
        return replace(verdict, result=Result.INCONCLUSIVE, reason=Reason.MISSING_DEPENDENCY, cause=cause, notices=())
    first = check.verdict.findings[0]
    cause = f"a defect that the base already had stops the tool before it has checked the change: {first.file or ''}"
    cause = f"{cause} {head(first.message, 300)}"
    return replace(verdict, result=Result.INCONCLUSIVE, reason=Reason.SCRIPT_ERROR, cause=cause)


def _all_count(verdict: Verdict, why: str) -> Verdict:
    return replace(verdict, notices=(*verdict.notices, _ALL_COUNT.format(why)))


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
