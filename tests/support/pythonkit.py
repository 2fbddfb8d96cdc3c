"""Asking a Python test runner for what only the engine asks: chosen tests, a planted failure, a profile."""

from unittest import mock

from msgspec.structs import replace

from sensorgate.catalog.python.testing import run
from sensorgate.model.verdict import TestId

# Loading this environment's plugins would take longer than the tests.
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


class _Asked:
    """A job's context, with some of its answers replaced."""

    def __init__(self, context, **answers):
        vars(self).update(answers, _context=context)

    def __getattr__(self, name):
        return getattr(self._context, name)


def ask(ws, files, *, use="pytest", tests=None, planted=None, coverage=None, **keys):
    """The built-in's own verdict on a workspace of these files. A test is written `file` or `file::name`."""
    verdicts = []
    run_tests = run.run_tests

    def intercept(context, *args):
        if not verdicts:
            chosen = tests and tuple(TestId(*test.split("::", 1)) for test in tests)
            job = replace(context.job, tests=chosen)
            verdicts.append(run_tests(_Asked(context, job=job, planted_test=planted, coverage_file=coverage), *args))
        return verdicts[0]

    ws.table("sensors.s", use=use, **{"env": NO_PLUGINS, **keys})
    ws.branch_off(files)
    with mock.patch.object(run, "run_tests", intercept):
        ws.run("--all")
    return verdicts[0]


def statuses(verdict):
    return ["::".join(filter(None, (case.id.file, case.id.name))) + f" {case.status}" for case in verdict.cases]
