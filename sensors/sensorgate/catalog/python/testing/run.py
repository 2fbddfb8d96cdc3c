"""Running a test runner with the gate's reporter inside it."""

import json
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sensorgate.catalog.context import EarlyVerdict, JobContext
from sensorgate.catalog.python import injection
from sensorgate.catalog.python.common import NO_BYTECODE, is_absent
from sensorgate.catalog.python.testing import bytecode, events, hang, imports, profile
from sensorgate.catalog.python.testing.verdict import cases_of, judge
from sensorgate.model.verdict import Reason, Verdict, undecided


def run_tests(
    context: JobContext, tool: str, argv: Sequence[str], test_files: tuple[str, ...], cwd: str | None = None
) -> Verdict:
    """`argv` must load one of the reporters in `injected`. `cwd` is a workspace folder, by default the job's."""
    imports.make_importable(context)
    attempt = partial(_attempt, context, tool, argv, test_files, cwd)
    verdict = attempt(context.planted_test)
    if verdict.reason is Reason.SCRIPT_ERROR and verdict.tests and context.planted_test:
        # Every test passed and yet the run failed. A hook may have counted the planted failure.
        return replace(attempt(None), planted_failure_seen=verdict.planted_failure_seen)
    return verdict


def _attempt(
    context: JobContext,
    tool: str,
    argv: Sequence[str],
    test_files: tuple[str, ...],
    cwd: str | None,
    planted_test: str | None,
) -> Verdict:
    folder = _prepare(context, planted_test)
    env = _variables(context, folder)
    with injection.on_search_path(context, folder):
        try:
            with hang.stacks_before_timeout(folder, context.sensor.timeout):
                done = context.run(argv, folder=cwd, env=env)
        except EarlyVerdict as early:
            if early.verdict.reason is not Reason.TIMEOUT:
                raise
            report = events.read(folder / "events")
            cause = hang.describe(context, folder, report)
            return replace(early.verdict, cause=cause, cases=tuple(cases_of(context, report)))
        report = events.read(folder / "events")
        never_started = done.code and not report.running and f"No module named '{tool}'" in done.stderr.tail
        if never_started or is_absent(tool, done):
            return undecided(Reason.TOOL_UNAVAILABLE)
        if foreign := imports.foreign_module(context, report.imported):
            return undecided(Reason.NO_VERDICT, foreign)
        verdict = replace(judge(context, done, report, test_files), planted_failure_seen=report.planted_failure_seen)
        return profile.write(context, verdict, report, folder, env)


def _prepare(context: JobContext, planted_test: str | None) -> Path:
    folder = Path(tempfile.mkdtemp(dir=context.temp))
    injection.write_package(folder)
    root, tests = context.tree.root, context.job.tests
    request = {
        "root": str(root),
        "tests": None if tests is None else [(str(root / test.file), test.name) for test in tests],
        "planted_test": planted_test,
        "coverage": context.coverage_file is not None,
    }
    (folder / "request.json").write_text(json.dumps(request))
    (folder / "events").touch()
    return folder


def _variables(context: JobContext, folder: Path) -> dict[str, str]:
    env = {
        **NO_BYTECODE,
        "COVERAGE_FILE": str(folder / "coverage"),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(context.temp / "hypothesis"),
    }
    if bytecode.any_stale(context.tree.root, context.tree.state.files):
        env["PYTHONPYCACHEPREFIX"] = str(context.temp / "bytecode")
    return env
