"""Reading pytest's account of a failure: where it was, what it was, and whether it only wanted a package."""

import re
from typing import TYPE_CHECKING

from sensorgate.basics import paths
from sensorgate.model.verdict import Finding
from sensorgate.parsers import junit

if TYPE_CHECKING:
    from sensorgate.catalog.context import JobContext

_PLACE = re.compile(r'^(?:E? +File "(.+?)", line (\d+)|(\S.*?\.py):(\d+)(?::|$))', re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:E   )?((?:\w+\.)*\w*(?:Error|Exception|Warning|Exit)\b(?::.*)?)$", re.MULTILINE)
_NO_MODULE = re.compile(
    r"""(?:failed on \w+ with ")?(?:ModuleNotFoundError|(?:ImportError|ERROR): Error importing plugin "[\w.]+")"""
    r": No module named '([\w.]+)'"
)
_NO_FIXTURE = re.compile(r"^E +(fixture '(\w+)' not found)", re.MULTILINE)
# Any other unknown fixture is taken for a slip in the tests.
_PLUGIN_FIXTURES = {
    "aiohttp_client": "pytest-aiohttp",
    "anyio_backend": "anyio",
    "benchmark": "pytest-benchmark",
    "django_db_setup": "pytest-django",
    "django_user_model": "pytest-django",
    "event_loop": "pytest-asyncio",
    "freezer": "pytest-freezer",
    "httpserver": "pytest-httpserver",
    "httpx_mock": "pytest-httpx",
    "mocker": "pytest-mock",
    "qtbot": "pytest-qt",
    "requests_mock": "requests-mock",
    "respx_mock": "respx",
    "transactional_db": "pytest-django",
    "worker_id": "pytest-xdist",
}


def is_collection(case: junit.Case) -> bool:
    return case.message == "collection failure"


def finding(context: "JobContext", case: junit.Case) -> Finding:
    """The rule is the id by which pytest can be asked for the test."""
    file = _from_rootdir(context, case.file)
    if is_collection(case):
        return crash(context, case.text, case.file or case.name, file)
    # The report counts lines from 0, and gives the test's first line instead of the one that failed.
    line = next((line for path, line in reversed(_places(context, case.text)) if path == file), (case.line or 0) + 1)
    unknown_fixture = _NO_FIXTURE.search(case.text)
    return Finding(
        file=file and str(context.tree.root / file),
        line=line,
        rule=_node_id(case),
        message=unknown_fixture[1] if unknown_fixture else junit.finding(case).message,
    )


def crash(context: "JobContext", traceback: str, rule: str, fallback: str | None = None) -> Finding:
    """A module that could not be imported, blamed on the last line of the workspace's code that was reached."""
    places = _places(context, traceback)
    file, line = places[-1] if places else (fallback, None)
    said = _EXCEPTION.findall(traceback) or traceback.strip().splitlines() or ["could not be collected"]
    return Finding(file=file and str(context.tree.root / file), line=line, rule=rule, message=junit.stable(said[-1]))


def wanted_module(message: str) -> str | None:
    found = _NO_MODULE.match(message)
    return found and found[1]


def wanted_plugin(message: str) -> str | None:
    if "async def functions are not natively supported" in message:
        return "a plugin for async tests"
    fixture = re.fullmatch(r"fixture '(\w+)' not found", message)
    return fixture and _PLUGIN_FIXTURES.get(fixture[1])


def _places(context: "JobContext", traceback: str) -> list[tuple[str, int]]:
    named = ((context.locate(a or b), int(m or n)) for a, m, b, n in _PLACE.findall(traceback))
    return [(path, line) for path, line in named if path in context.tree.state.files]


def _from_rootdir(context: "JobContext", file: str | None) -> str | None:
    """pytest's rootdir is above the project when that is where its config is."""
    folders = paths.self_and_ancestors(context.job.folder) if file else ()
    guesses = (context.locate(f"{context.tree.root / folder}/{file}") for folder in folders)
    return next((guess for guess in guesses if guess in context.tree.state.files), None)


def _node_id(case: junit.Case) -> str:
    module = (case.file or "").removesuffix(".py").replace("/", ".")
    if not (case.file and f"{case.classname}.".startswith(f"{module}.")):
        return case.id
    return "::".join(filter(None, (case.file, *case.classname.removeprefix(module).split("."), case.name)))
