"""How Python reports an uncaught exception."""

import re

# A test runner prints tracebacks too, but only that of an uncaught exception starts in a module's own code.
_UNCAUGHT = re.compile(r'Traceback \(most recent call last\):\n  File ".*", line \d+, in <module>\n(?: .*\n)*+(.+)')
# A program that does not compile has no traceback.
_NOT_COMPILED = re.compile(
    r'^  File ".*", line \d+\n(?: .*\n)*+((?:Syntax|Indentation|Tab)Error: .*)\s*\Z', re.MULTILINE
)
# The members of an exception group are drawn in a frame.
_FRAME = re.compile(r"^  (?:\+ Exception Group |\| )", re.MULTILINE)


def uncaught_error(stderr: str) -> str | None:
    report = _FRAME.sub("", stderr)
    last = max(report.rfind("\nTraceback ("), 0)
    found = _UNCAUGHT.search(report, last) or _NOT_COMPILED.search(report)
    if found is None or re.match(r"[\w.]*Assertion\w*(?::|$)", found[1]):
        return None
    return found[1]
