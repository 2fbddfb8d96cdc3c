"""basedpyright, which behaves as Pyright does and also has a baseline."""

from sensorgate.catalog import DetectionRule, mention
from sensorgate.catalog.python.pyright import checker

BUILTIN = checker(
    "basedpyright",
    DetectionRule(subjects=("*.{py,pyi}",), configs=(), mention_pattern=mention("basedpyright")),
    # It would otherwise rewrite the baseline whenever an old error is gone.
    flags=("--baselinemode=discard",),
    ignore_files=("**/.basedpyright/baseline.json",),
)
