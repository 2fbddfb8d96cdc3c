import sys
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorgate.model import verdict
from sensorgate.model.verdict import Unreadable
from sensorgate.parsers import junit
from sensorgate.parsers.junit import xml as junit_xml
from support.kit import needs

OK = '<testcase name="a"/>'
FAILED = '<testcase classname="c" name="b"><failure message="né">trace</failure></testcase>'
SKIPPED = '<testcase name="s"><skipped/></testcase>'


def suite(*cases, **attributes):
    stated = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<testsuite{stated}>{''.join(cases)}</testsuite>"


def case(inside):
    return f'<testcase name="t">{inside}</testcase>'


def said(xml):
    report = junit.read(xml.encode() if isinstance(xml, str) else xml)
    return [(finding.rule, finding.message) for finding in report.findings]


@pytest.mark.parametrize(
    ("xml", "counts"),
    [
        (f"<testsuites>{OK}{suite(suite(FAILED), SKIPPED)}</testsuites>", (2, 1, 1)),
        (f'<j:testsuites xmlns:j="urn:x" xmlns="urn:y">{suite(OK, FAILED)}</j:testsuites>', (2, 1, 0)),
        (f'\n<?xml version="1.0"?><!DOCTYPE testsuite>{suite(OK)}', (1, 0, 0)),
        (suite(case("<flakyFailure/><flakyError/>")), (1, 0, 0)),
        (suite(case("<failure/><rerunFailure/><failure/>")), (1, 1, 0)),
        (suite(case('<skipped type="todo"/><failure/>'), OK, failures=1), (1, 0, 1)),
        (suite(case("<skipped/><error/>")), (1, 1, 0)),
        (suite(OK, '<error message="hook"/>'), (2, 1, 0)),
        (suite('<testcase status="notrun"/><testcase result="skipped"/><testcase status="fail"/>'), (1, 1, 2)),
        (suite(case("<system-out>&lt;failure/></system-out>")), (1, 0, 0)),
        (suite(FAILED, tests=9, failures=0), (1, 1, 0)),
        (suite(OK, OK, tests=1), (2, 0, 0)),
        (suite(OK, tests=3, skipped=2), (1, 0, 0)),
        (suite(OK, tests=3, name="pytest"), (1, 0, 0)),
        (suite(OK, tests="many"), (1, 0, 0)),
        ("<testsuite>" * 5_000 + FAILED + "</testsuite>" * 5_000, (1, 1, 0)),
    ],
    ids=lambda value: str(value)[:60],
)
def test_the_cases_decide_the_counts(xml, counts):
    report = junit.read(xml.encode())
    assert report.tests == verdict.Tests(*counts)
    assert len(report.findings) == counts[1]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (" \n", "is empty"),
        (f"<testsuite>{FAILED}", "not well-formed"),
        (suite(OK) + suite(FAILED), "not well-formed"),
        (f"<html>{OK}</html>", "root element is <html>"),
        (suite(OK, failures=1), "counts 1 failure and lists none"),
        (f'<testsuites errors="2">{suite(OK)}</testsuites>', "counts 2 failures"),
        (suite(OK, tests=3), "2 tests more than it lists"),
        (f'<!DOCTYPE t [<!ENTITY a "b">]>{suite(OK)}', "entities"),
        ("<testsuite>" + "<a>" * 200_000, "nested more than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_report_that_proves_nothing_is_refused_with_the_cause(xml, cause):
    assert cause in junit.read(xml.encode()).cause
    assert cause in junit.cases(xml.encode()).cause


@pytest.mark.parametrize(
    ("declared", "written"),
    [
        ("UTF-8", "utf-8-sig"),
        ("UTF-16", "utf-16"),
        ("UTF-16", "utf-16-be"),
        ("UTF-16", "utf-8"),
        ("UTF-8", "utf-16"),
        ("ISO-8859-1", "latin-1"),
    ],
)
def test_every_encoding_reads_alike(declared, written):
    xml = f'<?xml version="1.0" encoding="{declared}"?>\r\n{suite(FAILED)}'
    assert said(xml.encode(written)) == [("c::b", "né")]


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;", "#x1B"])
def test_colour_codes_are_dropped_wherever_a_piece_ends(escape, monkeypatch):
    xml = suite(case(f'<failure message="{escape}[1;31mred{escape}[0m\x07&#0;&#xD83D; &#233;"/>'))
    for size in range(4, 60):
        monkeypatch.setattr(junit_xml, "_CHUNK", size)
        assert said(xml) == [("t", "red é")]


def test_built_ins_get_the_cases_as_written():
    inner = '<testcase classname="k" name="n" line="7"><error type="E" message="m">text</error></testcase>'
    assert junit.cases(suite(suite(inner, name="in"), name="out", file="a.js").encode()) == [
        junit.Case(
            name="n",
            classname="k",
            suites=("out", "in"),
            file="a.js",
            line=7,
            outcome=junit.CaseStatus.ERRORED,
            type="E",
            message="m",
            text="text",
        )
    ]


@pytest.mark.parametrize(
    "message",
    [
        "<Thing at 0x7f00000{0}abc0> is not None",
        "no /tmp/pytest-of-me/pytest-{0}/test0/a, nor /tmp/tmpab{0}cdefg/b",
        "slow (1{0}ms), at 2026-01-01T00:00:0{0}Z in 0.{0}s",
        "Error: no\n    at f (/a/b.js:{0}:1)\n    at /a/c.js:{0}:2",
        'File "a.py", line {0}, and a_test.go:{0}: no',
    ],
)
def test_one_failure_has_one_message_in_every_run(message):
    first, second = (said(suite(case(f"<failure message={quoteattr(message.format(n))}/>"))) for n in (1, 2))
    assert first == second


def test_different_failures_keep_different_messages():
    messages = ["assert 1 == 2", "assert 1 == 3", "got 0xff", "got 0xfe"]
    assert [junit.stable(message) for message in messages] == messages


def test_a_mere_label_gives_way_to_the_text():
    assert said(suite(case('<failure message="Failed">want 1</failure>'), case("<error/>"))) == [
        ("t", "want 1"),
        ("t", "errored"),
    ]


@given(st.lists(st.sampled_from([OK, FAILED, SKIPPED]), max_size=8), st.data())
def test_no_part_of_a_report_passes_for_the_whole(cases, data):
    xml = f"<testsuites>{suite(*cases)}</testsuites>".encode()
    skipped = cases.count(SKIPPED)
    assert junit.read(xml).tests == verdict.Tests(len(cases) - skipped, cases.count(FAILED), skipped)
    assert isinstance(junit.read(xml[: data.draw(st.integers(0, len(xml) - 1))]), Unreadable)


@given(st.binary(max_size=40))
def test_noise_is_never_a_report(noise):
    assert isinstance(junit.read(noise), Unreadable)


def test_a_real_pytest_failure_keeps_its_id_as_its_lines_move(ws):
    flags = ["-p", "no:cacheprovider", "--junitxml={report}"]
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    # As it ends, pytest deletes the folders of its older runs. In the shared place those are whole suites'.
    env["PYTEST_DEBUG_TEMPROOT"] = str(ws.outside)
    ws.table("sensors.s", command=[sys.executable, "-m", "pytest", *flags], verdict="junit", env=env)
    source = "def test_ok(): pass\ndef test_no(tmp_path):\n    assert object() is None, tmp_path\n"
    ws.branch_off()
    ws.write({"test_a.py": source})
    first = ws.round()
    ws.write({"test_a.py": f"\n\n{source}"})
    assert first.detail["tests"] == {"executed": 2, "failed": 1, "skipped": 0}
    assert first.findings == [(None, None, "test_a::test_no")]
    (before,), (after,) = first.detail["findings"], ws.round().detail["findings"]
    assert (after["id"], after["message"]) == (before["id"], before["message"])


@needs("node")
def test_a_real_failing_todo_of_node_is_a_skip(ws):
    ws.table("sensors.s", command="node --test --test-reporter=junit a.test.mjs", verdict="junit")
    source = "import {describe, it} from 'node:test'; describe('d', () => { it('a', () => {}); it.todo('b', () => x) })"
    out = ws.change({"a.test.mjs": source})
    assert out.verdict == ("PASS", None)
    assert out.detail["tests"] == {"executed": 1, "failed": 0, "skipped": 1}
