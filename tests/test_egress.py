"""Which hosts a machine reaches."""

import base64
import contextlib
import socket
import subprocess
import threading
from datetime import datetime

import pytest

from harness import wait_for
from outside import Certificate, TcpServer, WebServer, echo, say_hello

ISSUER = "curl -sS -o /dev/null -w '%{certs}' https://api.test/ | grep -m1 ^Issuer"


def test_an_unknown_host_is_refused_at_once_and_never_looked_up(online):
    for url in ("https://api.test/", "http://api.test/", "https://api.test:8443/"):
        status, body = online.curl(url)
        assert status == 403
        assert "level packages" in body
        assert "`roost egress allow api.test:" in body
    raw = online.sh("exec 3<>/dev/tcp/db.test/5432; cat <&3")
    assert "`roost egress allow db.test:5432`" in raw
    assert online.dns.asked == []
    assert online.roost.json("approvals")["items"] == []
    record = online.log()[0]
    assert (record["decision"], record["host"], record["port"]) == ("refused", "db.test", 5432)
    assert (record["rule"], record["machine"]) == ("level packages", online.machine)


def test_an_allowed_host_passes_untouched(online):
    server = online.web("api.test")
    assert "outside" in online.sh(ISSUER)
    assert online.curl("--compressed https://api.test/") == (200, "hello")
    assert "gzip" in server.seen[-1].headers["Accept-Encoding"]
    record = wait_for(lambda: [one for one in online.log() if not one["open"]], "the record")[0]
    assert record["decision"] == "allowed"
    assert record["sent"] > 0
    assert record["received"] > 0


def test_rules_go_by_wildcard_port_and_machine(online):
    roost, server = online.roost, online.web("*.wild.test:443")
    assert online.curl("https://a.wild.test/")[0] == 200
    assert online.curl("https://a.wild.test:444/")[0] == 403
    assert online.curl("https://wild.test/")[0] == 403

    rule = roost.json("egress", "block", "a.wild.test", "--machine", online.machine)
    status, body = online.curl("https://a.wild.test/")
    assert status == 403
    assert f"roost egress rm {rule['id']}" in body
    assert roost.sh(roost.create(), "curl -sS https://a.wild.test/") == "hello"
    assert len(server.seen) == 2

    roost.restart()
    assert online.curl("https://a.wild.test/")[0] == 403
    roost.run("egress", "rm", rule["id"])
    assert online.curl("https://a.wild.test/")[0] == 200


def test_a_machine_at_level_none_has_only_its_own_rules(online):
    server = online.web("api.test")
    online.roost.run("egress", "level", "none", "--machine", online.machine)
    assert "level none" in online.curl("https://api.test/")[1]
    online.allow("api.test", server, "--machine", online.machine)
    assert online.curl("https://api.test/")[0] == 200
    online.roost.run("machine", "rm", online.machine)
    assert [rule["machine"] for rule in online.roost.json("egress", "ls")["items"]] == [None]


def test_rules_on_methods_and_paths_hold_for_each_request(online):
    server = online.web("api.test", say_hello, "--method", "get", "--path", "/repos/me")
    online.roost.run("egress", "block", "api.test", "--path", "/repos/me/*/keys")
    assert "Roost gateway" in online.sh(ISSUER)
    assert online.sh("curl -sS https://api.test/repos/me/{a,b?x=/..}") == "hellohello"
    assert server.connections == 1
    assert server.seen[0].headers["Accept-Encoding"] == "identity"

    for arguments in (
        "https://api.test/repos/meow",
        "-d x https://api.test/repos/me",
        "--path-as-is https://api.test/repos/me/../you",
        "https://api.test/repos/me/%2e%2e/you",
        "https://api.test/repos/me/a/KEYS",
        "-H 'X-HTTP-Method-Override: DELETE' https://api.test/repos/me",
    ):
        assert online.curl(arguments)[0] == 403, arguments
    assert "not HTTP" in online.sh("exec 3<>/dev/tcp/api.test/443; echo hello >&3; cat <&3")
    assert len(server.seen) == 2


def test_a_change_of_policy_ends_what_it_no_longer_allows(online):
    online.tcp("raw.test", echo)
    with online.spawn("bash", "-c", "exec 3<>/dev/tcp/raw.test/7; echo open >&3; cat <&3") as process:
        assert process.stdout.readline() == b"open\n"
        online.roost.run("egress", "block", "raw.test")
        assert b"reset" in process.communicate()[1]


