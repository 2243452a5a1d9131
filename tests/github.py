"""A stand-in for GitHub."""

import json
from urllib.parse import parse_qs, urlsplit

from models import send_json
from online import SECRET
from outside import GitHost

PROJECT = "team/project.git"
URL = f"https://git.test/{PROJECT}"


class GitHub(GitHost):
    """With as much of the REST API as pull requests need, where GitHub Enterprise serves it."""

    def __init__(self, folder):
        super().__init__(folder, SECRET)
        self.create(PROJECT)
        self.pulls = []
        self.may_open = True

    def __call__(self, request):
        if not request.path.startswith("/api/"):
            return super().__call__(request)
        status, reply = self.answer(request, urlsplit(request.path))
        return send_json(request, reply, status)

    def answer(self, request, url):
        if request.headers["Authorization"] != f"Bearer {self.token}" or not self.may_open:
            return 403, {"message": f"Resource not accessible by {self.token}"}
        if url.path == "/api/v3/repos/team/project":
            return 200, {"default_branch": "main"}
        if url.path != "/api/v3/repos/team/project/pulls":
            return 404, {"message": "Not Found"}
        if request.command == "GET":
            return 200, [pull for pull in self.pulls if [f"team:{pull['head']}"] == parse_qs(url.query)["head"]]
        pull = json.loads(request.body)
        if fault := self.fault_of(pull):
            return 422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest"} | fault]}
        number = len(self.pulls) + 1
        self.pulls.append(pull | {"number": number, "html_url": f"https://git.test/team/project/pull/{number}"})
        return 201, self.pulls[-1]

    def fault_of(self, pull):
        for field in ("base", "head"):
            if not self.git(PROJECT, "branch", "--list", pull[field]):
                return {"field": field, "code": "invalid"}
        if not self.git(PROJECT, "rev-list", f"{pull['base']}..{pull['head']}"):
            return {"code": "custom", "message": f"No commits between {pull['base']} and {pull['head']}"}
        if any(each["head"] == pull["head"] for each in self.pulls):
            return {"code": "custom", "message": "A pull request already exists"}
        return None
