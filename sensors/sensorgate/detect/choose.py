"""Which sensors suit a workspace that has no policy.

A tool that the project asks for is chosen even if it is missing here, and so holds the stage.
One that it never asked for is chosen only if it is installed.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.basics.serialization import Value
from sensorgate.catalog.builtin import Builtin, Kind
from sensorgate.catalog.support.other_checks import COVERAGE_TOOLS, OTHER_CHECKS
from sensorgate.catalog.support.tasks.calls import HOOK_RUNNER, Call, Origin
from sensorgate.detect import others, own_command, reach, tables
from sensorgate.detect.choice import Choice, Detected
from sensorgate.detect.own_command import OwnCommand, Usage
from sensorgate.detect.project_files import ProjectFiles, WorkspaceView
from sensorgate.policy import command
from sensorgate.policy.preset import DetectionRule, is_mentioned

if TYPE_CHECKING:
    from sensorgate.catalog.ecosystem import Ecosystem, Ecosystems


class _Candidate(Value, frozen=True):
    """A built-in that has work here."""

    use: str
    builtin: Builtin
    rule: DetectionRule
    ecosystem: "Ecosystem"
    askers: dict[str, str]
    """The folders that ask for it, each with the file that does."""
    subjects: list[str]


def detect(view: WorkspaceView, catalog: Mapping[str, Builtin], ecosystems: "Ecosystems") -> Detected:
    project = ProjectFiles(view, ecosystems)
    candidates = {each.use: each for each in _candidates(project, catalog, ecosystems)}
    chosen: list[Choice] = []
    taken: list[Call] = []
    not_installed = []
    plain = list(others.plain_commands(project, set(catalog), taken))
    for candidate in candidates.values():
        rule = candidate.rule
        offered = rule.on_if_installed and not any(choice.keys["use"] == rule.unless for choice in chosen)
        folders = {*candidate.askers, *(_equipped(candidate.builtin, project) if offered else ())}
        if offered and not folders:
            not_installed.append(candidate.use)
        chosen += _choices(
            candidate, folders, _rival(candidate, candidates, plain), HOOK_RUNNER in candidates, project, taken
        )
    chosen += plain
    if not any(choice.tests for choice in chosen):
        chosen += others.test_script(project, taken)
    not_run = others.not_run(project, taken, hooks_run=any(choice.name == HOOK_RUNNER for choice in chosen))
    return Detected(tuple(_named_apart(chosen)), tuple(not_installed), tuple(not_run))


def _candidates(
    project: ProjectFiles, catalog: Mapping[str, Builtin], ecosystems: "Ecosystems"
) -> Iterator[_Candidate]:
    for ecosystem in ecosystems:
        # Importing a language's built-ins takes time, so it is done only where the language has files.
        if ecosystem.project_files and not project.matching((*ecosystem.sources, *ecosystem.project_files)):
            continue
        for use in ecosystem.builtins:
            builtin = catalog[use]
            if rule := builtin.detection:
                askers = _askers(builtin, rule, project)
                if (askers or rule.on_if_installed) and (subjects := _subjects(rule, project, askers)):
                    yield _Candidate(use, builtin, rule, ecosystem, askers, subjects)


def _askers(builtin: Builtin, rule: DetectionRule, project: ProjectFiles) -> dict[str, str]:
    configs = builtin.config_files if rule.configs is None else rule.configs
    askers = {paths.parent(path): path for path in project.settings(configs)}
    for path, text in (*project.tool_lists, *project.uncommented(rule.also_in)):
        folder = paths.owner(path, project.projects)
        if folder not in askers and rule.mention_pattern and is_mentioned(rule.mention_pattern, text):
            askers[folder] = path
    return askers


def _subjects(rule: DetectionRule, project: ProjectFiles, askers: Collection[str]) -> list[str]:
    named = project.matching(rule.subjects)
    if not rule.content_pattern:
        return named
    # Asking for one test runner does not make another's tests its own.
    doubtful = {path for path in named if rule.tests or not reach.inside(paths.parent(path), askers)}
    doubtful -= {path for path, text in project.view.texts(doubtful) if re.search(rule.content_pattern, text)}
    certain = [path for path in named if path not in doubtful]
    return certain or [path for path in named if reach.inside(paths.parent(path), askers)]


def _equipped(builtin: Builtin, project: ProjectFiles) -> list[str]:
    """The projects from which the tool can be found. All find what the root does."""
    if project.view.has_program(builtin.tool, ""):
        return [""]
    return [folder for folder in project.projects if project.view.has_program(builtin.tool, folder)]


def _choices(
    candidate: _Candidate,
    folders: set[str],
    rival: str | None,
    hooks_run: bool,
    project: ProjectFiles,
    taken: list[Call],
) -> list[Choice]:
    """The tables for one built-in. Adds the project's calls that they stand for to `taken`."""
    use, builtin, rule, askers = candidate.use, candidate.builtin, candidate.rule, candidate.askers
    if (keys := reach.of_folders(rule, builtin, folders, candidate.subjects, project)) is None:
        return []
    coverage = COVERAGE_TOOLS.get(use)
    choice = Choice(
        name=use,
        why=f"{askers[min(askers)]} asks for it" if askers else "it is installed, and has files to check",
        keys={"use": use, **keys, **({} if rule.tests else {"new_only": True})},
        asked=bool(askers) or (rule.tests and any(path in project.view.files for path in candidate.subjects)),
        tests=rule.tests,
        offers_coverage=bool(coverage and any(re.search(coverage, text) for _, text in project.tool_lists)),
    )
    if rival:
        why = f"it is installed. It only advises, since the project uses {rival}"
        return [replace(choice, why=why, keys=choice.keys | {"severity": "advisory"})]
    if not builtin.defaults.get("command"):
        return [choice]

    usage = Usage(use, command.parse(builtin.defaults["command"]), rule.tests, bool(rule.content_pattern))
    calls = own_command.calls_of(usage, project)
    own = own_command.by_folder(usage, calls, project)
    if use == HOOK_RUNNER:
        taken += calls
        return [replace(choice, command_from=askers[min(askers)])]
    if hooks_run and _is_left_to_hooks(builtin, calls, own, project):
        taken += calls
        return []
    taken += own_command.covered(usage, calls, own, project)
    if usage.on_files:
        return [tables.on_files(choice, usage, builtin, folders, own, project)]
    return tables.on_projects(choice, usage, builtin, candidate.subjects, own, project)


