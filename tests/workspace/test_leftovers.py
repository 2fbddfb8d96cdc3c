"""What sensors do to the tree that they check."""

import pytest

from support.kit import FIND_BAD


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("echo x >> a.py", "a.py"),
        ("echo x >> old.txt", "old.txt"),
        ("rm old.txt", "old.txt"),
        ("chmod +x a.py", "a.py"),
    ],
)
def test_a_verdict_on_another_tree_does_not_advance(ws, script, path):
    ws.shell(script, severity="advisory")
    out = ws.change({"a.py": ""}, base={"old.txt": ""})
    assert out.gate == (3, "retry", "workspace-modified")
    assert path in out.notices
    assert out.row()["evidence"]["modified"] == [path]


def test_touching_a_file_or_writing_an_ignored_one_is_no_modification(ws):
    ws.shell("touch a.py .gitignore; mkdir out; echo x > out/b.py")
    out = ws.change({"a.py": ""}, base={".gitignore": "out/\n"})
    assert (out.code, out.notices) == (0, "")


def test_litter_stays_out_of_the_change_until_something_else_edits_it(ws):
    ws.shell(FIND_BAD, "{files}")
    ws.shell("echo BAD $$ > left.py", name="messy")
    first = ws.change({"a.py": ""})
    assert first.code == 0
    assert "left.py" in first.notices
    ws.given()
    second = ws.run()
    assert (second.code, second.notices, ws.given()) == (0, "", ["a.py"])
    assert second.json["treeDigest"] == first.json["treeDigest"]
    ws.write({"left.py": "BAD, by hand"})
    assert ws.run().verdict == ("FAIL", None)


def test_litter_that_is_committed_is_part_of_the_change(ws):
    ws.shell(f"echo BAD > left.py; {FIND_BAD}", "{files}")
    assert ws.change({"a.py": ""}).code == 0
    ws.commit()
    assert ws.run().code == 1


def test_putting_back_a_deleted_file_is_no_litter(ws):
    ws.shell("touch made.py")
    ws.branch_off({"made.py": ""})
    ws.git("rm", "-q", "made.py")
    assert ws.run().gate == (3, "retry", "workspace-modified")


def test_a_repository_that_a_sensor_left_does_not_make_the_change_unknown(ws):
    ws.shell(f"git init -q left; touch left/a.py; {FIND_BAD}", "{files}")
    assert ws.change({"a.py": ""}, base={"old.py": "BAD"}).code == ws.run().code == 0
