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
    """A workspace now and at its base, taken together, so that deleting a file takes no sensor away."""

    files: Collection[str]
    added: Collection[str]
    """The files that the base lacks."""

    def texts(self, wanted: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each version of each path."""

    def has_tool(self, use: str, folder: str) -> bool: ...


class Choice(Value, frozen=True):
    use: str
    why: str
    keys: dict[str, Setting] = {}


class Detected(Value, frozen=True):
    chosen: tuple[Choice, ...]
    not_installed: tuple[str, ...]
    """Built-ins that would have work here, but were never asked for and lack their tool."""
    unsupported: tuple[str, ...]
    """Tools that the project uses, for which there is no built-in."""


class _Projects:
    def __init__(self, view: WorkspaceView, configs: list[str]) -> None:
        self.folders = {"", *map(paths.parent, configs)}
        self._added = view.added
        self._at_base = {paths.parent(config) for config in configs if config not in view.added}

    def owners(self, path: str) -> set[str]:
        """A file's project, and the one that it had at the base: a new config must not take it out of that."""
        now = paths.owner(path, self.folders)
        return {now} if path in self._added else {now, paths.owner(path, self._at_base)}


def detect(view: WorkspaceView, presets: Mapping[str, Preset], ecosystems: "Ecosystems") -> Detected:
    uses = (use for ecosystem in ecosystems for use in ecosystem.builtins)
    rules = {use: _rule(presets[use], rule) for use in uses if (rule := presets[use].detection)}
    tool_lists = (*ecosystems.project_files, *_TASK_FILES, *(glob for each in ecosystems for glob in each.tool_lists))
    not_own = frozenset((*ecosystems.installed_folders, *_SAMPLES))
    by_folder = {folder: set(folder.split("/")) for folder in set(map(paths.parent, view.files))}
    foreign = [
        f"**/{name}/**" for name in ecosystems.installed_folders if any(name in parts for parts in by_folder.values())
    ]
    own = {folder for folder, parts in by_folder.items() if parts.isdisjoint(not_own)}
    files = sorted(path for path in view.files if paths.parent(path) in own)
    settings = _matching((*tool_lists, *(glob for rule in rules.values() for glob in rule.configs or ())), files)
    projects = _Projects(view, _matching(ecosystems.project_files, settings))
    lists = _uncommented(view, _matching(tool_lists, settings))

    chosen: dict[str, Choice] = {}
    not_installed = []
    for use, rule in rules.items():
        askers = _askers(rule, view, settings, lists, projects)
        if not (askers or rule.on_if_installed) or not (subjects := _subjects(rule, view, files, askers)):
            continue
        offered = rule.on_if_installed and rule.unless not in chosen
        folders = {*askers, *(_equipped(use, view, projects.folders) if offered else ())}
        if offered and not folders:
            not_installed.append(use)
        why = f"{askers[min(askers)]} asks for it" if askers else "it is installed, and has files to check"
        if (reach := _reach(rule, presets[use], folders, subjects, view, foreign, not_own)) is not None:
            chosen[use] = Choice(use, why, {**reach, **({} if rule.tests else {"new_only": True})})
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
    rule: DetectionRule, view: WorkspaceView, files: list[str], lists: list[tuple[str, str]], projects: _Projects
) -> dict[str, str]:
    """The folders that ask for the tool, each with the file that does."""
    askers = {paths.parent(path): path for path in _matching(rule.configs or (), files)}
    for path, text in (*lists, *_uncommented(view, _matching(rule.also_in, files))):
        if rule.mention_pattern and re.search(rule.mention_pattern, text, re.MULTILINE):
            askers = dict.fromkeys(projects.owners(path), path) | askers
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
        projects = _Projects(view, _matching(as_tuple(preset.defaults.get("project_config", [])), view.files))
        tested = {folder for path in subjects for folder in projects.owners(path)}
        # Where only its contents tell a runner's test from another's, it is kept to the projects that have one.
        folders = tested if rule.content_pattern else folders | tested
        above = {place for folder in tested for place in (folder, *paths.ancestors(folder))}
        others = {project for project in projects.folders - above if _inside(project, folders)}
        apart = _topmost(
            {project for project in others if rule.content_pattern or not not_own.isdisjoint(project.split("/"))}
        )
        # The tests around a project may be what covers it, so a change there runs them too.
        for project in sorted(project for project in projects.folders if not _inside(project, apart)):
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
