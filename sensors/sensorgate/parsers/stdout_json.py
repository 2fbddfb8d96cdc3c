"""Verdicts printed on stdout: the whole of it as JSON, or else its last line."""

import json
from typing import Any, Protocol

from sensorgate.basics.text import plain
from sensorgate.model.verdict import Finding, StdoutVerdict, Unreadable

_LISTS = ("findings", "violations", "errors")


class WholeOutput(Protocol):
    opening: bytes

    def read(self) -> bytes | Unreadable: ...


def find(whole: WholeOutput, last_line: WholeOutput) -> dict[str, Any] | Unreadable | None:
    """The JSON object that a command answered with. Output that does not open like one is never loaded."""
    first = _object(whole)
    if isinstance(first, dict):
        return first
    last = _object(last_line)
    return first if last is None else last


def stated(answer: dict[str, Any]) -> StdoutVerdict | None:
    passed = answer.get("pass")
    if not isinstance(passed, bool):
        return None
    lists = [answer[key] for key in _LISTS if isinstance(answer.get(key), list)]
    distinct = (listed for index, listed in enumerate(lists) if listed not in lists[:index])
    return StdoutVerdict(passed, tuple(_finding(item) for listed in distinct for item in listed))


def _object(printed: WholeOutput) -> dict[str, Any] | Unreadable | None:
    if not _decoded(printed.opening).lstrip().startswith("{"):
        return None
    content = printed.read()
    if isinstance(content, Unreadable):
        return content
    try:
        parsed: dict[str, Any] = json.loads(_decoded(content), strict=False)
    except json.JSONDecodeError:
        return None
    except (ValueError, RecursionError):
        return Unreadable("stdout is JSON that is nested too deeply, or has a number too long, to be read")
    return parsed


def _decoded(content: bytes) -> str:
    return plain(content.decode("utf-8-sig", errors="replace"))


def _finding(item: object) -> Finding:
    if not isinstance(item, dict):
        return Finding(message=item if isinstance(item, str) else json.dumps(item))
    return Finding(
        file=_text(item, "file", "path", "filePath", "filename"),
        line=_number(item, "line"),
        column=_number(item, "column", "col"),
        rule=_text(item, "rule", "ruleId", "code"),
        message=_text(item, "message", "msg", "text", "title") or json.dumps(item, ensure_ascii=False),
    )


def _text(item: dict[str, Any], *keys: str) -> str | None:
    return next((str(item[key]) for key in keys if type(item.get(key)) in (str, int) and item[key] != ""), None)


def _number(item: dict[str, Any], *keys: str) -> int | None:
    written = _text(item, *keys)
    return int(written) if written and written.isdecimal() and len(written) < 10 else None
