"""Further users of one server, and what the tests of them share."""

import contextlib
import io
import os
import sqlite3
import subprocess
import tarfile
from pathlib import Path

from harness import Roost
from online import extents_of


class Person(Roost):
    """The same server, through another token. With `end_user`, that is a service's."""

    def __init__(self, roost, token, end_user=None):
        self.__dict__.update({name: value for name, value in roost.__dict__.items() if name != "url"})
        self.server, self.own_token, self.end_user = roost, token, end_user
        self.env = roost.env | {"ROOST_TOKEN": token} | ({"ROOST_END_USER": end_user} if end_user else {})

    def __getattr__(self, name):
        return getattr(self.server, name)

    @property
    def token(self):
        return self.own_token

    @property
    def id(self):
        return self.api("GET", "/me")["id"]

    def open(self, method, path, body=None, headers=None):
        return super().open(method, path, body, {"Roost-User": self.end_user or ""} | (headers or {}))


def add_person(roost, name, *flags):
    """As they would join: by an invitation's code."""
    invitation = roost.json("user", "add", name, *flags)["invitation"]
    return Person(roost, roost.json("login", invitation["url"], invitation["code"])["ROOST_TOKEN"])


def with_token(roost, *flags):
    return Person(roost, roost.json("token", "create", *flags)["token"])


def add_service(roost, name="shop"):
    roost.run("user", "add", name)
    return with_token(roost, "--service", "--user", name)


def add_end_user(service, outside_id, **fields):
    quoted = "".join(f"%{byte:02x}" for byte in outside_id.encode())
    service.api("PUT", f"/end-users/{quoted}", fields)
    return Person(service.server, service.token, outside_id)


def refusal(roost, *arguments, **options):
    result = roost.attempt(*arguments, **options)
    assert result.returncode != 0, result.stdout
    return result.stderr.decode()


@contextlib.contextmanager
def database_of(roost):
    with contextlib.closing(sqlite3.connect(roost.home / "roost.db", timeout=60)) as database, database:
        yield database


def files_with(folder, text):
    def has_it(file):
        with contextlib.suppress(FileNotFoundError):
            return any(text.encode() in extent for extent in extents_of(file))

    files = [Path(place, name) for place, _, names in os.walk(folder) for name in names]
    return [file for file in files if file.is_file() and not file.is_symlink() and has_it(file)]


def unpack(archive, folder):
    """By GNU tar, as a user would."""
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True, env={"PATH": os.defpath})
    return folder


def volume_of(text):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        entry = tarfile.TarInfo("file")
        entry.size = len(text)
        tar.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()
