"""The files and folders that a piece of text names.

No config format is parsed. Any word that leads to something on disk is taken to name it: a needless name costs at
most a run that could have been saved, and a missed one would give a stale verdict.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from sensorgate.basics import paths
from sensorgate.cache.disk import Disk, UnseenError
from sensorgate.catalog import ECOSYSTEMS

_WORD = re.compile(r"[*>)]?(?:\$\{\w+\}|[\w.@+/~$-])+[*?]?")
_QUOTED = re.compile(r""""([^"\n]{1,300})"|'([^'\n]{1,300})'""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
# In a config these are nearly always globs that start at the project, as "/lib" does.
_SYSTEM_FOLDERS = "bin boot dev etc home lib lib64 media mnt opt proc root run sbin srv sys tmp usr var".split()
_LARGEST_CONFIG = 1024 * 1024
_MOST_CONFIGS = 200


def is_source(path: str) -> bool:
    return any(paths.matcher(ecosystem.sources)(path) for ecosystem in ECOSYSTEMS)


def in_texts(disk: Disk, texts: Iterable[str], folder: str, variables: Mapping[str, str], suffix: str = "") -> set[str]:
    """The places that exist. A relative name starts at `folder`, and may have left out `suffix`."""
    words = set()
    for text in texts:
        words |= {*_WORD.findall(text), *(double or single for double, single in _QUOTED.findall(text))}
        if len(text) < 1_000:
            words.add(text)
    beside = disk.listing(folder)
    found = set()
    for name in (name for word in words for name in _readings(word, variables)):
        first = name.partition("/")[0]
        if first in ("", ".", "..") or first in beside or first + suffix in beside:
            place = _normal(os.path.join(folder, name))
            found |= {spelling for spelling in (place, place + suffix) if os.path.exists(spelling)}
    return found - {folder}


def by_config(disk: Disk, config: str, variables: Mapping[str, str]) -> set[str]:
    """The places that a config names, and that the configs which it extends name in their turn."""
    suffix = os.path.splitext(config)[1]
    found, waiting = {config}, [config]
    for _ in range(_MOST_CONFIGS):
        if not waiting:
            return found - {config}
        file = waiting.pop()
        fresh = in_texts(disk, [_read(file)], os.path.dirname(file), variables, suffix) - found
        found |= fresh
        for place in fresh:
            path = disk.path_of(place)
            if os.path.splitext(place)[1] == suffix and not (path in disk.state.files and is_source(path)):
                waiting.append(place)
    raise UnseenError(f"{config} leads to over {_MOST_CONFIGS} other configs")


def _readings(word: str, variables: Mapping[str, str]) -> Iterator[str]:
    """The paths that a word may stand for. A tool's own variable is taken for the folder of its config."""
    if word.endswith(("*", "?")):
        word = paths.parent(word)
    if "\0" in word or not word.strip("/*>)"):
        return
    if word[0] in "*>)":
        word = word[1:].lstrip("/")
    elif word.startswith("~/"):
        word = variables.get("HOME", "") + word[1:]
    elif "$" in word:
        word = _VARIABLE.sub(lambda name: variables.get(name[1], "."), word)
    if word.startswith("/") and _normal(word).strip("/") not in ("", *_SYSTEM_FOLDERS):
        yield word
    if relative := word.lstrip("/"):
        yield relative


def _normal(place: str) -> str:
    return f"/{os.path.normpath(place).lstrip('/')}"


def _read(file: str) -> str:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return ""
    with open(file, "rb") as stream:
        return os.fsdecode(stream.read(_LARGEST_CONFIG))
