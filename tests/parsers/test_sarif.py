import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorgate.model.verdict import ToolReport, Unreadable
from sensorgate.parsers import sarif
from support.kit import needs

RULES = [
    {"id": "quiet", "defaultConfiguration": {"level": "note"}, "messageStrings": {"m": {"text": "{1} {{in}} {0}"}}},
    {"id": "loud", "defaultConfiguration": {"level": "error"}},
]
TOOL = {
    "driver": {"name": "t", "rules": RULES, "globalMessageStrings": {"g": {"text": "global"}}},
    "extensions": [{"rules": [{"id": "x", "defaultConfiguration": {"level": "error"}}, {**RULES[0], "id": "y"}]}],
}
BROKEN = {"level": "error", "message": {"text": "out of memory"}}


def run(*results, **more):
    return {"tool": TOOL, "results": [{"message": {"text": "m"}, **result} for result in results], **more}


def read(*runs, encoding="utf-8"):
    return sarif.read(json.dumps({"version": "2.1.0", "runs": runs}, ensure_ascii=False).encode(encoding))


@pytest.mark.parametrize(
    ("result", "counts"),
    [
        ({}, True),
        ({"level": "note"}, False),
        ({"level": "none"}, False),
        ({"level": "critical"}, True),
        ({"ruleId": "quiet"}, False),
        ({"ruleId": "quiet/detail"}, False),
        ({"ruleId": "quiet", "level": "warning"}, True),
        ({"ruleIndex": 0}, False),
        ({"ruleIndex": -2}, True),
        ({"ruleId": "loud", "ruleIndex": 0}, True),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, True),
        ({"rule": {"index": 1, "toolComponent": {"index": 0}}}, False),
        ({"kind": "pass", "ruleId": "loud"}, False),
        ({"kind": "review"}, False),
        ({"kind": "open", "level": "error"}, True),
        ({"baselineState": "absent"}, False),
        ({"baselineState": "unchanged"}, True),
        ({"suppressions": []}, True),
        ({"suppressions": None, "locations": None}, True),
        ({"suppressions": [{"kind": "inSource"}]}, False),
        ({"suppressions": [{"status": "accepted"}]}, False),
        ({"suppressions": [{"status": "underReview"}]}, True),
        ({"suppressions": [{"status": "accepted"}, {"status": "rejected"}]}, True),
    ],
    ids=str,
)
def test_errors_and_warnings_count_unless_suppressed(result, counts):
    assert len(read(run(result)).findings) == counts


def test_an_invocation_overrides_a_rules_level():
    overrides = [
        {"descriptor": {"index": 0}, "configuration": {"level": "error"}},
        {"descriptor": {"id": "loud"}, "configuration": {"level": "note"}},
    ]
    invocations = [{"executionSuccessful": True, "ruleConfigurationOverrides": overrides}]
    report = read(run({"ruleId": "quiet"}, {"ruleId": "loud"}, invocations=invocations))
    assert [finding.rule for finding in report.findings] == ["quiet"]


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([], "no run"),
        ([{"tool": TOOL}], "no list of results"),
        ([run(), {"results": None}], "no list of results"),
        ([run({}, invocations=[{"executionSuccessful": False}])], "did not succeed"),
        ([run(invocations=[{"executionSuccessful": True, "toolExecutionNotifications": [BROKEN]}])], "out of memory"),
        ([run(invocations=[{"toolConfigurationNotifications": [BROKEN]}])], "out of memory"),
        ([{"results": ["x"]}], "$.runs[0].results[0]"),
    ],
)
def test_a_run_that_did_not_finish_proves_nothing(runs, cause):
    assert cause in read(*runs).cause


@pytest.mark.parametrize(
    "data", [b"", b"{}", b"[]", b'{"runs": null}', b'{"runs": [', b'{"a":' + b"[" * 99_999], ids=len
)
def test_other_documents_are_unreadable(data):
    assert isinstance(sarif.read(data), Unreadable)


def test_a_warning_of_the_tool_leaves_a_clean_run_clean():
    assert read(run(invocations=[{"toolExecutionNotifications": [{"message": {"text": "old"}}]}])) == ToolReport()


