"""Schedules and webhooks: messages that come with nobody there."""

import contextlib
import hmac
import json
import sqlite3
import threading
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from agents import of_type, serving
from harness import output_of, until, wait_for
from models import Model, Step


def messages(roost, session):
    return [event["text"] for event in of_type(roost, session, "message") if event["role"] == "user"]


def schedules(roost):
    return {one["id"]: datetime.fromisoformat(one["next_at"]) for one in roost.json("schedule", "ls")["items"]}


def let_days_pass(roost, days):
    """For the schedules of a server that is down."""
    with contextlib.closing(sqlite3.connect(roost.home / "roost.db")) as database, database:
        database.execute("UPDATE schedules SET next_at = next_at - ?", [days * 86_400_000])


def in_twelve_hours():
    return f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"


def deliver(roost, webhook, body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return roost.request("POST", f"/webhooks/{webhook['id']}", body, {"Authorization": ""} | headers)


def signature(webhook, body):
    return "sha256=" + hmac.new(webhook["secret"].encode(), body, "sha256").hexdigest()


def test_a_schedule_and_a_webhook_each_wake_a_sleeping_session(quick):
    session, machine = quick.start("true")
    quick.finish(session)
    quick.run("machine", "pause", machine)
    removed = quick.run("schedule", "add", session, "echo never", "--in", "1h").strip()
    schedule = quick.run("schedule", "add", session, "echo rang", "--in", "1s").strip()
    quick.run("schedule", "rm", removed)
    assert quick.finish(session, 2)["status"] == "completed"
    assert quick.await_event(session, "message", turn=2)["source"] == f"schedule {schedule}"
    assert schedules(quick) == {}

    quick.run("machine", "stop", machine)
    webhook = quick.json("webhook", "add", session, "--text", "cat $(find ~ /workspace -name '*webhook.json')")
    assert deliver(quick, webhook, b'{"a": "$(b)"}', Authorization=f"Bearer {webhook['secret']}").status == 201
    assert quick.finish(session, 3)["status"] == "completed"
    assert output_of(quick.events(session)) == b'rang\n{"a": "$(b)"}'

    # What a stranger wrote in some service's payload must not be taken for a command.
    plain = quick.json("webhook", "add", session)
    bearer = f"Bearer {plain['secret']}"
    assert b"--text" in deliver(quick, plain, b'{"title": "$(touch ran)"}', Authorization=bearer).body
    assert deliver(quick, plain, {"text": "echo meant"}, Authorization=bearer).json["turn"] == 4

    quick.run("schedule", "add", session, "true", "--cron", "@yearly")
    quick.run("rm", session)
    assert quick.json("schedule", "ls")["items"] == quick.json("webhook", "ls")["items"] == []
    assert deliver(quick, plain, {"text": "true"}, Authorization=bearer).status == 401


def test_runs_missed_while_the_server_was_down_fire_once_also_across_a_crash(quick):
    session, _ = quick.start("true")
    quick.finish(session)
    daily = quick.json("schedule", "add", session, "echo daily", "--cron", in_twelve_hours(), "--time-zone", "UTC")
    quick.run("schedule", "add", session, "echo once", "--in", "2d")
    quick.kill()
    let_days_pass(quick, 5)
    crashed = quick.attempt("up", "--backend", "container", env={"ROOST_CRASH_AT": "schedule.posted"})
    assert crashed.returncode != 0

    quick.up()
    wait_for(lambda: schedules(quick) == {daily["id"]: datetime.fromisoformat(daily["next_at"])}, "both to fire")
    quick.finish(session, 3)
    quick.restart()
    quick.run("send", session, "echo last")
    assert output_of(quick.events(session)) == b"daily\nonce\nlast\n"


def test_runs_do_not_pile_up_behind_a_long_turn(quick):
    session, machine = quick.start(until("go"))
    quick.run("schedule", "add", session, "echo daily", "--cron", in_twelve_hours(), "--time-zone", "UTC")
    for days in (1, 2):
        quick.kill()
        let_days_pass(quick, days)
        quick.up()
        wait_for(lambda: min(schedules(quick).values()) > datetime.now(UTC), "the run")
    quick.sh(machine, "touch go")
    quick.finish(session, 2)
    assert messages(quick, session) == [until("go"), "echo daily"]


@pytest.mark.slow
def test_a_cron_schedule_fires_by_the_real_clock_and_stays(quick):
    session, _ = quick.start("true")
    schedule = quick.json(
        "schedule", "add", session, "echo rang", "--cron", "* * * * *", "--time-zone", "Asia/Kathmandu"
    )
    due = datetime.fromisoformat(schedule["next_at"])
    assert datetime.fromisoformat(quick.await_event(session, "message", turn=2)["time"]) >= due
    wait_for(lambda: schedules(quick)[schedule["id"]] == due + timedelta(minutes=1), "the next run to be set")


def test_times_are_read_in_their_zone_and_wrong_ones_are_refused(quick):
    session, _ = quick.start("true")

    def next_at(*when, zone):
        made = quick.json("schedule", "add", session, "true", *when, "--time-zone", zone)
        return datetime.fromisoformat(made["next_at"])

    local = next_at("--cron", "30 9 * * mon", zone="America/New_York").astimezone(ZoneInfo("America/New_York"))
    assert (local.weekday(), local.hour, local.minute) == (0, 9, 30)
    assert next_at("--at", "2099-01-05 09:00", zone="Asia/Kolkata") == datetime(2099, 1, 5, 3, 30, tzinfo=UTC)
    assert next_at("--at", "2099-07-05 09:00", zone="Europe/Paris") == datetime(2099, 7, 5, 7, tzinfo=UTC)
    assert next_at("--at", "2099-01-05T09:00:00-02:00", zone="Asia/Tokyo") == datetime(2099, 1, 5, 11, tzinfo=UTC)

    for fields, cause in [
        ({}, "say when"),
        ({"cron": "@daily", "delay": "1m"}, "say when"),
        ({"cron": "* * *"}, "five"),
        ({"cron": "61 * * * *"}, "61"),
        ({"cron": "0 0 30 2 *"}, "never"),
        ({"cron": "@daily", "time_zone": "Mars/Olympus"}, "Mars/Olympus"),
        ({"at": "2001-01-01 00:00"}, "is past"),
        ({"at": "2099-02-30 00:00"}, "2099-02-30"),
        ({"delay": "-5s"}, "-5s"),
        ({"delay": "99999999999d"}, "99999999999d"),
        ({"delay": "1m", "text": " "}, "no text"),
        ({"delay": "1m", "session": None}, "name the session"),
        ({"delay": "1m", "session": "s_" + "a" * (len(session) - 2)}, "no session"),
    ]:
        reply = quick.request("POST", "/schedules", {"session": session, "text": "true"} | fields)
        assert reply.status in (400, 404)
        assert cause in reply.json["detail"]
    assert len(schedules(quick)) == 4


def test_a_webhook_takes_only_its_own_secret_and_each_delivery_once(quick):
    never = threading.Event()
    with serving(quick, Model(lambda _: Step("Seen.", wait=never))), contextlib.ExitStack() as stack:
        stack.callback(never.set)
        session = quick.api("POST", "/sessions", {})["id"]
        plain, filed = (quick.json("webhook", "add", session, *flags) for flags in ([], ["--text", "Look"]))
        bearer, body = f"Bearer {plain['secret']}", json.dumps({"action": "opened"}).encode()
        for headers in (
            {},
            {"Authorization": f"Bearer {quick.token}"},
            {"Authorization": f"Bearer {filed['secret']}"},
            {"X_Hub_Signature_256": signature(plain, body + b" ")},
        ):
            assert deliver(quick, plain, body, **headers).status == 401
        assert quick.request("GET", "/sessions", headers={"Authorization": bearer}).status == 401
        assert plain["secret"] not in quick.run("webhook", "ls", "--json")
        assert deliver(quick, plain, b"", Authorization=bearer).status == 400
        assert deliver(quick, plain, b"x" * (2**20 + 1), Authorization=bearer).status == 413

        signed = {"X_Hub_Signature_256": signature(filed, body), "X_GitHub_Delivery": "1"}
        first = deliver(quick, filed, body, **signed).json
        quick.restart()
        assert deliver(quick, filed, body, **signed).json == first
        for text in ({"text": "Hello"}, {"text": "Hello"}, b"raw \xff"):
            assert deliver(quick, plain, text, Authorization=bearer, Idempotency_Key=str(len(text))).status == 201
        assert messages(quick, session) == ["Look", "Hello", "raw \ufffd"]
        (file,) = quick.json("files", session)["items"]
        assert quick.run("download", session, file["id"], "-").encode() == body

        statuses = [deliver(quick, plain, b"more", Authorization=bearer).status for _ in range(98)]
        assert statuses == [201] * 97 + [429]
        quick.run("webhook", "rm", plain["id"])
        assert deliver(quick, plain, body, Authorization=bearer).status == 401
        quick.run("rm", session)
