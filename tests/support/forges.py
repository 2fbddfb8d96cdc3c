"""GitHub and GitLab on loopback: as much of each API as publishing uses, written from its documentation."""

import json
import re
import threading
from dataclasses import dataclass, field
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

TOKEN = "a-token-of-no-known-shape"
US, STRANGER = 7, 8
LOST = "the write is done, and the connection drops"


@dataclass
class Request:
    number: int
    branch: str
    into: str = "main"
    title: str = "A title"
    description: str = ""
    author: int = US
    draft: bool = False
    open: bool = True
    fork: bool = False
    head_pipeline: dict | None = None
    comments: list = field(default_factory=list)


@dataclass
class Note:
    id: int
    author: int
    body: str


class RefusalError(Exception):
    def __init__(self, status, message, **more):
        self.reply = status, {"message": message, **more}


class Forge:
    """`script` sets what befalls a route's next calls: LOST, a reply in their place, or a function to run first."""

    def __init__(self):
        self.branches, self.commits, self.requests, self.statuses, self.uploads = {}, set(), [], [], []
        self.calls, self.heard, self.faults, self.ids = [], [], {}, count(1)
        self.pipeline, self.pipelines, self.parents = 1, {}, {}
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.forge = self
        self.api = f"http://127.0.0.1:{self.server.server_port}{self.prefix}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def script(self, route, *faults):
        self.faults.setdefault(route, []).extend(faults)

    def add_request(self, branch, **fields):
        self.requests.append(Request(len(self.requests) + 1, branch, **fields))
        return self.requests[-1]

    def add_note(self, request, body, author=US):
        request.comments.append(Note(next(self.ids), author, body))
        return request.comments[-1]

    def status(self, commit, name="sensorgate"):
        found = [each for each in self.statuses if (each["sha"], each["name"]) == (commit, name)]
        return found[-1]["state"].replace("failed", "failure") if found else None

    def answer(self, method, target, headers, raw):
        url = urlsplit(target)
        self.heard.append(raw)
        if headers.get("Authorization", "").split(" ")[-1] != TOKEN:
            return 401, {"message": "Bad credentials"}, {}
        for name, verb, pattern in self.routes:
            if verb == method and (match := re.fullmatch(pattern, url.path)):
                self.calls.append(name)
                fault = self.faults[name].pop(0) if self.faults.get(name) else None
                if isinstance(fault, tuple):
                    return fault
                if callable(fault):
                    fault()
                query = dict(parse_qsl(url.query))
                sent = (
                    json.loads(raw) if raw.startswith(b"{") else {"raw": raw, "content_type": headers["Content-Type"]}
                )
                try:
                    status, found = getattr(self, name)(*map(unquote, match.groups()), **query | sent)
                except RefusalError as refusal:
                    return *refusal.reply, {}
                return None if fault is LOST else (status, *self._paged(found, url.path, query))
        return 404, {"message": "Not Found"}, {}

    def _paged(self, found, path, query):
        if not isinstance(found, list):
            return found, {}
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        following = f"{self.api.removesuffix(self.prefix)}{path}?{urlencode(query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if len(found) > page * size else {}
        return found[(page - 1) * size : page * size], link

    def _note(self, id_):
        for request in self.requests:
            for note in request.comments:
                if note.id == int(id_):
                    return request, note
        raise RefusalError(404, "Not Found")

    def _is_open(self, branch, into):
        return any((r.branch, r.into, r.open, r.fork) == (branch, into, True, False) for r in self.requests)

    def _add_status(self, sha, name, state, description):
        fields = {"sha": sha, "name": name, "state": state, "description": description}
        self.statuses.append({"id": next(self.ids), "pipeline_id": self.pipeline, **fields})

    def list_comments(self, number, **_):
        return 200, [self._comment(note) for note in self.requests[int(number) - 1].comments]

    def add_comment(self, number, body):
        return 201, self._comment(self.add_note(self.requests[int(number) - 1], body.strip()))

    def edit_comment(self, id_, body):
        note = self._note(id_)[1]
        note.body = body.strip()
        return 200, self._comment(note)

    def delete_comment(self, id_, **_):
        request, note = self._note(id_)
        request.comments.remove(note)
        return 204, None


