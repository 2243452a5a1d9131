"""Web Push and ntfy: what is told, when it waits, and that it arrives."""

import contextlib
import json
import time

import pytest

from agents import next_approval
from devices import Device, PushService
from harness import until, wait_for
from hosted import Chat, strict_model
from models import Step, call
from outside import WebServer, say_hello


@pytest.fixture
def service():
    with contextlib.closing(PushService()) as made:
        yield made


def subscribe(roost, service):
    device = Device(roost)
    assert device.request("POST", "/notification-targets", service.subscription).status == 201
    return device


def titles(service, count):
    return [notice["title"] for notice in service.notices(count)]


def run(roost, task):
    session = roost.start(task)[0]
    return session, roost.finish(session)["seq"]


def test_approvals_questions_and_endings_are_pushed_encrypted_and_signed(quick, service):
    device = subscribe(quick, service)
    with strict_model(quick) as model:
        chat = Chat(quick, model, ask=True)
        chat.post(
            "Tidy é",
            call("shell", command="rm x"),
            call("ask_user", question="Which?"),
            call("notify", text="Half"),
            '"' * 9000,
        )
        asked = []
        for count in (1, 2):
            asked.append(next_approval(quick)["id"])
            service.notices(count)
            quick.run("deny", asked[-1])
        chat.finish()
        chat.say("Again", Step("No such model", status=400), status="failed")
    notices = service.notices(5)
    assert [one["title"] for one in notices] == [
        f"{word}: Tidy é" for word in ("Approval", "Question", "News", "Done", "Failed")
    ]
    assert [(one["session"], one["approval"]) for one in notices] == [
        (chat.id, one) for one in (*asked, None, None, None)
    ]
    assert "rm x" in notices[0]["text"]
    assert "No such model" in notices[4]["text"]
    assert max(len(one.body) for one in service.seen) <= 4096
    first = service.seen[0]
    assert (first.path, first.headers["Content-Encoding"], first.headers["Urgency"]) == (
        "/push/abc?x=1",
        "aes128gcm",
        "high",
    )
    assert int(first.headers["TTL"]) > 0
    claims = service.claims(device.request("POST", "/devices/current").json["push_key"])
    assert claims["exp"] <= time.time() + 86400
    assert claims["sub"].startswith("mailto:")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_notices_wait_only_while_someone_looks_at_that_session(make_home, service, database, request):
    roost = make_home(backend="container")
    if database == "postgres":
        roost.env["ROOST_DATABASE"] = request.getfixturevalue("postgres").make_database()
    device = subscribe(roost.up("--approval-hold", "0", "--presence-time", "1h"), service)
    session = roost.start(f"{until('go')}; curl http://api.test; curl http://other.test")[0]
    assert [event["type"] for event in roost.api("GET", f"/sessions/{session}/outline")["items"]] == ["message"]
    with roost.open("GET", "/overview") as stream:
        assert any(session.encode() in line for line in stream)
    device.request("POST", f"/sessions/{session}/presence", {"viewer": "a"})
    roost.sh(session, "touch go")
    seen = roost.finish(session)["seq"]
    unanswered, answered = roost.json("approvals")["items"]
    roost.run("deny", answered["id"])

    run(roost, "true")
    assert titles(service, 1) == ["Done: true"]
    device.request("POST", f"/sessions/{session}/presence", {"viewer": "a", "looking": False, "seen": seen})
    run(roost, "exit 3")
    assert [(one["approval"], one["text"]) for one in service.notices(3)[1:]] == [
        (unanswered["id"], unanswered["text"]),
        (None, "It exited with 3."),
    ]


def test_a_viewer_that_goes_silent_is_told_what_it_did_not_see(make_home, service):
    roost = make_home(backend="container").up("--presence-time", "2s")
    device = subscribe(roost, service)
    session = roost.api("POST", "/sessions", {"agent": "shell"})["id"]
    device.request("POST", f"/sessions/{session}/presence", {"viewer": "a"})
    roost.run("send", session, "true")
    assert titles(service, 1) == ["Done: true"]


def test_a_push_is_tried_again_also_by_the_next_server_until_its_subscription_ends(quick, service):
    device = subscribe(quick, service)
    service.statuses = [503] * 100
    run(quick, "true")
    wait_for(lambda: "503" in (quick.json("notify", "ls")["items"][0]["problem"] or ""), "the failure to show")
    quick.kill()
    service.statuses, service.seen = [], []
    quick.up()
    assert titles(service, 1) == ["Done: true"]
    wait_for(lambda: quick.json("notify", "ls")["items"][0]["problem"] is None, "the failure to clear")

    service.statuses = [410]
    run(quick, "true")
    wait_for(lambda: quick.json("notify", "ls")["items"] == [], "the subscription to go")
    for _ in range(2):
        device.request("POST", "/notification-targets", service.subscription)
    assert len(quick.json("notify", "ls")["items"]) == 1
    device.request("POST", "/notification-targets", {"way": "ntfy", "url": "http://127.0.0.1:9/topic"})
    assert len(quick.json("notify", "ls")["items"]) == 2
    assert {one["path"] for one in quick.api("GET", "/audit?type=call")["items"]} == {None}
    assert device.request("POST", "/webhooks", {"session": quick.json("ls")["items"][0]["id"]}).status == 403
    quick.run("device", "revoke", device.id)
    assert quick.json("notify", "ls")["items"] == []


def test_ntfy_gets_text_as_text_and_a_link_to_the_card(make_home):
    roost = make_home(backend="container").up("--public-url", "https://roost.test", "--approval-hold", "0")
    with contextlib.closing(WebServer(say_hello)) as ntfy:
        target = roost.json("notify", "add", f"http://{ntfy.address}/below/my-topic-9", "--token", stdin=b"tk_hidden")[
            "id"
        ]
        roost.run("notify", "test", target)
        session, _ = run(roost, "curl http://api.test # é\r\n# X-Actions: view")
        wait_for(lambda: len(ntfy.seen) == 3, "three messages")
    assert {(one.path, one.headers["Authorization"]) for one in ntfy.seen} == {("/below/", "Bearer tk_hidden")}
    asked = json.loads(ntfy.seen[1].body)
    assert asked["click"] == f"https://roost.test/app/#/sessions/{session}?approval={next_approval(roost)['id']}"
    assert (asked["topic"], asked["title"]) == ("my-topic-9", "Approval: curl http://api.test # é  # X-Actions: view")
    assert "cannot connect" in roost.attempt("notify", "test", target).stderr.decode()
    roost.run("down")
    for file in filter(lambda one: one.is_file() and "machines" not in one.parts, roost.home.rglob("*")):
        assert b"my-topic-9" not in file.read_bytes()
        assert b"tk_hidden" not in file.read_bytes()


def test_a_target_that_cannot_work_is_refused(quick, service):
    good = service.subscription
    for body, cause in (
        ({"url": "my-topic"}, "must look like"),
        ({"url": "http://127.0.0.1:9/"}, "topic"),
        ({"url": "http://127.0.0.1:9/a", "token": "a\r\nb"}, "line break"),
        (good | {"keys": good["keys"] | {"auth": "AAAA"}}, "16 bytes"),
        (good | {"keys": good["keys"] | {"p256dh": "B" + "A" * 86}}, "P-256"),
    ):
        reply = quick.request("POST", "/notification-targets", body)
        assert (reply.status, cause in reply.json["detail"]) == (400, True), reply.body
