"""The command that a project itself runs a tool with, where that is a plain call."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile

from sensorgate.basics.serialization import Value
from sensorgate.catalog.support.tasks import arguments, shell
from sensorgate.catalog.support.tasks.arguments import Arguments
from sensorgate.catalog.support.tasks.calls import Call, TaskFileKind
from sensorgate.detect.project_files import ProjectFiles
from sensorgate.policy import command

_USUAL_TASKS = (
    *("test", "tests", "lint", "typecheck", "type-check", "types", "typing", "format-check", "style"),
    *("test-unit", "unit", "test-spec", "test-run", "check", "test-ci", "ci", "build"),
)
"""The names of the tasks that a developer runs before pushing, likeliest first."""


class Usage(Value, frozen=True):
    """How a tool is usually called."""

    name: str
    argv: tuple[str, ...]
    tests: bool
    shares_files: bool = False
    """Whether its tests are named like another runner's, so that only a call can tell which are its own."""

    @property
    def on_files(self) -> bool:
        return command.takes_files(self.argv)

    @property
    def bare(self) -> tuple[str, ...]:
        """Without a launcher."""
        return shell.unwrapped(self.argv).argv

    @property
    def head(self) -> tuple[str, ...]:
        """The program and its subcommand."""
        return (self.bare[0], *takewhile(lambda word: word[:1].isalpha(), self.bare[1:]))


class OwnCommand(Value, frozen=True):
    argv: tuple[str, ...]
    """For a tool that takes files, with the placeholder where the project has its targets."""
    env: dict[str, str]
    targets: tuple[str, ...]
    """Relative to the folder that it runs in. Empty for everything there."""
    calls: tuple[Call, ...]

    @property
    def source(self) -> str:
        return f"{self.calls[0].task} in {self.calls[0].file}"


def calls_of(usage: Usage, project: ProjectFiles) -> list[Call]:
    """Every call of the tool. CI counts only where nothing that a developer runs has one."""
    for origins in ((TaskFileKind.SCRIPT, TaskFileKind.TASK, TaskFileKind.HOOK), (TaskFileKind.CI,)):
        if calls := [call for call in project.calls(origins, usage.head[0]) if _arguments(usage, call, project)]:
            return calls
    return []


def by_folder(usage: Usage, calls: Sequence[Call], project: ProjectFiles) -> dict[str, OwnCommand]:
    """The project's command in each folder where it has one that is plain, and no other that contradicts it."""
    candidates = defaultdict(list)
    for call in calls:
        given = _arguments(usage, call, project)
        if given and call.is_for_checking:
            candidates[call.folder].append((call, given))
    found = {folder: _command(usage, pairs, project) for folder, pairs in candidates.items()}
    return {folder: own for folder, own in found.items() if own}


def covered(usage: Usage, calls: Sequence[Call], own: Mapping[str, OwnCommand], project: ProjectFiles) -> list[Call]:
    """The calls that a sensor stands for.

    A test runner's call with further arguments may run other tests, and a checker's with another config other rules.
    """

    def adds_nothing(call: Call) -> bool:
        if (given := _arguments(usage, call, project)) is None:
            return True
        argv = {*usage.argv, *(own[call.folder].argv if call.folder in own else ())}
        return argv.issuperset(given.words if usage.tests else given.config_words)

    return list(filter(adds_nothing, calls))


def _arguments(usage: Usage, call: Call, project: ProjectFiles) -> Arguments | None:
    """None if the call is not this check."""
    program, *subcommand = usage.head
    rest = list(call.argv[1:])
    if rest[: len(subcommand)] == subcommand:
        del rest[: len(subcommand)]
    elif usage.name != program or (rest and rest[0][:1].isalpha() and not project.is_path(call.folder, rest[0])):
        return None
    if not subcommand and usage.name != program and not {*filter(_is_flag, usage.bare)} <= {*rest}:
        # A program that does many things is this check only with the flags that make it so.
        return None
    return arguments.usable(rest, lambda word: project.is_path(call.folder, word), usage.argv)


