"""Node's own test runner. It counts a file that ran no test as one passing test, which proves nothing."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sensorgate.basics import paths, text
from sensorgate.basics.serialization import Value
from sensorgate.catalog import Builtin, DetectionRule, Kind, Reads
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.javascript import KINDS, testing
from sensorgate.catalog.javascript.common import MANIFESTS, MAY_BE_TEST, NAMED_AS_TEST
from sensorgate.catalog.javascript.packages import not_started
from sensorgate.catalog.support.flags import flag_name, without
from sensorgate.model.verdict import Finding, Reason, Result, Tests, Unreadable, Verdict, undecided
from sensorgate.parsers import junit

_REPORTER = Path(__file__).with_name("reporter.mjs")
_OVERRULED = ("--test", "--watch", "--test-update-snapshots")
_OUTPUT = ("--test-reporter", "--test-reporter-destination")
_FILTERS = ("--test-name-pattern", "--test-skip-pattern", "--test-only")
_THROWN = re.compile(r"^\w*Error\b.*", re.MULTILINE)
_BAD_MANIFEST = re.compile(r"ERR_INVALID_PACKAGE_CONFIG|Error parsing .*package\.json")
_DECLARES_TESTS = re.compile(rb"(?:^|;)[ \t]*(?:await )?(?:test|it|describe|suite)\(", re.MULTILINE)


class _Event(Value, frozen=True):
    type: str
    name: str = ""
    file: str = ""
    line: int | None = None
    nesting: int = 0
    suite: bool = False
    skipped: bool = False
    failure: str | None = None
    signal: str | None = None
    message: str = ""

    @property
    def whole_file(self) -> bool:
        """Node names such a case by the file's path: absolute in version 20, relative later."""
        return not self.nesting and bool(self.file) and f"/{self.file}".endswith(f"/{self.name}")

    @property
    def ended(self) -> bool:
        return self.type in ("pass", "fail")


def _check(context: JobContext) -> Verdict:
    done = context.run(_argv(context))
    events = _events(context)
    if isinstance(events, Unreadable):
        return not_started(context, done, context.cwd, events.cause)
    failures = list(_failures(events))
    if broken := next((finding for finding, said in failures if _BAD_MANIFEST.search(said)), None):
        return undecided(Reason.SCRIPT_ERROR, broken.message)
    if killed := next((event for event in events if event.signal == "SIGKILL"), None):
        return undecided(Reason.KILLED, f"{killed.file} was ended by {killed.signal}")

    cases = [event for event in events if event.ended and not event.suite and not event.whole_file]
    skipped = sum(case.skipped for case in cases)
    tests = Tests(max(len(cases) - skipped, len(failures)), len(failures), skipped)
    verdict = testing.verdict(context, done.code, failures, tests)
    unfinished = _unfinished(context, events)
    if unfinished and verdict.result is Result.PASS:
        cause = f"ended before all its tests had run: {text.abbreviated_list(unfinished)}"
        return replace(undecided(Reason.NO_VERDICT, cause), tests=tests)
    hollow = {event.file for event in events if event.whole_file and event.type == "pass"}
    ran = {context.locate(file) for file in {event.file for event in events} - hollow}
    verdict = replace(verdict, complete=verdict.complete and not unfinished)
    return testing.less_unrun(context, verdict, ran)


def _argv(context: JobContext) -> list[str]:
    """Node reads its own flags only ahead of the first file, so ours go where `--test` was."""
    argv = without(context.sensor.command, _OVERRULED[1:], _OUTPUT)
    at = argv.index("--test") if "--test" in argv else 1
    before, after = argv[:at], without(argv[at:], _OVERRULED)
    if all(argument.startswith("-") for argument in after):
        after += (f"./{paths.relative(path, context.job.folder)}" for path in testing.own_tests(context))
    ours = ["--test", f"--test-reporter={_REPORTER.as_uri()}", "--test-reporter-destination={report}"]
    return [*before, *ours, *(name for argument in after for name in _expanded(context, argument))]


