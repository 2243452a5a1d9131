"""A stand-in for GitHub, written from its REST API description, with its paging, ETags and rate limits."""

import base64
import hashlib
import itertools
import json
import re
import subprocess
import time
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from models import send_json
from online import SECRET
from outside import GitHost

PROJECT = "team/project.git"
URL = f"https://git.test/{PROJECT}"
API = "/api/v3"
REPO = r"/repos/([^/]+/[^/]+)"
NOT_FOUND = 404, {"message": "Not Found"}


class GitHub(GitHost):
    """As much of the API as Roost uses, where GitHub and GitHub Enterprise serve it."""

    def __init__(self, folder):
        super().__init__(folder, SECRET)
        self.create(PROJECT)
        self.user = {"login": "mona", "id": 583231, "name": "Mona Lisa", "email": None}
        self.listed = ["team/project"]
        self.public = set()
        self.permissions = {"mona": "admin", "writer": "write"}
        self.pulls = []
        self.feedback = {"reviews": [], "pulls/comments": [], "issues/comments": [], "check_runs": [], "statuses": []}
        self.logs = {}
        self.ids = itertools.count(1000)
        self.may_open = True
        self.echoes = False
        self.denied = None  # Paths that the token has no right to.
        self.remaining, self.reset = 5000, 0
        self.throttle = None  # The headers of one refusal for a secondary rate limit.
        self.quiet_until = 0.0
        self.too_early = []  # Requests that ignored a limit.
        self.answered = []
        self.link_origin = "https://git.test"

    def connect(self, roost):
        return roost.json("github", "connect", "--host", "git.test", stdin=f"{self.token}\n".encode())

    def commit(self, name, files, branch="main", links=None):
        """`links` gives the repository of each submodule's path."""
        work = f"{name}.work"
        self.git(work, "checkout", "--quiet", "-B", branch)
        for path, text in files.items():
            (self.folder / work / path).write_text(text)
            self.git(work, "add", path)
        for path, other in (links or {}).items():
            self.git(work, "update-index", "--add", "--cacheinfo", "160000", self.git(other, "rev-parse", "HEAD"), path)
        self.git(work, "commit", "--quiet", "--message=More")
        self.git(work, "push", "--quiet", str(self.folder / name), branch)

    def open(self, head, **fields):
        number = len(self.pulls) + 1
        url = f"https://git.test/team/project/pull/{number}"
        self.pulls.append({"base": "main", "state": "open", "merged_at": None, "number": number, "html_url": url})
        self.pulls[-1] |= fields | {"head": head}
        return self.pulls[-1]

    def say(self, kind, body, login="writer", association="COLLABORATOR", **fields):
        item = {"id": next(self.ids), "user": {"login": login}, "author_association": association, "body": body}
        self.feedback[kind].append(item | fields)
        return self.feedback[kind][-1]

    def check(self, name, conclusion, log=None, **fields):
        """Of the first pull request's last commit."""
        run = {"id": next(self.ids), "name": name, "head_sha": self.head_of(self.pulls[0]), "conclusion": conclusion}
        run |= {"status": "completed" if conclusion else "in_progress", "completed_at": "2025-01-01T00:00:00Z"}
        run |= {"app": {"slug": "github-actions" if log else "other"}, "output": {"title": None, "summary": None}}
        self.logs[run["id"]] = log
        self.feedback["check_runs"].append(run | fields)

    def head_of(self, pull):
        return self.git(PROJECT, "rev-parse", pull["head"])

    def __call__(self, request):
        url = urlsplit(request.path)
        if url.path.startswith("/logs/"):
            return request.reply(self.logs[int(url.path.removeprefix("/logs/"))])
        if request.headers["Host"] == "api.github.com":
            return self.serve_api(request, unquote(url.path), dict(parse_qsl(url.query)))
        if url.path.startswith(API) and request.headers["Host"] != "github.com":
            return self.serve_api(request, unquote(url.path.removeprefix(API)), dict(parse_qsl(url.query)))
        if self.echoes:
            return request.reply(self.token)
        if any(url.path.startswith(f"/{name}/") for name in self.public) and "receive-pack" not in request.path:
            request.headers["Authorization"] = "Basic " + base64.b64encode(f":{self.token}".encode()).decode()
        return super().__call__(request)

    def serve_api(self, request, path, query):
        headers = {}
        status, reply = self.refusal(request, path, headers) or self.route(request, path, query, headers)
        if status == 200 and request.command == "GET":
            headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(reply).encode()).hexdigest()}"'
            status = 304 if request.headers["If-None-Match"] == headers["ETag"] else 200
        if status != 304 and self.remaining > 0:
            self.remaining -= 1
            if self.remaining == 0:
                self.quiet_until = self.reset = int(time.time()) + 2
        headers |= {"x-ratelimit-limit": "5000", "x-ratelimit-remaining": str(self.remaining)}
        headers["x-ratelimit-reset"] = str(self.reset if self.remaining == 0 else int(time.time()) + 3600)
        self.answered.append((path, status))
        if status != 304:
            return send_json(request, reply, status, headers)
        headers.pop("Link", None)
        return request.begin(304, headers)

    def refusal(self, request, path, headers):
        if not request.headers["User-Agent"]:
            return 403, {"message": "Please make sure your request has a User-Agent header"}
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {"message": "Bad credentials"}
        if time.time() < self.quiet_until:
            self.too_early.append(path)
            return 403, {"message": "API rate limit exceeded for user ID 583231."}
        self.remaining = self.remaining or 5000
        if self.throttle is not None:
            headers |= self.throttle
            self.quiet_until, self.throttle = time.time() + int(self.throttle.get("retry-after", 60)), None
            return 403, {"message": "You have exceeded a secondary rate limit."}
        if not self.may_open or (self.denied and re.search(self.denied, path)):
            return 403, {"message": f"Resource not accessible by {self.token}"}
        return None

    def route(self, request, path, query, headers):
        def paged(items):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            last = max(1, -(-len(items) // size))
            links = {"prev": page - 1} if page > 1 else {}
            links |= {"next": page + 1, "last": last} if page < last else {}
            place = self.link_origin + API + path.replace("/repos/team/project", "/repositories/1")
            if links:
                headers["Link"] = ", ".join(
                    f'<{place}?{urlencode(query | {"page": number})}>; rel="{name}"' for name, number in links.items()
                )
            return items[(page - 1) * size : page * size]

        def match(pattern):
            return re.fullmatch(pattern, path.replace("/repositories/1/", "/repos/team/project/"))

        if path == "/user":
            return 200, self.user
        if path == "/user/repos":
            return 200, paged([self.repository(name) for name in self.listed])
        if path.startswith("/repos/team/old-name/"):
            headers["Location"] = f"{self.link_origin}{API}/repositories/1/{path.split('/', 4)[4]}"
            return 301, {"message": "Moved Permanently"}
        if not (found := match(REPO + "(/.*)?")) or not (self.folder / f"{found[1]}.git").exists():
            return NOT_FOUND
        name = f"{found[1]}.git"
        if match(REPO):
            return 200, self.repository(found[1])
        if match(REPO + "/branches"):
            return 200, paged([{"name": one} for one in self.git(name, "branch", "--format=%(refname:short)").split()])
        if found := match(REPO + "/contents/(.+)"):
            return self.contents(name, found[2], query.get("ref", "HEAD"))
        if match(REPO + "/pulls") and request.command == "POST":
            return self.create_pull(json.loads(request.body))
        if match(REPO + "/pulls"):
            wanted = query.get("head"), query.get("state", "open")
            return 200, paged([self.pull(one) for one in self.pulls if (f"team:{one['head']}", one["state"]) == wanted])
        if found := match(REPO + r"/pulls/(\d+)"):
            return 200, self.pull(self.pulls[int(found[2]) - 1])
        if found := match(REPO + r"/(pulls|issues)/(\d+)/(reviews|comments)"):
            kind = "reviews" if found[4] == "reviews" else f"{found[2]}/comments"
            return 200, paged(self.feedback[kind] if found[3] == "1" else [])
        if found := match(REPO + r"/commits/(\w+)/(check-runs|status)"):
            kind = {"check-runs": "check_runs", "status": "statuses"}[found[3]]
            items = [one for one in self.feedback[kind] if one["head_sha"] == found[2]]
            return 200, {"total_count": len(items), kind: paged(items)}
        if found := match(REPO + "/collaborators/([^/]+)/permission"):
            return 200, {"permission": self.permissions.get(found[2], "read")}
        if found := match(REPO + r"/actions/jobs/(\d+)/logs"):
            headers["Location"] = f"https://other.test/logs/{found[2]}?signature=1"
            return 302, {}
        return NOT_FOUND

    def repository(self, name):
        url = f"https://git.test/{name}.git"
        return {"full_name": name, "clone_url": url, "default_branch": "main", "private": True, "description": None}

    def pull(self, pull):
        return pull | {"head": {"ref": pull["head"], "sha": self.head_of(pull)}, "base": {"ref": pull["base"]}}

    def contents(self, name, path, ref):
        try:
            _, kind, sha, *_ = self.git(name, "ls-tree", ref, "--", path).split()
        except (ValueError, subprocess.CalledProcessError):
            return NOT_FOUND
        if kind == "commit":
            return 200, {"type": "submodule", "sha": sha, "submodule_git_url": "git://git.test/a/submodule.git"}
        content = base64.encodebytes(self.git(name, "cat-file", "blob", sha).encode()).decode()
        return 200, {"type": "file", "sha": sha, "encoding": "base64", "content": content}

    def create_pull(self, pull):
        if fault := self.fault_of(pull):
            return 422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest"} | fault]}
        return 201, self.pull(self.open(**pull))

    def fault_of(self, pull):
        for field in ("base", "head"):
            if not self.git(PROJECT, "branch", "--list", pull[field]):
                return {"field": field, "code": "invalid"}
        if not self.git(PROJECT, "rev-list", f"{pull['base']}..{pull['head']}"):
            return {"code": "custom", "message": f"No commits between {pull['base']} and {pull['head']}"}
        if any((each["head"], each["state"]) == (pull["head"], "open") for each in self.pulls):
            return {"code": "custom", "message": "A pull request already exists"}
        return None
