"""Shell scripts."""

from sensorgate.catalog.ecosystem import Ecosystem


class Shell(Ecosystem):
    builtins = {"shellcheck": "shellcheck", "shfmt": "shfmt"}


ECOSYSTEM = Shell()
