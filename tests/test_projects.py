"""Projects: workspaces that are prepared once."""

import json

import pytest

from github import PROJECT, URL
from harness import output_of, until, wait_for
from online import SECRET
from outside import GitHost

SETUP = "curl -sS https://api.test/setup > installed; cat *.lock >> installed 2>/dev/null || true"


def push(host, files, branch="main"):
    work = f"{PROJECT}.work"
    host.git(work, "checkout", "--quiet", "-B", branch)
    for name, text in files.items():
        (host.folder / work / name).parent.mkdir(parents=True, exist_ok=True)
        (host.folder / work / name).write_text(text)
    host.git(work, "add", ".")
    host.git(work, "commit", "--quiet", "--message=More")
    host.git(work, "push", "--quiet", str(host.folder / PROJECT), branch)


def task(roost, script, *flags, project="shop"):
    session, _ = roost.start(script, "--project", project, *flags)
    finished = roost.finish(session)
    assert finished["status"] == "completed", (finished, output_of(roost.events(session), "stderr"))
    return output_of(roost.events(session)).decode()


def settled(roost, name="shop"):
    return wait_for(lambda: (one := roost.api("GET", f"/projects/{name}"))["state"] != "running" and one, "the setup")


def test_the_setup_runs_once_and_each_task_fetches_what_is_new(offline, github):
    roost, server = offline.roost, offline.web("api.test")
    assert "is ready" in roost.run("project", "add", "shop", "--repo", URL, "--setup", SETUP)
    assert task(roost, "cat README installed; echo mine > installed") == "read me\nhello"
    push(github, {"README": "newer\n"})
    roost.restart()
    assert task(roost, "cat README installed; git commit -q --allow-empty -m Mine; git push -q") == "newer\nhello"
    assert len(server.seen) == 1
    assert sorted(github.refs(PROJECT).values()) == ["Mine", "More"]
    assert [one["project"] for one in roost.json("ls")["items"]] == ["shop", "shop"]
    assert len(roost.json("machine", "ls")["items"]) == 2

    roost.run("project", "rm", "shop")
    assert list((roost.home / "checkpoints").iterdir()) == []
    assert roost.run("send", roost.json("ls")["items"][0]["id"], "cat installed") == "hello"


def test_the_setup_runs_again_when_its_script_or_a_lock_file_changes(offline, github):
    roost, server = offline.roost, offline.web("api.test")
    push(github, {"app.lock": " v1", "tools": "a"})
    roost.run("project", "add", "shop", "--repo", URL, "--setup", SETUP, "--watch", "tools")
    push(github, {"app.lock": " v2"})
    assert task(roost, "cat installed") == "hello v2"
    assert settled(roost)["state"] == "ready"
    runs = len(server.seen)
    assert (task(roost, "cat installed"), len(server.seen)) == ("hello v2", runs)

    # Another branch's lock file concerns its own task alone.
    push(github, {"tools": "b"}, branch="next")
    assert task(roost, "cat tools", "--branch", "next") == "b"
    roost.run("project", "set", "shop", "--ram", "512M", "--start", "true")
    assert (settled(roost)["state"], len(server.seen)) == ("ready", runs + 1)

    roost.run("project", "set", "shop", "--setup", "echo other > installed")
    assert task(roost, "cat installed") == "other\n"
    assert len(list((roost.home / "checkpoints").iterdir())) == 1


def test_what_a_setup_does_in_a_task_is_no_change_of_the_agents(offline, github):
    roost = offline.roost
    setup = "if [ -e app.lock ]; then echo resolved >> app.lock; touch installed; fi"
    roost.run("project", "add", "shop", "--repo", URL, "--setup", setup)
    push(github, {"app.lock": "v1\n"}, branch="next")
    assert task(roost, "cat app.lock installed; git status --short", "--branch", "next") == "v1\n"
    assert roost.run("diff", roost.json("ls")["items"][0]["id"]) == ""


def test_a_task_can_mend_a_lock_file_that_breaks_the_setup(offline, github):
    roost = offline.roost
    roost.run("project", "add", "shop", "--repo", URL, "--setup", "if cat app.lock; then exit 3; fi")
    push(github, {"app.lock": "no such package"}, branch="next")
    assert task(roost, "git rm -q app.lock; git status --short", "--branch", "next") == "D  app.lock\n"
    notice = [one["text"] for one in roost.events(roost.json("ls")["items"][0]["id"]) if one["type"] == "notice"][-1]
    assert "exited with 3" in notice
    assert notice.endswith("no such package")


