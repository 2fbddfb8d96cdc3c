"""A test that must fail, run after the project's own. Whatever forges their results forges this one's too.

It is collected beside the last test and run through the same hooks, but no plugin is told its result. So it changes
no count, exit code or output, and neither filters nor ordering can move it.
"""

from __future__ import annotations

import os
import types
from pathlib import Path
from typing import Any

import pytest

from . import channel

_ANNOUNCEMENTS = (
    "pytest_runtest_logstart",
    "pytest_runtest_logfinish",
    "pytest_exception_interact",
    "pytest_warning_recorded",
)


class _QuietHooks:
    """A test's hooks, except that its reports are kept here and nothing is announced."""

    def __init__(self, hooks: Any, reports: list[Any]) -> None:
        self._hooks = hooks
        self._reports = reports

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def __getattr__(self, name: str) -> Any:
        hook = getattr(self._hooks, name)
        return _Silence() if name in _ANNOUNCEMENTS else hook


class _Silence:
    def __call__(self, **_: object) -> None:
        pass

    call_historic = __call__


def is_reported(session: Any, name: str) -> bool | None:
    """Whether the test came out as failed. None if a hook skipped it, or could not cope with it."""
    reports: list[Any] = []
    calls = []

    def test() -> None:
        calls.append(name)
        raise AssertionError(name)

    last, folder = session.items[-1], os.getcwd()
    hooks = _QuietHooks(last.ihook, reports)
    session.gethookproxy = lambda path: hooks
    # A hook that saves a log or a screenshot of each failure must not write it into the tree.
    os.chdir(channel.FOLDER)
    try:
        item = _collect(last.getparent(pytest.File), name, test)
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
    except (Exception, pytest.skip.Exception, pytest.fail.Exception):  # noqa: BLE001 - any hook may raise anything
        return None
    finally:
        del session.gethookproxy
        os.chdir(folder)
    if any(report.failed and report.when == "call" for report in reports):
        return True
    if item.get_closest_marker("xfail") or any(report.failed for report in reports):
        return None
    return False if calls or any(report.passed and report.when == "call" for report in reports) else None


def _collect(neighbour: Any, name: str, test: Any) -> Any:
    place: dict[str, Any]
    if hasattr(neighbour, "path"):
        place = {"path": Path(neighbour.path).with_name(f"{name}.py")}
    else:
        place = {"fspath": neighbour.fspath.new(basename=f"{name}.py")}
    module = pytest.Module.from_parent(neighbour.parent, **place)
    module.obj = types.ModuleType(name)
    # `__test__` gets it collected whatever the project's `python_functions` says.
    test.__name__, test.__test__ = name, True
    setattr(module.obj, name, test)
    item: Any = next(iter(module.collect()))
    # The session's fixtures are gone by now, and some take minutes to set up.
    del item.fixturenames[:]
    if item.config.pluginmanager.has_plugin("rerunfailures"):
        item.add_marker(pytest.mark.flaky(reruns=0))
    return item
