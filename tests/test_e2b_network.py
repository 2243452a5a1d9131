"""What a sandbox reaches, and who reaches its ports."""

import socket
from pathlib import Path

import pytest
from e2b import ALL_TRAFFIC, Sandbox, SandboxException
from websockets.sync.client import connect

from online import SECRET
from sandboxes import control, machine_of, send, use_key

SITE = Path(__file__).with_name("preview_site.py")


@pytest.fixture
def world(offline, monkeypatch):
    use_key(monkeypatch, offline.roost.up())
    offline.web("a.test", tls=False)
    offline.web("b.test", tls=False)
    return offline


def reached(sandbox):
    script = "for host in a b c; do curl -fsS -o /dev/null http://$host.test/ && echo $host; done; true"
    return "".join(sandbox.commands.run(script).stdout.split())


def with_site(**options):
    sandbox = Sandbox.create(**options)
    sandbox.files.write("/workspace/site_.py", SITE.read_text())
    sandbox.commands.run("setsid python3 site_.py 8000 >/dev/null 2>&1", cwd="/workspace")
    return sandbox


def test_rules_narrow_the_owners_policy_and_never_widen_it(world):
    world.web("c.test", tls=False)
    world.roost.run("egress", "block", "c.test")
    assert reached(Sandbox.create(allow_internet_access=False)) == ""
    sandbox = Sandbox.create(network={"deny_out": [ALL_TRAFFIC], "allow_out": ["a.test", "c.test"]})
    assert reached(sandbox) == "a"
    assert sandbox.get_info().network["allow_out"] == ["a.test", "c.test"]
    for rules, expected in [
        ({"deny_out": ["127.0.0.0/8"], "allow_out": ["b.test"]}, "b"),
        ({"deny_out": [ALL_TRAFFIC], "allow_out": ["::/0"]}, ""),
        ({"deny_out": ["::/0"]}, "ab"),
        ({"allow_out": [ALL_TRAFFIC]}, "ab"),
    ]:
        sandbox.update_network(rules)
        assert reached(sandbox) == expected
    world.roost.run("egress", "block", "a.test")
    assert reached(sandbox) == "b"


def test_a_keys_level_holds_for_its_sandboxes_and_all_their_copies(world, monkeypatch):
    roost = world.roost
    wide = Sandbox.create()
    assert roost.api("GET", f"/egress?machine={machine_of(wide)}")["level"] == "packages"
    use_key(monkeypatch, roost, "--network", "none")
    sealed = Sandbox.create(network={"allow_out": ["a.test"]})
    roost.restart("--listen", roost.url.removeprefix("http://"))
    copies = [*sealed.fork(), *Sandbox.fork(wide.sandbox_id), Sandbox.create(wide.create_snapshot().snapshot_id)]
    assert [reached(one) for one in (wide, sealed, *copies)] == ["ab", "", "", "", ""]
    fork = roost.json("machine", "fork", machine_of(sealed))["id"]
    assert roost.try_sh(fork, "curl -fsS http://a.test/").returncode != 0


def test_a_fork_has_the_limits_that_the_owner_gave_its_parent(world):
    parent = Sandbox.create()
    world.roost.run("egress", "block", "a.test", "--machine", machine_of(parent))
    world.roost.run("egress", "level", "none", "--machine", machine_of(parent))
    [fork] = parent.fork()
    assert world.roost.api("GET", f"/egress?machine={machine_of(fork)}")["level"] == "none"
    assert "a" not in reached(fork)


def test_a_key_cannot_enter_a_sandbox_of_a_wider_one(world, monkeypatch):
    wide = Sandbox.create(idempotency_key="wide")
    use_key(monkeypatch, world.roost, "--network", "none")
    own = f"/sandboxes/{wide.sandbox_id}"
    assert "envdAccessToken" not in control(world.roost, "GET", own).json
    assert control(world.roost, "PUT", own + "/network", {}).status == 403
    assert control(world.roost, "POST", "/sandboxes", {"templateID": "base"}, Idempotency_Key="wide").status == 403
    wide.pause()
    assert control(world.roost, "POST", own + "/resume", {}).status == 403
    with pytest.raises(SandboxException, match="network level public, and this key has none"):
        Sandbox.connect(wide.sandbox_id)


