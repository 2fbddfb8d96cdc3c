"""Names of executions, stages and sensors. They travel in URLs and store keys, so they are kept plain."""

import re
from collections.abc import Iterable

from sensorgate.basics.errors import UsageError

NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.:@~+=-]{0,199}"
REPOSITORY_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.~+=-]*(?:/[A-Za-z0-9_~.][A-Za-z0-9_.~+=-]*)*"
REPOSITORY_CHARS = 200
NO_REPOSITORY = "none"
"""How a caller names the executions that have no repository."""


def checked(kind: str, name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError(
            f"{kind} {name!r} is not URL-safe: use at most 200 letters, digits and _ . : @ ~ + = -, "
            "and start with a letter or digit"
        )
    return name


def is_repository(name: str) -> bool:
    """A name is part of store keys and of IAM's patterns for them, so it has no separator or wildcard of theirs."""
    plain = len(name) <= REPOSITORY_CHARS and re.fullmatch(REPOSITORY_PATTERN, name)
    return bool(plain) and name != NO_REPOSITORY and {".", ".."}.isdisjoint(name.split("/"))


def checked_repository(name: str) -> str:
    # The name is not quoted back: a URL that was given by mistake may hold a password.
    if not is_repository(name):
        raise UsageError(
            "a repository's name is like example.com/team/project, with no scheme: at most "
            f"{REPOSITORY_CHARS} letters, digits and / _ . ~ + = -, and not {NO_REPOSITORY!r}"
        )
    return name


def as_segment(repository: str) -> str:
    """A repository's name as one part of a path."""
    return repository.replace("/", ",")


def from_segment(segment: str) -> str:
    return segment.replace(",", "/")


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    from difflib import get_close_matches

    choices = sorted(valid)
    if close := get_close_matches(name, choices, n=1) or get_close_matches(name.lower(), choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {close[0]!r}?"
    return f"unknown {kind} {name!r}; " + (f"choose from {', '.join(choices)}" if choices else "none is declared")
