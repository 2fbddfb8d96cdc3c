"""Which built-ins suit a workspace that has no policy.

A tool that the project asks for is chosen even if it is missing here, and so holds the stage.
One that it never asked for is chosen only if it is installed.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Protocol

from sensorgate.basics import globs, paths
from sensorgate.basics.serialization import Value
from sensorgate.detect.rules import (
    INSTALLED,
    PROJECT_FILES,
    RULES,
    SAMPLES,
    SETTINGS,
    TOOL_LISTS,
    UNSUPPORTED,
    DetectionRule,
)
from sensorgate.policy.fields import as_tuple
from sensorgate.policy.schema import Preset

_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_NOT_OWN = frozenset((*INSTALLED, *SAMPLES))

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


def detect(view: WorkspaceView, presets: Mapping[str, Preset]) -> Detected:
    by_folder = {folder: set(folder.split("/")) for folder in set(map(paths.parent, view.files))}
    foreign = [f"**/{name}/**" for name in INSTALLED if any(name in parts for parts in by_folder.values())]
    own = {folder for folder, parts in by_folder.items() if parts.isdisjoint(_NOT_OWN)}
    files = sorted(path for path in view.files if paths.parent(path) in own)
    settings = _matching(SETTINGS, files)
    projects = _Projects(view, _matching(PROJECT_FILES, settings))
    lists = _uncommented(view, _matching(TOOL_LISTS, settings))

    chosen: dict[str, Choice] = {}
    not_installed = []
    for rule in RULES:
        askers = _askers(rule, view, settings, lists, projects)
        if not (askers or rule.on_if_installed) or not (subjects := _subjects(rule, view, files, askers)):
            continue
        offered = rule.on_if_installed and rule.unless not in chosen
        folders = {*askers, *(_equipped(rule, view, projects.folders) if offered else ())}
        if offered and not folders:
            not_installed.append(rule.use)
        why = f"{askers[min(askers)]} asks for it" if askers else "it is installed, and has files to check"
        if (reach := _reach(rule, presets[rule.use], folders, subjects, view, foreign)) is not None:
            chosen[rule.use] = Choice(rule.use, why, {**reach, **({} if rule.tests else {"new_only": True})})
    unsupported = (name for name, pattern in UNSUPPORTED.items() if any(re.search(pattern, t) for _, t in lists))
    return Detected(tuple(chosen.values()), tuple(not_installed), tuple(unsupported))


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
    askers = {paths.parent(path): path for path in _matching(rule.configs, files)}
    for path, text in (*lists, *_uncommented(view, _matching(rule.also_in, files))):
        if rule.mention_pattern and re.search(rule.mention_pattern, text, re.MULTILINE):
            askers = dict.fromkeys(projects.owners(path), path) | askers
    return askers


def _equipped(rule: DetectionRule, view: WorkspaceView, roots: set[str]) -> list[str]:
    """The projects from which the tool can be found. All find what the root does."""
    return [""] if view.has_tool(rule.use, "") else [root for root in roots if view.has_tool(rule.use, root)]


def _reach(
    rule: DetectionRule,
    preset: Preset,
    folders: set[str],
    subjects: list[str],
    view: WorkspaceView,
    foreign: list[str],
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
            {project for project in others if rule.content_pattern or not _NOT_OWN.isdisjoint(project.split("/"))}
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
