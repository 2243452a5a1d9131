"""A session's changes: as a diff, a pushed branch and a pull request."""

import subprocess

from agents import begin, serving
from github import PROJECT, URL
from models import Model, call
from outside import GitHost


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