def test_a_name_that_leads_to_a_private_address_gets_nothing(online):
    roost, server = online.roost, online.web()
    online.dns.addresses["private.test"] = "127.0.0.1"
    url = f"https://private.test:{server.port}/"
    for opening in (("level", "public"), ("allow", "*.test")):
        roost.run("egress", *opening)
        status, body = online.curl(url)
        assert status == 403
        assert "loopback address" in body
    assert server.connections == 0
    assert "cannot resolve nowhere.test" in online.curl("https://nowhere.test/")[1]

    roost.run("egress", "allow", "private.test")
    assert online.curl(url) == (200, "hello")
    own = "private.test:" + roost.url.rpartition(":")[2]
    assert "Roost's own port" in online.curl(f"http://{own}/api/v1/sessions")[1]
    roost.run("egress", "allow", own)
    assert online.curl(f"http://{own}/api/v1/sessions")[0] == 401


def test_the_name_the_tls_name_and_the_host_header_must_agree(online):
    tunnel = online.web("api.test:443")
    plain = online.web("api.test:80", tls=False)
    status, body = online.curl("--connect-to ::api.test: https://other.test/")
    assert (status, tunnel.seen) == (403, [])
    assert "TLS server name is 'other.test'" in body

    assert online.curl("-H 'Host: other.test' http://api.test/")[0] == 403
    second = online.sh("curl -sS http://api.test/ --next -H 'Host: other.test' http://api.test/")
    assert second.startswith("helloRoost refused")
    assert len(plain.seen) == 1

    online.secret()
    assert online.curl("-H 'Host: other.test' https://api.test/")[0] == 403
    assert tunnel.seen == []


def test_an_intercepted_hosts_certificate_is_verified(online, folder):
    impostor = online.keep(WebServer(say_hello, Certificate.make(folder).context()))
    online.allow("api.test", impostor)
    wrong_name = online.web("unlisted.test")
    for host in ("api.test", "unlisted.test"):
        online.secret(host=host)
        status, body = online.curl(f'-k -H "Authorization: Bearer $TOKEN" https://{host}/')
        assert status == 502
        assert "certificate is not trusted" in body
    assert impostor.seen == wrong_name.seen == []


