"""What the two test runners share: which tests to run, and how failures are blamed."""

from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.catalog.context import EarlyVerdict, JobContext
from sensorgate.catalog.javascript import package_json
from sensorgate.catalog.javascript.builds import unless_stale
from sensorgate.catalog.javascript.common import COMPONENTS, MAY_BE_TEST, NAMED_AS_TEST, SOURCES
from sensorgate.catalog.javascript.packages import judge, lacking
from sensorgate.catalog.support.files import all_skipped
from sensorgate.catalog.support.projects import if_tested, on_the_change
from sensorgate.model.verdict import Finding, Result, Tests, ToolReport, Verdict, by_report
from sensorgate.policy.types import Scope

DEFAULTS = {
    "matches": [SOURCES, COMPONENTS, "*.{json,snap,snapshot}"],
    "project_config": ["package.json"],
}
LOAD_RULE = "load"
"""The rule of a test file that failed as a whole."""


def check(context: JobContext, run: Callable[[JobContext], Verdict], test_files: tuple[str, ...]) -> Verdict:
    return unless_stale(context, if_tested(context, run, test_files))


def own_tests(context: JobContext) -> list[str]:
    """For a folder that holds packages, its own test files; for any other, nothing.

    Left to itself a runner would run the packages' tests too, from the wrong folder. If the
    folder has no tests of its own and the change took none away, the call halts with nothing to do.
    """
    if context.sensor.scope is not Scope.PROJECT or not _holds_packages(context):
        return []
    state, may_be_test = context.tree.state, paths.matcher(MAY_BE_TEST)
    packages = package_json.folders((*state.files, *(state.base or ())))
    tests = [path for path in context.job.files if may_be_test(paths.relative(path, context.job.folder))]
    before = (path for path in state.base or () if paths.owner(path, packages) == context.job.folder)
    if not tests and not any(map(may_be_test, before)):
        raise EarlyVerdict(all_skipped(dict.fromkeys(context.job.files, "outside every package that has tests")))
    return tests


def verdict(context: JobContext, code: int, failures: Iterable[tuple[Finding, str]], tests: Tests) -> Verdict:
    """Each failure comes with all that the runner said of its cause."""
    defects, absent = [], set()
    for finding, said in failures:
        folder = (context.cwd / finding.file).parent if finding.file else context.cwd
        if packages := lacking(context, said, folder):
            absent |= packages
        else:
            defects.append(finding)
    if defects or absent:
        judged = judge(defects, absent)
        # A changed file that does not load may hide failing tests. An old one hides nothing about the change.
        changed = context.tree.state.changed
        unloaded = {context.locate(found.file) for found in defects if found.file and found.rule == LOAD_RULE}
        hidden = bool(unloaded if changed is None else unloaded.intersection(changed))
        return replace(judged, tests=tests, complete=judged.complete and not hidden)
    return by_report(code, ToolReport(tests=tests))


def less_unrun(context: JobContext, judged: Verdict, ran: Collection[str]) -> Verdict:
    """The verdict, with the test files that the runner left out listed as skipped."""
    named = filter(paths.matcher(NAMED_AS_TEST), context.job.files)
    skipped = {path: "no test in it ran" for path in named if path not in ran}
    if judged.result is Result.PASS:
        return on_the_change(context, judged, skipped)
    return replace(judged, skipped=skipped) if judged.conclusive else judged


def _holds_packages(context: JobContext) -> bool:
    if not (context.cwd / "package.json").is_file():
        return not context.job.folder and bool(package_json.folders(context.tree.state.files))
    return "workspaces" in package_json.read(context.cwd) or (context.cwd / "pnpm-workspace.yaml").is_file()
