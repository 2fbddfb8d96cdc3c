"""Where in the code a finding stands, told by checksums that survive edits elsewhere in its file.

No language is parsed. A definition is a line that looks like one, and it holds the lines that are indented under it.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sensorgate.model.verdict import Finding

# So many characters of code are not written twice by chance.
_DISTINCTIVE = 40
_LONGEST_HEADER = 200
_NOT_CONTROL = r"(?!(?:if|else|elif|for|while|do|switch|case|default|try|catch|except|finally|with|return)\b)"
_DEFINITION = _NOT_CONTROL + (
    r"(?:(?:[\w()]+ ){0,3}?(?:def|class|function|func|fn|fun|impl|interface|struct|enum|trait)\*? (?:\(.*?\) )?(\w+)"
    r"|(?:[\w<>\[\],.]+ ){0,5}(\w+) ?\(.*\)[^=;()]*\{$"  # `int size() {`
    r"|(?:\w+ ){0,2}(\w+) ?[=:] ?(?:async )?(?:function\b|\(.*=>|\w+ =>)"  # `const size = () =>`
    r"""|[\w.]+\(["'`](.*?)["'`], .*(?:=>|function\b)"""  # `it("has a size", () =>`
    r"|([\w.-]+):$)"  # a key in a document
)
_ASSIGNMENT = r"(?:(?:export|const|let|var|pub|static) )*(\w+) ?(?::[^=]+)?=(?!=)"
# A comment, or the end of a header that spans lines, can stand further left without ending a definition.
_ENDS_NOTHING = ("#", "//", ")", "{", "]")


class Anchor(NamedTuple):
    """Each checksum is 0 where there is nothing to take it of."""

    line: int = 0
    """Of the line's text, without the name of the definition that it is in."""
    before: int = 0
    """Of the line of code before it."""
    after: int = 0
    definition: int = 0
    """Of the names of the functions and classes around it."""
    name: int = 0
    """Of the innermost of those names."""
    is_header: int = 0
    stretch_up: int = 0
    """Of the line and as many before it, in the same definition, as make a distinctive piece of code."""
    stretch_down: int = 0


class _Line(NamedTuple):
    number: int
    text: str
    names: tuple[str, ...]
    is_header: bool


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def anchors(findings: Sequence[Finding], source: Callable[[str], bytes]) -> tuple[tuple[int, ...], ...]:
    """An `Anchor` for each finding. The first of each file is followed by the checksums of all its definitions."""
    found: list[tuple[int, ...]] = [()] * len(findings)
    by_file = defaultdict(list)
    for position, finding in enumerate(findings):
        if finding.file and finding.line:
            by_file[finding.file].append((position, finding.line))
    for file, places in by_file.items():
        lines = list(_code(source(file).decode("utf-8-sig", "replace"), {number for _, number in places}))
        index = {line.number: position for position, line in enumerate(lines)}
        for position, number in places:
            found[position] = tuple(_anchor(lines, index[number]) if number in index else Anchor())
        found[places[0][0]] += tuple(sorted({checksum("\n".join(line.names)) for line in lines if line.is_header}))
    return tuple(found)


def unpacked(stored: Sequence[int]) -> tuple[Anchor, Sequence[int]]:
    """One of the values that `anchors` gives, as its anchor and the definitions that follow it."""
    size = len(Anchor._fields)
    return Anchor(*stored[:size]), stored[size:]


def _code(source: str, wanted: set[int]) -> Iterator[_Line]:
    """The lines that hold a word or a finding, without the spacing and the kind of quotes that a formatter changes."""
    definition, assignment, word = re.compile(_DEFINITION), re.compile(_ASSIGNMENT), re.compile(r"\w")
    indents: list[int] = []
    names: tuple[str, ...] = ()
    for number, line in enumerate(source.split("\n"), 1):
        text, header = line.strip(), None
        if text and not text.startswith(_ENDS_NOTHING):
            indent = len(line) - len(line.lstrip())
            while indents and indents[-1] >= indent:
                indents.pop()
                names = names[:-1]
            opening = text[:_LONGEST_HEADER]
            if header := definition.match(opening) or (None if indent else assignment.match(opening)):
                indents.append(indent)
                start, end = header.span(header.lastindex or 0)
                names += (text[start:end],)
                text = text[:start] + text[end:]
        if number in wanted or header or word.search(text):
            yield _Line(number, "".join(text.split()).replace("'", '"'), names, bool(header))


def _anchor(lines: Sequence[_Line], position: int) -> Anchor:
    line = lines[position]
    earlier, later = (
        lines[max(0, position - _DISTINCTIVE) : position][::-1],
        lines[position + 1 : position + _DISTINCTIVE],
    )
    return Anchor(
        line=checksum(line.text),
        before=checksum(earlier[0].text) if earlier else 0,
        after=checksum(later[0].text) if later else 0,
        definition=checksum("\n".join(line.names)),
        name=checksum(line.names[-1]) if line.names else 0,
        is_header=int(line.is_header),
        stretch_up=_stretch(line, earlier),
        stretch_down=_stretch(line, later),
    )


def _stretch(line: _Line, neighbours: Sequence[_Line]) -> int:
    text = line.text
    for neighbour in neighbours:
        if len(text) >= _DISTINCTIVE or neighbour.names != line.names or neighbour.is_header:
            break
        text += neighbour.text
    # Many functions have the same parameters, so a header without its name says nothing.
    return checksum(text) if len(text) >= _DISTINCTIVE and not line.is_header else 0
