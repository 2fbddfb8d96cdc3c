import json

import pytest

import dev

LOCKED = {"": {}, "node_modules/a": {"version": "1"}, "node_modules/for-mac": {"version": "1", "optional": True}}


@pytest.mark.parametrize(
    ("installed", "current"),
    [
        (None, False),
        ({}, False),
        ({"a": "1"}, True),
        ({"a": "1", "for-mac": "1"}, True),
        ({"a": "2"}, False),
        ({"a": "1", "for-mac": "2"}, False),
        ({"a": "1", "dropped": "1"}, False),
    ],
)
def test_the_npm_tools_are_installed_only_when_missing_or_unlike_the_lock(tmp_path, installed, current):
    (tmp_path / "package-lock.json").write_text(json.dumps({"packages": LOCKED}))
    if installed is not None:
        packages = {f"node_modules/{name}": {"version": version} for name, version in installed.items()}
        (tmp_path / "node_modules").mkdir()
        (tmp_path / "node_modules/.package-lock.json").write_text(json.dumps({"packages": packages}))
    assert dev.npm_tools_are_current(tmp_path) is current
