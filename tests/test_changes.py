"""A session's changes: as a diff, a pushed branch and a pull request."""

import json
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest

from agents import begin, serving
from models import Model, call, send_json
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


@pytest.fixture
def github(offline, folder):
    offline.roost.up()
    host = GitHub(folder / "git")
    offline.web("git.test", host)
    offline.secret(host="git.test")
    return host


def complaint(roost, *arguments):
    result = roost.attempt(*arguments)
    assert result.returncode != 0
    return result.stderr.decode()


def changed(roost, session):
    return [line.rpartition(" b/")[2] for line in roost.run("diff", session).splitlines() if line.startswith("diff ")]


def test_the_diff_holds_commits_edits_and_new_files_and_is_what_a_push_sends(offline, github):
    roost, work = offline.roost, f"{PROJECT}.work"
    session, machine = roost.start("true", "--repo", URL)
    roost.finish(session)
    assert (roost.run("diff", session), roost.json("diff", session)) == ("", {"diff": ""})
    task = r"""git mv README READ.ME; git commit -qm Moved; echo more >> READ.ME; echo '*.o' > .gitignore; touch a.o
        head -c 300K /dev/urandom > blob; printf 'caf\351\r\n' > 'é x'; ln -s blob link; chmod +x blob"""
    roost.run("send", session, task)
    status = roost.sh(machine, "git status --short")
    roost.run("machine", "stop", machine)
    patch = roost.attempt("diff", session).stdout
    assert roost.sh(machine, "git status --short") == status
    assert "+more\n" in roost.json("diff", session)["diff"]
    subprocess.run(["git", "apply", "--index"], input=patch, cwd=github.folder / work, env=github.env, check=True)
    assert "a.o" not in github.git(work, "ls-files")

    pushed = roost.json("push", session, "--message", "-$(Rest)")
    assert github.refs(PROJECT) == {"refs/heads/main": "First", f"refs/heads/roost/{session}": "-$(Rest)"}
    assert github.git(PROJECT, "rev-parse", f"{pushed['commit']}^{{tree}}") == github.git(work, "write-tree")
    assert roost.json("push", session) == pushed
    assert roost.attempt("diff", session).stdout == patch

    github.git(work, "commit", "--quiet", "--message=Theirs")
    github.git(work, "push", "--quiet", "--force", github.folder / PROJECT, f"HEAD:{pushed['branch']}")
    assert "rejected" in complaint(roost, "push", session)
    assert github.refs(PROJECT)[f"refs/heads/{pushed['branch']}"] == "Theirs"


def test_a_pull_request_is_opened_once_and_a_refusal_is_explained(offline, github):
    roost = offline.roost
    with serving(
        roost, Model([call("shell", command="true"), "Nothing.", call("shell", command="touch new"), "Done."])
    ):
        session = begin(roost, "Fix the thing", "--repo", URL)
        roost.finish(session)
        assert "No commits between main and roost/" in complaint(roost, "pr", session)
        roost.run("send", session, "Again")
    assert "base is invalid" in complaint(roost, "pr", session, "--base", "nowhere")
    github.may_open = False
    assert "403: Resource not accessible by [secret]" in complaint(roost, "pr", session)
    github.may_open = True

    opened = roost.json("pr", session, "--body", "Because é", "--draft")
    assert opened == {"url": "https://git.test/team/project/pull/1", "number": 1, "branch": f"roost/{session}"}
    wanted = {"title": "Fix the thing", "body": "Because é", "base": "main", "head": opened["branch"], "draft": True}
    assert wanted.items() <= github.pulls[0].items()
    roost.sh(session, "touch newer")
    assert roost.run("pr", session, "--title", "Newer") == opened["url"] + "\n"
    assert github.git(PROJECT, "log", "--format=%s", opened["branch"]) == "Newer\nFix the thing\nFirst"

    roost.run("machine", "rm", roost.api("GET", f"/sessions/{session}")["machine"])
    assert "no machine" in complaint(roost, "diff", session)
    assert roost.json("pr", session) == opened
    roost.run("secret", "rm", "TOKEN")
    assert "roost secret set GIT_TOKEN --host git.test" in complaint(roost, "pr", session)


def test_the_diff_of_a_copied_folder_leaves_out_what_came_with_it(quick, folder):
    host = GitHost(folder / "git", "")
    host.create("project")
    (folder / "git/project.work/uncommitted").write_text("mine\n")
    (folder / "plain").mkdir()
    (folder / "plain/old").write_text("mine\n")
    work = "echo 1 > one; git init -q; git add one; git -c user.name=A -c user.email=a@b commit -qm One; echo 2 > two"
    with serving(quick, Model(lambda asked: "Done." if asked.results else call("shell", command=work))):
        for flags in (["--copy", folder / "git/project.work"], ["--copy", folder / "plain"], []):
            session = begin(quick, "Go", *flags)
            quick.finish(session)
            assert changed(quick, session) == ["one", "two"]
        assert "--repo" in complaint(quick, "push", session)
        assert "--repo" in complaint(quick, "pr", session)
        assert quick.run("diff", quick.api("POST", "/sessions", {})["id"]) == ""
