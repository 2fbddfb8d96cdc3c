"""`select = "affected"`: a pass is reused only where the change cannot reach the test."""

import os
from pathlib import Path

import pytest

from sensorgate.catalog.python.testing import records
from support.kit import needs

pytestmark = needs("pytest")

LIBRARY = """\
import functools
import pathlib

LIMIT = "limit"
_store = {}


def plain():
    return "plain"


def on_import():
    return "on import"


def in_decorated():
    return "in decorated"


@functools.lru_cache(maxsize=None)
def decorated():
    return in_decorated()


def in_stored():
    return "in stored"


def stored():
    if "key" not in _store:
        _store["key"] = in_stored()
    return _store["key"]


def in_child():
    return "in child"


def in_thread():
    return "in thread"


def in_fixture():
    return "in fixture"


def data():
    return pathlib.Path("data.txt").read_text()


def untested():
    return "as text"


IMPORTED = on_import()
"""
# Of each pair of tests, only the first runs the function, and only the second looks at the result.
TESTS = """\
import inspect, os, subprocess, sys, threading
import pytest
import library


@pytest.fixture(scope="session")
def shared():
    return library.in_fixture()


def test_plain(): assert library.plain() == "plain"
def test_constant(): assert library.LIMIT == "limit"
def test_import(): assert library.IMPORTED == "on import"
def test_data(): os.utime("data.txt"); assert library.data() == "data"
def test_variable(): assert os.environ.get("MODE") is None
def test_decorated_first(): library.decorated()
def test_decorated(): assert library.decorated() == "in decorated"
def test_stored_first(): library.stored()
def test_stored(): assert library.stored() == "in stored"
def test_fixture_first(shared): pass
def test_fixture(shared): assert shared == "in fixture"
def test_text_first(): inspect.getsource(library)
def test_text(): assert '"as text"' in inspect.getsource(library)
def test_child(): subprocess.check_call([sys.executable, "-c", "import library as l; assert 'child' in l.in_child()"])


def test_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(library.in_thread()))
    thread.start()
    thread.join()
    assert found == ["in thread"]
"""
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
OTHER = "def test_other():\n    pass\n"


@pytest.fixture
def recorded(ws):
    ws.table("sensors.s", use="pytest", select="affected", pass_env=["MODE"], env=NO_PLUGINS)
    files = {"pytest.ini": "", "library.py": LIBRARY, "data.txt": "data", "test_a.py": TESTS, "test_b.py": OTHER}
    ws.branch_off(files)
    assert ws.run("--all").detail["tests"] == {"executed": 16, "failed": 0, "skipped": 0, "reused": 0}
    return ws


def failed(answer):
    return [rule.partition("::")[2] for _, _, rule in answer.findings]


def counts(answer):
    return answer.code, answer.detail["tests"]["executed"], answer.detail["tests"]["reused"]


@pytest.fixture
def always_traced(monkeypatch):
    """Otherwise it would depend on how long each of these few tests happened to take."""
    monkeypatch.setattr("sensorgate.catalog.python.testing.shortcuts._MOST_UNTRACED_RUNS", 0)


def test_only_what_an_edit_can_reach_runs(recorded, always_traced):
    recorded.write({"library.py": LIBRARY.replace('return "plain"', 'return str("plain")')})
    # The edited function's test, the two that read the source, and the one that starts a process.
    assert counts(recorded.run()) == (0, 4, 12)
    recorded.write({"test_b.py": OTHER + "\n\ndef test_new():\n    pass\n"})
    assert counts(recorded.run()) == (0, 3, 14)


@pytest.mark.parametrize(
    ("word", "test"),
    [
        ("limit", "test_constant"),
        ("on import", "test_import"),
        ("in decorated", "test_decorated"),
        ("in stored", "test_stored"),
        ("in fixture", "test_fixture"),
        ("in child", "test_child"),
        ("in thread", "test_thread"),
        ("as text", "test_text"),
    ],
)
def test_what_a_plain_trace_would_miss_is_caught(recorded, word, test):
    recorded.write({"library.py": LIBRARY.replace(f'"{word}"', '"broken"')})
    assert failed(recorded.run("--fail-fast")) == [test]


def test_a_stored_result_is_followed_after_the_test_that_made_it_has_gone(ws, always_traced):
    ws.table("sensors.s", use="pytest", select="affected", env=NO_PLUGINS, guard="off")
    makes = "import library\n\n\ndef test_makes():\n    library.stored()\n"
    uses = "import library\n\n\ndef test_uses():\n    assert library.stored() == 'in stored'\n"
    ws.branch_off({"pytest.ini": "", "library.py": LIBRARY, "test_a.py": makes, "test_b.py": uses})
    ws.run("--all")
    ws.write({"test_a.py": makes.replace("stored", "plain")})
    assert counts(ws.run()) == (0, 1, 1)
    ws.write({"library.py": LIBRARY.replace('"in stored"', '"broken"')})
    assert failed(ws.run()) == ["test_uses"]