def _rival(candidate: _Candidate, candidates: Mapping[str, _Candidate], plain: list[Choice]) -> str | None:
    """For a linter that the project does not ask for, one of the same language that it does."""
    ecosystem = candidate.ecosystem
    if candidate.askers or candidate.builtin.kind is not Kind.LINTER or not ecosystem.project_files:
        return None
    asked = (each for each in candidates.values() if each.askers and each.ecosystem is ecosystem)
    linters = {each.use: each.rule.subjects for each in asked if each.builtin.kind is Kind.LINTER}
    linters |= {each.name: check.subjects for each in plain if (check := OTHER_CHECKS.get(each.name)) and check.lints}
    return next((name for name, subjects in linters.items() if paths.matching(subjects, candidate.subjects)), None)


def _is_left_to_hooks(
    builtin: Builtin, calls: list[Call], own: Mapping[str, OwnCommand], project: ProjectFiles
) -> bool:
    """A hook installs its own copy of a tool, and may choose its files in a way that no glob can say."""
    hooks = [call for call in calls if call.origin is Origin.HOOK]
    return bool(hooks) and builtin.kind is not Kind.TEST_RUNNER and not (own and _equipped(builtin, project))


def _named_apart(chosen: list[Choice]) -> Iterator[Choice]:
    """Two folders can give one name."""
    names: list[str] = []
    for choice in chosen:
        names.append(choice.name)
        repeats = names.count(choice.name)
        yield choice if repeats == 1 else replace(choice, name=f"{choice.name}-{repeats}")
