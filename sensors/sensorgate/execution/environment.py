"""The variables that a sensor's processes get."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from sensorgate.catalog import ECOSYSTEMS
from sensorgate.policy.types import Sensor

_ALLOWED = frozenset(
    "PATH HOME USER LOGNAME SHELL LANG LANGUAGE TZ TMPDIR TMP TEMP CI LD_LIBRARY_PATH "
    "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME SSL_CERT_FILE SSL_CERT_DIR".split()
).union(ECOSYSTEMS.variables)
# These hold credentials or redirect git, so only a pattern that spells out the prefix lets one through.
_GUARDED = ("AWS_", "GIT_")


def declared(sensor: Sensor, environ: Mapping[str, str]) -> dict[str, str]:
    """What the policy sets or lets through."""
    passed = {name: value for name, value in environ.items() if any(_lets(p, name) for p in sensor.pass_env)}
    return passed | sensor.env


def variables(sensor: Sensor, environ: Mapping[str, str]) -> dict[str, str]:
    allowed = {name: value for name, value in environ.items() if name in _ALLOWED or name.startswith("LC_")}
    return allowed | declared(sensor, environ)


def _lets(pattern: str, name: str) -> bool:
    return fnmatchcase(name, pattern) and (not name.startswith(_GUARDED) or pattern.startswith(_GUARDED))
