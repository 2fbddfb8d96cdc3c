import os
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from sensorgate.delivery import retry
from support import forges
from support.kit import FIND_BAD


class Pipeline:
    """A workspace on the branch `work`, and the host that it is pushed to."""

    def __init__(self, ws, forge):
        self.ws, self.forge = ws, forge
        ws.shell(FIND_BAD, "{files}")

    def start(self, files=None):
        self.ws.branch_off()
        return self.push(files or {"a.py": "good"})

    def push(self, files=None):
        commit = self.ws.commit(files)
        self.forge.branches[self.ws.git("branch", "--show-current")] = commit
        self.forge.commits.add(commit)
        return commit

    def publish(self, *args, execution="e", env=None, **options):
        where = ("--host", self.forge.kind, "--api-url", self.forge.api, "--repository", "team/app")
        env = {self.forge.variable: forges.TOKEN, **(env or {})}
        return self.ws.cli("publish", "--execution", execution, "--format", "json", *where, *args, env=env, **options)

    def play(self, *args, execution="e"):
        """A round, published."""
        self.ws.run("--execution", execution, *args)
        answer = self.publish(*args, execution=execution)
        assert answer.code == 0, answer.stderr
        return answer

    @property
    def request(self):
        (only,) = self.forge.requests
        return only

    @property
    def comment(self):
        (only,) = [note.body for note in self.request.comments if note.author == forges.US]
        return only


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses that publishing asked for. No variable of a real CI system, token or proxy is left to it."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GH_", "GITLAB_", "CI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    asked = []
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=asked.append, time=time.time))
    return asked


@pytest.fixture(params=[forges.GitHub, forges.GitLab], ids=["github", "gitlab"])
def either(ws, request):
    with closing(request.param()) as forge:
        yield Pipeline(ws, forge)


@pytest.fixture
def github(ws):
    with closing(forges.GitHub()) as forge:
        yield Pipeline(ws, forge)


@pytest.fixture
def gitlab(ws):
    with closing(forges.GitLab()) as forge:
        yield Pipeline(ws, forge)
