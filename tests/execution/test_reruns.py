"""Failed tests run again, and on the base, so that the report says whose they are."""

from support.cart import BUGGY, HARMLESS, TEST_FILE, TESTS, gate


def flaky_once(ws):
    marker = str(ws.outside / "ran")
    return f"""

def test_once():
    import os

    if not os.path.exists({marker!r}):
        os.mkdir({marker!r})
        raise TimeoutError
"""


def flaky(out):
    return [test["test"] for test in out.detail["flaky"]]


def test_an_old_flaky_test_is_named_and_holds_nothing_though_its_file_changed(ws):
    tests = TESTS + flaky_once(ws)
    out = gate(ws, {TEST_FILE: "# note\n" + tests}, {TEST_FILE: tests})
    assert (out.code, flaky(out), out.detail["tests"]["failed"]) == (0, ["test_once"], 0)
    assert "flaky: tests/test_cart.py: test_once" in ws.cli("report", "--execution", "e", "--format", "html").stdout


def test_a_flaky_test_that_the_change_wrote_gates(ws):
    out = gate(ws, {TEST_FILE: TESTS + flaky_once(ws)})
    assert (out.code, flaky(out)) == (1, ["test_once"])


def test_the_policy_can_make_any_flaky_test_gate(ws):
    assert gate(ws, HARMLESS, {TEST_FILE: TESTS + flaky_once(ws)}, flaky="fail").code == 1


def test_a_test_that_fails_only_after_another_is_not_flaky(ws):
    tests = "import cart\n\n\ndef test_a():\n    cart.add()\n\n\ndef test_b():\n    assert not cart.ITEMS\n"
    base = {"cart.py": "ITEMS = []\n\n\ndef add():\n    pass\n", TEST_FILE: tests}
    out = gate(ws, {"cart.py": base["cart.py"].replace("pass", "ITEMS.append(1)")}, base)
    assert (out.code, flaky(out)) == (1, [])


def test_a_run_that_stopped_at_a_flaky_test_does_not_pass_the_tests_after_it(ws):
    out = gate(ws, {"cart.py": BUGGY}, {"tests/test_a.py": flaky_once(ws)}, command="pytest -x")
    assert (out.code, flaky(out), len(out.findings)) == (1, ["test_once"], 1)


def test_a_failure_that_the_base_had_counts_and_is_said_to_be_old(ws):
    out = gate(ws, {"cart.py": BUGGY + "# note\n"}, {"cart.py": BUGGY})
    assert out.code == 1
    assert "1 test already failed at the base: tests/test_cart.py::test_bulk" in out.notices


def test_a_command_with_a_junit_report_can_be_flaky_too(ws):
    report = """echo "<testsuite tests='1'><testcase name='a'>$F</testcase></testsuite>" """
    ws.shell(f"""mkdir '{ws.outside}/ran' && F='<failure message="late"/>'; {report}""", verdict="junit", blame=True)
    out = ws.change({"a.py": ""})
    assert (out.code, len(out.detail["flaky"])) == (0, 1)
