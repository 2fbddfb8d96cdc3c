"""Other people's text is stored and shown without secrets, and without commands to a CI runner."""

import json
import reprlib
import shlex
import textwrap
import unittest.util
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorgate.basics.text import mask, secret_values, without_workflow_commands

TOKEN = "q7Zk2LmP9xWv4RtB8nYc3HdF6sJg1AeU5oKi0XyN" + "u4Vb7Mz2Qw9Er5Ty8Io1Pa3Sd6Fg0Hj"


def masked(words, secret):
    return mask(words, secret_values({"API_TOKEN": secret}))


@pytest.mark.parametrize("secret", ["Tr0ub\"4d'or", "Tr0ub'4dor", "Tr0ub\\é 4d/or", "Tr0ub\t4dor"])
@pytest.mark.parametrize(
    "printed",
    [
        repr,
        json.dumps,
        shlex.quote,
        quote_plus,
        lambda value: repr(value.encode()),
        lambda value: repr(f'say "{value}"'),
        lambda value: json.dumps(repr(value)),
    ],
)
def test_a_secret_is_masked_however_it_is_quoted(secret, printed):
    assert "Tr0ub" not in masked(f"got {printed(secret)}.", secret)


@pytest.mark.parametrize(
    "shorten",
    [
        reprlib.repr,
        lambda value: f"'{value[:5]}...{value[-4:]}'",
        lambda value: f"'{value[:7]}…'",
        lambda value: f"'{value[:7]}'... 9 more characters",
        lambda value: unittest.util._common_shorten_repr(value + "x" * 90, value + "y")[0],
        lambda value: "\n".join(textwrap.wrap(value, 24)),
        lambda value: f"Skipping 30 identical leading characters\n- {value[30:]}",
    ],
)
def test_a_secret_is_masked_where_it_was_cut_short(shorten):
    shown = masked(shorten(TOKEN), TOKEN)
    assert not any(TOKEN[start : start + 4] in shown for start in range(len(TOKEN) - 3)), shown


@pytest.mark.parametrize(
    ("secret", "words"),
    [
        ("postgres://app@localhost:5432/shop", "no answer from localhost:5432/shop"),
        ("/home/Build2024/project/key.pem", "/home/Build2024/project/a.py"),
        ("test-password-for-development", "test_a ... password-for-development"),
        ("pass", "3 passed..."),
    ],
)
def test_ordinary_words_that_a_secret_shares_are_kept(secret, words):
    assert masked(words, secret) == words


def test_a_short_secret_is_masked_in_a_file_name():
    assert masked("out_hunt2.log", "hunt2") == "out_***.log"


@given(st.lists(st.sampled_from([":", "::", "#", "##", "[", "vso", "VSO[", " ", "\t", "\xa0", "\n", "\r", "\\", "a"])))
def test_no_workflow_command_is_left_and_json_keeps_its_value(pieces):
    words = "".join(pieces)
    shown = without_workflow_commands(words)
    assert not any(line.lstrip().startswith("::") for line in shown.splitlines())
    assert "##[" not in shown
    assert "##vso[" not in shown.lower()
    assert json.loads(without_workflow_commands(json.dumps({"text": words}, indent=1))) == {"text": words}
