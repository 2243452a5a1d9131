"""The connection to GitHub, and what a checkout makes of it."""

import pytest

from github import PROJECT, URL, GitHub
from harness import output_of
from online import SECRET
from vaults import add_user

BRANCHES = [*(f"feature/{number:03}" for number in range(120)), "main"]


@pytest.fixture
def host(offline, folder):
    """Not yet connected to."""
    offline.roost.up("--approval-hold", "0")
    made = GitHub(folder / "git")
    offline.web("git.test", made)
    return made


def complaint(roost, *arguments, stdin=SECRET):
    result = roost.attempt("github", *arguments, stdin=stdin.encode())
    assert result.returncode != 0
    return result.stderr.decode()


def task(roost, script, *flags):
    session, _ = roost.start(script, *flags)
    finished = roost.finish(session)
    assert finished["status"] == "completed", roost.events(session)
    return session, output_of(roost.events(session)).decode()


def modules(urls):
    return {".gitmodules": "".join(f'[submodule "{path}"]\n\tpath = {path}\n\turl = {url}\n' for path, url in urls)}


def test_one_step_connects_and_lists_every_page(offline, host):
    roost = offline.roost
    assert "roost github connect" in complaint(roost, "repos")
    assert "401: Bad credentials" in complaint(roost, "connect", "--host", "git.test", stdin="wrong")
    assert "serves HTTPS" in complaint(roost, "connect", "--host", "http://git.test")
    offline.web("other.test")
    assert "does not answer as GitHub does" in complaint(roost, "connect", "--host", "other.test")
    assert roost.json("github", "status")["items"] == roost.json("secret", "ls")["items"] == []

    made = host.connect(roost)
    assert (made["login"], made["name"], made["email"]) == ("mona", "Mona Lisa", "583231+mona@users.noreply.git.test")
    host.user |= {"name": None, "email": "mona@example.org"}
    said = roost.run("github", "connect", "--host", "https://Git.test/", stdin=SECRET.encode())
    assert said == "Connected to git.test as mona. Commits are by mona <mona@example.org>.\n"
    roost.restart()
    assert [one["problem"] for one in roost.json("github", "status")["items"]] == [None]

    host.listed += [f"team/other-{number}" for number in range(230)]
    assert [one["name"] for one in roost.json("github", "repos")["items"]] == host.listed
    assert roost.run("github", "repos", "PROJ").split()[4:] == ["team/project", "main", "private", URL]
    assert host.answered[-3:] == [("/user/repos", 304)] * 3
    commit = host.git(PROJECT, "rev-parse", "main")
    (host.folder / PROJECT / "packed-refs").write_text("".join(f"{commit} refs/heads/{name}\n" for name in BRANCHES))
    assert roost.run("github", "branches", "team/project").split()[1:] == BRANCHES
    assert "feature/000" in roost.api("GET", "/github/git.test/repositories/team/old-name/branches")["items"][0]["name"]
    assert "404" in complaint(roost, "branches", "team/none")
    assert "not a repository's name" in complaint(roost, "branches", "../user")

    other = add_user(roost)
    assert roost.api("GET", "/github", headers=other)["items"] == []
    for method, path in [("GET", ""), ("DELETE", ""), ("GET", "/repositories"), ("GET", "/repositories/a/b/branches")]:
        assert roost.request(method, f"/github/git.test{path}", headers=other).status == 404

    host.token = "another"
    assert "make a new token" in roost.run("github", "status")
    roost.run("github", "disconnect")
    assert roost.json("github", "status")["items"] == roost.json("secret", "ls")["items"] == []


def test_github_com_is_the_default_and_has_its_api_on_a_host_of_its_own(offline, host):
    roost = offline.roost
    offline.web("github.com", host)
    offline.web("api.github.com", host)
    assert roost.json("github", "connect", stdin=SECRET.encode())["email"] == "583231+mona@users.noreply.github.com"
    session, _ = task(roost, "touch new", "--repo", "https://github.com/team/project")
    assert roost.json("pr", session)["number"] == 1
    host.connect(roost)
    assert "--host" in complaint(roost, "repos")
    assert "team/project" in roost.run("github", "repos", "--host", "github.com")
    roost.run("secret", "rm", "GITHUB_CONNECTION")
    assert [one["host"] for one in roost.json("github", "status")["items"]] == ["git.test"]


def test_the_token_follows_no_link_to_another_host_and_rests_at_a_rate_limit(offline, host):
    roost, elsewhere = offline.roost, offline.web("other.test")
    host.connect(roost)
    host.listed *= 101
    host.link_origin = "https://other.test"
    assert "leads away" in complaint(roost, "repos")
    assert elsewhere.seen == []

    host.throttle = {}
    for _ in range(2):
        assert "rate limit; try again in" in complaint(roost, "repos")
    assert host.too_early == []
    assert task(roost, "cat README", "--repo", URL)[1] == "read me\n"


