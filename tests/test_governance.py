"""The record of administrative acts, retention, inspection, and a user's export and removal."""

import csv
import json
import subprocess

import pytest
from playwright.sync_api import expect

from agents import serving
from devices import Device
from harness import output_of, processes_of, until, wait_for, wait_for_exit
from minio import USER
from models import KEY, Model
from online import SECRET
from stores import use_own_store
from team import add_person, database_of, files_with, refusal, unpack, volume_of
from vaults import Clone, await_saved, write

MARK = "zanzibar7quokka"


def acts(roost):
    return roost.json("audit", "--user", "installation", "--limit", "1000")["items"]


def test_every_administrative_act_is_recorded_and_outlasts_its_actor(make_home, folder):
    roost = use_own_store(make_home(backend="container"), folder).up()
    boss, robin = add_person(roost, "boss", "--role", "administrator"), add_person(roost, "robin")
    actor, variables = boss.id, {"id": robin.id, "model": "m", "name": "m"}
    bodies = {"POST /users": {"name": "sam"}, "PUT /prices/{model}": {"input": 1, "output": 1}}
    bodies |= {"POST /backups": {"images": False}, "PUT /shared-models/{name}": {"api": "openai", "key": KEY}}
    paths = roost.api("GET", "/openapi.json")["paths"].items()
    routes = [f"{method.upper()} {path[7:]}" for path, all in paths for method, one in all.items() if "x-role" in one]
    last = ["DELETE /users/{id}", "POST /server/shutdown"]
    routes = [route for route in routes if not route.startswith("GET") and route not in last] + last
    assert len(routes) > 15
    for route in routes:
        for person in (robin, boss):
            if route == last[-1] and person is robin:
                continue
            before, expected = acts(roost)[0]["seq"], person.id
            reply = person.request(*route.format(**variables).split(), bodies.get(route))
            assert (reply.status == 403) == (person is robin), route
            if route == last[-1]:
                wait_for_exit(roost.pid)
                roost.up()
            new = [one for one in acts(roost) if one["seq"] > before and one["actor"] == expected]
            assert (len(new) > 0, all(one["decision"] == "refused" for one in new)) == (True, person is robin), route

    boss.run("token", "create", "--user", "sam")
    assert acts(roost)[0]["type"] == "token"
    boss.run("egress", "allow", "a.test", "--to", "127.0.0.1:9")
    boss.run("secret", "set", "PLAIN", "--host", "a.test", "--allow-http", stdin=SECRET.encode())
    assert [one["type"] for one in acts(roost)[:2]] == ["secret", "policy"]
    assert f"by {actor}" in boss.run("audit")
    count = len(acts(roost))
    roost.run("user", "rm", "boss", "--yes")
    assert len(acts(roost)) == count + 1
    assert KEY not in json.dumps(acts(roost))
    assert roost.json("audit", "verify")["intact"]


def test_verify_names_the_chain_that_was_changed(quick):
    robin = add_person(quick, "robin")
    for name in "abc":
        robin.run("egress", "block", f"{name}.test")
    assert len(robin.json("audit", "verify")["items"]) == 1
    with database_of(quick) as database:
        database.execute("UPDATE audit SET record = replace(record, 'b.test', 'x.test')")
    result = quick.attempt("audit", "verify")
    assert result.returncode == 1
    assert f"{robin.id}  Record 3 was changed or removed." in result.stdout.decode()
    assert result.stdout.count(b"are intact") == 2


def age(roost, statement):
    """With the server down: `{}` is two days."""
    roost.run("down")
    with database_of(roost) as database:
        database.execute(statement.format(2 * 86_400_000))


def test_transcripts_and_disks_each_go_at_their_own_time(quick):
    (old, machine), (awaited, _) = quick.start(f"echo {MARK}; seq 20000"), quick.start("true")
    quick.finish(old)
    quick.finish(awaited)
    quick.run("schedule", "add", awaited, "true", "--in", "30d")
    quick.run("machine", "checkpoint", machine)
    age(quick, "UPDATE events SET time = time - {}")
    fresh, used = quick.up().start("true")
    quick.finish(fresh)
    quick.restart("--keep-transcripts", "1d", "--keep-disks", "1d")
    wait_for(lambda: quick.json("audit", "--type", "retention")["items"], "the transcript to go")
    assert {one["id"] for one in quick.json("ls")["items"]} == {awaited, fresh}
    assert not (quick.home / "objects/sessions" / old).exists()
    assert quick.state(machine) == "stopped"

    age(quick, f"UPDATE machines SET changed_at = changed_at - {{}} WHERE id = '{machine}'")
    quick.up("--keep-disks", "1d")
    wait_for(lambda: len(quick.json("audit", "--type", "retention")["items"]) == 2, "the disk to go")
    assert (quick.folder(machine).exists(), list((quick.home / "checkpoints").iterdir())) == (False, [])
    assert quick.folder(used).exists()


