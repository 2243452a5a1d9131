"""What a sandbox reaches, and who reaches its ports."""

import socket
from pathlib import Path

import pytest
from e2b import ALL_TRAFFIC, Sandbox
from websockets.sync.client import connect

from online import SECRET
from sandboxes import machine_of, send, use_key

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
