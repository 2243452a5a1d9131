import signal
from concurrent.futures import ThreadPoolExecutor

from harness import output_of, until, wait_for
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


def test_a_sqlite_home_moves_into_postgresql_with_its_machines_running(quick, postgres):
    session, machine = quick.start(f"echo before; {until('go')}; echo after")
    quick.await_output(session, b"before")
    url = postgres.make_database()
    assert b"a server is running" in quick.attempt("database", "move", url).stderr
    quick.kill(signal.SIGTERM)
    assert b"must look like" in quick.attempt("database", "move", "mysql://host").stderr

    half_done = postgres.make_database()
    quick.attempt("database", "move", half_done, env={"ROOST_CRASH_AT": "database.copied"})
    assert b"has Roost's tables already" in quick.attempt("database", "move", half_done).stderr
    assert quick.json("database", "move", stdin=url.encode())["rows"] > 5
    assert b"already" in quick.attempt("database", "move", postgres.make_database()).stderr

    quick.up().sh(machine, "touch go")
    assert quick.finish(session)["status"] == "completed"
    assert output_of(quick.events(session)) == b"before\nafter\n"
    assert quick.json("audit", "verify")["intact"]
    assert not (quick.home / "roost.db").exists()


def test_a_commit_whose_answer_is_lost_is_found_to_have_been_made(make_home, postgres):
    url = postgres.make_database()
    roost = make_home(backend="container")
    roost.env["ROOST_DATABASE"] = url
    session = roost.up().api("POST", "/sessions", {"agent": "shell"})["id"]
    # A commit now waits for a replica that never comes, though it is made here. Then its connection is ended.
    name = url.partition("@/")[2].partition("?")[0]
    waiting = f"FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = '{name}'"

    def sql(*statements):
        return postgres.run("psql", url, "-XAt", *(f"--command={one}" for one in statements)).stdout.strip()

    sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'", "SELECT pg_reload_conf()")
    try:
        wait_for(lambda: sql("SHOW synchronous_standby_names") == "absent", "the setting")
        with ThreadPoolExecutor() as pool:
            receipt = pool.submit(roost.api, "POST", f"/sessions/{session}/messages", {"text": "echo once"})
            wait_for(lambda: sql(f"SELECT pg_terminate_backend(pid) {waiting}") == "t", "a commit to wait")
            sql("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
            assert receipt.result()["turn"] == 1
    finally:
        sql("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
    assert roost.finish(session)["status"] == "completed"
    assert output_of(roost.events(session)) == b"once\n"
