"""Running a test runner with the gate's reporter inside it."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sensorgate.catalog.context import EarlyVerdict, JobContext
from sensorgate.catalog.python import environment, injection
from sensorgate.catalog.python.common import NO_BYTECODE, is_absent
from sensorgate.catalog.python.testing import bytecode, events, hang, imports, profile
from sensorgate.catalog.python.testing.shortcuts import Shortcuts
from sensorgate.catalog.python.testing.verdict import cases_of, judge
from sensorgate.model.jobs import TreeKind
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
    # Only pytest's reporter can take shortcuts, and only a run of the whole suite on the change has a use for them.
    is_main_run = tool == "pytest" and context.job.tests is None and context.job.tree is TreeKind.CHANGE
    shortcuts = Shortcuts(context) if is_main_run else None
    compiled = _bytecode_folder(context) if tool == "pytest" else None
    folder = _prepare(context, planted_test, shortcuts, compiled)
    env = _variables(context, folder, compiled)
    with injection.on_search_path(context, folder), bytecode.kept_in(compiled) if compiled else nullcontext():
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
        if shortcuts:
            verdict = shortcuts.settle(verdict, report)
        return profile.write(context, verdict, report, folder, env)


def _bytecode_folder(context: JobContext) -> Path | None:
    """Where to keep compiled files. None if they cannot outlive the round, or the policy has its own way."""
    has_own_way = not context.env.keys().isdisjoint(("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"))
    return context.tool_cache / "bytecode" if context.keeps_tool_cache and not has_own_way else None


def _prepare(context: JobContext, planted_test: str | None, shortcuts: Shortcuts | None, compiled: Path | None) -> Path:
    folder = Path(tempfile.mkdtemp(dir=context.temp))
    injection.write_package(folder)
    root, tests = context.tree.root, context.job.tests
    request = {
        "root": str(root),
        "tests": None if tests is None else [(str(root / test.file), test.name) for test in tests],
        "planted_test": planted_test,
        "coverage": context.coverage_file is not None,
        "shortcuts": shortcuts and shortcuts.request(),
        "bytecode": compiled and str(compiled),
    }
    (folder / "request.json").write_text(json.dumps(request))
    (folder / "events").touch()
    return folder


def _variables(context: JobContext, folder: Path, compiled: Path | None) -> dict[str, str]:
    env = {
        **NO_BYTECODE,
        "COVERAGE_FILE": str(folder / "coverage"),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(context.temp / "hypothesis"),
    }
    # Some installers compile nothing, and then even the runner is compiled anew each time.
    runners = [packages / "_pytest" for packages in environment.package_folders(context)]
    uncompiled = any(runner.is_dir() and not (runner / "__pycache__").is_dir() for runner in runners)
    if (compiled and uncompiled) or bytecode.any_stale(context.tree.root, context.tree.state.files):
        env["PYTHONPYCACHEPREFIX"] = str(compiled or context.temp / "bytecode")
        env["PYTHONDONTWRITEBYTECODE"] = "" if compiled else "1"
    return env
