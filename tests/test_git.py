import pytest

from harness import output_of
from online import SECRET
from outside import GitHost

URL = "https://git.test/team/project.git"


def serve_git(online, folder):
    host = GitHost(folder / "git", SECRET)
    host.create("team/project.git")
    host.create("team/another.git")
    online.web("git.test", host)
    return host


def commit(message):
    return f"git commit -q --allow-empty -m {message}"


def test_a_session_clones_and_pushes_its_branch_with_a_credential_that_it_never_has(everywhere, folder):
    roost, host = everywhere.roost, serve_git(everywhere, folder)
    everywhere.secret(host="git.test")
    # Large enough that git sends it in chunks, after a probe.
    task = f"cat README; head -c 3M /dev/urandom > large; git add large; {commit('Second')}; git push -q"
    session, everywhere.machine = roost.start(task, "--repo", URL)
    assert roost.finish(session)["status"] == "completed"
    assert output_of(roost.events(session)) == b"read me\n"
    assert roost.api("GET", f"/sessions/{session}")["branch"] == f"roost/{session}"
    assert host.refs("team/project.git") == {"refs/heads/main": "First", f"refs/heads/roost/{session}": "Second"}
    assert roost.json("approvals", "--all")["items"] == []
    everywhere.assert_no_trace_of(SECRET)


def test_any_other_push_needs_an_approval(offline, folder):
    roost = offline.roost.up("--approval-hold", "0")
    host = serve_git(offline, folder)
    offline.secret(host="git.test")
    session, _ = roost.start(commit("Second"), "--repo", URL.removesuffix(".git") + ".git/")
    another = "https://me:$TOKEN@git.test/team/another.git"
    for target in ("origin HEAD:main", "origin HEAD HEAD:refs/tags/v1", "origin :main", f"{another} HEAD"):
        result = roost.attempt("send", session, f"git push {target}")
        assert result.returncode != 0
        assert b"[remote rejected]" in result.stderr
        assert f"may push only roost/{session}".encode() in result.stderr
    assert host.refs("team/project.git") == host.refs("team/another.git") == {"refs/heads/main": "First"}

    approvals = roost.json("approvals")["items"]
    assert [approval["kind"] for approval in approvals] == ["git.push"] * 4
    assert "to refs/heads/main in git.test:443/team/project.git" in approvals[-1]["text"]
    roost.run("approve", approvals[-1]["id"])
    assert roost.attempt("send", session, f"{commit('Third')}; git push origin HEAD:main").returncode != 0
    roost.run("send", session, "git push origin HEAD~:main")
    assert host.refs("team/project.git") == {"refs/heads/main": "Second"}


def test_the_repository_opens_its_own_paths_and_no_others(offline, folder):
    roost = offline.roost.up("--approval-hold", "0")
    host = GitHost(folder / "git", SECRET)
    host.create("project")
    server = offline.web(None, host)
    offline.dns.addresses["git.test"] = "127.0.0.1"
    site = f"git.test:{server.port}"
    offline.secret(name="FIRST", host=site, value="the wrong one")
    offline.secret(host=site)
    session, _ = roost.start("cat README", "--repo", f"https://{site}/project", "--repo-secret", "TOKEN")
    roost.await_output(session, b"read me")
    before = len(server.seen)
    assert "no answer yet" in roost.run("send", session, f'curl -sS -u "me:$TOKEN" https://{site}/project/settings')
    assert len(server.seen) == before


def test_a_failed_clone_says_what_to_do_and_the_next_message_tries_again(offline, folder):
    roost = offline.roost.up()
    serve_git(offline, folder)
    session, machine = roost.start("touch ran", "--repo", URL)
    finished = roost.finish(session)
    assert finished["status"] == "failed"
    assert "roost secret set GIT_TOKEN --host git.test" in finished["error"]
    offline.secret(host="git.test")
    assert roost.run("send", session, f"ls -A; {commit('Second')}; git push -q") == ".git\nREADME\n"

    roost.run("machine", "rm", machine)
    assert roost.run("send", session, "git log -1 --format=%s") == "Second\n"


def test_a_machine_with_no_repository_uses_its_stand_in_freely(everywhere, folder):
    host = serve_git(everywhere, folder)
    everywhere.secret(host="git.test")
    everywhere.sh("""
        git clone -q https://me:$TOKEN@git.test/team/project.git .
        git -c user.name=Test -c user.email=test@localhost commit -q --allow-empty -m Second; git push -q""")
    assert host.refs("team/project.git") == {"refs/heads/main": "Second"}


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("git@git.test:team/project.git", "SSH is not supported"),
        ("https://me:hunter2@git.test/project", "roost secret set"),
        ("--upload-pack=touch x", "must look like"),
    ],
)
def test_a_wrong_url_is_refused_before_anything_is_made(quick, url, cause):
    result = quick.attempt("run", "--agent", "shell", f"--repo={url}", "true")
    assert cause in result.stderr.decode()
    assert b"hunter2" not in result.stderr
    assert quick.json("ls")["items"] == quick.json("machine", "ls")["items"] == []
