"""Reading the errors that Node prints."""

import re

_THROWN = re.compile(r"^\w*Error\b.*", re.MULTILINE)
_TRAILER = re.compile(r"\nNode\.js v[\d.]+\s*\Z")


def last_thrown(printed: str) -> str | None:
    """The first line of the last error."""
    thrown: list[str] = _THROWN.findall(printed)
    return thrown[-1] if thrown else None


def uncaught(stderr: str) -> str | None:
    """The error that ended the process, unless it is a failed assertion."""
    if not _TRAILER.search(stderr):
        return None
    error = last_thrown(stderr) or "an uncaught exception"
    return None if error.startswith("AssertionError") else error
