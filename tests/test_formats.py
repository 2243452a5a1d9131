"""What a release stored opens whole in this one."""

import json
import subprocess

import pytest

from agents import of_type, serving
from harness import IMAGES, ROOT, output_of
from models import Model
from team import database_of, refusal
from vaults import read

HOMES = sorted((ROOT / "tests/formats").glob("*.tar.xz"))
BACKUPS = sorted((ROOT / "tests/formats").glob("*.backup"))


def unpack_home(roost, stored):
    roost.home.mkdir()
    subprocess.run(["tar", "-xf", stored, "-C", roost.home], check=True)
    return roost


def versions_of(roost):
    with database_of(roost) as database:
        return dict(database.execute("SELECT folder, version FROM schema_versions"))


@pytest.mark.parametrize("stored", HOMES + BACKUPS, ids=lambda path: path.name)
def test_all_that_was_stored_is_there_and_goes_on(make_home, stored):
    roost = make_home(backend="container")
    if stored in HOMES:
        unpack_home(roost, stored)
    else:
        roost.run("backup", "restore", stored)
    # The image under the disk is too large to store, so today's takes its place.
    image = json.loads((IMAGES / "names/default.image.json").read_text())["root"]["sha256"]
    with database_of(roost) as database:
        database.execute("UPDATE machines SET base = ?", [image])

    sessions = {one["agent"]: one["id"] for one in roost.up().json("ls")["items"]}
    assert output_of(roost.events(sessions["shell"])).split() == [b"%d" % number for number in range(1, 20_001)]
    assert roost.run("send", sessions["shell"], "cat file /memory/knowledge/a.md") == "kept\nBy a machine\n"
    assert read(roost, "knowledge/b.md") == "By the owner"
    assert [(one["name"], one["problem"]) for one in roost.json("secret", "ls")["items"]] == [("TOKEN", None)]
    assert "other.test" in roost.run("egress", "ls")
    assert [one["calls"] for one in roost.json("usage")["items"]] == [1]
    assert roost.json("audit", "verify")["intact"]
    assert roost.api("GET", "/me")["role"] == "administrator"

    model = Model(lambda _: "Again.")
    with serving(roost, model):
        roost.run("send", sessions["roost"], "More")
    assert [one["text"] for one in of_type(roost, sessions["roost"], "message")] == ["Hi", "Hello.", "More", "Again."]


def test_the_newest_stored_home_has_todays_format(make_home, quick):
    assert versions_of(unpack_home(make_home(), HOMES[-1])) == versions_of(quick)


def test_a_home_with_one_newer_part_is_refused_before_any_other_is_migrated(make_home):
    roost = unpack_home(make_home(backend="container"), HOMES[0])
    with database_of(roost) as database:
        database.execute("UPDATE schema_versions SET version = 999 WHERE folder = 'session'")
    before = (roost.home / "roost.db").read_bytes()
    assert "a newer Roost" in refusal(roost, "up", "--detach", "--backend", "container")
    assert (roost.home / "roost.db").read_bytes() == before
