import re

from hypothesis import given, settings
from hypothesis import strategies as st

from sensorgate.basics.diff import unified

LINES = st.lists(st.sampled_from([f"{n}\n".encode() for n in range(25)]), max_size=30)


def applied(before, diff):
    after, position = [], 0
    for line in diff:
        if hunk := re.match(rb"@@ -(\d+),(\d+) ", line):
            start = int(hunk[1]) - (hunk[2] != b"0")
            after += before[position:start]
            position = start
            continue
        if line[:1] != b"+":
            assert before[position] == line[1:]
            position += 1
        if line[:1] != b"-":
            after.append(line[1:])
    return after + before[position:]


@settings(max_examples=150)
@given(LINES, LINES, LINES)
def test_the_diff_turns_one_side_into_the_other(shared, old, new):
    before, after = old + shared, new[:5] + shared + new[5:]
    assert applied(before, unified(before, after)) == after
    assert not list(unified(before, before))


def test_scattered_edits_to_a_long_file_show_only_those_lines():
    before = [b"}\n" if n % 2 else b"line %d\n" % n for n in range(20_000)]
    after = [b"edited\n" if n % 100 == 0 else line for n, line in enumerate(before)]
    assert sum(line[:1] in b"+-" for line in unified(before, after)) == 400


def test_a_long_file_with_nothing_to_anchor_on_is_still_right():
    before, after = [b"a\n", b"b\n"] * 5_000, [b"b\n", b"b\n", b"a\n"] * 5_000
    assert applied(before, unified(before, after)) == after
