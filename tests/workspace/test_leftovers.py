"""What sensors do to the tree that they check."""

import time
from pathlib import Path

import pytest

from sensorgate.catalog import ECOSYSTEMS
from sensorgate.steps.prepare import Options, prepare
from sensorgate.workspace.snapshot.pack import pack_snapshot
from sensorgate.workspace.snapshot.unpack import Checkout, read_manifest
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
    assert out.code == 0
    assert out.notices.endswith("written during the round: .gitignore, a.py")


@pytest.mark.parametrize("change", [{"a.py": "BAD"}, {"old.py": None}])
def test_a_change_that_was_stashed_while_the_sensors_ran_does_not_advance(ws, change):
    ws.shell(
        f"git -c user.name=t -c user.email=t@example.com stash -q; {FIND_BAD}; code=$?; git stash pop -q; exit $code"
    )
    out = ws.change(change, base={"a.py": "", "old.py": ""})
    assert (out.gate, out.row()["evidence"]["modified"]) == ((3, "retry", "workspace-modified"), list(change))


def test_litter_stays_out_of_the_change_until_something_else_edits_it(ws):
    ws.shell(FIND_BAD, "{files}")
    ws.shell("echo BAD $$ > left.py", name="messy")
    first = ws.change({"a.py": ""})
    assert first.code == 0
    assert "left.py" in first.notices
    ws.given()
    second = ws.run()
    assert (second.code, ws.given()) == (0, ["a.py"])
    assert "not checked, because they appeared while sensors ran: left.py" in second.notices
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


def test_all_checks_a_file_that_appeared_during_a_round_and_lets_a_sensor_write_it_again(ws):
    ws.shell("echo $$ > left.py", "{files}")
    ws.change({"a.py": ""})
    ws.given()
    assert (ws.run("--all").code, ws.given()) == (0, ["a.py", "left.py"])
    assert (ws.run().code, ws.given()) == (0, ["a.py"])


def test_a_damaged_record_is_named_and_replaced(ws):
    ws.shell("test -e left.txt || touch left.txt")
    ws.change({"a.py": ""})
    (record,) = (ws.home / "litter").iterdir()
    record.write_bytes(b"")
    out = ws.run()
    assert (out.code, out.json["changes"]["count"], str(record) in out.notices) == (0, 2, True)
    assert ws.run().notices == ""


def test_the_laptop_and_the_runner_agree_on_what_changed(ws):
    ws.shell("true")
    ws.branch_off({"gone.py": "", "built.log": "", "touched.py": "same", "edited.py": ""})
    ws.commit({"gone.py": None, "built.log": None, ".gitignore": "*.log\n"})
    here = prepare(Options(path=ws.root), ws.home)
    packed = pack_snapshot(here.tree, here.workspace.listing, here.request, (), ws.outside)
    manifest = read_manifest(packed.files[-1].read_bytes(), packed.digest)
    there = Checkout(manifest, ws.outside / "unpacked", packed.files[:-1], ECOSYSTEMS.relocate)
    for root in (ws.root, there.tree.root):
        for name in ("gone.py", "built.log", "touched.py", "edited.py", "new.py"):
            (root / name).write_text("same")
    for changes in (here.workspace.changes_since(here.tree.state), there.changes_since()):
        assert (changes.modified, changes.rewritten, changes.left) == (
            ("edited.py", "gone.py"),
            ("touched.py",),
            ("new.py",),
        )


@pytest.mark.parametrize("version", [1, 2])
def test_stored_records_still_open(ws, version):
    ws.shell("touch left.py", "{files}")
    ws.change({"a.py": ""})
    (record,) = (ws.home / "litter").iterdir()
    assert b"left.py" not in record.read_bytes()
    record.write_bytes((Path(__file__).parent / f"fixtures/leftovers-v{version}.json").read_bytes())
    ws.given()
    assert (ws.run().code, ws.given()) == (0, ["a.py"])


def test_an_edit_that_is_undone_is_seen_where_the_index_vouches_for_the_rest(ws, monkeypatch):
    monkeypatch.setattr("sensorgate.workspace.listing._FEW_FILES", 0)
    ws.shell("for file in a.py old.py; do cp -p $file ../kept; echo x > $file; cp -p ../kept $file; done")
    ws.branch_off({"old.py": "", "other.py": ""})
    time.sleep(1.1)
    ws.git("status")
    time.sleep(2.1)
    ws.write({"a.py": ""})
    assert ws.run().notices.endswith("written during the round: a.py, old.py")
