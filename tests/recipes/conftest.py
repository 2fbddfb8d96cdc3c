import os

import pytest

from support.kit import FIND_BAD


@pytest.fixture(autouse=True)
def _outside_any_real_pipeline(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GH_", "GITLAB_", "CI_", "PRE_COMMIT")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def origin(ws):
    """main holds an old defect that no change touches; `work` adds two commits, of which the first is bad."""
    ws.shell(FIND_BAD, "{files}")
    ws.branch_off({"old.py": "BAD"})
    ws.commit({"first.py": "BAD"})
    ws.commit({"second.py": "good"})
    return ws


@pytest.fixture
def shallow_clone(ws):
    """One commit, detached, and no branch of the remote: what a runner leaves."""

    def clone(revision):
        ws.git("init", "--quiet", "--template=", "../clone")
        ws.git("remote", "add", "origin", ws.root.as_uri(), at="../clone")
        ws.git("fetch", "--quiet", "--depth=1", "origin", ws.git("rev-parse", revision), at="../clone")
        ws.git("switch", "--quiet", "--detach", "FETCH_HEAD", at="../clone")
        return ws.outside / "clone"

    return clone