class GitHub(Forge):
    """The token is an installation's, which GET /user refuses."""

    kind, prefix, variable = "github", "/api/v3", "GITHUB_TOKEN"
    _REPO = "/api/v3/repos/team/app"
    routes = (
        ("user", "GET", "/api/v3/user"),
        ("graphql", "POST", "/api/graphql"),
        ("repository", "GET", _REPO),
        ("branch", "GET", f"{_REPO}/branches/(.+)"),
        ("list_requests", "GET", f"{_REPO}/pulls"),
        ("open_request", "POST", f"{_REPO}/pulls"),
        ("list_comments", "GET", rf"{_REPO}/issues/(\d+)/comments"),
        ("add_comment", "POST", rf"{_REPO}/issues/(\d+)/comments"),
        ("edit_comment", "PATCH", rf"{_REPO}/issues/comments/(\d+)"),
        ("delete_comment", "DELETE", rf"{_REPO}/issues/comments/(\d+)"),
        ("list_statuses", "GET", rf"{_REPO}/statuses/(\w+)"),
        ("add_status", "POST", rf"{_REPO}/statuses/(\w+)"),
    )

    def user(self, **_):
        raise RefusalError(403, "Resource not accessible by integration")

    def graphql(self, query, variables):
        if "viewer" in query:
            return 200, {"data": {"viewer": {"databaseId": US}}}
        mutation = re.search("markPullRequestReadyForReview|convertPullRequestToDraft", query)[0]
        request = self.requests[int(variables["input"]["pullRequestId"].removeprefix("PR_")) - 1]
        request.draft = mutation == "convertPullRequestToDraft"
        return 200, {"data": {mutation: {"pullRequest": {"isDraft": request.draft}}}}

    def repository(self, **_):
        url = f"{self.api}/repos/team/app"
        return 200, {"id": 1, "url": url, "default_branch": "main", "owner": {"login": "team"}}

    def branch(self, name, **_):
        if name not in self.branches:
            raise RefusalError(404, "Branch not found")
        return 200, {"name": name, "commit": {"sha": self.branches[name]}}

    def list_requests(self, head, state="open", **_):
        found = [r for r in self.requests if f"team:{r.branch}" == head and (r.open or state == "all")]
        return 200, [self._pull(request) for request in reversed(found)]

    def open_request(self, head, base, title, body, draft):
        if self._is_open(head, base):
            errors = [{"code": "custom", "message": f"A pull request already exists for team:{head}."}]
            raise RefusalError(422, "Validation Failed", errors=errors)
        return 201, self._pull(self.add_request(head, into=base, title=title, description=body, draft=draft))

    def list_statuses(self, sha, **_):
        return 200, [each | {"context": each["name"]} for each in reversed(self.statuses) if each["sha"] == sha]

    def add_status(self, sha, state, context, description):
        if sha not in self.commits:
            raise RefusalError(422, f"No commit found for SHA: {sha}")
        if len(description) > 140 or state not in ("error", "failure", "pending", "success"):
            raise RefusalError(422, "Validation Failed", errors="Validation failed: the state or the description")
        self._add_status(sha, context, state, description)
        return 201, {"state": state}

    def _pull(self, request):
        return {
            "number": request.number,
            "node_id": f"PR_{request.number}",
            "url": f"{self.api}/repos/team/app/pulls/{request.number}",
            "issue_url": f"{self.api}/repos/team/app/issues/{request.number}",
            "html_url": f"https://forge.example/team/app/pull/{request.number}",
            "state": "open" if request.open else "closed",
            "draft": request.draft,
            "body": request.description or None,
            "user": {"id": request.author},
            "head": {"ref": request.branch, "repo": {"id": 2 if request.fork else 1}},
            "base": {"ref": request.into},
        }

    def _comment(self, note):
        url = f"{self.api}/repos/team/app/issues/comments/{note.id}"
        return {"id": note.id, "url": url, "body": note.body, "user": {"id": note.author}}