def _expanded(context: JobContext, argument: str) -> list[str]:
    """The files behind a glob. No shell runs, and Node 20 does not expand one itself."""
    if argument.startswith("-") or "*" not in argument:
        return [argument]
    matches = paths.matcher((f"./{argument.removeprefix('./')}",))
    inside = (path for path in context.tree.state.files if paths.within(path, context.job.folder))
    names = sorted(filter(matches, (paths.relative(path, context.job.folder) for path in inside)))
    return [f"./{name}" for name in names] or [argument]


def _events(context: JobContext) -> list[_Event] | Unreadable:
    written = context.read_report()
    if isinstance(written, Unreadable):
        return written
    try:
        # The standard library's parser accepts half a surrogate pair, which a JavaScript string may hold.
        events = msgspec.convert([json.loads(line) for line in written.splitlines()], list[_Event])
    except (ValueError, msgspec.ValidationError) as error:
        return Unreadable(f"the report cannot be read: {error}")
    return events if events and events[-1].type == "end" else Unreadable("the report is unfinished")


def _failures(events: Sequence[_Event]) -> Iterator[tuple[Finding, str]]:
    stderr = defaultdict(list)
    names: list[str] = []
    for event in events:
        if event.type == "stderr":
            stderr[paths.name(event.file)].append(event.message)
        elif event.type == "start":
            names[event.nesting :] = [event.name]
        elif event.type != "fail" or event.skipped or event.failure == "subtestsFailed":
            continue
        elif event.whole_file:
            said = text.plain("".join(stderr.pop(paths.name(event.file), ())))
            thrown = _THROWN.findall(said)
            message = junit.stable(thrown[-1] if thrown else said[-2_000:] or event.message)
            yield Finding(file=event.file, rule=testing.LOAD_RULE, message=message), said
        else:
            rule = " > ".join([*names[: event.nesting], event.name])
            finding = Finding(file=event.file or None, line=event.line, rule=rule, message=junit.stable(event.message))
            yield finding, event.message


def _unfinished(context: JobContext, events: Sequence[_Event]) -> list[str]:
    """The files whose process exited with tests still to run."""
    tests = [event for event in events if not event.whole_file]
    waiting = Counter(e.file for e in tests if e.type == "enqueue") - Counter(e.file for e in tests if e.ended)
    # A process that exits at once has not even announced its tests, so only its source can tell.
    hollow = (event.file for event in events if event.whole_file and event.type == "pass")
    return sorted({*waiting, *(file for file in hollow if _should_have_run(context, Path(file)))})


def _should_have_run(context: JobContext, file: Path) -> bool:
    """Whether a file declares tests of its own, and no filter explains why none was reported."""
    source = file.read_bytes() if file.is_file() else b""
    filtered = any(flag_name(argument) in _FILTERS for argument in context.sensor.command)
    expected = not filtered and paths.matcher(NAMED_AS_TEST)(file.name)
    return b"node:test" in source and bool(_DECLARES_TESTS.search(source) and (expected or b"exit(" in source))


BUILTIN = Builtin(
    summary="Run the tests of each affected package with Node's own runner",
    defaults={"command": ["node", "--test"], **testing.DEFAULTS},
    kind=Kind.TEST_RUNNER,
    other_inputs=MANIFESTS,
    detection=DetectionRule(
        subjects=(
            f"*.{{test,spec}}.{KINDS}",
            "**/{test,tests,__tests__}/**/*.{js,mjs,cjs,ts,mts}",
            "{test,test-*,*-test,*_test}.{js,mjs,cjs}",
        ),
        content_pattern=r"""["']node:test["']""",
        mention_pattern=r'\bnode\b[^"\n&|;]{0,200} --test\b',
        on_if_installed=True,
        tests=True,
    ),
    reads=Reads.TREE,
    tool="node",
    check=lambda context: testing.check(context, _check, MAY_BE_TEST),
)