def test_a_task_commits_as_the_user_and_no_machine_has_the_token_or_a_stand_in(offline, host):
    roost = offline.roost
    host.user["name"] = "Mona $(Lisa) é"
    host.connect(roost)
    host.commit(PROJECT, {"next": "1"}, branch="next")
    script = "env | grep -c standin; cat next; touch new"
    session, said = task(roost, script, "--repo", URL, "--branch", "next")
    assert said == "0\n1"
    assert [line for line in roost.run("diff", session).splitlines() if line.startswith("diff")] == [
        "diff --git a/new b/new"
    ]
    roost.run("pr", session)
    assert host.pulls[0]["base"] == "next"
    author = host.git(PROJECT, "log", "-1", "--format=%an <%ae>", f"roost/{session}")
    assert author == "Mona $(Lisa) é <583231+mona@users.noreply.git.test>"
    assert b"401" in roost.try_sh(session, "curl -fsS https://git.test/api/v3/user").stderr
    # A server that echoes the token shows the machine a stand-in, which must open nothing.
    host.echoes = True
    echo = roost.sh(session, f"curl -sS {URL}/info/refs")
    assert echo.startswith("roost_standin_")
    refusal = roost.sh(session, f"curl -sS -H 'Authorization: Bearer {echo}' https://git.test/api/v3/user")
    assert "for the session's repository alone" in refusal
    offline.machine = roost.api("GET", f"/sessions/{session}")["machine"]
    offline.assert_no_trace_of(SECRET)

    lost, _ = roost.start("true", "--repo", URL, "--branch", "nowhere")
    assert "it has no branch nowhere" in roost.finish(lost)["error"]


def test_private_submodules_can_be_read_and_nothing_else(offline, host):
    roost = offline.roost
    host.connect(roost)
    names = ["team/a.git", "team/b.git", "team/deep.git", "team/diary.git", "world/open.git", "mona/own.git"]
    for name in names:
        host.create(name)
    host.public = {"world/open.git"}
    host.commit("team/a.git", modules([("deep", "ssh://git@git.test:22/team/deep.git")]), links={"deep": names[2]})
    # A stranger's repository names a private one.
    host.commit("world/open.git", modules([("loot", "../../team/diary.git")]), links={"loot": "team/diary.git"})
    urls = [("a", "git@git.test:team/a.git"), ("b b", '"../b.git" # relative'), ("own", "../../mona/own.git")]
    urls += [("open", "https://git.test/world/open.git"), ("unlinked", "../diary.git")]
    links = {"a": "team/a.git", "b b": "team/b.git", "own": "mona/own.git", "open": "world/open.git"}
    host.commit(PROJECT, modules(urls), links=links)

    session, said = task(roost, "find . -name README | sort", "--repo", URL)
    assert said.splitlines() == ["./README", "./a/README", "./a/deep/README", "./b b/README", "./open/README"]
    assert any("submodules are missing: own, open/loot" in event.get("text", "") for event in roost.events(session))

    assert roost.try_sh(session, "git -C a push origin HEAD:refs/heads/$(git branch --show-current)").returncode != 0
    assert list(host.refs("team/a.git")) == ["refs/heads/main"]
    roost.sh(
        session,
        f"""git update-index --add --cacheinfo 160000 {host.git("team/diary.git", "rev-parse", "HEAD")} unlinked
        git commit -qm Mine; git push -q""",
    )
    assert roost.try_sh(session, "git submodule update --init unlinked").returncode != 0
    later, said = task(roost, "ls unlinked a/deep", "--repo", URL, "--branch", f"roost/{session}")
    assert said == "a/deep:\nREADME\n\nunlinked:\n"
    assert any("submodules are missing" in event.get("text", "") for event in roost.events(later))


def test_a_projects_task_has_what_is_new_and_what_the_setup_made_is_no_change(offline, host):
    roost = offline.roost
    host.connect(roost)
    host.create("team/a.git")
    host.commit(PROJECT, modules([("a", "../a.git")]), links={"a": "team/a.git"})
    setup = "mkdir 'made [1]'; cp a/README 'made [1]'; echo changed > README; touch .git/index.lock"
    roost.run("project", "add", "shop", "--repo", URL, "--setup", setup)
    host.commit("team/a.git", {"README": "newer\n"})
    host.commit(PROJECT, {"new": "new\n"}, links={"a": "team/a.git"})
    session, said = task(
        roost, "cat README made*/README a/README new; git status -sb; git diff main", "--project", "shop"
    )
    assert said == f"read me\nread me\nnewer\nnew\n## roost/{session}\n"
    assert roost.run("diff", session) == ""


@pytest.mark.slow
def test_a_fork_in_the_middle_of_a_merge_goes_on_with_it(offline, host):
    roost = offline.roost
    host.connect(roost)
    host.commit(PROJECT, {"README": "theirs\n"}, branch="next")
    session, _ = task(roost, "echo ours > README; git commit -qam Ours; ! git merge origin/next", "--repo", URL)
    fork = roost.json("fork", session)["id"]
    assert roost.run("send", fork, "git status -sb") == f"## roost/{fork}\nUU README\n"


@pytest.mark.slow
def test_an_empty_repository_gets_its_first_commit(offline, host):
    host.connect(offline.roost)
    host.git(".", "init", "--quiet", "--bare", "team/empty.git")
    script = "git commit -q --allow-empty -m One; git push -q"
    session, _ = task(offline.roost, script, "--repo", "https://git.test/team/empty.git")
    assert host.refs("team/empty.git") == {f"refs/heads/roost/{session}": "One"}
