"""The comments that turn off the rules of JavaScript's tools."""

from sensorgate.catalog.integrity.directives import Directive
from sensorgate.catalog.integrity.facts import Reach

# These tools read a directive only at the start of a comment.
_OPENING = r"\A/[/*][/*\s]*+"
_RULES = r"(?![\w-])\s*([@\w][@\w/-]*(?:\s*,\s*[@\w][@\w/-]*)*)?"
DIRECTIVES = (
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
