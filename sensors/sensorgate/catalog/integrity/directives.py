"""The comments with which each tool can be told to look away."""

import re
from collections.abc import Iterator, Sequence

from sensorgate.basics.serialization import Value
from sensorgate.basics.text import head
from sensorgate.catalog.integrity.facts import EVERY_RULE, Reach, Script, Suppression

_CODE = re.compile(r"\S")
_ANCHOR_CHARS = 300


class Directive(Value, frozen=True):
    tool: str
    reach: Reach
    pattern: str
    """Its group, if it has one, holds the rules that it is limited to."""
    until: str | None = None
    """What ends a block. A block that nothing ends reaches as far as a directive for the whole file."""


_NOQA = r"(?i:noqa)\b(?::\s?\s*([A-Z]+[0-9]+(?:[,\s]+[A-Z]+[0-9]+)*))?"
_BRACKETED = r"\b(?:\s*\[([^\]#]*)\])?"
PYTHON = (
    Directive("noqa", Reach.LINE, rf"#\s*{_NOQA}"),
    Directive("noqa", Reach.FILE, rf"#\s*(?i:ruff|flake8)\s*[:=]\s*{_NOQA}"),
    Directive("noqa", Reach.LINE, rf"#\s*ruff:\s*ignore{_BRACKETED}"),
    Directive("noqa", Reach.FILE, rf"#\s*ruff:\s*file-ignore{_BRACKETED}"),
    Directive("noqa", Reach.BLOCK, rf"#\s*ruff:\s*disable{_BRACKETED}", r"#\s*ruff:\s*enable"),
    Directive("types", Reach.LINE, rf"#\s*type:\s*ignore{_BRACKETED}"),
    Directive("types", Reach.FILE, r"#\s*mypy:\s*ignore[-_]errors\b(?!\s*=\s*[Ff]alse)"),
    Directive("types", Reach.FILE, r"#\s*mypy:\s*disable[-_]error[-_]code\s*=\s*([^#]*)"),
    Directive("mypy", Reach.FILE, r"#\s*mypy:\s*(?=[^#]*(?:\b(?:allow|no|ignore)[-_](?!errors)|=\s*[Ff]alse))([^#]*)"),
    Directive("pyright", Reach.LINE, rf"#\s*(?:pyright|ty|pyrefly):\s*ignore{_BRACKETED}"),
    Directive("pyright", Reach.FILE, r"#\s*pyright:\s*(?=basic|[^#]*=\s*(?:false|none))([^#]*)"),
    Directive("pylint", Reach.LINE, r"#\s*pylint:\s*disable(?:-next)?\s*=\s*([\w-]+(?:\s*,\s*[\w-]+)*)"),
    Directive("pylint", Reach.FILE, r"#\s*pylint:\s*skip-file"),
    Directive("bandit", Reach.LINE, r"#\s*nosec\b:?\s*(B\d+(?:[,\s]+B\d+)*)?"),
    Directive("semgrep", Reach.LINE, r"#\s*nosemgrep\b(?::\s*([\w.-]+(?:\s*,\s*[\w.-]+)*))?"),
    Directive("coverage", Reach.LINE, r"#\s*(?i:pragma[:\s]?\s*no\s*(cover|branch))"),
    Directive("format", Reach.LINE, r"#\s*fmt:\s*skip\b"),
    Directive("format", Reach.BLOCK, r"#\s*(?:fmt:\s*off|yapf:\s*disable)\b", r"#\s*(?:fmt:\s*on|yapf:\s*enable)\b"),
    Directive("isort", Reach.LINE, r"#\s*(?:ruff:\s*)?isort:\s*skip\b"),
    Directive("isort", Reach.BLOCK, r"#\s*(?:ruff:\s*)?isort:\s*off\b", r"isort:\s*on\b"),
    Directive("isort", Reach.FILE, r"#\s*(?:ruff:\s*)?isort:\s*skip_file\b"),
)