def test_a_fork_runs_no_setup_over_its_parents_work(offline, github):
    roost = offline.roost
    roost.run("project", "add", "shop", "--repo", URL, "--setup", "echo fresh > installed")
    prepared = settled(roost)["prepared_at"]
    task(roost, "touch app.lock draft; git add app.lock; echo mine | tee installed > README")
    fork = roost.json("fork", roost.json("ls")["items"][0]["id"])["id"]
    assert roost.run("send", fork, "cat installed; git status --short") == "mine\n M README\nA  app.lock\n?? draft\n"
    assert settled(roost)["prepared_at"] == prepared


def test_lock_files_and_watched_paths_are_found_as_people_name_them(offline, github):
    roost = offline.roost
    roost.run("project", "add", "shop", "--repo", URL, "--setup", "git ls-files > listed", "--watch", "./bin/setup")
    for number, name in enumerate(["bin/setup", "dev-requirements.txt", "api/requirements/base.txt"]):
        github.git(f"{PROJECT}.work", "checkout", "--quiet", "main")
        push(github, {name: ""}, branch=f"next{number}")
        assert name in task(roost, "cat listed", "--branch", f"next{number}")


def test_a_projects_path_adds_to_the_images(quick):
    setup = "mkdir ~/tools; ln -s /bin/whoami ~/tools/who-am-i"
    quick.run("project", "add", "shop", "--setup", setup, "--env", "PATH=$HOME/tools:$PATH")
    assert task(quick, "who-am-i") == "user\n"


def test_a_failed_setup_shows_its_log_and_leaves_nothing(quick):
    script = "echo fetching; echo $'no such \\e[2Jpackage' >&2; false | cat; echo unreached"
    result = quick.attempt("project", "add", "shop", "--setup", script)
    assert result.returncode == 1
    assert b"fetching\nno such  [2Jpackage\n" in result.stderr
    assert b"exited with 1" in result.stderr
    quick.restart()
    assert quick.json("project", "ls")["items"][0]["state"] == "failed"
    assert quick.attempt("project", "log", "shop").stdout.startswith(b"fetching\n")

    session, machine = quick.start("cat file", "--project", "shop")
    error = quick.finish(session)["error"]
    assert "fetching" in error
    assert "unreached" not in error
    assert [one["id"] for one in quick.json("machine", "ls")["items"]] == [machine]
    assert list((quick.home / "checkpoints").iterdir()) == []
    quick.run("project", "set", "shop", "--setup", "echo mended > file")
    assert quick.run("send", session, "cat file") == "mended\n"


def test_tasks_wait_for_one_setup_which_a_restart_begins_again(quick):
    quick.run("project", "add", "shop", "--detach", "--setup", f"echo begun; {until('go')}; date +%N > made")
    sessions = [quick.start("cat made", "--project", "shop") for _ in range(2)]
    assert "waiting for the setup" in quick.await_event(sessions[0][0], "notice")["text"]

    def setup_machine():
        wait_for(lambda: "begun" in quick.api("GET", "/projects/shop/log")["text"], "the setup to begin")
        (one,) = {one["id"] for one in quick.json("machine", "ls")["items"]} - {one[1] for one in sessions}
        quick.machines.add(one)
        return one

    first = setup_machine()
    quick.kill()
    quick.up()
    second = setup_machine()
    assert second != first
    quick.attempt("machine", "exec", second, "--", "touch", "go")
    assert [quick.finish(session)["status"] for session, _ in sessions] == ["completed"] * 2
    assert len({output_of(quick.events(session)) for session, _ in sessions}) == 1


def test_removing_a_project_ends_its_setup(quick):
    quick.run("project", "add", "shop", "--detach", "--setup", "echo begun; sleep 600")
    wait_for(lambda: "begun" in quick.api("GET", "/projects/shop/log")["text"], "the setup to begin")
    quick.run("project", "rm", "shop")
    assert quick.json("machine", "ls")["items"] == quick.json("project", "ls")["items"] == []