def test_findings_stand_beside_a_run_that_failed_but_close_nothing():
    report = read(run({}), run(invocations=[{"executionSuccessful": False}]))
    assert (len(report.findings), report.complete) == (1, False)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"id": "m", "arguments": ["a", "b"]}, "b {in} a"),
        ({"id": "g"}, "global"),
        ({"id": "lost", "arguments": ["a"]}, "lost a"),
        ({"text": "{0} and {7}", "arguments": ["{0}"]}, "{0} and {7}"),
        ({"text": "use {{x}}"}, "use {{x}}"),
        ("bare", "bare"),
        (None, "quiet"),
    ],
)
def test_messages_are_looked_up_and_filled_in(message, text):
    assert read(run({"ruleId": "quiet", "level": "error", "message": message})).findings[0].message == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_encoding_reads_alike(encoding):
    assert read(run({"message": {"text": "é"}}), encoding=encoding).findings[0].message == "é"


def test_half_an_emoji_and_a_quoted_number_lose_no_finding():
    where = [{"physicalLocation": {"region": {"startLine": "3"}}}]
    data = json.dumps({"runs": [run({"message": {"text": "😀 \ud83d \\ud83d"}, "locations": where})]}).encode()
    assert [(f.line, f.message) for f in sarif.read(data).findings] == [(3, "😀 \ufffd \\ud83d")]


@pytest.mark.parametrize(
    ("location", "file"),
    [
        ({"uri": "a b#1?.py"}, "a b#1?.py"),
        ({"uri": "a%20%C3%A9%FF+.py"}, "a é\udcff+.py"),
        ({"uri": "file:///w/a.py"}, "/w/a.py"),
        ({"uri": "file:/w/a.py"}, "/w/a.py"),
        ({"uri": "FILE://localhost/w/a.py"}, "/w/a.py"),
        ({"uri": "file://src/a.py"}, "src/a.py"),
        ({"uri": "https://example.com/a.py"}, None),
        ({"uri": "a.py", "uriBaseId": "%SRCROOT%"}, "a.py"),
        ({"uri": "a.py", "uriBaseId": "SRC"}, "/w x/src/a.py"),
        ({"uri": "a.py", "uriBaseId": "OPEN"}, "a.py"),
        ({"uri": "a.py", "uriBaseId": "LOOP"}, "a.py"),
        ({"uri": "file:///b.py", "uriBaseId": "SRC"}, "/b.py"),
        ({"index": 0}, "/w x/listed.py"),
        ({"index": 5}, None),
    ],
    ids=str,
)
def test_every_form_of_uri_names_its_file(location, file):
    bases = {
        "ROOT": {"uri": "file:///w%20x/"},
        "SRC": {"uri": "src", "uriBaseId": "ROOT"},
        "OPEN": {},
        "LOOP": {"uriBaseId": "LOOP"},
    }
    artifacts = [{"location": {"uri": "listed.py", "uriBaseId": "ROOT"}}]
    result = {"locations": [{"physicalLocation": {"artifactLocation": location}}]}
    assert read(run(result, originalUriBaseIds=bases, artifacts=artifacts)).findings[0].file == file


_KEYS = st.sampled_from(["message", "id", "index", "rule", "ruleIndex", "locations", "physicalLocation", "arguments"])


@given(
    st.dictionaries(
        _KEYS,
        st.recursive(
            st.none() | st.integers() | st.text(max_size=3),
            lambda x: st.lists(x) | st.dictionaries(_KEYS, x),
            max_leaves=4,
        ),
    )
)
def test_a_malformed_error_is_never_clean(result):
    report = read(run({**result, "level": "error"}))
    assert isinstance(report, Unreadable) or report.findings


@needs("ruff")
def test_a_real_report_from_a_project_gives_workspace_paths(ws):
    command = "ruff check --no-cache --isolated --select F --output-format sarif"
    ws.table("sensors.s", command=command, verdict="sarif", project_config="pyproject.toml", matches="*.py")
    out = ws.change({"p/a b%.py": "\nimport os\n"}, {"p/pyproject.toml": ""})
    assert out.findings == [("p/a b%.py", 2, "F401")]
