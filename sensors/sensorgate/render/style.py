"""Terminal colour. Only the gate's own codes reach the terminal: other people's text goes through `safe`."""

import os
from typing import TextIO

from sensorgate.basics.text import plain
from sensorgate.model.verdict import Result

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "magenta": "35", "cyan": "36"}
RESULT_COLOURS = {
    Result.PASS: "green",
    Result.FAIL: "red",
    Result.INCONCLUSIVE: "yellow",
    Result.BLOCKED: "magenta",
}


class Style:
    def __init__(self, coloured: bool = False) -> None:
        self._coloured = coloured

    @classmethod
    def of(cls, stream: TextIO) -> "Style":
        return cls(is_terminal(stream) and not os.environ.get("NO_COLOR"))

    def __call__(self, text: str, *looks: str) -> str:
        if not (self._coloured and looks and text):
            return text
        return f"\x1b[{';'.join(_CODES[look] for look in looks)}m{text}\x1b[0m"


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def safe(text: str) -> str:
    """One line with no control codes, so that it cannot pass for a line of the gate's own."""
    return plain(text).replace("\n", "\\n").replace("\t", " ").replace("\u2028", " ").replace("\u2029", " ")


def table(rows: list[list[str]]) -> list[str]:
    """Cells padded into columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
