"""mypy, once for each affected project, so that an edit is judged together with the code that uses it."""

from typing import TYPE_CHECKING

from sensorgate.catalog import Builtin, Reads
from sensorgate.catalog.python.common import LOCK_FILES, MYPY_CONFIGS, PROJECT_FILES
from sensorgate.model.verdict import Verdict

if TYPE_CHECKING:
    from sensorgate.execution.job_context import JobContext


def check(context: "JobContext") -> Verdict:
    from sensorgate.catalog.python.mypy import verdict

    return verdict.check(context)


BUILTIN = Builtin(
    summary="Type-check each affected Python project with mypy",
    defaults={
        "command": ["mypy"],
        "matches": "*.{py,pyi}",
        "project_config": [*PROJECT_FILES, "mypy.ini", ".mypy.ini"],
    },
    configs=(*MYPY_CONFIGS, *LOCK_FILES),
    check=check,
    reads=Reads.PROJECT,
    tool="mypy",
)
