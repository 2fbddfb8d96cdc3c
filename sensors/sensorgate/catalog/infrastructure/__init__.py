"""Templates, workflows and other files that describe infrastructure."""

from sensorgate.catalog.ecosystem import Ecosystem


class Infrastructure(Ecosystem):
    builtins = {"cfn-lint": "cfn_lint"}


ECOSYSTEM = Infrastructure()
