"""The simple commands in a piece of shell text, without the launchers in front of them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from sensorgate.basics.serialization import Value

UNKNOWN = "\ue000"
"""Stands for text that is known only when the command runs. A command that holds it is not plain."""

MODULE_LAUNCHER = ("python3", "-m")

_SUBSTITUTION = re.compile(r"\$\{\{[^}]*\}\}|\$\([^()]*\)|\$\{[^{}]*\}|\$[\w@*(]+|`[^`]*`")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_LONGEST_LINE = 4_000
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch|rye) run|coverage run|(?:pnpm|npm|yarn|bundle) exec"
    r"|npx|bunx|uvx|cross-env|env|nyc|c8|python[\d.]*|pnpm|yarn) "
)
_LAUNCHER_OPTION = re.compile(
    r"--(?:with|group|only-group|extra|python|package|from|source|rcfile|omit|include|exclude|reporter)|-[WX]"
)
"""The launchers' options that take a value."""
_ALIASES = {"py.test": "pytest", "mvnw": "mvn", "gradlew": "gradle"}


class ShellCommand(Value, frozen=True):
    argv: tuple[str, ...]
    env: dict[str, str]
    folder: str
    """Where it runs, from where the text starts."""
    as_module: bool = False
    """Whether it was started as with `MODULE_LAUNCHER`, which makes its folder importable."""


def commands(script: str) -> Iterator[ShellCommand]:
    """A command whose failure the script ignores is left out, since it checks nothing."""
    folder = "."
    for line in _SUBSTITUTION.sub(UNKNOWN, script.replace("\\\n", " ")).splitlines():
        words: list[str] = []
        for token in (*_tokens(line), ";"):
            if token not in (";", "&&", "||", "|", "&"):
                words.append(UNKNOWN if token and not token.strip("<>()&") else token)
                continue
            if words[:1] == ["cd"]:
                folder = posixpath.join(folder, words[1] if len(words) == 2 else UNKNOWN)
            elif token != "||" and (command := unwrapped(words, folder)).argv:
                yield command
            words = []


def unwrapped(words: Sequence[str], folder: str = ".") -> ShellCommand:
    """The command with the tool's own name first."""
    rest, env, launched = list(words), {}, False
    while rest:
        name = posixpath.basename(rest[0])
        if assigned := _ASSIGNMENT.fullmatch(rest[0]):
            env[assigned[1]] = assigned[2]
            del rest[0]
        elif launched and rest[0].startswith("-"):
            if rest[0].partition("=")[0] in ("--directory", "--dir", "--cwd", "-C", "--filter", "-r"):
                folder = UNKNOWN
            del rest[: 2 if _LAUNCHER_OPTION.fullmatch(rest[0]) else 1]
        elif launcher := _LAUNCHER.match(" ".join([name, *rest[1:2], ""])):
            del rest[: len(launcher[0].split())]
            launched = True
        else:
            return ShellCommand((_ALIASES.get(name, name), *rest[1:]), env, folder, "-m" in words[: -len(rest)])
    return ShellCommand((), env, folder)


def may_call(text: str, program: str) -> bool:
    """A quick look, which spares parsing a text that never names the program."""
    names = (program, *(alias for alias, name in _ALIASES.items() if name == program))
    return any(re.search(rf"{re.escape(name)}(?<![\w-]{re.escape(name)})(?![\w./])", text) for name in names)


def _tokens(line: str) -> list[str]:
    lexer = shlex.shlex(line if len(line) <= _LONGEST_LINE else "", posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []
