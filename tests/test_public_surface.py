"""What was released stays: commands, flags, exit codes, JSON fields, routes, schemas and the Python API."""

import inspect

import sensorgate
from support import surface
from support.kit import PROJECT


def test_nothing_that_was_released_is_removed_or_renamed(tmp_path):
    released = {fact for file in PROJECT.glob("tests/fixtures/surface/*.txt") for fact in file.read_text().splitlines()}
    assert "command run --execution: takes a value" in released
    assert sorted(released.difference(surface.facts(tmp_path.resolve()))) == []


def test_run_stage_takes_its_later_arguments_by_keyword_and_needs_none():
    parameters = inspect.signature(sensorgate.run_stage).parameters
    later = {"staged": False, "commit": None, "fail_fast": False, "repository": None, "require": None}
    assert {name: parameters[name].default for name in later} == later
    assert {parameters[name].kind for name in later} == {inspect.Parameter.KEYWORD_ONLY}
