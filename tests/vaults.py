"""What the tests of memory share."""

import subprocess
from urllib.parse import quote

from harness import ROOT, wait_for

# In two pieces, so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "Q7XW2MPD8LR6TN4Z"


class Clone:
    """A repository of the owner's, on this host."""

    def __init__(self, path, **env):
        self.path = path
        self.env = {"PATH": f"{ROOT}/build/venv/bin:/usr/bin:/bin", "HOME": str(path), "GIT_CONFIG_NOSYSTEM": "1"} | env
        self.env |= {f"GIT_{who}_{what}": "Owner" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        path.mkdir(exist_ok=True)

    @classmethod
    def of(cls, roost, path):
        clone = cls(path)
        clone.git("clone", "--quiet", url_of(roost), ".")
        return clone

    def attempt(self, *arguments, stdin=b""):
        return subprocess.run(["git", *arguments], cwd=self.path, env=self.env, input=stdin, capture_output=True)

    def git(self, *arguments, stdin=b""):
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode(errors="replace")

    def commit(self, files, message="Edit"):
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)
        return self

    def refusal(self, *arguments):
        result = self.attempt("push", *arguments)
        assert result.returncode != 0
        return result.stderr.decode()


def url_of(roost):
    return roost.url.replace("://", f"://me:{roost.token}@") + "/api/v1/memory.git"


def write(roost, path, content, **options):
    body = content if isinstance(content, bytes) else content.encode()
    return roost.api("PUT", "/memory/files?path=" + quote(path), body, **options)["commit"]


def read(roost, path):
    """None if there is no such file."""
    reply = roost.request("GET", "/memory/files?path=" + quote(path))
    assert reply.status in (200, 404), reply.body
    return reply.body.decode(errors="surrogateescape") if reply.status == 200 else None


def status(roost):
    return roost.api("GET", "/memory")


def await_saved(roost):
    wait_for(lambda: status(roost)["unsaved_commits"] == 0, "the store to have all")


def repository_of(roost):
    return next((roost.home / "memory").glob("*/vault.git"))


def all_objects(repository):
    """Unpacked, whether or not a ref reaches them."""
    command = ["git", "--git-dir", repository, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def add_user(roost):
    """Gives the headers for a second user's requests."""
    roost.api("POST", "/users", {"name": "other"})
    return {"Authorization": "Bearer " + roost.json("token", "create", "--user", "other")["token"]}
