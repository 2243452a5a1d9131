from harness import output_of, until
from online import SECRET


def test_the_whole_product_runs_on_postgresql_and_outlives_its_restart(offline, postgres):
    roost = offline.roost
    roost.env["ROOST_DATABASE"] = url = postgres.make_database()
    online = offline.up("--approval-hold", "0")
    server = online.web("api.test")
    online.secret()
    task = f'printf "a\\0b"; curl -so /dev/null http://new.test; {until("go")}; curl -sS -u $TOKEN: https://api.test'
    session, machine = roost.start(task)
    approval = roost.await_event(session, "approval.requested")["approval"]

    postgres.stop()
    assert b"PostgreSQL" in roost.attempt("ls").stderr
    postgres.start()
    roost.run("approve", approval, "--scope", "machine")
    roost.kill()
    roost.up()
    roost.sh(machine, "touch go")
    assert roost.finish(session)["status"] == "completed"
    assert output_of(roost.events(session)) == b"a\0bhello"
    assert len(server.seen) == 1
    assert [one["id"] for one in roost.json("ls")["items"]] == [session]

    roost.run("egress", "level", "public")
    roost.run("rm", session)
    assert len(roost.json("egress", "ls")["items"]) == 1
    assert roost.json("audit", "--verify")["intact"]
    dump = postgres.run("pg_dump", url).stdout
    assert "TOKEN" in dump
    assert SECRET not in dump
    assert not (roost.home / "roost.db").exists()


def test_a_second_server_and_a_wrong_url_are_refused(make_home, postgres):
    first, second = make_home(backend="container"), make_home(backend="container")
    first.env["ROOST_DATABASE"] = url = postgres.make_database()
    machine = first.up().create()
    for database, cause in (
        (url, "another Roost server"),
        (postgres.url_of("missing").replace("roost@", "roost:hunter2@"), "does not exist"),
        ("postgresql://roost:hunter2@[", "must look like"),
        ("mysql://roost:hunter2@host", "must look like"),
    ):
        result = second.attempt("up", "--detach", "--backend", "container", env={"ROOST_DATABASE": database})
        assert cause in result.stderr.decode()
        assert b"hunter2" not in result.stderr
    assert first.sh(machine, "echo fine") == "fine\n"
