"""Telling JavaScript's code from its comments, strings, templates and regular expressions."""

import re

from sensorgate.catalog.integrity.facts import Script

# A quote straight after a letter is an apostrophe in JSX text.
_TOKEN = re.compile(
    r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
    r"""|(?P<string>"(?:[^"\\\n]++|\\.)*+"?|(?<!\w)'(?:[^'\\\n]++|\\.)*+'?)"""
    r"|[`{}/]",
    re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.?|\$(?!\{))*+", re.DOTALL)
_EXPRESSION = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/")
_BEFORE_EXPRESSION = re.compile(r"(?:^|[(,=:\[!&|?;{]|=>|\b(?:return|typeof|case))\s*\Z")


def scan(path: str, text: str) -> Script:
    pieces: list[str] = []
    comments = []
    copied = position = 0
    in_template: list[bool] = []

    def blank(start: int, end: int) -> None:
        nonlocal copied
        pieces.extend((text[copied:start], " " * (end - start)))
        copied = end

    while token := _TOKEN.search(text, position):
        start, position = token.span()
        if token["comment"]:
            comments.append(token.span())
            blank(start, position)
        elif token["string"]:
            blank(start + 1, position)
        elif token[0] == "/":
            possible = _BEFORE_EXPRESSION.search(text, max(0, start - 40), start)
            if possible and (expression := _EXPRESSION.match(text, start)):
                position = expression.end()
                blank(start + 1, position)
        elif token[0] == "{":
            in_template.append(False)
        elif token[0] == "`" or (in_template and in_template.pop()):
            words = _TEMPLATE_TEXT.match(text, position)
            assert words
            blank(*words.span())
            opens = text.startswith("${", words.end())
            in_template += [True] if opens else []
            position = words.end() + (2 if opens else 1)
    return Script(path, text, "".join((*pieces, text[copied:])), comments)
