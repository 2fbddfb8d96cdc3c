"""Names of executions, stages and sensors. They travel in URLs and store keys, so they are kept plain."""

import re
from collections.abc import Iterable

from sensorgate.basics.errors import UsageError

NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.:@~+=-]{0,199}"


def checked(kind: str, name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError(
            f"{kind} {name!r} is not URL-safe: use at most 200 letters, digits and _ . : @ ~ + = -, "
            "and start with a letter or digit"
        )
    return name


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    from difflib import get_close_matches

    choices = sorted(valid)
    if close := get_close_matches(name, choices, n=1) or get_close_matches(name.lower(), choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {close[0]!r}?"
    return f"unknown {kind} {name!r}; " + (f"choose from {', '.join(choices)}" if choices else "none is declared")
