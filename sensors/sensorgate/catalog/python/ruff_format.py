"""`ruff format --check`: a file that would be rewritten is a finding."""

from typing import TYPE_CHECKING

from sensorgate.catalog import Builtin, DetectionRule, Kind, Reads
from sensorgate.catalog.python.common import DETECTED_BY
from sensorgate.catalog.python.ruff import CONFIGS, EXTENDED, MATCHES, SECTIONS
from sensorgate.model.verdict import Verdict

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext


def check(context: "JobContext") -> Verdict:
    from sensorgate.catalog.python import ruff_run

    # A ruff whose formatter has no JSON would refuse the flag. It ignores the variable, and prints prose.
    return ruff_run.check(context, ("--check",), ruff_run.format_findings, {"RUFF_OUTPUT_FORMAT": "json"})


BUILTIN = Builtin(
    summary="Check that Python is formatted as ruff would format it",
    defaults={"command": ["ruff", "format", "--check", "{files}"], "matches": MATCHES},
    kind=Kind.FORMATTER,
    config_files=CONFIGS,
    config_sections=SECTIONS,
    detection=DetectionRule(
        subjects=DETECTED_BY,
        configs=(),
        mention_pattern=r'\bruff[ .-]format\b|^\[format\]|"ruff", "format"',
        also_in=CONFIGS,
    ),
    check=check,
    reads=Reads.FILE,
    also_reads=EXTENDED,
    tool="ruff",
)
