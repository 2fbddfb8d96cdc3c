"""The policy that `sensorgate init` writes, and that `run` uses where there is none."""

import json
from collections.abc import Iterator

from sensorgate.basics.errors import UsageError
from sensorgate.basics.text import abbreviated_list, clean, plain
from sensorgate.detect.choice import ChosenSensor, Detected
from sensorgate.policy.types import POLICY_FILE

_HEADER = """\
# The gate for this workspace. `sensorgate doctor` tries each sensor; `sensorgate plan` shows what would run.
# With new_only, findings that the base already had do not count. Add it to a test runner whose suite is red today.
"""
_INTEGRITY = """\
# Reports what weakens a check: new suppressions, skipped or deleted tests, edited tool configs.
[sensors.integrity]
use = "integrity"
severity = "advisory"
"""
_COVERAGE = "# min_changed_coverage = 80  # the percentage of the changed lines that the tests must run\n"
_EXAMPLE = '[sensors.tests]\ncommand = ["make", "test"]'


def policy_text(detected: Detected) -> str:
    if not detected.chosen:
        ways = "".join(f"{gap}.\n" for gap in gaps(detected))
        raise UsageError(
            f"no sensors: there is no {POLICY_FILE}, and nothing was detected that a built-in could gate.\n"
            f"{ways}`sensorgate sensors` lists the built-ins. Any command will do too, in {POLICY_FILE}:\n{_EXAMPLE}"
        )
    remarks = "".join(_comment(gap) for gap in gaps(detected))
    return "\n".join([_HEADER + remarks, *map(_table, detected.chosen), _INTEGRITY])


def gaps(detected: Detected) -> Iterator[str]:
    """What the policy leaves unchecked."""
    if detected.not_installed:
        yield f"Left out, as neither configured nor installed: {', '.join(detected.not_installed)}"
    if detected.not_run:
        labels = list(dict.fromkeys(call.label for call in detected.not_run))
        yield f"Not run, as each needs a sensor with a command of its own: {abbreviated_list(labels)}"


def guesses(detected: Detected) -> Iterator[str]:
    if guessed := [choice.name for choice in detected.chosen if choice.command_from is None]:
        yield f"Guessed, as the project has no plain command for it: {', '.join(guessed)}"


def _table(choice: ChosenSensor) -> str:
    keys = "".join(f"{key} = {_toml(value)}\n" for key, value in choice.keys.items())
    command = f"Its command is that of {choice.command_from}" if choice.command_from else "Its command is a guess"
    offer = _COVERAGE if choice.offers_coverage else ""
    return f"{_comment(f'Chosen because {choice.why}. {command}')}[sensors.{choice.name}]\n{keys}{offer}"


def _comment(sentence: str) -> str:
    return f"# {' '.join(plain(sentence).split())}.\n"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    # TOML cannot spell a byte that is not UTF-8, so in a glob any one character stands for it.
    return clean(json.dumps(value, ensure_ascii=False)).replace("\ufffd", "?").replace("\x7f", "\\u007f")
