import gzip
import hashlib
import subprocess

import pytest

COMMIT = "git -c user.name=a -c user.email=a@example.org commit --quiet"
HISTORY = f"""set -e
    git init --quiet --initial-branch main
    echo ignored > .gitignore; echo one > kept; echo one > gone; git add .; {COMMIT} -m first
    git tag v1; git branch other; echo two > kept; {COMMIT} -am second"""
FINGERPRINT = "find . -type f -exec sha256sum {} + | sort"


class Laptop:
    def __init__(self, roost, folder, name):
        self.folder = folder / "laptop"
        self.folder.mkdir()
        self.url = roost.json("remote", name)["url"]
        self.env = {"PATH": roost.env["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        self.env |= {"GIT_TERMINAL_PROMPT": "0", "TOKEN": roost.token}
        self.git("config", "--global", "credential.helper", "!echo username=me; echo password=$TOKEN; :")
        self.git("init", "--quiet")
        self.git("remote", "add", "roost", self.url)

    def attempt(self, *arguments, **env):
        command = ["git", *arguments]
        return subprocess.run(command, cwd=self.folder, env=self.env | env, capture_output=True, text=True)

    def git(self, *arguments, **env):
        result = self.attempt(*arguments, **env)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def fetch(self):
        self.git("fetch", "--prune", "roost")
        return self.git("rev-parse", "roost/roost-snapshot")

    def files(self):
        return self.git("ls-tree", "-r", "--name-only", self.fetch()).split("\n")


def test_the_printed_commands_fetch_a_sleeping_sessions_work(roost, folder):
    session, machine = roost.start(f"{HISTORY}; echo three > kept; echo new > untracked")
    roost.finish(session)
    laptop = Laptop(roost, folder, session)
    roost.run("machine", "pause", machine)
    subprocess.run(["sh", "-ec", roost.run("remote", session)], cwd=laptop.folder, env=laptop.env, check=True)
    assert [(laptop.folder / name).read_text() for name in ("kept", "untracked")] == ["three\n", "new\n"]
    assert laptop.git("log", "--format=%s", f"{session}/main") == "second\nfirst"
    assert laptop.git("tag") == ""


@pytest.mark.parametrize("version", ["0", "2"])
def test_a_snapshot_holds_what_is_uncommitted_and_changes_nothing(quick, folder, version):
    machine = quick.create()
    quick.sh(machine, HISTORY)
    laptop = Laptop(quick, folder, machine)
    laptop.git("config", "protocol.version", version)
    head = laptop.fetch()
    assert head == laptop.git("rev-parse", "roost/main")
    assert laptop.git("rev-parse", "v1") == laptop.git("rev-parse", "roost/other")

    quick.sh(
        machine,
        """echo staged > kept; git add kept; echo three > kept; rm gone; touch ignored 'new file' private
        echo private > .git/info/exclude; git init --quiet empty; git update-index --split-index
        touch .git/index.lock; git branch --quiet -D other""",
    )
    before = quick.sh(machine, FINGERPRINT)
    assert laptop.files() == [".gitignore", "kept", "new file"]
    snapshot = laptop.fetch()
    assert (laptop.git("show", f"{snapshot}:kept"), laptop.git("rev-parse", f"{snapshot}^")) == ("three", head)
    assert "roost/other" not in laptop.git("branch", "-r")
    assert quick.sh(machine, FINGERPRINT) == before

    quick.sh(machine, "echo four > kept")
    assert laptop.fetch() != snapshot
    quick.sh(machine, "echo three > kept; rm -r ~/.roost")
    assert laptop.fetch() == snapshot
    laptop.git("clone", "--depth=1", laptop.url, "copy")
    assert laptop.git("-C", "copy", "branch", "--show-current") == "main"
    laptop.git("fsck", "--strict")


def test_any_workspace_can_be_fetched(quick, folder):
    machine = quick.create()
    laptop = Laptop(quick, folder, machine)
    assert laptop.files() == [""]
    quick.sh(machine, "mkdir a; echo text > a/b; echo c > .gitignore; touch c")
    assert laptop.files() == [".gitignore", "a/b"]
    laptop.git("clone", laptop.url, "copy")
    assert (laptop.folder / "copy/a/b").read_text() == "text\n"
    assert quick.sh(machine, "ls -A") == ".gitignore\na\nc\n"

    quick.sh(machine, "git init --quiet; touch unborn")
    assert laptop.files() == [".gitignore", "a/b", "unborn"]
    quick.sh(machine, f"rm -rf .git .gitignore *; {HISTORY}; git checkout --quiet v1; touch detached")
    assert laptop.files() == [".gitignore", "detached", "gone", "kept"]
    quick.sh(
        machine,
        f"""git checkout --quiet main; {COMMIT} --allow-empty -m third; {COMMIT} --allow-empty -m fourth
        git clone --quiet --depth=1 file://$PWD /tmp/shallow; rm -rf .git; mv /tmp/shallow/.git .""",
    )
    laptop.git("clone", laptop.url, "shallow")
    assert laptop.git("-C", "shallow", "log", "--format=%s") == "fourth"
    quick.sh(machine, "echo damaged > .git/index")
    assert "cannot offer the workspace" in laptop.attempt("fetch", "roost").stderr


def test_a_large_pack_and_a_compressed_request_get_through(quick, folder):
    machine = quick.create()
    digest = quick.sh(machine, "head -c 24M /dev/urandom | tee large | sha256sum").split()[0]
    laptop = Laptop(quick, folder, machine)
    laptop.git("checkout", "--quiet", laptop.fetch())
    assert hashlib.sha256((laptop.folder / "large").read_bytes()).hexdigest() == digest

    def post(body):
        headers = {"Content-Encoding": "gzip", "Git-Protocol": "version=2"}
        return quick.request("POST", f"/machines/{machine}/git/git-upload-pack", gzip.compress(body), headers)

    padding = b"0017ref-prefix refs/a/\n" * 100_000
    assert b"roost-snapshot" in post(b"0014command=ls-refs\n0001" + padding + b"0000").body
    assert post(bytes(100 << 20)).status == 413

    wants = f"0032want {laptop.fetch()}\n00000009done\n".encode()
    with quick.open("POST", f"/machines/{machine}/git/git-upload-pack", wants) as abandoned:
        assert abandoned.read(12) == b"0008NAK\nPACK"
        abandoned.close()
    quick.sh(machine, "while grep -qs '^git' /proc/[0-9]*/comm; do sleep 0.05; done")

    # Git ends with some of this request unread, while the end of its answer is still on the way.
    with quick.open("POST", f"/machines/{machine}/git/git-upload-pack", wants + padding) as slow:
        answer = slow.read(23 << 20)
        quick.sh(machine, "while grep -qs '^git' /proc/[0-9]*/comm; do sleep 0.05; done")
        pack = (answer + slow.read()).removeprefix(b"0008NAK\n")
    assert hashlib.sha1(pack[:-20]).digest() == pack[-20:]

    quick.sh(machine, "rm -r ~/.roost")
    refusal = post(wants).body
    assert (int(refusal[:4], 16), refusal[4:8]) == (len(refusal), b"ERR ")


def test_a_push_and_a_wrong_token_are_refused_in_words(quick, folder):
    machine = quick.create()
    laptop = Laptop(quick, folder, machine)
    result = laptop.attempt("push", "roost", f"{laptop.fetch()}:refs/heads/mine")
    assert "remote: a workspace can only be fetched" in result.stderr
    assert "Authentication failed" in laptop.attempt("fetch", "roost", TOKEN="roost_wrong").stderr
    quick.run("machine", "rm", machine)
    assert "remote: there is no machine" in laptop.attempt("fetch", "roost").stderr
    assert b"there is no machine" in quick.attempt("remote", machine).stderr
