"""Users, their invitations and their tokens."""

import contextlib
import http.client
import resource
from datetime import UTC, datetime

import pytest

from agents import begin, define, serving
from devices import Device, try_code
from harness import wait_for
from models import KEY, Model
from team import Person, add_person, files_with, refusal, with_token


def test_an_invitation_lets_in_one_browser_and_one_terminal(quick):
    shown = quick.run("user", "add", "Robin")
    assert "roost login " + quick.url in shown
    invitation = quick.json("user", "invite", "robin")
    code = invitation["link"].partition("code=")[2]
    assert [try_code(quick, code).status for _ in range(2)] == [201, 401]
    assert quick.request("POST", "/logins", {"code": code}).status == 401

    robin = Person(quick, quick.json("login", invitation["url"] + "/", invitation["code"])["ROOST_TOKEN"])
    assert robin.run("whoami").startswith("robin (u_")
    assert "used or expired" in refusal(quick, "login", invitation["url"], invitation["code"])
    assert files_with(quick.home, invitation["code"]) == []
    assert robin.run("run", "--agent", "shell", "echo hi") == "hi\n"
    assert quick.json("ls")["items"] == []
    assert [(one["name"], one["role"]) for one in quick.json("user", "ls")["items"]] == [
        ("robin", "member"),
        ("admin", "administrator"),
    ]

    brief = quick.json("user", "invite", "robin", "--expires-in", "1s")
    wait_for(lambda: datetime.now(UTC) > datetime.fromisoformat(brief["expires_at"]), "it to expire")
    assert "used or expired" in refusal(quick, "login", brief["url"], brief["code"])


def test_a_role_can_change_but_the_local_administrator_stays(quick):
    robin = add_person(quick, "robin")
    assert "only an administrator" in refusal(robin, "user", "add", "sam")
    quick.run("user", "set", "robin", "--role", "administrator")
    robin.run("user", "add", "sam")
    for change in (["set", "admin", "--role", "member"], ["rm", "admin", "--yes"]):
        assert "must stay an administrator" in refusal(robin, "user", *change)
    quick.run("user", "set", "robin", "--role", "member")
    assert "only an administrator" in refusal(robin, "user", "ls")


def test_a_user_who_cannot_be_is_refused_by_name(quick):
    quick.run("user", "add", "robin", "--email", "robin@example.org")
    for arguments, cause in [
        (["add", "ROBIN"], "there is a user robin already"),
        (["add", "two words"], "cannot name a user"),
        (["add", "me"], "cannot name a user"),
        (["add", "sam", "--role", "owner"], "not one of administrator, member"),
        (["add", "sam", "--email", "sam"], "not an email address"),
        (["add", "sam", "--email", "Robin@Example.org"], "another user has"),
        (["set", "nobody", "--role", "member"], "there is no user 'nobody'"),
        (["invite", "u_r00st0000000"], "there is no user"),
        (["rm", "robin"], "--yes goes ahead"),
    ]:
        assert cause in refusal(quick, "user", *arguments)
    assert len(quick.json("user", "ls")["items"]) == 2


def test_no_credential_outlasts_or_outreaches_the_one_that_made_it(quick):
    brief = with_token(quick, "--expires-in", "1h")
    [end] = [one["expires_at"] for one in quick.json("token", "ls")["items"] if one["expires_at"]]
    assert brief.json("token", "create", "--expires-in", "30d")["expires_at"] == end
    assert try_code(quick, brief.json("pair")["code"]).json["expires_at"] == end
    assert quick.api("POST", "/logins", {"code": brief.api("POST", "/login-codes")["code"]})["expires_at"] == end

    assert "does not expire" in refusal(brief, "user", "invite", "admin")

    narrow = with_token(quick, "--scope", "admin,sessions")
    address = ["user", "set", "admin", "--email", "a@example.org"]
    for command in (["token", "create"], ["pair"], ["user", "invite", "admin"], address):
        assert "one with no scopes" in refusal(narrow, *command)
    assert "only an administrator" in refusal(
        with_token(quick, "--scope", "settings"), "egress", "allow", "a.test", "--to", "127.0.0.1:9"
    )
    assert "is no scope" in refusal(quick, "token", "create", "--scope", "account")

    device = Device(quick)
    tied = Person(
        quick, quick.json("login", quick.url, device.request("POST", "/login-codes").json["code"])["ROOST_TOKEN"]
    )
    child = with_token(tied)
    for path in ("/webhooks", "/callbacks", "/backups"):
        assert "goes with one" in child.request("POST", path, {}).json["detail"]
    quick.run("device", "revoke", device.id)
    assert [one.request("GET", "/me").status for one in (tied, child)] == [401, 401]