class GitLab(Forge):
    kind, prefix, variable = "gitlab", "/api/v4", "GITLAB_TOKEN"
    _PROJECT = "/api/v4/projects/(?:1|team%2Fapp)"
    routes = (
        ("user", "GET", "/api/v4/user"),
        ("repository", "GET", _PROJECT),
        ("branch", "GET", f"{_PROJECT}/repository/branches/([^/]+)"),
        ("list_requests", "GET", f"{_PROJECT}/merge_requests"),
        ("open_request", "POST", f"{_PROJECT}/merge_requests"),
        ("get_request", "GET", rf"{_PROJECT}/merge_requests/(\d+)"),
        ("edit_request", "PUT", rf"{_PROJECT}/merge_requests/(\d+)"),
        ("list_comments", "GET", rf"{_PROJECT}/merge_requests/(\d+)/notes"),
        ("add_comment", "POST", rf"{_PROJECT}/merge_requests/(\d+)/notes"),
        ("edit_comment", "PUT", rf"{_PROJECT}/merge_requests/\d+/notes/(\d+)"),
        ("delete_comment", "DELETE", rf"{_PROJECT}/merge_requests/\d+/notes/(\d+)"),
        ("list_statuses", "GET", rf"{_PROJECT}/repository/commits/(\w+)/statuses"),
        ("get_commit", "GET", rf"{_PROJECT}/repository/commits/(\w+)"),
        ("add_status", "POST", rf"{_PROJECT}/statuses/(\w+)"),
        ("upload", "POST", f"{_PROJECT}/uploads"),
    )

    def user(self, **_):
        return 200, {"id": US, "username": "bot"}

    def repository(self, **_):
        return 200, {"id": 1, "default_branch": "main"}

    def branch(self, name, **_):
        if name not in self.branches:
            raise RefusalError(404, "404 Branch Not Found")
        return 200, {"name": name, "commit": {"id": self.branches[name]}}

    def list_requests(self, source_branch, **_):
        return 200, [self._merge_request(r) for r in reversed(self.requests) if r.branch == source_branch]

    def open_request(self, source_branch, target_branch, title, description):
        if self._is_open(source_branch, target_branch):
            raise RefusalError(409, ["Another open merge request already exists for this source branch: !1"])
        request = self.add_request(source_branch, into=target_branch, description=description)
        return 201, self.edit_request(request.number, title)[1]

    def get_request(self, number, **_):
        request = self.requests[int(number) - 1]
        return 200, self._merge_request(request) | {"head_pipeline": request.head_pipeline}

    def edit_request(self, number, title):
        request = self.requests[int(number) - 1]
        request.title, request.draft = title, title.lower().startswith(("draft:", "[draft]", "(draft)"))
        return self.get_request(number)

    def start_pipeline(self, sha, job, ref="work"):
        """A status that names no pipeline goes into the newest, beside its jobs."""
        self.pipeline += 1
        self.commits.add(sha)
        self._add_status(sha, job, "running", None)
        return self.pipelines.setdefault(self.pipeline, {"id": self.pipeline, "sha": sha, "ref": ref})

    def get_commit(self, sha, **_):
        self._known(sha)
        return 200, {"id": sha, "parent_ids": self.parents.get(sha, [])}

    def list_statuses(self, sha, name=None, **_):
        self._known(sha)
        latest = {(s["pipeline_id"], s["name"]): s for s in self.statuses if s["sha"] == sha}
        return 200, [s | {"status": s["state"]} for s in latest.values() if name in (None, s["name"])]

    def add_status(self, sha, state, name, description, pipeline_id=None, ref=None):
        self._known(sha)
        if pipeline_id and self.pipelines.get(pipeline_id) != {"id": pipeline_id, "sha": sha, "ref": ref}:
            raise RefusalError(404, "404 Pipeline for pipeline_id, sha and ref Not Found")
        pipeline = pipeline_id or self.pipeline
        if state not in ("pending", "running", "success", "failed", "canceled", "skipped"):
            raise RefusalError(400, "state does not have a valid value")
        beside = [s["state"] for s in self.list_statuses(sha, name)[1] if s["pipeline_id"] == pipeline]
        if beside == ["running"]:
            raise RefusalError(400, {"name": ["has already been taken"]})
        if beside == ["pending"] == [state]:
            raise RefusalError(400, "Cannot transition status via :enqueue from :pending")
        self._add_status(sha, name, state, description)
        self.statuses[-1]["pipeline_id"] = pipeline
        return 201, {"id": self.statuses[-1]["id"], "status": state}

    def upload(self, raw, content_type, **_):
        form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + raw)
        (part,) = [part for part in form.get_payload() if part.get_filename()]
        self.uploads.append(part.get_payload(decode=True))
        return 201, {"url": f"/uploads/{len(self.uploads):032x}/{part.get_filename()}"}

    def _known(self, sha):
        if sha not in self.commits:
            raise RefusalError(404, "404 Commit Not Found")

    def _merge_request(self, request):
        return {
            "iid": request.number,
            "web_url": f"https://forge.example/team/app/-/merge_requests/{request.number}",
            "state": "opened" if request.open else "closed",
            "title": request.title,
            "draft": request.draft,
            "description": request.description or None,
            "author": {"id": request.author},
            "source_project_id": 2 if request.fork else 1,
            "target_branch": request.into,
        }

    def _comment(self, note):
        return {"id": note.id, "body": note.body, "author": {"id": note.author}, "system": False}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.forge.answer(self.command, self.path, self.headers, raw)
        if reply is None:
            return
        status, content, headers = reply
        body = content if isinstance(content, bytes) else b"" if content is None else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def log_message(self, *_):
        pass
