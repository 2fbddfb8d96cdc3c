"""pytest, once for each affected project, judged by what a small plugin reports."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.catalog import Builtin, DetectionRule, Kind, Reads, mention
from sensorgate.catalog.builtin import SuiteListing
from sensorgate.catalog.python import testing
from sensorgate.catalog.python.common import (
    LOCK_FILES,
    TEST_FILES,
)
from sensorgate.model import scope
from sensorgate.model.verdict import Unreadable, Verdict
from sensorgate.policy import command

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext

_CONFIGS = ("{,.}pytest.{ini,toml}",)


def check(context: "JobContext") -> Verdict:
    return testing.check(context, _run, TEST_FILES)


def _run(context: "JobContext") -> Verdict:
    from sensorgate.catalog.python.injection import PACKAGE
    from sensorgate.catalog.python.testing.run import run_tests

    others = scope.project_folders(context.sensor, context.tree.state) - {context.job.folder}
    nested = sorted(paths.relative(f, context.job.folder) for f in others if paths.within(f, context.job.folder))
    # These come last so that they outrank the policy's and the project's own.
    flags = (
        *("-p", f"{PACKAGE}.pytest_plugin"),
        f"--override-ini=cache_dir={context.temp / 'cache'}",
        "--continue-on-collection-errors",
        *(f"--ignore={command.as_argument(folder)}" for folder in nested),
        # What `testpaths` names is collected even from an ignored folder.
        *(f"--deselect={folder}/" for folder in nested),
    )
    return run_tests(context, "pytest", [*context.sensor.command, *flags], TEST_FILES)


def _list_tests(context: "JobContext") -> SuiteListing | Unreadable:
    from sensorgate.catalog.python.testing.listing import list_tests

    return list_tests(context, check, TEST_FILES)


BUILTIN = Builtin(
    summary="Run each affected Python project's tests with pytest",
    defaults={"command": ["pytest"], **testing.DEFAULTS},
    kind=Kind.TEST_RUNNER,
    runner=replace(testing.runner(TEST_FILES), list_tests=_list_tests),
    config_files=_CONFIGS,
    config_sections={"pyproject.toml": ("tool.pytest",), "setup.cfg": ("tool:pytest",), "tox.ini": ("pytest",)},
    other_inputs=("conftest.py", *LOCK_FILES),
    detection=DetectionRule(
        subjects=TEST_FILES,
        configs=(*_CONFIGS, "conftest.py"),
        mention_pattern=mention(r"pytest(?:-[\w-]+)?"),
        on_if_installed=True,
        tests=True,
    ),
    check=check,
    reads=Reads.TREE,
    tool="pytest",
    # pytest 6 would load conftest.py even for this.
    version_arguments=("--version", "--noconftest"),
    install="pip install pytest",
)
