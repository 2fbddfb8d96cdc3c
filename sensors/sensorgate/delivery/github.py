"""GitHub, through PyGithub."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from github import Auth, Github, GithubException
from github.PullRequest import PullRequest as Pull
from requests import RequestException

from sensorgate.basics.text import head
from sensorgate.delivery.destination import Destination
from sensorgate.delivery.host import TIMEOUT_SECONDS, Comment, CommitStatus, HostError, PullRequest, TransientError
from sensorgate.delivery.retry import rate_limit_wait


@contextmanager
def _translated(*, raced: str | None = None) -> Iterator[None]:
    """`raced` is a part of the refusal that means that another publisher got there first."""
    try:
        yield
    except RequestException as error:
        raise TransientError(f"no answer from GitHub: {error}") from error
    except GithubException as error:
        said, headers = f"GitHub answered {error.status}: {_cause(error)}", error.headers or {}
        if error.status == 429 or "retry-after" in headers or "rate limit" in said.lower():
            raise TransientError(said, rate_limit_wait(headers)) from error
        if error.status >= 500 or (raced and raced in said):
            raise TransientError(said) from error
        raise HostError(said) from error


def _cause(error: GithubException) -> str:
    data = error.data if isinstance(error.data, dict) else {}
    errors = data.get("errors") or []
    parts = [data, *(errors if isinstance(errors, list) else [errors])]
    messages = [part.get("message") or part.get("field") if isinstance(part, dict) else part for part in parts]
    return head(": ".join(filter(None, messages)), 500) or "no cause given"


class GitHub:
    def __init__(self, destination: Destination, token: str) -> None:
        self._client = Github(
            auth=Auth.Token(token),
            base_url=destination.api_url,
            timeout=TIMEOUT_SECONDS,
            per_page=100,
            retry=0,
            seconds_between_requests=None,
            seconds_between_writes=None,
            lazy=True,
        )
        self._repository = self._client.get_repo(destination.repository)
        self._pulls: dict[int, Pull] = {}

    @cached_property
    def _account(self) -> int:
        # An installation's token, such as a workflow's own, is refused at GET /user.
        _, answer = self._client.requester.graphql_query("query { viewer { databaseId } }", {})
        return int(answer["data"]["viewer"]["databaseId"])

    @_translated()
    def default_branch(self) -> str:
        if not self._repository.default_branch:
            raise HostError("the answer is not a GitHub repository; check the API's address")
        return self._repository.default_branch

    @_translated()
    def tip(self, branch: str) -> str | None:
        try:
            return self._repository.get_branch(branch).commit.sha
        except GithubException as error:
            if error.status != 404:
                raise
            return None

    @_translated()
    def requests(self, branch: str) -> list[PullRequest]:
        pulls = self._repository.get_pulls(state="all", head=f"{self._repository.owner.login}:{branch}")
        return [self._request(pull) for pull in pulls if pull.head.repo and pull.head.repo.id == self._repository.id]

    @_translated(raced="already exists")
    def open(self, branch: str, into: str, title: str, description: str, *, draft: bool) -> PullRequest:
        return self._request(self._repository.create_pull(into, branch, title=title, body=description, draft=draft))

    @_translated()
    def set_draft(self, request: PullRequest, draft: bool) -> None:
        pull = self._pulls[request.number]
        if draft:
            pull.convert_to_draft()
        else:
            pull.mark_ready_for_review()

    @_translated()
    def own_comments(self, request: PullRequest) -> list[Comment]:
        comments = self._pulls[request.number].get_issue_comments()
        return [Comment(each.id, each.body) for each in comments if each.user and each.user.id == self._account]

    @_translated()
    def add_comment(self, request: PullRequest, body: str) -> None:
        self._pulls[request.number].create_issue_comment(body)

    @_translated(raced="answered 404")
    def edit_comment(self, request: PullRequest, comment: Comment, body: str) -> None:
        self._pulls[request.number].get_issue_comment(comment.id).edit(body)

    @_translated(raced="answered 404")
    def delete_comment(self, request: PullRequest, comment: Comment) -> None:
        self._pulls[request.number].get_issue_comment(comment.id).delete()

    @_translated()
    def set_status(self, commit: str, status: CommitStatus) -> None:
        target = self._repository.get_commit(commit)
        newest = next((each for each in target.get_statuses() if each.context == status.name), None)
        if not newest or (newest.state, newest.description) != (status.state, status.description):
            target.create_status(status.state.value, description=status.description, context=status.name)

    def _request(self, pull: Pull) -> PullRequest:
        self._pulls[pull.number] = pull
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            into=pull.base.ref,
            description=pull.body or "",
            open=pull.state == "open",
            draft=pull.draft,
            own=bool(pull.user and pull.user.id == self._account),
        )
