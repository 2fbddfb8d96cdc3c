"""Which built-ins suit a workspace that has no policy.

A tool that the project asks for is chosen even if it is missing here, and so holds the stage.
One that it never asked for is chosen only if it is installed.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from sensorgate.basics import globs, paths
from sensorgate.basics.serialization import Value
from sensorgate.policy.fields import as_tuple
from sensorgate.policy.preset import DetectionRule, Preset

if TYPE_CHECKING:
    from sensorgate.catalog.ecosystem import Ecosystems

_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_SAMPLES = ("fixtures", "__fixtures__", "testdata", "vendor", "third_party")
"""Folders whose configs are not the project's own wishes."""
_TASK_FILES = ("{Makefile,justfile,.pre-commit-config.yaml,.gitlab-ci.yml}", ".github/workflows/*.{yml,yaml}")

Setting = bool | list[str] | dict[str, list[str]]


class WorkspaceView(Protocol):
    """One tree of a workspace: the working tree, or the base."""

    files: Collection[str]
    """The tree's own files. Only they can ask for a tool, or say how it is run."""
    files_now: Collection[str]
    """The working tree's files. They give a tool work too."""

    def texts(self, wanted: Iterable[str]) -> Iterator[tuple[str, str]]: ...

    def has_tool(self, use: str, folder: str) -> bool: ...


class Choice(Value, frozen=True):
    use: str
    why: str
    asked: bool
    """Whether the project asks for it, by naming it or by having tests for it."""
    keys: dict[str, Setting] = {}


class Detected(Value, frozen=True):
    chosen: tuple[Choice, ...]
    not_installed: tuple[str, ...]
    """Built-ins that would have work here, but were never asked for and lack their tool."""
    unsupported: tuple[str, ...]
    """Tools that the project uses, for which there is no built-in."""


def detect(view: WorkspaceView, presets: Mapping[str, Preset], ecosystems: "Ecosystems") -> Detected:
    uses = (use for ecosystem in ecosystems for use in ecosystem.builtins)
    rules = {use: _rule(presets[use], rule) for use in uses if (rule := presets[use].detection)}
    tool_lists = (*ecosystems.project_files, *_TASK_FILES, *(glob for each in ecosystems for glob in each.tool_lists))
    not_own = frozenset((*ecosystems.installed_folders, *_SAMPLES))
    every_file = {*view.files, *view.files_now}
    by_folder = {folder: set(folder.split("/")) for folder in set(map(paths.parent, every_file))}
    foreign = [
        f"**/{name}/**" for name in ecosystems.installed_folders if any(name in parts for parts in by_folder.values())
    ]
    own = {folder for folder, parts in by_folder.items() if parts.isdisjoint(not_own)}
    files = sorted(path for path in every_file if paths.parent(path) in own)
    settings = _matching((*tool_lists, *(glob for rule in rules.values() for glob in rule.configs or ())), files)
    settings = [path for path in settings if path in view.files]
    projects = {"", *map(paths.parent, _matching(ecosystems.project_files, settings))}
    lists = _uncommented(view, _matching(tool_lists, settings))

    chosen: dict[str, Choice] = {}
    not_installed = []
    for use, rule in rules.items():
        askers = _askers(rule, view, settings, lists, projects)
        if not (askers or rule.on_if_installed) or not (subjects := _subjects(rule, view, files, askers)):
            continue
        offered = rule.on_if_installed and rule.unless not in chosen
        folders = {*askers, *(_equipped(use, view, projects) if offered else ())}
        if offered and not folders:
            not_installed.append(use)
        asked = bool(askers) or (rule.tests and any(path in view.files for path in subjects))
        why = f"{askers[min(askers)]} asks for it" if askers else "it is installed, and has files to check"
        if (reach := _reach(rule, presets[use], folders, subjects, view, foreign, not_own)) is not None:
            chosen[use] = Choice(use, why, asked, {**reach, **({} if rule.tests else {"new_only": True})})
    others = {name: pattern for each in ecosystems for name, pattern in each.other_checks.items()}
    unsupported = (name for name, pattern in others.items() if any(re.search(pattern, t) for _, t in lists))
    return Detected(tuple(chosen.values()), tuple(not_installed), tuple(unsupported))


