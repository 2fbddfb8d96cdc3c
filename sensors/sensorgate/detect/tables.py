"""From a chosen built-in and the project's own commands for it, to the tables of a policy."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.basics.errors import UsageError
from sensorgate.detect import reach
from sensorgate.detect.choice import ChosenSensor, Keys
from sensorgate.detect.own_command import OwnCommand, Usage
from sensorgate.detect.project_files import ProjectFiles, located
from sensorgate.policy import command
from sensorgate.policy.preset import Preset

_MOST_TABLES = 4
"""With more different commands than this, one guessed table reads better than a table for each."""


def on_files(
    choice: ChosenSensor,
    usage: Usage,
    preset: Preset,
    folders: set[str],
    own: Mapping[str, OwnCommand],
    project: ProjectFiles,
) -> ChosenSensor:
    """For a tool that takes files. The project's targets become its `matches`."""
    return in_root(replace(choice, keys=choice.keys | reach.of_targets(preset, folders, own, project)), usage, own)


def in_root(choice: ChosenSensor, usage: Usage, own: Mapping[str, OwnCommand]) -> ChosenSensor:
    """For a sensor that runs in the root. Only a command that runs there too can give it flags."""
    if "" in own:
        return replace(choice, keys=choice.keys | command_keys(own[""], usage), command_from=own[""].source)
    usual = own and not any(command_keys(each, usage) for each in own.values())
    return replace(choice, command_from=own[min(own)].source if usual else None)


def on_projects(
    choice: ChosenSensor,
    usage: Usage,
    preset: Preset,
    subjects: Sequence[str],
    own: Mapping[str, OwnCommand],
    project: ProjectFiles,
) -> list[ChosenSensor]:
    """One table for each different command, since a table's command runs in every project that it matches."""
    projects = reach.projects_of(preset, project)
    in_reach = paths.matching(tuple(choice.keys.get("matches", ["**"])), subjects)
    # The base's commands say nothing of a project in a folder that the base lacks.
    added = reach.added_projects(preset, project)
    working = {paths.owner(path, projects | added) for path in in_reach} - added
    own = {folder: each for folder, each in own.items() if folder in working and _stays_in(folder, each, projects)}
    groups: dict[str, list[str]] = defaultdict(list)
    for folder in sorted(working):
        groups[repr(command_keys(own[folder], usage) if folder in own else {})].append(folder)
    if not own or len(groups) > _MOST_TABLES:
        return [choice]

    tables = []
    for number, folders in enumerate(groups.values()):
        others = (working | added).difference(folders)
        keys = dict(choice.keys)
        if "" not in folders and number:
            keys["matches"] = reach.matches_in(folders, preset)
            keys.pop("depends_on", None)
        if apart := reach.topmost({other for other in others if number == 0 or reach.inside(other, folders)}):
            if any(reach.inside(folder, apart) for folder in folders):
                return [choice]
            keys["exclude"] = [*keys.get("exclude", preset.defaults.get("exclude", [])), *map(reach.below, apart)]
        first = next((own[folder] for folder in folders if folder in own), None)
        keys |= command_keys(first, usage) if first else {}
        name = f"{choice.name}-{slug(folders[0])}" if number else choice.name
        tables.append(replace(choice, name=name, keys=keys, command_from=first.source if first else None))
    return tables


def _stays_in(folder: str, own: OwnCommand, projects: set[str]) -> bool:
    """Whether its targets are its own project's. Those of a project inside it are checked there."""
    places = (located(folder, target.partition("*")[0]) for target in own.targets)
    return all(paths.owner(f"{place}/.", projects) == folder for place in places)


def command_keys(own: OwnCommand, usage: Usage) -> Keys:
    """What differs from the usual command."""
    keys: Keys = {} if own.argv == usage.argv else {"command": written(own.argv)}
    return keys | ({"env": own.env} if own.env else {})


def written(argv: tuple[str, ...]) -> str | list[str]:
    """As one string, where that reads back the same."""
    text = " ".join(word if re.fullmatch(r"[\w{}*=./:,@+-]+", word) else shlex.quote(word) for word in argv)
    try:
        return text if command.parse(text) == argv else list(argv)
    except UsageError:
        return list(argv)


def slug(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")[-30:].lstrip("-") or "project"
