"""A product on Roost: its service token, its end users, and the webhooks to its backend."""

import contextlib
import json

import pytest
from e2b import Sandbox
from standardwebhooks import Webhook, WebhookVerificationError

from agents import serving
from harness import wait_for, wait_for_exit
from models import Model, call
from outside import WebServer
from sandboxes import machine_of, send, use_key
from team import Person, add_end_user, add_person, add_service, database_of, refusal
from vaults import read, write


class Backend(WebServer):
    """It answers with `status`, by the outside id that a delivery is about, or else with 204."""

    def __init__(self):
        self.status, self.taken = {}, []
        super().__init__(self.take)

    def take(self, request):
        event = json.loads(request.body)
        status = self.status.get(event["data"]["outside_id"], 204)
        if status == 204:
            self.taken.append(event)
        request.reply(status=status)

    def await_event(self, kind):
        return wait_for(lambda: [one["data"] for one in self.taken if one["type"] == kind], kind)[0]

    def turns_of(self, outside_id):
        return [one["data"]["turn"] for one in self.taken if one["data"]["outside_id"] == outside_id]


@pytest.fixture
def backend():
    with contextlib.closing(Backend()) as server:
        yield server


@pytest.fixture
def shop(quick):
    return add_service(quick)


def test_each_end_user_has_their_own_things_and_the_service_has_none(quick, shop):
    odd = "tenant/7 ☃?"
    made = [shop.api("PUT", "/end-users/a") for _ in range(2)]
    assert made[0] == made[1]
    first, second = Person(quick, shop.token, "a"), add_end_user(shop, odd)
    write(first, "knowledge/pet.md", "A cat")
    first.run("secret", "set", "MAIL", "--host", "a.test", stdin=b"the first one's")
    assert first.run("run", "--agent", "shell", "cat /memory/knowledge/pet.md; echo ${MAIL:0:5}") == "A catroost\n"
    assert second.run("run", "--agent", "shell", "ls /memory/knowledge; echo $MAIL") == "\n"
    assert read(quick, "knowledge/pet.md") is None
    assert [one["outside_id"] for one in shop.api("GET", "/end-users")["items"]] == [odd, "a"]
    assert {one["name"] for one in shop.api("GET", "/costs")["items"]} == {odd, "a"}
    assert odd in quick.run("user", "ls", "--of", "shop")

    assert "name one in the header Roost-User" in shop.request("GET", "/sessions").json["detail"]
    assert "no end user 'b'" in Person(quick, shop.token, "b").request("GET", "/sessions").json["detail"]
    assert Person(quick, add_service(quick, "rival").token, "a").request("GET", "/sessions").status == 404
    assert Person(quick, quick.token, "a").request("GET", "/sessions").status == 403
    for person in (first, quick):
        assert person.request("PUT", "/end-users/c").status == 403
    assert "only an administrator" in refusal(add_person(quick, "robin"), "token", "create", "--service")
    assert [first.request("POST", path, {}).status for path in ("/tokens", "/login-codes", "/pairings")] == [403] * 3
    assert "has end users" in refusal(quick, "user", "rm", "shop", "--yes")

    rotated = Person(quick, quick.json("token", "create", "--service", "--user", "shop")["token"], "a")
    assert read(rotated, "knowledge/pet.md") == "A cat"
    shop.api("DELETE", "/end-users/a")
    assert read(add_end_user(shop, "a"), "knowledge/pet.md") is None


def test_an_administrators_service_token_has_none_of_their_power(quick):
    service = Person(quick, quick.json("token", "create", "--service")["token"])
    session, _ = quick.start("curl http://new.test")
    approval = quick.await_event(session, "approval.requested")["approval"]
    for method, path in (("GET", "/users"), ("POST", "/tokens"), ("POST", "/backups"), ("GET", "/sessions")):
        assert service.request(method, path).status == 403
    assert service.api("GET", "/approvals")["items"] == []
    assert service.request("POST", f"/approvals/{approval}/approve").status == 404


