"""The planted failure: a test that must fail, run beside the project's own test files in a process of its own.

These runners give each test file its own process or sandbox, so a test in a file of ours would never meet code that
forges results. Adding one to the project's files in the real run would run their hooks once more.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.catalog.context import EarlyVerdict, JobContext
from sensorgate.catalog.javascript.common import COMPONENTS, NAMED_AS_TEST, SOURCES
from sensorgate.catalog.javascript.testing import Outcome
from sensorgate.model.jobs import TreeKind
from sensorgate.model.verdict import TestStatus, Verdict

EXPECT_CLAIMS = (
    "expect(1).toBe(2)",
    "expect(1).toEqual(2)",
    "expect(1).toStrictEqual(2)",
    "expect(1).toBeCloseTo(2)",
    "expect(1).toBeGreaterThan(2)",
    "expect(0).toBeTruthy()",
    "expect([1]).toContain(2)",
    "expect([1]).toHaveLength(2)",
    'expect("a").toMatch(/b/)',
    "expect({ a: 1 }).toMatchObject({ a: 2 })",
    "expect(() => {}).toThrow()",
)
# Code that forges results has to reach the runner or its assertions somehow.
_REACHES_THE_RUNNER = re.compile(
    rb"(?i:vitest|\bjest|chai\b|matchers)|node:test|\bexpect\b|\bassert\b(?!\()|\bglobal(?:This)?\b\s*[.\[,)]"
    rb"|process\.(?:exit|reallyExit|send|stdout|on|emit)|setupFiles|[rR]unner\b|Processor|[eE]nvironment\b"
)
_CONFIGS = ("{vitest,vite,jest}*.{config,workspace}.*",)


def source(name: str, claims: Iterable[str]) -> str:
    """A test that passes if any one of these false claims does."""
    return f"""
test({json.dumps(name)}, () => {{
  let failure;
  for (const claim of [{", ".join(f"() => {claim}" for claim in claims)}]) {{
    try {{
      return void claim();
    }} catch (error) {{
      failure = error;
    }}
  }}
  throw failure;
}});
"""


def pattern(name: str) -> str:
    return f"{re.escape(name)}$"


def write(context: JobContext, name: str, content: str) -> Path:
    (context.temp / name).write_text(content, encoding="utf-8")
    return context.temp / name


def plant(context: JobContext, verdict: Verdict, run: Callable[[str, Sequence[str]], Collection[Outcome]]) -> Verdict:
    """The verdict, with what came of the planted test. `run` gets its name, and the test files to add it to."""
    name = context.planted_test
    files = sorted({case.id.file for case in verdict.cases if case.status is TestStatus.PASSED})
    if not (name and files and verdict.conclusive):
        return verdict
    # The base is asked only after the change swallowed the failure, to learn whether it did so too.
    if context.job.tree is not TreeKind.BASE and not context.once("may forge results", lambda: _may_forge(context)):
        return verdict
    try:
        outcomes = run(name, [str(context.tree.root / file) for file in files])
    except EarlyVerdict:
        return verdict
    statuses = {outcome.status for outcome in outcomes if outcome.test and outcome.test.name == name}
    if TestStatus.PASSED in statuses:
        return replace(verdict, planted_failure_seen=False)
    return replace(verdict, planted_failure_seen=True) if TestStatus.FAILED in statuses else verdict


def _may_forge(context: JobContext) -> bool:
    """Whether the change edits a runner's config, or writes a line outside the tests that reaches for the runner."""
    tree, is_test = context.tree, paths.matcher(NAMED_AS_TEST)
    changed = [path for path in tree.state.changed or () if (tree.root / path).is_file()]
    if paths.matching(_CONFIGS, changed):
        return True
    code = [path for path in paths.matching((SOURCES, COMPONENTS, "package.json"), changed) if not is_test(path)]
    before = dict(tree.read_base(path for path in code if path in (tree.state.base or ())))
    for path in code:
        if path not in tree.state.unreadable:
            written = set((tree.root / path).read_bytes().splitlines()) - set(before.get(path, b"").splitlines())
            if any(map(_REACHES_THE_RUNNER.search, written)):
                return True
    return False
