"""The line with which a producer says which findings it has mended."""

import re

from sensorgate.basics.text import plain

# Models often set the line as code or in bold.
_CLAIM = re.compile(r"[`*\s]*ADDRESSED_FINDINGS[`*]*:(.*)")


def claimed(output: str) -> tuple[str, ...]:
    """The ids on the output's last line, if that line is a claim."""
    line = _CLAIM.fullmatch(plain(output).rstrip().rpartition("\n")[2])
    words = re.findall(r"[\w-]+", line[1]) if line else []
    return tuple(dict.fromkeys(word for word in words if word.lower() != "none"))
