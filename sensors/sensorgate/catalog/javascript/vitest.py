"""Vitest. Its report leaves out errors that no test caught, so those are read from what it prints."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from msgspec.structs import replace

from sensorgate.basics import paths, text
from sensorgate.catalog import Builtin, DetectionRule, Kind, Reads, mention
from sensorgate.catalog.context import Finished, JobContext
from sensorgate.catalog.javascript import KINDS, testing
from sensorgate.catalog.javascript.common import MANIFESTS, NAMED_AS_TEST, nearest
from sensorgate.catalog.javascript.packages import judge, lacking, not_started
from sensorgate.catalog.support.flags import value_of, without
from sensorgate.catalog.support.projects import changed_itself
from sensorgate.model.verdict import Finding, Reason, Result, Tests, Unreadable, Verdict, undecided
from sensorgate.parsers import junit
from sensorgate.policy import command

_KINDS = ("ts", "mts", "cts", "js", "mjs", "cjs")
_CONFIGS = tuple(f"{stem}.{kind}" for stem in ("vitest.config", "vite.config", "vitest.workspace") for kind in _KINDS)
_OVERRULED = ("-u", "--update", "-w", "--watch", "--cache", "--run")
_OUTPUT = ("--reporter", "--outputFile", "--outputFile.junit")
_FLAGS = ("--run", "--no-cache", "--no-update", "--reporter=dot", "--reporter=junit", "--outputFile.junit={report}")
_UNHANDLED = re.compile(r"^⎯+ (Unhandled Rejection|Uncaught Exception|Unhandled Error) ⎯+\n(.*?)(?=^⎯|\Z)", re.M | re.S)
_ORIGIN = re.compile(r'This error originated in "(.+)" test file')
_SHORTFALL = re.compile(r"^ERROR: (Coverage for .*)", re.MULTILINE)


def _check(context: JobContext) -> Verdict:
    own, config = context.job.folder, nearest(context, context.job.folder, _CONFIGS)
    if config is None or (paths.parent(config) == own and not changed_itself(context)):
        return _run(context, own, [str(context.tree.root / path) for path in testing.own_tests(context)])
    if paths.parent(config) != own and not value_of(context.sensor.command, "-c", "--config", "-r", "--root"):
        # A shared config's globs and projects are mostly written from its own folder, else from each package's.
        verdict = _run(context, paths.parent(config), [f"{context.cwd}/"])
        if verdict.tests != Tests(0, 0, 0) or verdict.reason is not Reason.NO_TESTS:
            return verdict
        context.report.unlink()
        again = _run(context, own, [])
        return again if again.tests else verdict
    return _run(context, own, [])


def _run(context: JobContext, folder: str, filters: list[str]) -> Verdict:
    home = context.tree.root / folder
    program, *arguments = without(context.sensor.command, _OVERRULED, _OUTPUT)
    argv = [context.tool(program) or program, *arguments]
    covering = any(argument.startswith("--coverage") for argument in argv)
    coverage = f"--coverage.reportsDirectory={context.temp / 'coverage'}" if covering else "--coverage.enabled=false"
    # Outside CI, Vitest writes a snapshot that is missing and passes, and lets `.only` silence the other tests.
    context.env |= {"CI": "true", "NO_COLOR": "1"}
    with _tidying(home):
        done = context.run([*command.with_flags(argv, (*_FLAGS, coverage)), *filters], folder=folder)

    written = context.read_report()
    cases = written if isinstance(written, Unreadable) else junit.cases(written)
    if isinstance(cases, Unreadable):
        return not_started(context, done, home, cases.cause)
    said = text.plain(done.errors().decode(errors="replace"))
    if not cases and (absent := lacking(context, said, home)):
        return judge((), absent)
    failures = [(_finding(context, home, case), case.message) for case in cases if case.failed]
    tests = junit.summarise(cases).tests or Tests(0, 0, 0)
    verdict = testing.verdict(context, done.code, [*failures, *_outside_tests(home, done, said)], tests)
    if verdict.result is Result.FAIL and _only_pool_errors(verdict):
        return replace(undecided(Reason.SCRIPT_ERROR, verdict.findings[0].message), tests=tests)
    ran = {context.locate(str(_file(context, home, case))) for case in cases}
    return testing.less_unrun(context, verdict, ran)


def _file(context: JobContext, home: Path, case: junit.Case) -> Path:
    """A case names its file from the root of its Vitest project, which may be the package or the config's folder."""
    return next(filter(os.path.isfile, (home / case.classname, context.cwd / case.classname)), home / case.classname)


def _finding(context: JobContext, home: Path, case: junit.Case) -> Finding:
    frame = re.search(rf"^ ❯ (?:.*[ /])?{re.escape(paths.name(case.classname))}:(\d+):\d+$", case.text, re.MULTILINE)  # noqa: RUF001
    # A file that failed as a whole is named from its own project, and its class from the config's folder.
    rule = testing.LOAD_RULE if f"/{case.classname}".endswith(f"/{case.name}") else case.name
    return replace(junit.finding(case), file=str(_file(context, home, case)), line=frame and int(frame[1]), rule=rule)


def _outside_tests(home: Path, done: Finished, said: str) -> Iterator[tuple[Finding, str]]:
    if not done.code:
        return
    for kind, block in _UNHANDLED.findall(said):
        origin = _ORIGIN.search(block)
        message = junit.stable(block.partition("\n")[0])
        yield (
            Finding(file=origin and str(home / origin[1]), rule=kind.lower().replace(" ", "-"), message=message),
            block,
        )
    for shortfall in _SHORTFALL.findall(said):
        yield Finding(rule="coverage", message=shortfall), ""


def _only_pool_errors(verdict: Verdict) -> bool:
    """Whether all that went wrong is that a worker did not start, or died."""
    return all("[vitest-pool]" in finding.message for finding in verdict.findings)


_bundling: Counter[Path] = Counter()
_bundling_lock = Lock()


@contextmanager
def _tidying(home: Path) -> Iterator[None]:
    """Remove the empty folder in which Vite bundles a config, once no job of the round is using it."""
    modules = next((p / "node_modules" for p in (home, *home.parents) if (p / "node_modules").is_dir()), home)
    folder = modules / ".vite-temp"
    with _bundling_lock:
        _bundling[folder] += 1
    try:
        yield
    finally:
        with _bundling_lock, suppress(OSError):
            _bundling[folder] -= 1
            if not _bundling[folder]:
                del _bundling[folder]
                folder.rmdir()


BUILTIN = Builtin(
    summary="Run the tests of each affected package with Vitest",
    defaults={"command": ["vitest", "run"], **testing.DEFAULTS},
    kind=Kind.TEST_RUNNER,
    config_files=("vitest*.{config,workspace}.*", "vitest.projects.*"),
    config_sections={"vite.config.*": ("test",)},
    other_inputs=MANIFESTS,
    detection=DetectionRule(subjects=(f"*.{{test,spec}}.{KINDS}",), mention_pattern=mention("vitest"), tests=True),
    reads=Reads.TREE,
    tool="vitest",
    check=lambda context: testing.check(context, _check, NAMED_AS_TEST),
)