def test_a_service_acts_for_end_users_through_e2bs_sdk(quick, shop, monkeypatch):
    first, second = add_end_user(shop, "a", budget={"machines": 1}), add_end_user(shop, "b")
    key = use_key(monkeypatch, quick, "--service", "--user", "shop")["E2B_API_KEY"]
    sandbox = Sandbox.create(api_headers={"Roost-User": "a"})
    assert sandbox.commands.run("echo hi").stdout == "hi\n"
    assert [one["id"] for one in first.json("machine", "ls")["items"]] == [machine_of(sandbox)]
    assert second.json("machine", "ls")["items"] == []

    def create(key, **headers):
        return send(quick, "POST", "/sandboxes", {"templateID": "base"}, X_API_Key=key, **headers)

    assert [create(key).status, create(key, Roost_User="a").status, create(shop.token, Roost_User="b").status] == [
        403,
        429,
        201,
    ]
    assert send(quick, "GET", f"/sandboxes/{sandbox.sandbox_id}", X_API_Key=key, Roost_User="b").status == 404
    [question] = shop.api("GET", "/approvals")["items"]
    assert first.request("POST", f"/approvals/{question['id']}/approve").status == 404
    shop.api("PUT", "/end-users/a", {"budget": {"machines": 1}})
    shop.api("POST", f"/approvals/{question['id']}/approve")
    assert first.request("POST", "/tokens", {"e2b": True}).status == 403
    assert create(key, Roost_User="a").status == 201
    assert len(first.json("machine", "ls")["items"]) == 2


def test_replies_and_approvals_reach_the_backend_signed(quick, shop, backend):
    secret = shop.json("callback", "add", f"http://{backend.address}/hooks?key=hidden")["secret"]
    customer = add_end_user(shop, "a")
    with serving(quick, Model([call("shell", command="echo hi"), "It said hi."]), "anthropic", "team-1", "--shared"):
        session = customer.api("POST", "/sessions", {"ask": True})["id"]
        customer.api("POST", f"/sessions/{session}/messages", {"text": "Run it"})
        asked = backend.await_event("approval.requested")
        assert (asked["session"], asked["outside_id"], asked["user"]) == (session, "a", customer.id)
        customer.api("POST", f"/approvals/{asked['id']}/approve")
        assert backend.await_event("turn.finished")["status"] == "completed"
    quick.finish(quick.start("true")[0])
    assert [one["type"] for one in backend.taken] == [
        "approval.requested",
        "approval.resolved",
        "message",
        "turn.finished",
    ]
    assert backend.await_event("message")["text"] == "It said hi."
    for seen in backend.seen:
        assert Webhook(secret).verify(seen.body, dict(seen.headers)) == json.loads(seen.body)
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(seen.body + b" ", dict(seen.headers))
    assert "hidden" not in shop.run("callback", "ls", "--json") + quick.run("audit", "--user", "shop", "--json")


def test_deliveries_are_retried_in_order_through_a_crash_and_hold_up_no_other_user(quick, shop, backend):
    shop.run("callback", "add", f"http://{backend.address}/", "--type", "turn.finished")
    backend.status["a"] = 503
    for name in "ab":
        customer = add_end_user(shop, name)
        session, _ = customer.start("true")
        customer.run("send", session, "true")
        customer.run("send", session, "true")
    wait_for(lambda: backend.turns_of("b") == [1, 2, 3], "the other user's")
    wait_for(lambda: shop.json("callback", "ls")["items"][0]["waiting"] == 3, "only the first user's to wait")
    quick.kill()
    backend.status.clear()
    quick.up(crash_at="callback.sent")
    wait_for_exit(quick.pid)
    quick.up()
    wait_for(lambda: backend.turns_of("a") == [1, 1, 2, 3], "the rest, and again the one that the crash hid")
    tries = [seen for seen in backend.seen if json.loads(seen.body) == backend.taken[3]]
    assert (len(tries) > 2, len({seen.headers["webhook-id"] for seen in tries})) == (True, 1)


def test_a_delivery_is_given_up_after_three_days_and_a_callback_at_a_410(quick, backend):
    quick.run("callback", "add", f"http://{backend.address}/")
    backend.status[None] = 500
    session, _ = quick.start("true")
    wait_for(lambda: "answered 500" in quick.run("callback", "ls"), "a failure")
    with database_of(quick) as database:
        database.execute("UPDATE deliveries SET created_at = created_at - 73 * 3600000")
    wait_for(lambda: quick.json("callback", "ls")["items"][0]["dropped"] == 1, "it to be given up")
    backend.status[None] = 410
    quick.run("send", session, "true")
    wait_for(lambda: "disabled" in quick.run("callback", "ls"), "the callback to be disabled")
    quick.run("send", session, "true")
    assert quick.json("callback", "ls")["items"][0]["waiting"] == 0


def test_a_members_callback_reaches_nothing_private(quick, backend):
    robin = add_person(quick, "robin")
    assert "plain HTTP" in refusal(robin, "callback", "add", f"http://{backend.address}/")
    assert "is not one of" in refusal(robin, "callback", "add", "https://a.test/", "--type", "output")
    robin.run("callback", "add", f"https://{backend.address}/")
    robin.start("true")
    assert "cannot call" in wait_for(lambda: robin.json("callback", "ls")["items"][0]["problem"], "a refusal")
    assert backend.connections == 0
