"""What holds for every route."""

import contextlib
import re
import sqlite3

import jsonschema
import openapi_spec_validator

from devices import Device
from vaults import add_user


def routes(roost):
    paths = roost.api("GET", "/openapi.json")["paths"]
    return [(method.upper(), path.removeprefix("/api/v1")) for path, methods in paths.items() for method in methods]


def test_the_description_is_valid_and_true(quick):
    document = quick.api("GET", "/openapi.json")
    openapi_spec_validator.validate(document)
    session, machine = quick.start("echo hi")
    quick.finish(session)
    for path in [
        "/server",
        "/sessions",
        "/sessions/{id}",
        "/sessions/{id}/events",
        "/machines",
        "/machines/{id}",
        "/tokens",
        "/images",
        "/egress",
        "/audit/verification",
    ]:
        schema = document["paths"]["/api/v1" + path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        reply = quick.api("GET", path.format(id=session if "session" in path else machine))
        jsonschema.validate(reply, schema)
        assert reply.keys() == schema["properties"].keys()


def test_every_route_needs_a_token(quick):
    assert len(routes(quick)) > 25
    for method, path in routes(quick):
        for header in ("", "Bearer roost_wrong", "Basic " + quick.token):
            if (method, path) == ("POST", "/devices"):
                continue  # It takes a pairing code instead.
            reply = quick.request(method, re.sub("[{}]", "", path), headers={"Authorization": header})
            assert (reply.status, reply.headers["Content-Type"]) == (401, "application/problem+json"), path


def test_another_user_sees_nothing_of_mine(quick):
    session, machine = quick.start("curl http://new.test/")
    approval = quick.await_event(session, "approval.requested")["approval"]
    rule = quick.json("egress", "block", "a.test")["id"]
    quick.run("secret", "set", "TOKEN", "--host", "a.test", stdin=b"a value")
    flow = {"name": "CLOUD", "hosts": ["a.test"], "client_id": "app", "redirect_uri": "http://127.0.0.1/"}
    flow |= {"token_url": "https://a.test/", "authorize_url": "https://a.test/"}
    authorization = quick.api("POST", "/authorizations", flow)["id"]
    token = quick.json("token", "create")["id"]
    file = quick.api("POST", f"/sessions/{session}/files?name=a.txt", b"mine")["id"]
    schedule = quick.json("schedule", "add", session, "true", "--in", "1d")["id"]
    webhook = quick.json("webhook", "add", session)["id"]
    quick.run("model", "add", "mine", "--api", "openai", "--url", "http://127.0.0.1:9")

    checkpoint = quick.json("machine", "checkpoint", machine)["id"]
    quick.run("project", "add", "mine")

    other = add_user(quick)
    ids = {"sessions": session, "machines": machine, "tokens": token, "schedules": schedule, "webhooks": webhook}
    ids |= {"previews": quick.json("preview", machine, "8000")["id"]}
    ids |= {"builds": quick.api("POST", "/builds", {"name": "mine", "archive": True})["id"]}
    ids |= {"egress": rule, "approvals": approval, "authorizations": authorization}
    ids |= {
        "devices": Device(quick).id,
        "notification-targets": quick.json("notify", "add", "http://127.0.0.1:9/a")["id"],
    }
    assert [quick.api("GET", path, headers=other)["items"] for path in ("/devices", "/notification-targets")] == [
        [],
        [],
    ]
    for path in ("/egress/rules", "/approvals", "/secrets", "/audit", "/models", "/schedules", "/webhooks"):
        assert quick.api("GET", path, headers=other)["items"] == []
    for method, path, body in (
        ("DELETE", "/secrets/TOKEN", None),
        ("DELETE", "/models/mine", None),
        ("DELETE", "/projects/mine", None),
        ("GET", "/projects/mine/log", None),
        ("POST", "/schedules", {"session": session, "text": "true", "delay": 60}),
        ("POST", "/webhooks", {"session": session}),
        ("POST", "/egress/rules", {"host": "a.test", "machine": machine}),
        ("PUT", "/egress/level", {"level": "public", "machine": machine}),
    ):
        assert quick.request(method, path, body, other).status == 404
    for method, path in routes(quick):
        if "{id}" in path:
            others = {"command": "c_000000000000", "file": file, "checkpoint": checkpoint}
            target = path.format(id=ids[path.split("/")[1]], **others) + "?path=."
            body = {"argv": ["true"]} if path.endswith("commands") else None
            is_delivery = (method, path) == ("POST", "/webhooks/{id}")
            assert quick.request(method, target, body, other).status == (401 if is_delivery else 404), (method, path)
    assert (
        quick.api("GET", "/sessions", headers=other)["items"]
        == quick.api("GET", "/machines", headers=other)["items"]
        == []
    )
    for method, path in (("POST", "/server/shutdown"), ("POST", "/builds"), ("DELETE", "/images/mine")):
        assert quick.request(method, path, headers=other).status == 403


def test_every_table_has_an_owner(quick):
    with contextlib.closing(sqlite3.connect(quick.home / "roost.db")) as database:
        tables = dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
    assert {name for name, sql in tables.items() if "owner_id TEXT NOT NULL" not in sql} == {"users", "schema_versions"}


def test_a_token_is_stored_hashed_and_can_be_revoked(quick):
    made = quick.json("token", "create", "--name", "script")
    header = {"Authorization": f"Bearer {made['token']}"}
    assert quick.request("GET", "/sessions", headers=header).status == 200
    assert not [
        path for path in quick.home.rglob("*") if path.is_file() and made["token"].encode() in path.read_bytes()
    ]
    assert made["token"] not in quick.run("token", "ls", "--json")
    quick.run("token", "revoke", made["id"])
    assert quick.request("GET", "/sessions", headers=header).status == 401
    [local] = quick.json("token", "ls")["items"]
    assert b"needs the local token" in quick.attempt("token", "revoke", local["id"]).stderr


def test_bad_requests_get_a_4xx_that_names_the_cause(quick):
    session = quick.api("POST", "/sessions", {"agent": "shell"})["id"]
    messages = f"/sessions/{session}/messages"
    for method, path, body, status, words in [
        ("POST", messages, b'{"text": "' + b"x" * (30 << 20) + b'"}', 413, "larger than the limit of 1M"),
        ("POST", messages, b"[" * 500_000, 400, "too deep"),
        ("POST", messages, b'{"text": "\xff"}', 400, "not valid JSON"),
        ("POST", messages, b"[]", 400, "expected an object"),
        ("POST", messages, {"text": 5}, 400, "text: expected a string"),
        ("POST", messages, {"txet": "a"}, 400, "unknown field 'txet'"),
        ("POST", messages, {"text": "a\0b"}, 400, "NUL"),
        ("POST", messages, {"text": "x" * 200_000}, 413, "under 128K"),
        ("GET", f"/sessions/{session}/events?after=-1", None, 400, "after must be a whole number"),
        ("GET", "/sessions/..%2F..%2Ftoken", None, 404, "there is no session"),
        ("GET", "/sessions?after=x", None, 400, "after must be"),
        ("PUT", "/volumes/v", b"not an archive", 400, "cannot use the archive"),
        ("PUT", "/sessions", None, 405, "only POST, GET"),
        ("GET", "/nothing", None, 404, "no such route"),
    ]:
        reply = quick.request(method, path, body)
        assert (reply.status, reply.json["status"]) == (status, status), reply.json
        assert words in reply.json["detail"]
    assert quick.request("GET", "/sessions", headers={"X": "y" * 100_000}).status == 431
    assert quick.events(session) == []


def test_lists_page_from_the_newest(quick):
    made = [quick.api("POST", "/sessions", {"agent": "shell"}) for _ in range(5)]
    for path, key in [("/sessions", "id"), ("/machines", "machine")]:
        pages = [quick.api("GET", f"{path}?limit=2")]
        while pages[-1]["next"]:
            pages.append(quick.api("GET", f"{path}?limit=2&after={pages[-1]['next']}"))
        items = [item for page in pages for item in page["items"]]
        assert [len(page["items"]) for page in pages] == [2, 2, 1]
        assert sorted(item["id"] for item in items) == sorted(one[key] for one in made)
        assert items == sorted(items, key=lambda item: item["created_at"], reverse=True)