def test_a_company_proxy_carries_what_is_not_on_this_network(offline):
    secure, plain, asked = offline.web(), offline.web(tls=False), []

    def proxy(client):
        head = client.recv(1 << 16)
        asked.append(head)
        tunnels = head.startswith(b"CONNECT")
        with socket.create_connection(("127.0.0.1", secure.port if tunnels else plain.port)) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n") if tunnels else server.sendall(head)
            threading.Thread(target=pump, args=(client, server), daemon=True).start()
            pump(server, client)

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    offline.roost.env["ROOST_PROXY"] = f"http://staff:pr0xy%40pass@{offline.keep(TcpServer(proxy)).address}"
    online = offline.up()
    online.roost.run("egress", "level", "public")
    assert online.curl("https://api.test/") == online.curl("http://api.test/x") == (200, "hello")
    assert [head.split(b"\r\n")[0] for head in asked] == [
        b"CONNECT api.test:443 HTTP/1.1",
        b"GET http://api.test/x HTTP/1.1",
    ]
    assert all(base64.b64encode(b"staff:pr0xy@pass") in head for head in asked)

    online.dns.addresses["private.test"] = "127.0.0.1"
    assert online.curl("https://private.test/")[0] == 403
    assert len(asked) == 2
    online.assert_no_trace_of("pr0xy")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("allow https://me:hunter2@api.test/x", "with no scheme or path"),
        ("allow api.test:99999", "is not a host"),
        ("allow api.*.test", "is not a host"),
        ("allow api.test --path repos", "starts with /"),
        ("allow api.test --to nowhere", "is not an address"),
        ("allow api.test --machine m_000000000000", "there is no machine"),
        ("level all", "none, packages and public"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(quick, arguments, cause):
    result = quick.attempt("egress", *arguments.split())
    assert result.returncode != 0
    assert cause in result.stderr.decode()
    assert b"hunter2" not in result.stderr
    assert quick.json("egress", "ls")["items"] == []


def test_what_was_held_back_until_after_a_block_gets_nothing(online):
    web, raw = online.web("api.test", tls=False), online.tcp("raw.test", echo)
    script = """
        exec 3<>/dev/tcp/api.test/80 4<>/dev/tcp/raw.test/7
        printf 'POST / HTTP/1.1\\r\\nHost: api.test\\r\\nContent-Length: 1\\r\\nExpect: 100-continue\\r\\n\\r\\n' >&3
        head -1 <&3; read -r; echo x >&3; echo x >&4; cat <&3; cat <&4"""
    with online.spawn("bash", "-c", script, stdin=subprocess.PIPE) as process:
        assert b"100" in process.stdout.readline()
        wait_for(lambda: raw.connections, "the silent connection to be dialled")
        online.roost.run("egress", "level", "none", "--machine", online.machine)
        out = process.communicate(b"\n")[0]
    assert b"refused api.test:80: level none" in out
    assert b"refused raw.test:7: level none" in out
    assert web.connections == 0


def test_a_request_that_comes_slowly_cannot_name_another_host(online):
    server = online.web("api.test", tls=False)
    rest = "ET / HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n"
    # Bash's own printf writes a line at a time, and the reset could come between two.
    script = f"exec 3<>/dev/tcp/api.test/8080; printf G >&3; read -r; env printf '{rest}' >&3; cat <&3"
    with online.spawn("bash", "-c", script, stdin=subprocess.PIPE) as process:
        wait_for(lambda: server.connections, "it to be taken for another protocol")
        assert b"reset" in process.communicate(b"\n")[1]
    assert server.seen == []


def test_a_connection_that_carries_nothing_is_recorded_too(online):
    server = online.tcp("raw.test", echo)
    with online.spawn("bash", "-c", "exec 3<>/dev/tcp/raw.test/7; sleep infinity") as process:
        wait_for(lambda: server.connections, "the connection")
        online.roost.run("machine", "stop", online.machine)
        process.wait()
    assert (online.log()[0]["host"], online.log()[0]["decision"]) == ("raw.test", "allowed")


def test_a_narrower_rule_keeps_the_place_where_its_host_is_served(online):
    online.web("api.test")
    online.roost.run("egress", "allow", "api.test:443", "--path", "/x")
    assert online.curl("https://api.test/x") == (200, "hello")


def test_plain_http_may_switch_protocols_unless_it_has_a_secret(online):
    def switch(request):
        if "Upgrade" not in request.headers:
            return request.reply("no upgrade")
        request.begin(101, {"Upgrade": "tcp", "Connection": "Upgrade"})
        request.wfile.write(b"raw bytes")
        request.close_connection = True

    online.web("api.test", switch, tls=False)
    head = "GET / HTTP/1.1\\r\\nHost: api.test\\r\\nUpgrade: tcp\\r\\nConnection: Upgrade, close\\r\\n\\r\\n"
    script = f"exec 3<>/dev/tcp/api.test/80; printf '{head}' >&3; cat <&3"
    assert online.sh(script).endswith("raw bytes")
    online.secret()
    assert online.sh(script).endswith("no upgrade")


def test_a_flood_of_refusals_is_slowed_and_another_machines_are_not(online):
    with online.spawn("sh", "-c", "curl -s --parallel http://no.test/[1-100000] >/dev/null") as flood:
        wait_for(lambda: len(online.log()) > 200, "the burst")
        assert "refused" in online.roost.sh(online.roost.create(), "curl -sS http://no.test/")
        flood.kill()
    records = online.roost.json("egress", "log", "--machine", online.machine, "--limit", "1000")["items"]
    span = datetime.fromisoformat(records[0]["time"]) - datetime.fromisoformat(records[-1]["began"])
    assert len(records) <= 210 + 5 * span.total_seconds()


@pytest.mark.slow_in_a_vm
def test_a_new_authority_is_trusted_after_the_tenant_made_its_own_bundle(everywhere):
    roost = everywhere.roost
    everywhere.web("api.test", say_hello, "--path", "/")
    assert everywhere.sh("sudo update-ca-certificates >&2; curl -sS https://api.test/") == "hello"
    roost.run("machine", "stop", everywhere.machine)
    (roost.home / "authority.pem").unlink()
    roost.restart()
    assert everywhere.curl("https://api.test/") == (200, "hello")
