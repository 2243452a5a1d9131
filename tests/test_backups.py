"""Backups of a running server, and restoring them."""

import json
import subprocess
import threading

import pytest

from harness import output_of, until, wait_for
from online import SECRET
from stores import use_own_store
from team import Person, add_person, refusal, unpack, volume_of
from vaults import read, write


@pytest.fixture
def target(make_home):
    """Makes empty homes."""

    def make(like, **env):
        made = make_home(backend=like.backend)
        made.env = like.env | {"HOME": str(made.home), "ROOST_HOME": str(made.home)} | env
        return made

    return make


def test_a_backup_of_a_busy_server_comes_back_whole_on_a_host_with_nothing(everywhere, target, folder):
    roost = everywhere.roost
    server = everywhere.web("api.test")
    everywhere.secret()
    robin = add_person(roost, "robin")
    write(robin, "knowledge/theirs.md", "Theirs")
    roost.run("budget", "set", "robin", "--daily", "7")
    roost.api("PUT", "/volumes/tools", volume_of("backed up"))
    everywhere.sh("echo old > file")
    checkpoint = roost.json("machine", "checkpoint", everywhere.machine)["id"]
    everywhere.sh("echo new > file")
    roost.run("machine", "pause", everywhere.machine)
    session, machine = roost.start("seq 20000; echo note > /memory/knowledge/mine.md", "--volume", "tools")
    roost.finish(session)
    roost.run("send", "--detach", session, f"echo unsynced > file; echo waiting; {until('go')}; echo once >> count")
    roost.run("send", "--detach", session, "echo once >> count")
    roost.await_output(session, b"waiting")
    events = roost.events(session)

    roost.run("backup", "create", folder / "backup")
    assert (folder / "backup").stat().st_mode & 0o777 == 0o600
    roost.sh(machine, "touch go")
    assert [roost.finish(session, turn)["status"] for turn in (2, 3)] == ["completed"] * 2
    assert list((roost.home / "scratch").glob("scratch-*")) == []
    roost.run("down")

    copy = target(roost, ROOST_IMAGES=str(folder / "no images"))
    restored = copy.json("backup", "restore", folder / "backup")
    assert restored | {"created_at": 0} == {
        "created_at": 0,
        "users": 2,
        "sessions": 1,
        "machines": 2,
        "missing_images": [],
    }
    assert (folder / "no images/names/kernel.json").exists()
    assert copy.up().events(session)[: len(events)] == events
    assert [copy.finish(session, turn)["status"] for turn in (2, 3)] == ["interrupted"] * 2
    task = (
        "cat file /memory/knowledge/mine.md /opt/roost/tools/file; test ! -e count && curl -su $TOKEN: https://api.test"
    )
    assert copy.run("send", session, task) == "unsynced\nnote\nbacked uphello"
    assert len(server.seen) == 1
    assert copy.sh(everywhere.machine, "cat file") == "new\n"
    copy.run("machine", "restore", everywhere.machine, checkpoint)
    assert copy.sh(everywhere.machine, "cat file") == "old\n"
    robin = Person(copy, robin.token)
    assert (read(robin, "knowledge/theirs.md"), robin.json("budget", "show")["budget"]["daily"]) == ("Theirs", 7)
    assert copy.json("audit", "verify")["intact"]


def test_all_that_was_acknowledged_before_a_backup_is_in_it_whatever_goes_on_meanwhile(quick, target, folder):
    session, machine = quick.start("true")
    doomed = [quick.start("seq 20000")[0] for _ in range(4)]
    done, stop = [], threading.Event()

    def work():
        while not stop.is_set():
            quick.run("send", session, f"echo {len(done)} >> numbers")
            write(quick, f"knowledge/{len(done)}.md", "A note")
            done.append(len(done))
            if len(done) > 3 and doomed:
                quick.run("rm", doomed.pop())

    worker = threading.Thread(target=work)
    worker.start()
    try:
        wait_for(lambda: len(done) > 3, "some work")
        acknowledged = len(done)
        quick.run("backup", "create", folder / "backup", "--without-images")
    finally:
        stop.set()
        worker.join()
    quick.run("down")

    copy = target(quick)
    copy.run("backup", "restore", folder / "backup")
    numbers = [int(line) for line in copy.up().sh(machine, "cat numbers").split()]
    assert (numbers, len(numbers) >= acknowledged) == (list(range(len(numbers))), True)
    assert all(read(copy, f"knowledge/{number}.md") for number in range(acknowledged))
    for one in copy.json("ls")["items"]:
        assert [event["seq"] for event in copy.events(one["id"])][: one["last_seq"]] == list(
            range(1, one["last_seq"] + 1)
        )