@pytest.mark.parametrize("end", ["expiry", "revocation", "removal"])
def test_a_stream_ends_with_its_token(quick, end):
    quick.run("user", "add", "robin")
    made = quick.json("token", "create", "--user", "robin", *["--expires-in", "5s"] * (end == "expiry"))
    robin = Person(quick, made["token"])
    with robin.open("GET", "/overview") as stream:
        assert stream.readline() == b"id: 1\n"
        if end == "revocation":
            quick.run("token", "revoke", made["id"], "--user", "robin")
        if end == "removal":
            quick.run("user", "rm", "robin", "--yes")
        with pytest.raises(http.client.IncompleteRead):
            stream.read()
    assert robin.request("GET", "/me").status == 401


def test_a_shared_model_serves_every_user_and_its_key_nothing_else(quick):
    robin = add_person(quick, "robin")
    model = Model(lambda _: "Hello.")
    with serving(quick, model, "anthropic", "team-1", "--shared") as url:
        assert robin.finish(begin(robin, "Hi"))["status"] == "completed"
        assert model.asked[0].key == KEY
        assert [(one["name"], one["is_shared"]) for one in robin.json("model", "ls")["items"]] == [("team-1", True)]
        assert robin.json("secret", "ls")["items"] == []
        assert "shared with everyone" in refusal(robin, "model", "rm", "team-1")
        assert "only an administrator" in refusal(robin, "model", "rm", "team-1", "--shared")
        assert [one["calls"] for one in robin.json("usage")["items"]] == [1]

        define(quick, 'api.anthropic.env.KEY = "${model_key}"', 'api.anthropic.env.URL = "${model_url}"')
        inside = url.replace("http://127.0.0.1", "model.roost.internal")
        quick.run("egress", "allow", inside, "--to", url.removeprefix("http://"))
        ask = 'curl -s -o /dev/null -w \'%{http_code} \' -H "x-api-key: $KEY" -d \'{"model": "m"}\' $URL'
        session = begin(
            quick, f"say(subprocess.getoutput({ask + '/v1/messages; ' + ask + '/v1/files'!r}))", "--agent", "scripted"
        )
        assert quick.await_event(session, "message", role="assistant")["text"].split() == ["200", "403"]
    quick.run("model", "rm", "team-1", "--shared")
    assert robin.json("model", "ls")["items"] == []


def test_a_member_who_floods_is_refused_at_once_and_alone(make_home):
    roost = make_home(backend="container").up("--request-rate", "1")
    robin, sam = add_person(roost, "robin"), add_person(roost, "sam")
    refused = wait_for(lambda: [one for one in [robin.request("GET", "/me")] if one.status != 200], "a refusal")[0]
    assert (refused.status, "1 requests a second" in refused.json["detail"]) == (429, True)
    assert sam.request("GET", "/me").status == 200
    assert {roost.request("GET", "/me").status for _ in range(50)} == {200}


def test_a_member_may_have_a_thousand_streams(quick):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    robin = add_person(quick, "robin")
    path = f"/sessions/{robin.api('POST', '/sessions', {'agent': 'shell'})['id']}/events"
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(robin.open("GET", path, headers={"Accept": ""})) for _ in range(1001)]
        assert [stream.status for stream in streams] == [200] * 1000 + [429]
    wait_for(lambda: b"\nroost_http_streams 0" in quick.request("GET", "/metrics").body, "the streams to end")
