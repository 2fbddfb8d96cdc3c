from support.nodekit import FAIL, MISSING, gate, install, skipped

UNFORMATTED = "const   a=1\n"


def test_a_package_is_checked_by_its_own_copy_and_ignore_file(ws):
    install(ws, "prettier", at="web")
    change = {"web/a.js": UNFORMATTED, "web/gen/b.js": UNFORMATTED}
    answer = gate(ws, "prettier", {"web/.prettierignore": "gen\n"}, change, matches="web/**/*.js")
    assert (answer.verdict, answer.findings) == (FAIL, [("web/a.js", None, "unformatted")])
    assert skipped(answer) == ["web/gen/b.js"]


def test_a_plugin_that_is_not_installed_is_a_missing_dependency(ws):
    install(ws, "prettier")
    assert gate(ws, "prettier", {".prettierrc": {"plugins": ["absent"]}}, {"a.js": ""}).verdict == MISSING
