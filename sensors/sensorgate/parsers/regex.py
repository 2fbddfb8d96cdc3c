"""Findings in a tool's plain output: one for each match of a pattern with named groups."""

import re

from sensorgate.model.verdict import Finding


def finding(match: re.Match[str], rule: str | None = None, message: str = "") -> Finding:
    """`rule` and `message` stand in for groups that are absent. With no message at all, the match is the message."""
    groups = match.groupdict()
    return Finding(
        file=groups.get("file") or None,
        line=_number(groups.get("line")),
        column=_number(groups.get("column")),
        rule=groups.get("rule") or rule,
        message=(groups.get("message") or message or match[0]).strip(),
    )


def _number(digits: str | None) -> int | None:
    return int(digits) if digits and re.fullmatch(r"\s*[0-9]{1,10}\s*", digits) else None