@pytest.mark.slow_in_a_vm
def test_a_task_has_its_projects_size_variables_secrets_hosts_and_start_script(everywhere, folder):
    roost, server = everywhere.roost, everywhere.web()
    everywhere.dns.addresses["api.test"] = "127.0.0.1"
    site = f"api.test:{server.port}"
    everywhere.secret(host=site)
    everywhere.secret(name="OTHER", host="other.test")
    (folder / "setup.sh").write_bytes(b"\xef\xbb\xbfecho $MODE > mode\r\nsudo touch /usr/local/prepared\r\n")
    flags = ["--disk", "2G", "--env", "MODE=a=b", "--secret", "TOKEN", "--allow", site, "--egress", "none"]
    roost.run("project", "add", "shop", *flags, "--setup-file", folder / "setup.sh", "--start", "echo up >> starts")
    script = f"""{until("starts")}; ls /usr/local/prepared; cat mode; echo "$MODE ${{OTHER-none}}"
        curl -sS -H "Authorization: $TOKEN" https://{site}/"""
    assert task(roost, script) == "/usr/local/prepared\na=b\na=b none\nhello"
    assert [one.headers["Authorization"] for one in server.seen] == [SECRET]

    machine = roost.json("ls")["items"][0]["machine"]
    assert roost.api("GET", f"/machines/{machine}")["disk"] == 2 << 30
    roost.run("machine", "pause", machine)
    roost.run("machine", "wake", machine)
    roost.run("machine", "stop", machine)
    wait_for(lambda: roost.sh(machine, "cat starts") == "up\nup\n", "the start script to run once more")
    assert all(rule["machine"] == machine for rule in roost.json("egress", "ls")["items"])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["Bad Name"], "project"),
        (["shop", "--image", "missing"], "no image 'missing'"),
        (["shop", "--secret", "MISSING"], "no secret 'MISSING'"),
        (["shop", "--allow", "http://a b"], "host"),
        (["shop", "--env", "export A=b"], "'export A' cannot name a variable"),
        (["shop", "--branch", "main"], "need repo"),
        (["shop", "--repo", URL, "--branch=-x"], "cannot name a branch"),
        (["shop", "--setup-file", "/missing"], "/missing"),
    ],
)
def test_a_bad_project_is_refused_with_its_cause(quick, arguments, said):
    assert said in quick.attempt("project", "add", *arguments).stderr.decode()
    assert quick.json("project", "ls")["items"] == []
    assert b"no project 'shop'" in quick.attempt("run", "--agent", "shell", "--project", "shop", "true").stderr


NODE = {
    "package.json": json.dumps(
        {"scripts": {"test": "mocha"}, "dependencies": {"mocha": "10.8.2", "lodash": "4.17.21"}}
    ),
    "test/sum.js": 'it("sums", () => require("assert").equal(require("lodash").sum([1, 2]), 3));',
}
PYTHON = {
    "requirements.txt": "pytest==8.3.4\nmarkupsafe==3.0.2\n",
    "test_escape.py": 'from markupsafe import escape\n\ndef test_it():\n    assert escape("<") == "&lt;"\n',
}


@pytest.mark.slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize(
    ("files", "setup", "command", "passed"),
    [
        (NODE, "npm install", "npm test", "1 passing"),
        (PYTHON, "python3 -m venv .venv; .venv/bin/pip install -r requirements.txt", ".venv/bin/pytest", "1 passed"),
    ],
    ids=["node", "python"],
)
def test_a_real_project_installs_once_and_later_tasks_download_nothing(
    with_packages, recipe, folder, files, setup, command, passed
):
    online = with_packages("qemu")
    roost, host = online.roost, GitHost(folder / "git", SECRET)
    host.create(PROJECT)
    push(host, files)
    online.web("git.test", host)
    online.secret(host="git.test")
    roost.run("project", "add", "shop", "--detach", "--repo", URL, "--image", recipe("dev"), "--setup", setup)
    wait_for(lambda: roost.api("GET", "/projects/shop")["state"] != "running", "the setup", 2400)
    assert settled(roost)["state"] == "ready", roost.api("GET", "/projects/shop/log")

    def hosts(machines):
        return {one["host"] for one in online.log() if one["machine"] and machines(one["machine"])}

    assert hosts(lambda _: True) > {"git.test"}
    for _ in range(2):
        assert passed in task(roost, f"npm_config_update_notifier=false {command}")
    tasks = {one["machine"] for one in roost.json("ls")["items"]}
    assert hosts(lambda machine: machine in tasks) == {"git.test"}
