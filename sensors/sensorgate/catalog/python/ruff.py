"""`ruff check`, with its fixes and its cache turned off."""

from typing import TYPE_CHECKING

from sensorgate.catalog import Builtin, DetectionRule, Kind, Reads, mention
from sensorgate.catalog.python.common import DETECTED_BY
from sensorgate.model.verdict import Verdict

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext

MATCHES = "*.{py,pyi,ipynb}"
CONFIGS = ("ruff.toml", ".ruff.toml")
SECTIONS = {"pyproject.toml": ("tool.ruff",)}
EXTENDED = ("*.toml",)
"""What a config's `extend`, or `--config`, may name."""


def check(context: "JobContext") -> Verdict:
    from sensorgate.catalog.python import ruff_run

    return ruff_run.check(context, ("--output-format=json", "--no-fix", "--no-fix-only"), ruff_run.lint_findings)


BUILTIN = Builtin(
    summary="Lint Python with ruff",
    defaults={"command": ["ruff", "check", "{files}"], "matches": MATCHES},
    kind=Kind.LINTER,
    config_files=CONFIGS,
    config_sections=SECTIONS,
    detection=DetectionRule(subjects=DETECTED_BY, mention_pattern=mention("ruff(?:-check)?"), on_if_installed=True),
    check=check,
    # Import sorting looks at which paths exist.
    reads=Reads.LAYOUT,
    also_reads=EXTENDED,
    tool="ruff",
)