def _rule(preset: Preset, rule: DetectionRule) -> DetectionRule:
    return replace(rule, configs=preset.config_files) if rule.configs is None else rule


def _matching(patterns: tuple[str, ...], files: Iterable[str]) -> list[str]:
    return list(filter(paths.matcher(patterns), files))


def _uncommented(view: WorkspaceView, files: Iterable[str]) -> list[tuple[str, str]]:
    return [(path, _COMMENT.sub("", text)) for path, text in view.texts(files)]


def _subjects(rule: DetectionRule, view: WorkspaceView, files: list[str], askers: Collection[str]) -> list[str]:
    named = _matching(rule.subjects, files)
    doubtful = {path for path in named if rule.content_pattern and not _inside(paths.parent(path), askers)}
    doubtful -= {path for path, text in view.texts(doubtful) if re.search(rule.content_pattern, text)}
    return [path for path in named if path not in doubtful]


def _askers(
    rule: DetectionRule, view: WorkspaceView, files: list[str], lists: list[tuple[str, str]], projects: set[str]
) -> dict[str, str]:
    """The folders that ask for the tool, each with the file that does."""
    askers = {paths.parent(path): path for path in _matching(rule.configs or (), files)}
    for path, text in (*lists, *_uncommented(view, _matching(rule.also_in, files))):
        if rule.mention_pattern and re.search(rule.mention_pattern, text, re.MULTILINE):
            askers.setdefault(paths.owner(path, projects), path)
    return askers


def _equipped(use: str, view: WorkspaceView, roots: set[str]) -> list[str]:
    """The projects from which the tool can be found. All find what the root does."""
    return [""] if view.has_tool(use, "") else [root for root in roots if view.has_tool(use, root)]


def _reach(
    rule: DetectionRule,
    preset: Preset,
    folders: set[str],
    subjects: list[str],
    view: WorkspaceView,
    foreign: list[str],
    not_own: frozenset[str],
) -> dict[str, Setting] | None:
    """The keys that keep a sensor to the folders where it can reach a verdict. None if there are none."""
    subjects = [path for path in subjects if _inside(paths.parent(path), folders)]
    if not subjects:
        return None
    apart: list[str] = []
    inner: dict[str, list[str]] = {}
    if rule.tests:
        configs = _matching(as_tuple(preset.defaults.get("project_config", [])), view.files)
        projects = {"", *map(paths.parent, configs)}
        tested = {paths.owner(path, projects) for path in subjects}
        # Where only its contents tell a runner's test from another's, it is kept to the projects that have one.
        folders = tested if rule.content_pattern else folders | tested
        above = {place for folder in tested for place in (folder, *paths.ancestors(folder))}
        others = {project for project in projects - above if _inside(project, folders)}
        apart = _topmost(
            {project for project in others if rule.content_pattern or not not_own.isdisjoint(project.split("/"))}
        )
        # The tests around a project may be what covers it, so a change there runs them too.
        for project in sorted(project for project in projects if not _inside(project, apart)):
            for around in sorted(tested.intersection(paths.ancestors(project))):
                inner.setdefault(around or ".", []).append(project)

    keys: dict[str, Setting] = {}
    if "" not in folders:
        patterns = as_tuple(preset.defaults.get("matches", "*"))
        keys["matches"] = [f"{_below(f)}/{p.removeprefix('**/')}" for f in _topmost(folders) for p in patterns]
    if exclude := [*foreign, *map(_below, apart)]:
        keys["exclude"] = [*as_tuple(preset.defaults.get("exclude", [])), *exclude]
    if apart:
        keys["inputs"] = [*map(_below, apart), *preset.configs]
    if inner:
        keys["depends_on"] = inner
    return keys


def _inside(folder: str, folders: Collection[str]) -> bool:
    return any(place in folders for place in (folder, *paths.ancestors(folder)))


def _topmost(folders: set[str]) -> list[str]:
    return sorted(folder for folder in folders if folders.isdisjoint(paths.ancestors(folder)))


def _below(folder: str) -> str:
    """A glob for all that is in a folder, whatever its name holds."""
    return f"{globs.escape(folder)}/**"
