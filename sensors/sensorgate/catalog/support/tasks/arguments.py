"""Which arguments of a project's own call a gate can use. Checking tools share these conventions."""

import re
from collections.abc import Callable, Iterator, Sequence

from sensorgate.basics.serialization import Value
from sensorgate.policy.command import takes_files

_NO_CHECK = re.compile(
    r"--(?:version|help|init|exit-zero|fix-only|verifytypes|collect-only|no-run|print-config|list-?[tT]ests|bench)"
)
_WRITES = re.compile(
    r"-[wu]|--(?:(?:unsafe-|show-|exit-non-zero-on-)?fix.*|write.*|apply.*|unsafe|in-place|add-noqa|allow-(?:dirty|staged)"
    r"|(?:test-|snapshot-|inline-)?(?:update|snapshot).*|record.*|watch.*|ui|open|inspect.*|pdb|install-types|bless)"
)
_INCIDENTAL = re.compile(
    r"-v+|-q+|--(?:verbose|quiet|silent|(?:no-)?colou?rs?|pretty|diff|count|statistics|show-source|non-interactive"
    r"|list-different|check|run|(?:no-)?cache|no-incremental|passWithNoTests|(?:experimental-test-)?coverage.*|cov-\w+)"
    r"|--?(?:json|cover)"
)
_INCIDENTAL_WITH_VALUE = re.compile(
    r"--?(?:(?:output|out|log|message)-?(?:[fF]ormat|[fF]ile|[dD]ir)?|format(?:ter)?|(?:test-)?reporters?(?:-\w+)?"
    r"|junit-?xml|[\w-]+-report|cache-[\w-]+|basetemp|tb|durations|shard|cov|cov-config|cov-context"
    r"|cover(?:profile|mode|pkg)|coverage(?:Directory|Reporters))"
)
_TAKES_A_PATH = re.compile(
    r"-[cpxP]|--?(?!no-)[\w-]*(?:config|exclude|ignore|ignore-pattern|skip|path|dir|file|src|settings|project|require"
    r"|import|deselect|words|secretlintignore)"
)
_NAMES_A_CONFIG = re.compile(r"-[cp]|--(?:project|tsconfig|rcfile|config(?:-file|-path)?)")


class Arguments(Value, frozen=True):
    words: tuple[str, ...]
    """What a gate can use, in its order."""
    targets: tuple[str, ...]
    """Those of the words that say what to check."""
    flags: tuple[str, ...]
    """The rest of them."""
    writes: bool
    """Whether the call had flags that fix, watch or write."""
    config_words: tuple[str, ...]
    """Those of the flags that choose the tool's config, with their values."""


def usable(arguments: Sequence[str], is_path: Callable[[str], bool], usual: Sequence[str]) -> Arguments | None:
    """Without the flags that write, or that only shape the output. None if the call checks nothing.

    `usual` is the tool's usual command, which tells what some short flags mean.
    """
    on_files = takes_files(usual)
    arguments = ["--check" if word == "-c" and "--check" in usual else word for word in arguments]
    names = [argument.partition("=")[0] for argument in arguments]
    if any(map(_NO_CHECK.fullmatch, names)):
        return None
    has_floor = "--cov-fail-under" in names
    kept: list[tuple[str, bool]] = []
    config_words: list[str] = []
    for words, is_target in _grouped(arguments, is_path):
        name = words[0].partition("=")[0]
        config_words += words if _NAMES_A_CONFIG.fullmatch(name) else ()
        shapes_output = _INCIDENTAL.fullmatch(name) or _INCIDENTAL_WITH_VALUE.fullmatch(name)
        left_out = _WRITES.fullmatch(name) or shapes_output or (on_files and name in ("-f", "-o"))
        if not left_out or (has_floor and name in ("--cov", "--cov-config")):
            kept += ((word, is_target) for word in words)
    return Arguments(
        words=tuple(word for word, _ in kept),
        targets=tuple(word for word, is_target in kept if is_target),
        flags=tuple(word for word, is_target in kept if not is_target),
        writes=any(map(_WRITES.fullmatch, names)),
        config_words=tuple(config_words),
    )


def _grouped(arguments: Sequence[str], is_path: Callable[[str], bool]) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each flag with its value, and each target alone. A path after a flag is a target, unless the flag takes one."""
    rest = list(arguments)
    while rest:
        word = rest.pop(0)
        if not word.startswith("-"):
            yield (word,), True
        elif rest and "=" not in word and not rest[0].startswith("-") and _is_value(word, rest[0], is_path):
            yield (word, rest.pop(0)), False
        else:
            yield (word,), False


def _is_value(flag: str, word: str, is_path: Callable[[str], bool]) -> bool:
    if _TAKES_A_PATH.fullmatch(flag) or _INCIDENTAL_WITH_VALUE.fullmatch(flag):
        return True
    return not (_INCIDENTAL.fullmatch(flag) or is_path(word))