# These tools read a directive only at the start of a comment.
_OPENING = r"\A/[/*][/*\s]*+"
_RULES = r"(?![\w-])\s*([@\w][@\w/-]*(?:\s*,\s*[@\w][@\w/-]*)*)?"
JAVASCRIPT = (
    Directive("lint", Reach.LINE, rf"{_OPENING}(?:es|ox)lint-disable(?:-next)?-line{_RULES}"),
    Directive("lint", Reach.BLOCK, rf"{_OPENING}(?:es|ox)lint-disable{_RULES}", rf"{_OPENING}(?:es|ox)lint-enable"),
    Directive("lint settings", Reach.FILE, rf"""{_OPENING}eslint\s(?=.*:[\s\["']*(?:off|warn|0|1)\b)([^*]*)"""),
    Directive("types", Reach.LINE, rf"{_OPENING}@ts-ignore"),
    # It fails once the error is gone, so it is narrower than `@ts-ignore`.
    Directive("types", Reach.LINE, rf"{_OPENING}@ts-(expect-error)"),
    Directive("types", Reach.FILE, rf"{_OPENING}@ts-nocheck\b"),
    Directive("biome", Reach.LINE, rf"{_OPENING}biome-ignore{_RULES}"),
    Directive("biome", Reach.BLOCK, rf"{_OPENING}biome-ignore-(?:start|all){_RULES}", "biome-ignore-end"),
    Directive("tslint", Reach.LINE, rf"{_OPENING}tslint:disable(?:-next)?-line:?{_RULES}"),
    Directive("tslint", Reach.BLOCK, rf"{_OPENING}tslint:disable(?!-):?{_RULES}", "tslint:enable"),
    Directive("semgrep", Reach.LINE, rf"{_OPENING}nosemgrep\b(?::{_RULES})?"),
    Directive("format", Reach.LINE, rf"{_OPENING}(?:prettier|oxfmt)-ignore\b"),
    Directive("coverage", Reach.LINE, rf"{_OPENING}(?:istanbul|[cv]8|node:coverage) ignore (?:next|if|else)\b"),
    Directive("coverage", Reach.FILE, rf"{_OPENING}(?:istanbul|[cv]8) ignore file\b"),
    Directive(
        "coverage",
        Reach.BLOCK,
        rf"{_OPENING}(?:(?:istanbul|[cv]8) ignore start|node:coverage disable)\b",
        "ignore (?:stop|end)|node:coverage enable",
    ),
)


def suppressions(script: Script, directives: Sequence[Directive]) -> Iterator[Suppression]:
    any_of = re.compile("|".join(part for d in directives for part in (d.pattern, d.until) if part))
    comments = [(start, end, text) for start, end in script.comments if any_of.search(text := script.text[start:end])]
    last_ends = {
        until: max((start for start, _, text in comments if re.search(until, text)), default=-1)
        for until in (directive.until for directive in directives)
        if until
    }
    first_code = _CODE.search(script.code)
    for start, end, text in comments:
        line, anchor, comment = script.line(start), _anchor(script, start, end), head(" ".join(text.split()), 200)
        # mypy reads `# type: ignore` above all the code as meant for the whole module.
        on_top = text.startswith("#") and first_code and start < first_code.start()
        for directive in directives:
            unended = directive.until and start > last_ends[directive.until]
            reach = Reach.FILE if unended or (on_top and directive.tool == "types") else directive.reach
            for rule in dict.fromkeys(_rules(directive, text)):
                yield Suppression(
                    file=script.path,
                    line=line,
                    tool=directive.tool,
                    rule=rule,
                    reach=reach,
                    anchor=anchor,
                    comment=comment,
                )


def _rules(directive: Directive, comment: str) -> Iterator[str]:
    for found in re.finditer(directive.pattern, comment):
        yield from re.findall(r"""[^\s,"']+""", found[1] if found.lastindex else "") or [EVERY_RULE]


def _anchor(script: Script, start: int, end: int) -> str:
    opening = max(script.line_starts[script.line(start) - 1], start - _ANCHOR_CHARS)
    if script.code[opening:start].strip(" \t{"):
        return script.gist(opening, start)
    following = script.text[end : end + _ANCHOR_CHARS].partition("\n")[2].lstrip()
    return "".join(following.partition("\n")[0].split())