def test_old_audit_records_go_and_the_rest_still_verifies(make_home):
    roost = make_home(backend="container").up("--keep-audit", "1s")
    for name in "abc":
        roost.run("egress", "block", f"{name}.test")
    wait_for(lambda: {one["type"] for one in roost.json("audit")["items"]} == {"trim"}, "the records to go")
    roost.restart()
    for name in "de":
        roost.run("egress", "block", f"{name}.test")
    own = next(one for one in roost.json("audit", "verify")["items"] if one["user"] == roost.json("whoami")["id"])
    assert (own["intact"], own["removed"] >= 3) == (True, True)
    with database_of(roost) as database:
        database.execute("DELETE FROM audit WHERE seq <= ? AND owner_id = ?", [own["removed"] + 1, own["user"]])
    assert roost.attempt("audit", "verify").returncode == 1


def test_inspect_answers_the_five_questions(everywhere):
    roost = everywhere.roost
    everywhere.web("api.test")
    everywhere.secret()
    everywhere.secret(name="UNUSED", host="other.test", value="another value")
    roost.run("egress", "block", "private.test")
    digest = roost.api("PUT", "/volumes/tools", volume_of("inspected"))["digest"]["sha256"]
    session, machine = roost.start("curl -su $TOKEN: https://api.test", "--volume", "tools")
    roost.finish(session)
    roost.run("machine", "pause", machine)
    roost.sh(machine, "true")
    roost.run("machine", "pause", machine)
    roost.restart("--keep-disks", "30d")

    facts = roost.json("machine", "inspect", session)
    stores, control = {one["name"]: one for one in facts["stores"]}, facts["control"]
    assert list(stores) == ["disk", "processes", "checkpoints", "memory", "transcript", "audit"]
    assert stores["disk"]["size"] == (roost.folder(machine) / "disk").stat().st_blocks * 512
    assert "30d after its last use" in stores["disk"]["kept"]
    assert ("own kernel" in facts["placement"]["boundary"]) == roost.has_vms
    assert (control["volumes"], control["image"]["digest"]) == (
        [{"name": "tools", "digest": digest}],
        facts["image_digest"],
    )
    assert ("api.test" in control["reachable"], control["blocked"]) == (True, ["private.test"])
    assert [(one["name"], bool(one["last_used"])) for one in control["secrets"]] == [("TOKEN", True), ("UNUSED", False)]
    assert [wake["from"] for wake in facts["wakes"]] == ["paused", "blank"]
    assert facts["costs"]["running_seconds"] > 0
    shown = roost.run("machine", "inspect", machine)
    assert (shown.count("?\n"), digest in shown, SECRET in shown, roost.state(machine)) == (5, True, False, "paused")


def test_the_app_has_the_same_answers_and_manages_the_team(quick, phone):
    session, machine = quick.start("true")
    quick.finish(session)
    phone.go(f"/sessions/{session}/machine")
    phone.tap("About this machine")
    sheet = phone.page.get_by_role("dialog")
    expect(sheet.get_by_role("heading", name="?")).to_have_count(5)
    expect(sheet).to_contain_text(quick.json("machine", "inspect", machine)["image_digest"])
    expect(sheet).to_contain_text("ms, from blank")

    phone.go("/settings")
    phone.page.get_by_role("link", name="Team").click()
    phone.tap("Add a user")
    phone.fill({"Name": "robin"})
    phone.tap("Add")
    token = quick.json(*phone.page.get_by_label("In a terminal").input_value().split()[1:])["ROOST_TOKEN"]
    assert quick.json("whoami", env={"ROOST_TOKEN": token})["name"] == "robin"
    phone.go("/settings/account")
    with phone.page.expect_download() as download:
        phone.tap("Export all")
    assert session in subprocess.check_output(["tar", "-tf", download.value.path()], text=True)


def furnish(person):
    """Puts MARK in each kind of thing that a user can have."""
    person.api("PUT", "/volumes/mine", volume_of(f"replaced {MARK}"))
    person.api("PUT", "/volumes/mine", volume_of(MARK))
    person.run("secret", "set", "TOKEN", "--host", f"{MARK}.test", stdin=SECRET.encode())
    person.run("egress", "block", f"x{MARK}.test")
    person.run("project", "add", "mine", "--setup", f"echo {MARK} > setup")
    person.run("callback", "add", f"https://{MARK}.test/")
    person.run("notify", "add", f"https://{MARK}.test/topic")
    person.run("token", "create", "--name", MARK)
    write(person, "knowledge/note.md", MARK)
    Device(person)
    session, machine = person.start(f"yes {MARK} | head -n 9000; echo {MARK} > file", "--volume", "mine")
    person.finish(session)
    person.api("POST", f"/sessions/{session}/files?name=sent.txt", MARK.encode())
    person.run("machine", "checkpoint", machine, "--name", MARK)
    person.run("schedule", "add", session, MARK, "--in", "1d")
    person.run("webhook", "add", session)
    person.run("preview", machine, "8000")
    person.run("memory", "search", MARK)
    person.run("send", "--detach", session, f"curl http://y{MARK}.test; {until('go')}")
    person.await_event(session, "approval.requested")
    return session, machine


