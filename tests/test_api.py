"""What holds for every route."""

import contextlib
import re
import sqlite3

import jsonschema
import openapi_spec_validator
import pytest

from devices import Device
from sandboxes import send
from team import add_end_user, add_person, add_service, with_token

# Each of these takes a secret of its own, or is how one who has no token gets in.
OPEN = {"POST /devices", "POST /logins", "POST /webhooks/{id}"}
OPEN |= {"GET /sign-ins/provider", "POST /sign-ins", "POST /sign-ins/answer"}


def routes(roost):
    """Each one's description, by its method and path."""
    paths = roost.api("GET", "/openapi.json")["paths"].items()
    return {(method.upper(), path.removeprefix("/api/v1")): one for path, all in paths for method, one in all.items()}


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
        "/machines/{id}/inspection",
        "/me",
        "/budget",
        "/costs",
    ]:
        schema = document["paths"]["/api/v1" + path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        reply = quick.api("GET", path.format(id=session if "session" in path else machine))
        jsonschema.validate(reply, schema)
        assert reply.keys() == schema["properties"].keys()


def test_every_route_needs_a_token(quick):
    assert len(routes(quick)) > 150
    assert {" ".join(route) for route, one in routes(quick).items() if one.get("security") == []} == OPEN
    for method, path in routes(quick):
        for header in ("", "Bearer roost_wrong", "Basic " + quick.token):
            if (path == "/devices" and method == "POST") or path.startswith("/sign-ins"):
                continue  # These answer only the app's own page, and have their own tests.
            reply = quick.request(method, re.sub("[{}]", "", path), headers={"Authorization": header})
            assert (reply.status, reply.headers["Content-Type"]) == (401, "application/problem+json"), path


@pytest.mark.parametrize("stranger", ["member", "end user", "administrator"])
def test_another_user_sees_nothing_of_mine(quick, stranger):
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
    quick.api("PUT", "/memory/files?path=knowledge/mine.md", b"mine alone")

    role = ["--role", stranger]
    other = add_end_user(add_service(quick), "1") if stranger == "end user" else add_person(quick, "other", *role)
    ids = {"sessions": session, "machines": machine, "tokens": token, "schedules": schedule, "webhooks": webhook}
    ids |= {"previews": quick.json("preview", machine, "8000")["id"]}
    ids |= {"builds": quick.api("POST", "/builds", {"name": "mine", "archive": True})["id"]}
    ids |= {"egress": rule, "approvals": approval, "authorizations": authorization}
    ids |= {"callbacks": quick.json("callback", "add", "http://127.0.0.1:9/a")["id"], "devices": Device(quick).id}
    ids |= {"notification-targets": quick.json("notify", "add", "http://127.0.0.1:9/a")["id"]}
    ids |= {"users": quick.json("whoami")["id"]}
    for method, path, body in (
        ("POST", "/schedules", {"session": session, "text": "true", "delay": 60}),
        ("POST", "/webhooks", {"session": session}),
        ("POST", "/egress/rules", {"host": "a.test", "machine": machine}),
        ("PUT", "/egress/level", {"level": "public", "machine": machine}),
    ):
        assert other.request(method, path, body).status == 404

    def all_of_mine():
        lists = ["/" + name for name in ids if name not in ("egress", "builds", "authorizations", "callbacks")]
        lists += ["/egress/rules", "/secrets", "/models", "/projects"]
        return [[one.get("id", one.get("name")) for one in quick.api("GET", path)["items"]] for path in lists]

    before = all_of_mine()
    names = {"command": "c_000000000000", "file": file, "checkpoint": checkpoint, "model": "mine", "host": "a.test"}
    for (method, path), route in routes(quick).items():
        is_administrative = "x-role" in route
        if (is_administrative and stranger == "administrator") or path == "/overview":
            continue
        resource = path.split("/")[1]
        variables = names | {"name": "TOKEN" if resource == "secrets" else "mine", "account": "a", "outside_id": "1"}
        target = path.format(id=ids.get(resource), **variables) + "?path=knowledge/mine.md&note=mine&q=alone"
        reply = other.request(method, target, {"argv": ["true"]} if path.endswith("commands") else None)
        if is_administrative:
            assert reply.status == 403, (method, path)
        elif "{id}" in path:
            assert reply.status == (401 if route.get("security") == [] else 404), (method, path)
        elif reply.status < 300:
            seen = [one for one in [*ids.values(), "mine alone", "TOKEN"] if one.encode() in reply.body]
            assert seen in ([], [ids["users"]] * (stranger == "administrator")), (method, path)
    assert all_of_mine() == before
    assert quick.request("GET", "/memory/files?path=knowledge/mine.md").body == b"mine alone"
    for path in ("/tokens", "/audit", "/audit/verification", "/costs"):
        assert other.request("GET", f"{path}?user={ids['users']}").status == (
            200 if stranger == "administrator" else 403
        )


def test_every_route_keeps_to_the_scope_that_it_states(quick):
    scopes = {one["x-scope"] for one in routes(quick).values() if one.get("x-scope")} - {"any"}
    assert len(scopes) > 10
    for scope in scopes:
        holder = with_token(quick, "--scope", scope)
        for (method, path), route in routes(quick).items():
            if "x-scope" not in route:
                continue
            is_within = route["x-scope"] in (scope, scope + ":read", "any")
            if is_within and (method != "GET" or path == "/overview"):
                continue
            reply = holder.request(method, re.sub("[{}]", "", path))
            assert (reply.status == 403 and b"is limited to" in reply.body) != is_within, (scope, method, path)


E2B_CONTROL = [
    "GET /sandboxes/{id}",
    "DELETE /sandboxes/{id}",
    "GET /sandboxes/{id}/metrics",
    *(
        f"POST /sandboxes/{{id}}/{verb}"
        for verb in ("pause", "connect", "resume", "timeout", "refreshes", "fork", "snapshots")
    ),
    *(f"PUT /sandboxes/{{id}}/{noun}" for noun in ("network", "paused-retention")),
    "DELETE /templates/{snapshot}",
    "GET /templates/aliases/{snapshot}",
]
E2B_GUEST = ["GET /files?path=a", "POST /files?path=a", "GET /health"]
E2B_GUEST += [f"POST /process.Process/{name}" for name in ("List", "Update", "SendInput", "SendSignal", "CloseStdin")]
E2B_GUEST += [f"POST /filesystem.Filesystem/{name}" for name in ("Stat", "MakeDir", "Move", "ListDir", "Remove")]
E2B_GUEST += [f"POST /filesystem.Filesystem/{name}" for name in ("CreateWatcher", "GetWatcherEvents", "RemoveWatcher")]
E2B_STREAMS = ["process.Process/Start", "process.Process/Connect", "process.Process/StreamInput"]
E2B_STREAMS += ["filesystem.Filesystem/WatchDir"]


def test_every_route_of_e2bs_needs_its_owners_key(quick):
    mine, theirs = (one.api("POST", "/tokens", {"e2b": True})["token"] for one in (quick, add_person(quick, "other")))
    own, other = (
        send(quick, "POST", "/sandboxes", {"templateID": "base"}, X_API_Key=key).json for key in (mine, theirs)
    )
    sandbox = own["sandboxID"]
    snapshot = send(quick, "POST", f"/sandboxes/{sandbox}/snapshots", {}, X_API_Key=mine).json["snapshotID"]
    for route in [*E2B_CONTROL, "POST /sandboxes", "GET /sandboxes", "GET /v2/sandboxes", "GET /snapshots"]:
        method, path = route.format(id=sandbox, snapshot=snapshot).split()
        for key in ("", "e2b_wrong", quick.token):
            assert send(quick, method, path, {"timeout": 1}, X_API_Key=key).status == 401, route
        if route != "POST /sandboxes":
            reply = send(quick, method, path, {"timeout": 1}, X_API_Key=theirs)
            assert reply.status == 404 if route in E2B_CONTROL else sandbox.encode() not in reply.body, route
    assert send(quick, "POST", "/sandboxes", {"templateID": snapshot}, X_API_Key=theirs).status in (400, 404)
    for token in ("", other["envdAccessToken"]):
        headers = {"E2b_Sandbox_Id": sandbox, "X_Access_Token": token}
        for route in E2B_GUEST:
            assert send(quick, *route.split(), {}, Content_Type="application/json", **headers).status == 401, route
        for name in E2B_STREAMS:
            reply = send(quick, "POST", "/" + name, b"\0\0\0\0\2{}", Content_Type="application/connect+json", **headers)
            assert b"unauthenticated" in reply.body, name
    assert send(quick, "GET", f"/sandboxes/{sandbox}", X_API_Key=mine).json["state"] == "running"


def test_every_tool_of_mcps_keeps_to_the_callers_things_and_scopes(quick):
    def ask(person, method, **parameters):
        return person.api("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters})["result"]

    machine = quick.create()
    quick.api("PUT", "/memory/files?path=knowledge/mine.md", b"mine alone")
    other, reader = add_person(quick, "other"), with_token(quick, "--scope", "memory:read")
    given = {"machine": machine, "path": "knowledge/mine.md", "note": "mine", "query": "alone", "old_text": "mine"}
    for tool in ask(quick, "tools/list")["tools"]:
        arguments = {name: given.get(name, "true") for name in tool["inputSchema"].get("required", [])}
        result = ask(other, "tools/call", name=tool["name"], arguments=arguments)
        text = result["content"][0]["text"]
        assert "there is no machine" in text if "machine" in arguments else machine not in text, tool["name"]
        assert "mine alone" not in text
        result = ask(reader, "tools/call", name=tool["name"], arguments=arguments)
        assert result["isError"] == (tool["name"] not in ("memory_search", "memory_read")), tool["name"]
    assert {tool["name"] for tool in ask(reader, "tools/list")["tools"]} == {"memory_search", "memory_read"}
    assert quick.request("GET", "/memory/files?path=knowledge/mine.md").body == b"mine alone"
    assert quick.state(machine) == "running"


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
