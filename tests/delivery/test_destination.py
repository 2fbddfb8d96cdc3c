"""Finding the destination. Public hosts are named here, so nothing in this file makes a client for one."""

import json

import pytest

from sensorgate.basics.errors import UsageError
from sensorgate.delivery.destination import Hints, HostKind, find
from sensorgate.workspace.git.commands import Repository


@pytest.fixture
def repository(ws):
    ws.branch_off()
    return Repository.around(ws.root)


def test_the_remote_gives_the_public_hosts(ws, repository):
    for remote, api, path in [
        ("git@github.com:team/app.git", "https://api.github.com", "team/app"),
        ("ssh://git@github.com:22/team/app", "https://api.github.com", "team/app"),
        ("https://user:password@gitlab.com/group/sub/app.git/", "https://gitlab.com/api/v4", "group/sub/app"),
    ]:
        ws.git("config", "remote.origin.url", remote)
        found = find(Hints(), {}, repository)
        assert (found.api_url, found.repository, found.branch, found.into) == (api, path, "work", None)


def test_the_remote_never_chooses_another_server_for_the_token(ws, repository):
    ws.git("config", "remote.origin.url", "https://github.com.forge.example/team/app.git")
    for flags in (Hints(), Hints(kind=HostKind.GITHUB)):
        with pytest.raises(UsageError, match="--api-url"):
            find(flags, {}, repository)
    for url, cause in [("http://forge.example", "must use https"), ("https://me:secret@forge.example", r":\*\*\*@")]:
        with pytest.raises(UsageError, match=cause):
            find(Hints(kind=HostKind.GITHUB, api_url=url), {}, repository)


def test_a_pull_requests_status_goes_on_its_own_commit_and_a_forks_is_refused(ws, repository):
    head, event = ws.git("rev-parse", "HEAD"), ws.outside / "event.json"
    ws.git("switch", "--quiet", "--detach")
    ws.commit({"merged": ""})
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": "https://forge.example/api/v3",
        "GITHUB_REPOSITORY": "team/app",
        "GITHUB_REF_NAME": "1/merge",
        "GITHUB_REF_TYPE": "branch",
        "GITHUB_EVENT_PATH": str(event),
    }
    request = {"head": {"ref": "topic", "sha": head, "repo": {"full_name": "team/app"}}, "base": {"ref": "release"}}
    event.write_text(json.dumps({"pull_request": request}))
    found = find(Hints(), variables, repository)
    assert (found.kind, found.branch, found.into, found.commit) == ("github", "topic", "release", head)
    found = find(Hints(branch="other"), variables, repository)
    assert (found.branch, found.into, found.commit) == ("other", None, ws.git("rev-parse", "HEAD"))

    event.write_text(event.read_text().replace("team/app", "fork/app"))
    with pytest.raises(UsageError, match="fork"):
        find(Hints(), variables, repository)


def test_a_gitlab_job_publishes_the_pipelines_branch_unless_it_made_its_own(ws, repository):
    variables = {
        "GITLAB_CI": "true",
        "CI_API_V4_URL": "https://forge.example/api/v4",
        "CI_PROJECT_PATH": "team/app",
        "CI_COMMIT_BRANCH": "main",
    }
    assert find(Hints(), variables, repository).branch == "work"
    ws.git("switch", "--quiet", "--detach")
    found = find(Hints(), variables, repository)
    assert (found.kind, found.api_url, found.branch) == ("gitlab", "https://forge.example/api/v4", "main")


def test_bad_usage_is_named_before_any_call(github):
    github.start()
    github.ws.round()
    for answer, cause in [
        (github.publish(execution="other"), "no round is stored"),
        (github.publish("--stage", "other"), "no round is stored"),
        (github.publish("--commit", "nowhere"), "is not in"),
        (github.publish("--repository", "team/../app"), "--repository"),
        (github.publish(env={"GITHUB_TOKEN": ""}), "set GH_TOKEN or GITHUB_TOKEN"),
        (github.publish(env={"GITHUB_TOKEN": "two\nlines"}), "no token has"),
    ]:
        assert (answer.code, github.forge.heard) == (2, [])
        assert cause in answer.stderr
    refused = github.publish(env={"GITHUB_TOKEN": "expired"})
    assert (refused.code, len(github.forge.heard)) == (3, 1)
    assert "401: Bad credentials" in refused.stderr
