"""`go test`, with Go's own cache of results turned off."""

from typing import TYPE_CHECKING

from sensorgate.catalog import Builtin, DetectionRule, Kind, TestRunner
from sensorgate.catalog.go import TEST_FILES, common
from sensorgate.model.verdict import Verdict

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext


def check(context: "JobContext") -> Verdict:
    from sensorgate.catalog.go.suite import run_tests

    return run_tests(context)


BUILTIN = Builtin(
    summary="Run the tests of each affected Go module",
    kind=Kind.TEST_RUNNER,
    tool="go",
    install=common.INSTALL,
    version_arguments=("version",),
    defaults={"command": ["go", "test", "./..."], "project_config": ["go.mod"]},
    other_inputs=common.MODULE_FILES,
    detection=DetectionRule(subjects=("*.go",), configs=("go.mod",), tests=True),
    runner=TestRunner(
        test_files=TEST_FILES,
        support_files=("**/testdata/**", "**/{testutil,testutils,testhelper,testhelpers}/**"),
        missing_name=r"\bundefined\b|unknown field|no required module provides package|is not in std",
    ),
    check=check,
)
