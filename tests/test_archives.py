"""Disks in the object store, on one host."""

import pytest

from team import add_person
from vaults import read

MARK = "a-text-that-is-on-the-disk"


def chunks(roost):
    return [path for path in (roost.home / "objects/disks").rglob("*") if path.is_file()]


def test_an_archived_machine_has_no_folder_and_any_use_brings_all_of_it_back(roost):
    session, machine = roost.start(
        f"yes {MARK} | head -c 20M > text; head -c 8M /dev/urandom > noise; md5sum * > ../tmp/sums"
    )
    roost.finish(session)
    roost.sh(machine, "echo late > /memory/knowledge/late.md")
    first = roost.json("machine", "archive", machine)
    assert (first["state"], roost.folder(machine).exists()) == ("archived", False)
    assert 8 << 20 < first["copy"]["sent"] < 10 << 20
    assert not any(MARK.encode() in file.read_bytes() for file in chunks(roost))
    assert read(roost, "knowledge/late.md") == "late\n"

    roost.restart()
    roost.run("send", session, "md5sum -c /tmp/sums && cat /memory/knowledge/late.md && head -c 1M /dev/urandom > more")
    assert roost.api("GET", f"/machines/{machine}")["wake"]["from"] == "archived"
    assert roost.json("machine", "archive", machine)["copy"]["sent"] < 3 << 20
    roost.run("rm", session)
    assert chunks(roost) == []


def test_a_disk_that_is_long_stopped_is_archived_by_itself(make_home):
    roost = make_home(backend="container").up("--idle-archive", "1s")
    machine = roost.create()
    roost.sh(machine, "echo kept > note")
    stopped_at = roost.json("machine", "stop", machine)["changed_at"]
    roost.await_state(machine, "archived")
    assert roost.api("GET", f"/machines/{machine}")["changed_at"] == stopped_at
    assert roost.sh(machine, "cat note") == "kept\n"


@pytest.mark.parametrize("point", ["archive.sent", "archive.recorded", "move.arrived"])
def test_a_crash_on_the_way_there_or_back_loses_nothing(make_home, point):
    roost = make_home(backend="container").up(crash_at=point)
    machine = roost.create()
    roost.sh(machine, "echo kept > note")
    assert any(roost.attempt("machine", verb, machine).returncode for verb in ("archive", "wake"))
    assert roost.up().sh(machine, "cat note") == "kept\n"


def test_a_damaged_chunk_is_named_and_the_archive_is_left_as_it_is(quick):
    machine = quick.create()
    quick.sh(machine, "echo kept > note")
    quick.run("machine", "archive", machine)
    file = chunks(quick)[0]
    good = file.read_bytes()
    file.write_bytes(good[:-1])
    assert f"{file.name} is damaged" in quick.attempt("machine", "wake", machine).stderr.decode()
    assert quick.state(machine) == "archived"
    file.write_bytes(good)
    assert quick.sh(machine, "cat note") == "kept\n"


def test_a_store_that_is_away_leaves_the_disk_where_it_is(make_home, folder):
    roost = make_home(backend="container").up("--object-store", str(folder / "away"))
    machine = roost.create("--memory", "none")
    roost.sh(machine, "echo kept > note")
    assert b"there is no folder" in roost.attempt("machine", "archive", machine).stderr
    assert (roost.state(machine), roost.sh(machine, "cat note")) == ("stopped", "kept\n")


def test_a_backup_has_an_archived_disk_and_a_removed_user_leaves_none(quick, make_home, folder):
    robin = add_person(quick, "robin")
    machine = quick.create()
    quick.sh(machine, "echo kept > note")
    quick.run("machine", "archive", machine)
    mine = set(chunks(quick))
    robin.run("machine", "archive", robin.create())
    quick.run("user", "rm", "--yes", "robin")
    assert set(chunks(quick)) == mine

    quick.run("backup", "create", "--without-images", folder / "backup")
    other = make_home(backend="container")
    other.run("backup", "restore", folder / "backup")
    assert other.up().sh(machine, "cat note") == "kept\n"


def test_memory_that_is_written_while_a_machine_is_archived_is_in_the_vault_or_kept(quick):
    machine = quick.create()
    writer = "for n in $(seq 100000); do echo $n >> /memory/knowledge/n.md; done"
    quick.sh(machine, f"({writer}) > /dev/null 2>&1 & until [ -s /memory/knowledge/n.md ]; do sleep 0.01; done")
    quick.run("machine", "archive", machine)
    assert quick.json("memory", "kept")["items"] or read(quick, "knowledge/n.md").endswith("100000\n")
