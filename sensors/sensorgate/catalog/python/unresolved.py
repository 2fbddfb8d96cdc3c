"""Telling a package that is not installed from a defect, for a checker that follows imports."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from sensorgate.catalog.python.common import not_installed, third_party
from sensorgate.model.verdict import Finding, Reason, Result, Verdict, by_findings, undecided

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext


def blame(
    context: "JobContext",
    findings: Sequence[Finding],
    imports: Mapping[Finding, str],
    knock_on: Callable[[Finding], bool],
) -> Verdict:
    missing = third_party(imports.values(), context.tree.state, context.job.folder)
    if not missing:
        return by_findings(findings)
    defects = tuple(finding for finding in findings if not (imports.get(finding) in missing or knock_on(finding)))
    cause = not_installed(missing)
    if not defects:
        return undecided(Reason.MISSING_DEPENDENCY, cause)
    return Verdict(Result.FAIL, findings=defects, complete=False, lacks_dependency=True, notices=(cause,))
