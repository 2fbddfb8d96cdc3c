"""The policy that `sensorgate init` writes, and that `run` uses where there is none."""

import json
from collections.abc import Iterator

from sensorgate.basics.errors import UsageError
from sensorgate.basics.text import clean, plain
from sensorgate.detect.choose import Choice, Detected, Setting
from sensorgate.policy.types import POLICY_FILE

_HEADER = """\
# The gate for this workspace. `sensorgate plan` shows what would run; `sensorgate sensors` lists the built-ins.
# With new_only, findings that the base already had do not count. Add it to a test runner whose suite is red today.
"""
_INTEGRITY = """\
# Reports what weakens a check: new suppressions, skipped or deleted tests, edited tool configs.
[sensors.integrity]
use = "integrity"
severity = "advisory"
"""
_EXAMPLE = '[sensors.tests]\ncommand = ["make", "test"]'


def policy_text(detected: Detected) -> str:
    if not detected.chosen:
        ways = "".join(f"{gap}.\n" for gap in gaps(detected))
        raise UsageError(
            f"no sensors: there is no {POLICY_FILE}, and nothing was detected that a built-in could gate.\n"
            f"{ways}`sensorgate sensors` lists the built-ins. Any command will do too, in {POLICY_FILE}:\n{_EXAMPLE}"
        )
    remarks = "".join(f"# {gap}.\n" for gap in gaps(detected))
    return "\n".join([_HEADER + remarks, *map(_table, detected.chosen), _INTEGRITY])


def gaps(detected: Detected) -> Iterator[str]:
    """What the policy leaves unchecked."""
    if detected.not_installed:
        yield f"Left out, as neither configured nor installed: {', '.join(detected.not_installed)}"
    if detected.unsupported:
        yield f"Not run, as each needs a sensor with a command of its own: {', '.join(detected.unsupported)}"


def _table(choice: Choice) -> str:
    keys = "".join(f"{key} = {_toml(value)}\n" for key, value in choice.keys.items())
    why = " ".join(plain(choice.why).split())
    return f'# Chosen because {why}.\n[sensors.{choice.use}]\nuse = "{choice.use}"\n{keys}'


def _toml(value: Setting | str) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    # TOML cannot spell a byte that is not UTF-8, so in a glob any one character stands for it.
    return clean(json.dumps(value, ensure_ascii=False)).replace("\ufffd", "?").replace("\x7f", "\\u007f")