def _command(usage: Usage, pairs: list[tuple[Call, Arguments]], project: ProjectFiles) -> OwnCommand | None:
    def rank(pair: tuple[Call, Arguments]) -> tuple[bool, TaskFileKind, int]:
        return pair[1].writes, pair[0].origin, _usualness(usage, pair[0].task)

    def own_flags(given: Arguments) -> tuple[str, ...]:
        return tuple(flag for flag in given.flags if flag not in usage.argv)

    best = min(map(rank, pairs))
    chosen = [pair for pair in pairs if rank(pair) == best]
    chosen = [pair for pair in chosen if not (own_flags(pair[1]) or pair[1].targets or pair[0].env)][:1] or chosen
    call, given = chosen[0]
    if any(shell.UNKNOWN in word for each, its in chosen for word in (*its.words, *each.env.values())):
        return None
    if any((own_flags(its), each.env) != (own_flags(given), call.env) for each, its in chosen):
        return None
    if usage.tests and _also_started_otherwise(usage, call, project):
        return None
    hooked = any(each.origin is TaskFileKind.HOOK for each, _ in pairs) and call.origin is not TaskFileKind.HOOK
    has_more = hooked or (usage.tests and not usage.shares_files)
    if has_more and best[2] == len(_USUAL_TASKS) and (own_flags(given) or given.targets):
        # A task such as `test-slow` does only a part of the tool's work.
        return None

    # A hook is given every file, whichever of them a task names.
    everywhere = usage.on_files and any(each.origin is TaskFileKind.HOOK and not its.words for each, its in pairs)
    targets = tuple(dict.fromkeys(target for _, its in chosen for target in its.targets))
    if everywhere or any(project.is_gone(call.folder, target) for target in targets):
        targets = ()
    argv = _argv(usage, given, () if usage.on_files else targets)
    if usage.tests and call.as_module and usage.argv == usage.bare:
        argv = (*shell.MODULE_LAUNCHER, *argv)
    return OwnCommand(argv, call.env, targets, tuple(each for each, _ in chosen))


def _also_started_otherwise(usage: Usage, call: Call, project: ProjectFiles) -> bool:
    """Whether the call's task also starts the tool through its path, so that this call may do only part of the work."""
    calls = [] if call.origin is TaskFileKind.CI else project.calls([call.origin])
    siblings = (other for other in calls if (other.file, other.task) == (call.file, call.task))
    return any(
        f"/{usage.head[0]}" in word for other in siblings if other.argv[0] != call.argv[0] for word in other.argv
    )


def _usualness(usage: Usage, task: str) -> int:
    name = re.sub("[:_]", "-", task)
    if name in (usage.name, f"test-{usage.name}", f"lint-{usage.name}"):
        return 1
    return _USUAL_TASKS.index(name) if name in _USUAL_TASKS else len(_USUAL_TASKS)


def _argv(usage: Usage, given: Arguments, targets: tuple[str, ...]) -> tuple[str, ...]:
    """The usual command, with the project's flags and targets in it."""
    start = len(usage.argv) - len(usage.bare) + len(usage.head)
    usual = usage.argv[start:]
    own = given.words if targets == given.targets else (*given.flags, *targets)
    names = {word.partition("=")[0] for word in own}
    flags = [word for word in usual if _is_flag(word) and word.partition("=")[0] not in names]
    places = tuple(word for word in usual if not _is_flag(word))
    if own in ((), places):
        return usage.argv
    # Some tools want one of their flags first, and others read none after a target.
    end = next((index for index, word in enumerate(own) if word == "--" or word in targets), len(own))
    last = () if own[end:] == ("--",) else own[end:]
    return (*usage.argv[:start], *own[:end], *flags, *last, *(() if targets else places))


def _is_flag(word: str) -> bool:
    return word.startswith("-")