def test_an_export_has_all_of_one_users_data_in_open_formats(make_home, folder):
    roost = use_own_store(make_home(backend="container"), folder).up()
    robin = add_person(roost, "robin")
    roost.finish(roost.start("echo someone else > file")[0])
    session, machine = furnish(robin)
    with database_of(roost) as database:
        server = json.dumps({"url": "https://tools.test/", "headers": {"Authorization": SECRET}, "env": {"K": SECRET}})
        database.execute("INSERT INTO tool_servers VALUES (?, 'tools', ?)", [robin.id, server])
    roost.run("user", "export", folder / "all.tar.zst", "--user", "robin")
    assert (folder / "all.tar.zst").stat().st_mode & 0o777 == 0o600
    files = unpack(folder / "all.tar.zst", folder / "all")

    events = [json.loads(line) for line in (files / "sessions" / session / "events.jsonl").read_text().splitlines()]
    assert events == robin.events(session)[: len(events)]
    assert output_of(events) == f"{MARK}\n".encode() * 9000
    assert (files / "sessions" / session / "files/sent.txt").read_text() == MARK
    clone = Clone(folder / "clone")
    clone.git("clone", "--quiet", files / "memory/vault.bundle", ".")
    assert {(place / "knowledge/note.md").read_text() for place in (clone.path, files / "memory/notes")} == {MARK}
    subprocess.run(
        ["/usr/sbin/debugfs", "-R", f"rdump / {folder / 'clone'}", files / "machines" / machine / "disk"],
        capture_output=True,
        check=True,
    )
    assert [file.read_text() for file in clone.path.rglob("workspace/file")] == [MARK + "\n"]
    assert len(list(files.glob("checkpoints/*/disk"))) == 2
    assert MARK.encode() in (files / "volumes/mine.erofs").read_bytes()
    assert session in [row["session"] for row in csv.DictReader((files / "usage.csv").open(encoding="utf-8-sig"))]
    rows = {file.stem: [json.loads(line) for line in file.read_text().splitlines()] for file in files.glob("records/*")}
    assert rows.keys() >= {"audit", "approvals", "schedules", "egress_rules", "secrets", "projects", "devices"}
    assert {row.get("owner_id", row.get("id")) for table in rows.values() for row in table} == {robin.id}
    assert not {"hash", "sealed"} & {name for table in ("tokens", "secrets", "devices") for name in rows[table][0]}
    assert files_with(files, SECRET) == files_with(files, "someone else") == []
    assert robin.state(machine) == "running"
    assert robin.attempt("user", "export", "-").stdout[:4] == b"\x28\xb5\x2f\xfd"


@pytest.mark.parametrize("fault", ["", "user.marked", "user.emptied", "user.deleted", "the store is down"])
def test_removing_a_user_leaves_nothing_of_theirs(make_home, folder, minio, fault):
    minio.client().create_bucket(Bucket="notes")
    roost = use_own_store(make_home(backend="container"), folder)
    if fault != "user.marked":
        roost.env |= {"ROOST_OBJECT_STORE": "s3://notes/home", "ROOST_S3_ENDPOINT": minio.url}
        roost.env |= {"ROOST_S3_KEY_ID": USER, "ROOST_S3_SECRET_KEY": SECRET}
    person = add_person(roost.up(crash_at=fault), MARK, "--email", f"{MARK}@example.org")
    user, kept = person.id, roost.start("echo kept > file")
    with serving(roost, Model(lambda _: MARK), "anthropic", "team-1", "--shared"):
        person.run("run", MARK)
    _, machine = furnish(person)
    roost.run("budget", "set", MARK, "--machines", "0")
    person.attempt("machine", "create")
    await_saved(person)
    places = (roost.home, folder / "store")
    assert all(files_with(place, MARK) for place in places)

    if fault == "the store is down":
        minio.close()
        assert "is locked out" in refusal(roost, "user", "rm", MARK, "--yes")
        assert person.request("GET", "/me").status == 401
        minio.start()
    elif fault:
        refusal(roost, "user", "rm", MARK, "--yes")
        wait_for_exit(roost.pid)
        roost.up()
    else:
        roost.run("user", "rm", MARK, "--yes")

    def traces():
        with database_of(roost) as database:
            tables = [
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%owner_id TEXT%'")
            ]
            found = [
                name
                for name in tables
                if database.execute(f"SELECT 1 FROM {name} WHERE owner_id = ?", [user]).fetchall()
            ]
        found += [
            one["Key"]
            for one in minio.client().list_objects_v2(Bucket="notes").get("Contents", [])
            if user in one["Key"]
        ]
        found += roost.home.glob("untidy")
        return found + [file for place in places for file in [*files_with(place, MARK), *place.rglob(user)]]

    if fault:
        wait_for(lambda: not traces(), "the removal to be finished")
    assert (traces(), processes_of(machine), list((roost.home / "checkpoints").iterdir())) == ([], [], [])
    assert roost.run("send", kept[0], "cat file") == "kept\n"
    assert roost.json("audit", "verify")["intact"]
    assert add_person(roost, MARK).json("ls")["items"] == []