def test_a_test_of_many_calls_is_still_followed_to_all_that_it_reaches(ws):
    ws.table("sensors.s", use="pytest", select="affected", env=NO_PLUGINS)
    busy = "import library\n\n\ndef test_busy():\n    [library.small() for _ in range(30_000)]\n    library.kept()\n"
    uses = "import library\n\n\ndef test_uses():\n    assert library.STORE == [1]\n"
    library = "STORE = []\n\n\ndef small():\n    return 1\n\n\ndef kept():\n    STORE.append(small())\n"
    ws.branch_off({"pytest.ini": "", "library.py": library, "test_a.py": busy, "test_b.py": uses, "test_c.py": OTHER})
    assert ws.run("--all").code == 0
    # That `kept` calls `small` was never noted, since by then `small` had been.
    ws.write({"library.py": library.replace("return 1", "return 2")})
    answer = ws.run()
    assert (failed(answer), counts(answer)) == (["test_uses"], (1, 2, 1))


def test_a_data_file_or_a_variable_runs_everything(recorded):
    recorded.write({"library.py": LIBRARY + "\n"})
    assert failed(recorded.run(env={"MODE": "other"})) == ["test_variable"]
    assert recorded.run().code == 0
    recorded.write({"data.txt": "other"})
    assert failed(recorded.run()) == ["test_data"]


def test_an_old_record_selects_for_every_edit_since_its_own_tree(recorded, monkeypatch):
    monkeypatch.setattr("sensorgate.catalog.python.testing.shortcuts._TRACED_SHARE_OF_SUITE", -1)
    edited = LIBRARY.replace('return "plain"', 'return str("plain")')
    recorded.write({"library.py": edited})
    assert counts(recorded.run()) == (0, 4, 12)
    recorded.write({"test_b.py": OTHER + "\n\ndef test_new():\n    pass\n"})
    assert counts(recorded.run()) == (0, 6, 11)


def test_a_wide_run_leaves_the_record_as_it_was_until_the_fourth(recorded):
    (record,) = recorded.home.glob("tool-caches/*/reach")
    first = record.read_bytes()
    for number in range(3):
        recorded.write({"library.py": f"{LIBRARY}NEW = {number}\n"})
        assert (counts(recorded.run()), record.read_bytes()) == ((0, 16, 0), first)
    recorded.write({"library.py": f"{LIBRARY}NEW = 3\n"})
    assert counts(recorded.run()) == (0, 16, 0)
    recorded.write({"library.py": f"{LIBRARY}NEW = 3\n".replace('return "plain"', 'return "broken"')})
    assert counts(recorded.run()) == (1, 4, 12)


def test_a_damaged_record_is_not_believed(recorded):
    (file,) = recorded.home.glob("tool-caches/*/reach")
    file.write_bytes(file.read_bytes().replace(b"test_other", b"test_OTHER"))
    recorded.write({"library.py": LIBRARY + "\n"})
    assert counts(recorded.run()) == (0, 16, 0)


def test_the_stored_records_open(tmp_path):
    stored = Path(__file__).parents[2] / "fixtures/test-records-1"
    assert records.load(stored / "reach", records.Reach).tests
    assert records.load(stored / "last-run", records.LastRun).seconds
    records.save(tmp_path / "reach", {"schemaVersion": 2, "tests": [["a.py", "test_a", []]]})
    assert records.load(tmp_path / "reach", records.Reach) == records.Reach()


def test_kept_bytecode_never_stands_in_for_an_edited_source(ws, monkeypatch):
    monkeypatch.setattr("sensorgate.catalog.python.testing.bytecode._CLOCK_GRAIN_NS", 0)
    ws.table("sensors.s", use="pytest", env=NO_PLUGINS)
    test = "import library\n\n\ndef test_a():\n    assert library.N == 1\n"
    ws.branch_off({"pytest.ini": "", "library.py": "N = 1\n", "test_a.py": test})
    assert ws.run("--all").code == 0
    assert list(ws.home.glob("tool-caches/*/bytecode/**/library.*.pyc"))
    before = (ws.root / "library.py").stat()
    ws.write({"library.py": "N = 2\n"})
    os.utime(ws.root / "library.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ws.run("--all").code == 1


@pytest.mark.parametrize("edit", ["ITEMS.sort()", "ITEMS.pop(0)", "del ITEMS[0]"])
def test_an_edit_that_reorders_or_empties_a_store_reaches_its_readers(ws, edit):
    ws.table("sensors.s", use="pytest", select="affected", env=NO_PLUGINS, guard="off")
    library = "ITEMS = [2, 1]\n\n\ndef look():\n    pass\n\n\ndef first():\n    return ITEMS[0]\n"
    tests = "import library\ndef test_looks(): library.look()\ndef test_first(): assert library.first() == 2\n"
    ws.branch_off({"pytest.ini": "", "library.py": library, "test_a.py": tests})
    assert ws.run("--all").code == 0
    ws.write({"library.py": library.replace("pass", edit)})
    assert failed(ws.run()) == ["test_first"]
