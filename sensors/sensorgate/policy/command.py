"""Commands and their placeholders. No shell runs, so a file name is only ever a whole argument."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from sensorgate.basics.errors import UsageError

_VALUE = re.compile(r"\{(root|script|report|proof|context|stage)\}")
_FILE_ARGUMENT = re.compile(r"(--?[\w.-]+=)?\{files?\}")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_SHELL_OPERATOR = re.compile(r"&&|\|\||[|<>;&`\n]|\$\(")


def parse(command: str | Sequence[str]) -> tuple[str, ...]:
    argv = tuple(_split(command) if isinstance(command, str) else command)
    if not argv or not argv[0]:
        raise UsageError("the command is empty")
    if any("\0" in argument for argument in argv):
        raise UsageError("an argument holds a NUL character")
    placed = [argument for argument in argv if "{file}" in argument or "{files}" in argument]
    for argument in placed:
        if not _FILE_ARGUMENT.fullmatch(argument):
            raise UsageError(
                f"{{file}} and {{files}} must be whole arguments, but {argument!r} has more. "
                """For a shell, pass them after the text: ["sh", "-c", 'tool "$@"', "sh", "{files}"]"""
            )
    if len({argument.endswith("{files}") for argument in placed}) > 1:
        raise UsageError("use {file} or {files}, not both")
    return argv


def takes_files(argv: Iterable[str]) -> bool:
    return any(map(_FILE_ARGUMENT.fullmatch, argv))


def expand(argv: Iterable[str], files: Sequence[str], value: Callable[[str], str]) -> list[str]:
    """The argv with its placeholders filled in. `value` is asked only for those that appear."""
    expanded: list[str] = []
    for argument in argv:
        if placed := _FILE_ARGUMENT.fullmatch(argument):
            expanded += ((placed[1] or "") + as_argument(file) for file in files)
        else:
            expanded.append(_VALUE.sub(lambda found: value(found[1]), argument))
    return expanded


def as_argument(path: str) -> str:
    """A relative path that no tool will take for an option, or for a file of options."""
    return f"./{path}" if path.startswith(("-", "@")) else path


def with_flags(argv: Sequence[str], flags: Iterable[str]) -> list[str]:
    """The argv with each `--flag` or `--flag=value` that it lacks, placed ahead of its files."""
    present = {argument.partition("=")[0] for argument in argv}
    ends = (i for i, argument in enumerate(argv) if argument == "--" or _FILE_ARGUMENT.fullmatch(argument))
    end = next(ends, len(argv))
    return [*argv[:end], *(flag for flag in flags if flag.partition("=")[0] not in present), *argv[end:]]


def _split(command: str) -> list[str]:
    # As in a shell, a backslash at the end of a line joins it to the next.
    command = _QUOTED.sub(lambda found: "" if found[0] == "\\\n" else found[0], command).strip()
    if operator := _SHELL_OPERATOR.search(_QUOTED.sub("", command)):
        text = re.sub(r"\{files?\}", '"$@"', command)
        files = re.search(r"\{files?\}", command)
        hint = f"sh -c {shlex.quote(text)}" + (f" sh {files[0]}" if files else "")
        raise UsageError(f"no shell runs, so {operator[0]!r} would be a plain argument. Write it as: {hint}")
    try:
        return shlex.split(command)
    except ValueError as error:
        raise UsageError(f"cannot split {command!r}: {str(error).lower()}") from error
