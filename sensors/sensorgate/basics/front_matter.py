"""The block of settings that may open a Markdown file."""

import re

_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_BEFORE_KEY = re.compile(r"""^(?=["']?[\w.$-]+["']?[ \t]*:)""", re.MULTILINE)


def split(text: str) -> tuple[str | None, str]:
    """The front matter, if there is any, and the rest. Text between two rules that sets no key is not front matter."""
    text = re.sub(r"\r\n?", "\n", text)
    found = _FENCED.match(text)
    return (found[1], text[found.end() :]) if found and _BEFORE_KEY.search(found[1]) else (None, text)


def entries(matter: str) -> dict[str, str]:
    """The text after each top-level key, nested lines included."""
    parts = (entry.partition(":") for entry in _BEFORE_KEY.split(matter)[1:])
    return {key.strip("\"' \t"): value for key, _, value in parts}