def test_a_backup_moves_between_sqlite_and_postgresql(quick, target, postgres, folder):
    session, _ = quick.start(r"printf 'a\0\xff'; echo kept > file")
    quick.finish(session)
    quick.run("secret", "set", "TOKEN", "--host", "a.test", stdin=SECRET.encode())
    url, source = postgres.make_database(), quick
    for env in ({"ROOST_DATABASE": url}, {"ROOST_DATABASE": ""}):
        backup = source.attempt("backup", "create", "-", "--without-images").stdout
        source.run("down")
        source = target(quick, **env)
        source.run("backup", "restore", "-", stdin=backup)
        assert output_of(source.up().events(session)).startswith(b"a\0\xff")
        assert source.run("send", session, "cat file") == "kept\n"
        assert source.json("secret", "ls")["items"][0]["problem"] is None
        robin = add_person(source, "robin")
        source.run("budget", "set", "robin", "--machines", "0")
        source.run("callback", "add", "http://127.0.0.1:9/")
        assert "so work is held" in refusal(robin, "machine", "create")
        wait_for(lambda: source.json("callback", "ls")["items"][0]["problem"], "a delivery")  # noqa: B023
        assert all(source.json("usage", "--by", by)["total"]["running_seconds"] for by in ("user", "session", "day"))
        source.run("user", "export", folder / "export", "--user", "robin")
        source.run("user", "rm", "robin", "--yes")
    again = target(quick, ROOST_DATABASE=url)
    assert "has Roost's tables already" in refusal(again, "backup", "restore", "-", stdin=backup)
    assert [file.name for file in again.home.iterdir()] == ["server.lock"]


def test_what_is_no_whole_backup_is_refused_and_leaves_the_home_empty(make_home, target, folder):
    roost = use_own_store(make_home(backend="container"), folder).up()
    roost.sh(roost.create(), "head -c 2M /dev/urandom > noise")
    roost.run("backup", "create", folder / "good", "--without-images")
    roost.run("user", "export", folder / "export")
    good = (folder / "good").read_bytes()
    files = unpack(folder / "good", folder / "files")
    manifest = json.loads((files / "backup.json").read_text())

    def with_manifest(**changes):
        (files / "backup.json").write_text(json.dumps(manifest | changes))
        return subprocess.check_output(["tar", "-cf", "-", "-C", files, "backup.json"])

    middle = len(good) // 2
    empty = target(roost)
    for backup, cause in [
        (good[:middle], "cut short"),
        (good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :], "damaged"),
        (b"", "cut short"),
        (b"words" * 1000, "or is none"),
        ((folder / "export").read_bytes(), "not a backup"),
        (with_manifest(format=2), "a newer Roost"),
        (with_manifest(schemas=manifest["schemas"] | {"session": 99}), "a newer Roost"),
        (subprocess.check_output(["tar", "-cPf", "-", "../good"], cwd=files), "did not write"),
    ]:
        (folder / "bad").write_bytes(backup)
        assert cause in refusal(empty, "backup", "restore", folder / "bad")
        assert [file.name for file in empty.home.iterdir()] == ["server.lock"]

    assert "a server is running" in refusal(roost, "backup", "restore", folder / "good")
    refusal(empty, "backup", "restore", folder / "good", env={"ROOST_CRASH_AT": "restore.files_placed"})
    assert "was cut short" in refusal(empty, "up", "--detach", "--backend", "container")
    empty.run("backup", "restore", folder / "good")
    assert "is not empty" in refusal(empty, "backup", "restore", folder / "good")
    assert len(empty.up().json("machine", "ls")["items"]) == 1


def test_a_backup_that_fails_keeps_the_one_before(quick, folder):
    (folder / "backup").write_text("the one before")
    session, _ = quick.start("true")
    quick.finish(session)
    (quick.home / "scratch").write_text("in the way")
    assert "its log says why" in refusal(quick, "backup", "create", folder / "backup")
    assert "a backup failed" in (quick.home / "server.log").read_text()
    assert [file.read_text() for file in folder.glob("backup*")] == ["the one before"]
    assert "cannot open" in refusal(quick, "backup", "create", folder / "nowhere/backup")
