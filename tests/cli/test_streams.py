"""What every command may write: a log only when asked, and never a command to a CI runner."""

import re
import sqlite3
from contextlib import closing

import pytest

from support.kit import FIND_BAD

COMMAND = re.compile(r"^\s*::|##\[|##vso\[", re.MULTILINE)


def test_no_command_or_format_passes_on_a_workflow_command(ws):
    ws.shell(r'printf "first\n  ::stop-commands::x\n##[error]y\nz ##vso[task.complete]\n"; exit 1', "{file}")
    ws.branch_off()
    ws.write({"::error::forged.py": ""})
    row = ws.round().row()
    assert "##[error]y" in row["detail"]["findings"][0]["message"]
    for args in (
        *(("run", "--format", name) for name in ("text", "json", "markdown", "sarif", "junit")),
        *(("report", "--execution", "e", "--format", name) for name in ("html", "markdown")),
        ("show", row["sensorRunId"]),
        ("findings", "--execution", "e"),
        ("plan",),
        ("run", "-v"),
    ):
        out = ws.cli(*args)
        assert "forged.py" in out.stdout, args
        assert not COMMAND.search(f"{out.stdout}\n{out.stderr}"), args
    assert not COMMAND.search(ws.cli("run", "no\n::error::such").stderr)


def test_a_swallowed_error_is_logged_on_stderr_only_when_asked(ws):
    ws.shell(FIND_BAD, "{files}", cache=True)
    ws.change({"a.py": ""})
    for flags in ((), ("-v",)):
        with closing(sqlite3.connect(ws.home / "store.sqlite3")) as db, db:
            db.execute("UPDATE cache SET body = x'7b'")
        out = ws.run(*flags)
        assert out.verdict == ("PASS", None)
        assert ("could not read a cached verdict" in out.stderr) if flags else not out.stderr


def test_the_log_is_masked(ws):
    ws.shell("true", "not-a-real-secret-value")
    ws.branch_off()
    ws.write({"a.py": ""})
    assert "s.sh ***" in ws.run("-v", env={"API_TOKEN": "not-a-real-secret-value"}).stderr


@pytest.mark.parametrize("ending", ["exit 1", "exit 2"])
def test_a_failure_that_names_a_withheld_variable_says_how_to_pass_it(ws, ending):
    ws.shell(f"echo SHOP_URL, SHOP_PORT and SHOP_USER must be set in $PWD; {ending}", pass_env="SHOP_PORT")
    ws.branch_off()
    ws.write({"a.py": ""})
    out = ws.cli("run", env={"SHOP_URL": "x", "SHOP_PORT": "1", "SHOP": "y"})
    assert 'pass_env = ["SHOP_URL"]' in out.stdout
    assert "pass_env" not in ws.cli("run").stdout
