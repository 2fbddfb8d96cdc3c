"""What Python's test runners share: running one with the gate's reporter inside it, and judging what it reports."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sensorgate.catalog import TestRunner

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext

_SUPPORT_FILES = (
    "**/{test,tests,__snapshots__,testdata}/**",
    "{conftest,sitecustomize,usercustomize}.py",
    "*.ambr",
)
_MISSING_NAME = (
    r"\b(?:ModuleNotFoundError|ImportError|NameError)\b"
    r"|\bAttributeError: (?!'NoneType').* (?:no|not have the) attribute"
)


def runner(test_files: tuple[str, ...]) -> TestRunner:
    return TestRunner(
        test_files=test_files, support_files=_SUPPORT_FILES, named_support=_named_support, missing_name=_MISSING_NAME
    )


def _named_support(context: "JobContext") -> Iterable[str]:
    from sensorgate.catalog.python.testing.support import named_support

    return named_support(context)
