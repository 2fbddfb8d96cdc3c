"""How the message about one defect may differ between two trees: in its positions, its order and its measures."""

import re
from typing import NamedTuple

_POSITION = (
    r"(?i)\b(lines?|col(?:umn)?s?|rows?|cell|offset|position) \d+(?:(?:[-:,]|, | to | and )\d+)*"
    r"|(?<=\w)(?:\(\d+,\d+\)|:\[\d+:\d+\])"
)
_ORDINAL = r"(?i)\b(argument|parameter|item|entry|index) #?\d+"
_SUGGESTION = r"(?i)[;.,]? (?:maybe|did you mean) [^?\n]{1,200}\?"
_QUOTED = r"""(?<!\w)(?:"[^"\n]{0,500}"|'[^'\n]{0,500}'|`[^`\n]{0,500}`)"""
# A tool may cut the middle out of a long value. What is left of a random id or a temporary path is then not masked.
_SHORTENED_ID = r"""(?<=['"])[0-9a-f-]{4,40}\.\.\.[0-9a-f-]{4,40}(?=['"])"""
_SHORTENED_PATH = r"""(?<=['"])(?:/private)?/(?:tmp|var)/[^\s'"]{0,80}\.\.\.[^\s'"]{1,80}(?=['"])"""
_UNION = r"(?<![\w.\[\]])[\w.\[\]]+(?: \| [\w.\[\]]+)+"
_ITEM = rf"{_QUOTED}|(?<![\w.-])[\w-]+(?:\.[\w-]+)*"
_LIST = rf"(?:{_ITEM})(?:(?:,? and |,? or |, )(?:{_ITEM}))+"
# A number in quotes is a piece of the code, and one inside a word is part of a name.
_MEASURE = rf"({_QUOTED})|(?<![\w.\[])\d{{1,15}}(?:\.\d+)?(?![\d_])"
_LESS_IS_WORSE = r"(?i)\b(?:few|fewer|low|below|under|least|minimum|short|only|coverage)\b"


class Drifting(NamedTuple):
    """A message as what stays the same, and the measures in it."""

    shape: str
    measures: tuple[float, ...]

    def worse_than(self, old: "Drifting") -> bool:
        """For two of one shape. A number that did not change is taken for the limit, as 10 is in `(14 > 10)`."""
        pairs = list(zip(old.measures, self.measures, strict=True))
        limits = [position for position, (then, now) in enumerate(pairs) if then == now]
        for position, (then, now) in enumerate(pairs):
            if limits:
                limit = old.measures[next((other for other in limits if other >= position), limits[-1])]
                worse = abs(now - limit) > abs(then - limit) or (now - limit) * (then - limit) < 0
            else:
                worse = now < then if re.search(_LESS_IS_WORSE, self.shape) else now > then
            if worse:
                return True
        return False


def without_positions(message: str) -> str:
    return re.sub(_POSITION, r"\1 #", message)


def drifting(message: str) -> Drifting:
    message = re.sub(_SUGGESTION, "", re.sub(_ORDINAL, r"\1 #", message))
    message = re.sub(_SHORTENED_ID, "…", message)
    message = re.sub(_SHORTENED_PATH, lambda path: re.sub(r"\d+", "#", path[0]), message)
    message = re.sub(_UNION, lambda union: " | ".join(sorted(union[0].split(" | "))), message)
    message = re.sub(f"{_LIST}|{_QUOTED}", _in_order, message)
    lines = sorted(map(_measured, message.split("\n")))
    return Drifting("\n".join(line.shape for line in lines), tuple(n for line in lines for n in line.measures))


def _in_order(listed: re.Match[str]) -> str:
    """Only items of one kind are a list: in `got 3, expected 4` nothing is."""
    items = [item for item in re.findall(_ITEM, listed[0]) if item not in ("and", "or")]
    kinds = {(item[0].isdigit(), item[0] in "\"'`") for item in items}
    return ", ".join(sorted(items)) if len(kinds) == 1 else listed[0]


def _measured(line: str) -> Drifting:
    measures = tuple(float(found[0]) for found in re.finditer(_MEASURE, line) if not found[1])
    return Drifting(re.sub(_MEASURE, lambda found: found[1] or "\0", line), measures)
