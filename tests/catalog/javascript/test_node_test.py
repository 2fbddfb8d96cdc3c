import pytest

from support.kit import needs
from support.nodekit import BROKEN, FAIL, MISSING, NO_TESTS, PASS, UNAVAILABLE, gate, link, skipped, without_tool

pytestmark = needs("node")

HEAD = 'const { describe, test } = require("node:test");\n'
GREEN = HEAD + 'test("adds", () => {});\n'
RED = HEAD + 'describe("sum", () => {\n  test("adds", () => require("node:assert").equal(2, 3));\n});\n'
FAILS = 'test("later", () => { throw new Error("no"); });\n'
PACKAGE = {"package.json": {"name": "app"}}


@pytest.fixture
def node(ws):
    return lambda base, change, **keys: gate(ws, "node-test", PACKAGE | base, change, **keys)


def test_green_tests_pass_and_only_real_tests_are_counted(node):
    todo = HEAD + 'test("soon", { todo: true }, () => { throw new Error("no"); });\n'
    answer = node({"test/helper.js": "", "empty.test.js": ""}, {"a.test.js": GREEN, "b.test.js": todo})
    assert (answer.verdict, skipped(answer)) == (PASS, ["empty.test.js"])
    assert answer.detail["tests"] == {"executed": 1, "failed": 0, "skipped": 1}


def test_each_kind_of_defect_is_a_finding_and_a_missing_package_is_not(node):
    change = {"red.test.js": RED, "syntax.test.js": "let = = ;", "lib.js": None, "absent.test.mjs": 'import "absent";'}
    answer = node({"lib.js": "", "uses.test.js": 'require("./lib.js");'}, change)
    assert answer.verdict == FAIL
    assert {(f["file"], f["line"], f["rule"], f["message"]) for f in answer.detail["findings"]} == {
        ("red.test.js", 3, "sum > adds", "2 == 3"),
        ("syntax.test.js", None, "load", "SyntaxError: Unexpected token '='"),
        ("uses.test.js", None, "load", "Error: Cannot find module './lib.js'"),
    }


def test_packages_that_are_not_installed_are_a_missing_dependency(node):
    change = {"a.test.mjs": 'import "absent";', "b.test.js": HEAD + 'test("late", () => require("@no/where"));'}
    assert node({}, change).verdict == MISSING


def test_a_deleted_workspace_package_fails(node):
    base = {"lib/package.json": {"name": "@x/lib"}, "a.test.js": f'require("@x/lib");\n{GREEN}'}
    assert node(base, {"lib/package.json": None}).verdict == FAIL


def test_a_workspace_package_that_was_never_built_is_a_missing_dependency(node, ws):
    link(ws, "node_modules/@x/lib", "../../lib")
    tests = {"a.test.js": f'require("@x/lib");\n{GREEN}', "b.test.mjs": 'import "@x/lib";'}
    assert node({"lib/package.json": {"name": "@x/lib", "main": "dist/a.js"}}, tests).verdict == MISSING


def test_a_broken_manifest_is_not_the_tests_fault(node):
    assert node({"package.json": "{ nope"}, {"a.test.js": GREEN}).verdict == BROKEN


def test_a_missing_tool_is_unavailable(ws):
    assert without_tool(ws, "node-test", PACKAGE, {"a.test.js": GREEN}).verdict == UNAVAILABLE


@pytest.mark.parametrize(
    ("change", "command"),
    [
        ({"a.js": ""}, "node --test"),
        ({"a.test.tsx": GREEN}, "node --test"),
        ({"a.test.js": ""}, "node --test"),
        ({"a.test.js": f"{HEAD}process.exit(0);\n{FAILS}"}, "node --test"),
        ({"a.test.js": GREEN.replace('test("', 'test.skip("')}, "node --test"),
        ({"a.test.js": GREEN}, "node --test --test-name-pattern=nothing"),
    ],
    ids=["none", "not runnable", "empty", "exits", "all skipped", "pattern"],
)
def test_no_executed_test_is_no_pass(node, change, command):
    assert node({}, change, command=command).verdict == NO_TESTS


@pytest.mark.parametrize(
    "leaves",
    ['require("./main.js");\n', 'test("exits", () => new Promise(() => setTimeout(process.reallyExit, 200, 0)));\n'],
    ids=["at once", "midway"],
)
def test_exiting_before_a_failing_test_is_no_pass_beside_a_green_file(node, leaves):
    answer = node({"a.test.js": GREEN, "main.js": "process.exit(0);"}, {"b.test.js": GREEN + leaves + FAILS})
    assert answer.verdict == ("INCONCLUSIVE", "no-verdict")


def test_a_glob_in_the_command_is_expanded_and_its_reporter_is_overruled(node):
    change = {"spec/deep/a.check.js": RED, "b.test.js": RED}
    answer = node({}, change, command="node --test --test-reporter spec 'spec/**/*.check.js'")
    assert answer.findings == [("spec/deep/a.check.js", 3, "sum > adds")]


def test_an_argument_that_does_not_exist_is_a_broken_command(node):
    assert node({}, {"a.test.js": GREEN}, command="node --test gone.js").verdict == BROKEN


def test_a_timer_left_running_is_a_timeout(node):
    answer = node({}, {"a.test.js": GREEN + "setInterval(() => {}, 1000);\n"}, timeout=1)
    assert answer.verdict == ("BLOCKED", "timeout")


def test_a_monorepos_root_runs_only_its_own_tests(node):
    base = {"package.json": {"workspaces": ["p"]}, "p/package.json": {"name": "p"}, "p/old.test.js": RED}
    assert node(base, {"a.test.js": GREEN}).verdict == PASS


def test_new_only_passes_a_good_change_beside_an_old_file_that_does_not_load(node):
    assert node({"old.test.js": "let = = ;"}, {"a.test.js": GREEN}, new_only=True).verdict == PASS


def test_new_only_sets_old_failures_aside(node):
    base = {"old.test.js": RED}
    answer = node(base, {"old.test.js": f"\n{RED}{FAILS}"}, new_only=True)
    assert answer.findings == [("old.test.js", 6, "later")]


def test_workspace_scope_runs_the_tests_of_every_package(node):
    base = {"package.json": {"workspaces": ["p"]}, "p/package.json": {"name": "p"}, "p/old.test.js": RED}
    assert node(base, {"shared.js": ""}, scope="workspace").findings == [("p/old.test.js", 3, "sum > adds")]