@pytest.mark.slow
def test_a_snapshots_stand_in_works_only_where_its_secret_is_named(online_vm, monkeypatch):
    use_key(monkeypatch, online_vm.roost)
    api = online_vm.web("api.test")
    online_vm.secret()
    named = {"roost.secrets": "TOKEN"}
    source = Sandbox.create(metadata=named)
    source.commands.run("echo $TOKEN > kept")
    snapshot = source.create_snapshot().snapshot_id
    source.kill()
    for metadata, words in [({}, "not among this machine's secrets"), (named, "")]:
        copy = Sandbox.create(snapshot, metadata=metadata)
        assert words in copy.commands.run('curl -sS -H "Authorization: $(cat kept)" https://api.test/').stdout
        copy.kill()
    assert [one.headers["Authorization"] for one in api.seen] == [SECRET]


def test_a_sandbox_has_only_the_secrets_that_it_names_and_no_tools(world):
    api = world.web("api.test")
    world.secret()
    world.secret(name="OTHER", value="another value, long enough")
    assert Sandbox.create().commands.run("echo $TOKEN$OTHER").stdout == "\n"
    sandbox = Sandbox.create(metadata={"roost.secrets": "TOKEN"})
    sandbox.commands.run('curl -fsS -H "Authorization: $TOKEN$OTHER" https://api.test/')
    assert api.seen[-1].headers["Authorization"] == SECRET
    assert "cannot use its owner's tools" in sandbox.commands.run("tools list 2>&1; true").stdout


def test_a_port_is_reached_by_its_name_and_resumes_the_sandbox(make_home, monkeypatch):
    roost = make_home(backend="container")
    roost.env["ROOST_PREVIEW_DOMAIN"] = "boxes.test"
    use_key(monkeypatch, roost.up())
    sandbox = with_site(lifecycle={"on_timeout": "pause", "auto_resume": True})
    port = roost.url.rpartition(":")[2]
    host = sandbox.get_host(8000)
    assert host == f"8000-{sandbox.sandbox_id}.boxes.test:{port}"
    sandbox.pause()
    assert send(roost, "GET", f"http://{host}/", Cookie="roost_a=secret; theirs=1").status == 200
    seen = sandbox.files.read("/workspace/requests")
    assert (host in seen, "theirs=1" in seen, "secret" in seen) == (True, True, False)
    with connect(f"ws://{host}/socket", sock=socket.create_connection(("127.0.0.1", int(port))), proxy=None) as talk:
        talk.send("hello")
        assert "hello" in str(talk.recv())
    assert "Roost's own" in send(roost, "GET", f"http://{sandbox.get_host(61953)}/").json["message"]
    by_header = send(roost, "GET", "/health", E2b_Sandbox_Id=sandbox.sandbox_id, E2b_Sandbox_Port="8000")
    assert (by_header.status, "getHost" in by_header.json["message"]) == (501, True)
    closed = send(roost, "GET", f"http://{sandbox.get_host(8001)}/")
    assert (closed.status, "port is not open" in closed.json["message"]) == (502, True)
    sandbox.kill()
    gone = send(roost, "GET", f"http://{host}/")
    assert (gone.status, "was not found" in gone.json["message"]) == (502, True)


def test_a_private_port_takes_a_token_that_the_program_never_sees(e2b_server):
    sandbox = with_site(network={"allow_public_traffic": False, "mask_request_host": "inside.test:${PORT}"})
    url = f"http://{sandbox.get_host(8000)}/"
    assert send(e2b_server, "GET", url).status == 403
    assert send(e2b_server, "GET", url, E2b_Traffic_Access_Token=sandbox.traffic_access_token).status == 200
    seen = sandbox.files.read("/workspace/requests")
    assert ("inside.test:8000" in seen, sandbox.traffic_access_token in seen) == (True, False)
