"""Which troubles in a step are the app's, and which the steps file's."""

import sys

import pytest

from sensorgate.catalog.browser import steps
from sensorgate.catalog.browser.steps import UndecidedError


@pytest.fixture
def take(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def first(source):
        script = tmp_path / "steps.py"
        script.write_bytes(source.encode())
        return steps.take(steps.load(str(script))[0], {"h1": None}, str(script))

    return first


@pytest.mark.parametrize("body", ["assert page['h1']", "page['h1'].inner_text()", "int('NaN items')", "return False"])
def test_what_the_page_can_cause_fails_the_step(take, body):
    assert take(f"def step_a(page):\n    {body}\n")["step"] == "step_a"


@pytest.mark.parametrize(
    "source",
    [
        "def step_a(page): typo",
        "def step_a(page): page.clikc()",
        "def step_a(): pass",
        "def step_a(page): raise SystemExit(0)",
        "def step_a(page): yield",
        "def step_a(page): assert False\ndef step_a(page): pass",
        "import no_such_helper",
        "async def step_a(page): assert False",
    ],
)
def test_a_mistake_in_the_steps_is_neither_pass_nor_fail(take, source):
    with pytest.raises(UndecidedError) as raised:
        take(source)
    assert raised.value.reason == "script-error"


def test_a_file_with_a_byte_order_mark_and_crlf_keeps_its_line_numbers(take):
    failure = take("\ufeffdef step_a(page):\r\n    pass\r\n    assert 1 == 2\r\n")
    assert (failure["line"], failure["message"]) == (3, "AssertionError\nassert 1 == 2")
