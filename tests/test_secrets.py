import base64
import contextlib
import gzip
import json
import sqlite3
import subprocess
import threading

import pytest
import websockets
from websockets.sync.server import serve

from harness import wait_for
from online import SECRET
from terminal import Terminal

BEARER = '-H "Authorization: Bearer $TOKEN"'


def basic(password):
    return base64.b64encode(f"me:{password}".encode()).decode()


def execute(roost, statement):
    with contextlib.closing(sqlite3.connect(roost.home / "roost.db")) as database, database:
        database.execute(statement)


def test_the_secret_goes_in_headers_alone_and_is_never_in_the_machine(everywhere):
    online = everywhere
    server = online.web("api.test", lambda request: request.reply(str(request.headers) + request.body.decode()))
    online.secret("--header", "X-Custom")
    stand_in = online.sh("printf %s $TOKEN")
    replies = online.sh(f"""
        curl -sS {BEARER} -H "X-Api-Key: $TOKEN" -H "X-Custom: a=$TOKEN" -d $TOKEN "https://api.test/?$TOKEN" | tee one
        curl -sS -u "me:$TOKEN" https://api.test/ | tee two; sync""")

    first, second = server.seen
    assert [first.headers[name] for name in ("Authorization", "X-Api-Key", "X-Custom")] == [
        f"Bearer {SECRET}",
        SECRET,
        f"a={SECRET}",
    ]
    assert (first.body.decode(), first.path) == (stand_in, f"/?{stand_in}")
    assert second.headers["Authorization"] == f"Basic {basic(SECRET)}"
    assert f"Bearer {stand_in}\n" in replies
    assert f"Basic {basic(stand_in)}\n" in replies

    status, body = online.curl('-A "$TOKEN" https://api.test/')
    assert (status, len(server.seen)) == (403, 2)
    assert "--header User-Agent" in body
    requests = [record for record in online.requests() if not record["open"]]
    assert [record["secrets"] for record in requests] == [[], ["TOKEN"], ["TOKEN"]]
    assert stand_in not in json.dumps(online.log())
    assert SECRET not in json.dumps([online.roost.json("secret", "ls"), online.roost.json("audit")])
    online.assert_no_trace_of(SECRET, basic(SECRET))
    with pytest.raises(AssertionError, match="holds a secret"):
        online.assert_no_trace_of(stand_in)


def test_an_echo_is_scrubbed_in_any_form_and_on_any_later_request(online):
    secret = SECRET.encode()

    def echo(request):
        match request.path:
            case "/bytes":
                request.stream(bytes([byte]) for byte in b"<" + secret + b">" + secret[:5])
            case "/large":
                request.reply(bytes(200_000) + secret * 10_000)
            case "/gzip":
                request.reply(gzip.compress(secret), headers={"Content-Encoding": "gzip"})
            case "/head":
                request.reply(status=302, headers={"Location": f"/x?key={SECRET}"})
            case "/json":
                request.reply(json.dumps(SECRET).replace("/", "\\/"))
            case "/basic":
                request.reply(base64.b64encode(b"someone:" + secret + b"!"))
            case _:
                request.reply(secret, headers={"Content-Encoding": "br"})

    online.web("api.test", echo)
    online.secret()
    stand_in = online.sh("printf %s $TOKEN")
    assert online.curl("https://api.test/bytes")[1] == f"<{stand_in}>{SECRET[:5]}"
    assert online.sh("curl -sS https://api.test/large") == "\0" * 200_000 + stand_in * 10_000
    assert online.curl("https://api.test/gzip")[1] == stand_in
    assert f"key={stand_in}" in online.sh("curl -sSi https://api.test/head")
    assert json.loads(online.curl("https://api.test/json")[1]) == stand_in
    assert base64.b64encode(b"someone:" + secret).decode()[12:-4] not in online.curl("https://api.test/basic")[1]
    assert online.curl("https://api.test/brotli")[0] == 502

    online.secret(value="rotated-value")
    online.roost.restart()
    assert online.curl("https://api.test/gzip")[1] == stand_in


def test_how_a_reply_is_cut_into_chunks_does_not_tell_a_right_guess(online):
    online.web("api.test", lambda request: request.stream([b"no such page: " + request.body]))
    online.secret()
    right, wrong = (online.sh(f"curl -sS --raw -d {guess} https://api.test/") for guess in (SECRET[:5], "wrong"))
    assert right.replace(SECRET[:5], "wrong") == wrong


def test_a_websocket_gets_the_secret_and_cannot_echo_it(everywhere):
    def talk(connection):
        given = connection.request.headers["Authorization"]
        connection.send(given)
        connection.send([given[:12], given[12:]])
        connection.send(bytes(100_000) + given.encode())
        connection.send(str(given == f"Bearer {SECRET}"))
        for message in connection:
            connection.send(message)

    roost = everywhere.roost
    roost.run("machine", "cp", websockets.__path__[0], f"{everywhere.machine}:websockets")
    with serve(talk, "127.0.0.1", 0, ssl=everywhere.certificate.context()) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        roost.run("egress", "allow", "api.test", "--to", f"127.0.0.1:{server.socket.getsockname()[1]}")
        everywhere.secret()
        everywhere.python("""
import os
from websockets.sync.client import connect
given = "Bearer " + os.environ["TOKEN"]
with connect("wss://api.test/", additional_headers={"Authorization": given}, open_timeout=60) as connection:
    assert [connection.recv() for _ in range(4)] == [given, given, bytes(100_000) + given.encode(), "True"]
    connection.send(data := os.urandom(500_000))
    assert connection.recv() == data
    assert connection.ping().wait(60)
""")
    everywhere.assert_no_trace_of(SECRET)


def test_a_stand_in_from_an_earlier_start_or_another_machine_gets_nothing(everywhere):
    online, roost = everywhere, everywhere.roost
    server = online.web("api.test")
    online.secret()
    first = online.sh("printf %s $TOKEN")
    roost.run("machine", "pause", online.machine)
    roost.restart()
    assert online.sh("printf %s $TOKEN") == first

    foreign = roost.sh(roost.create(), "printf %s $TOKEN")
    roost.run("machine", "stop", online.machine)
    for stale in (first, foreign, foreign[:-1]):
        status, body = online.curl(f"-u me:{stale} https://api.test/")
        assert status == 403
        assert "stale" in body
        assert "$TOKEN" in body
    assert server.seen == []
    assert online.curl(f"{BEARER} https://api.test/")[0] == 200


def test_a_redirect_to_another_host_gets_nothing(everywhere):
    online = everywhere
    online.web("api.test:443", lambda request: request.reply(status=307, headers={"Location": request.path[1:]}))
    online.secret(host="api.test:443")
    others = [online.web("other.test"), online.web("auth.test"), online.web("api.test:8443")]
    online.secret(name="OTHER", host="auth.test", value="another secret")
    for host in ("other.test", "auth.test", "api.test:8443"):
        assert online.curl(f"--location-trusted -L {BEARER} https://api.test/https://{host}/") == (200, "hello")
    stand_in = online.sh("printf %s $TOKEN")
    assert [server.seen[0].headers["Authorization"] for server in others] == [f"Bearer {stand_in}"] * 3


def test_rotation_and_revocation_hold_from_the_next_request_of_a_connection(online):
    roost, server = online.roost, online.web("api.test")
    online.secret()
    script = """
import http.client, os, sys
connection = http.client.HTTPSConnection("api.test")
for line in sys.stdin:
    connection.request("GET", "/", headers={"Authorization": os.environ["TOKEN"]})
    print(connection.getresponse().read().decode().strip(), flush=True)
"""
    with online.spawn("python3", "-c", script, stdin=subprocess.PIPE, bufsize=0) as process:

        def ask():
            process.stdin.write(b"\n")
            return process.stdout.readline()

        assert ask() == b"hello\n"
        roost.run("secret", "set", "TOKEN", stdin=b"rotated-value\n")
        assert ask() == b"hello\n"
        roost.run("secret", "rm", "TOKEN")
        assert b"revoked" in ask()
        process.communicate()
    assert [request.headers["Authorization"] for request in server.seen] == [SECRET, "rotated-value"]
    assert server.connections == 1
    assert online.sh("echo ${TOKEN-unset}") == "unset\n"


def test_plain_http_and_private_addresses_take_an_administrator(online):
    roost, server = online.roost, online.web("api.test", tls=False)
    online.secret()
    status, body = online.curl(f"{BEARER} http://api.test/")
    assert (status, server.seen) == (403, [])
    assert "--allow-http" in body
    online.secret("--allow-http")
    assert online.curl(f"{BEARER} http://api.test/")[0] == 200
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"

    online.dns.addresses["private.test"] = "127.0.0.1"
    execute(roost, "UPDATE users SET role = 'member'")
    refusals = [
        roost.request("PUT", "/secrets/A", {"hosts": ["a.test"], "value": "x", "allow_http": True}).status,
        roost.request("POST", "/egress/rules", {"host": "a.test", "to": server.address}).status,
    ]
    roost.run("egress", "allow", "private.test")
    execute(roost, "UPDATE users SET role = 'administrator'")
    assert refusals == [403, 403]
    assert online.curl(f"http://private.test:{server.port}/")[0] == 403


def test_a_value_is_read_as_people_save_it_and_not_shown_as_it_is_typed(online):
    roost, server = online.roost, online.web("api.test")
    saved = [f"{SECRET}\r\n".encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    for value in saved:
        roost.run("secret", "set", "TOKEN", "--host", "api.test", stdin=value)
        online.curl(f"{BEARER} https://api.test/")
    with Terminal() as terminal, roost.spawn("secret", "set", "TOKEN", **terminal.as_controlling()) as process:
        terminal.expect("The value: ")
        terminal.type(SECRET + "\n")
        terminal.expect("stand-in")
        assert SECRET not in terminal.screen
        assert process.wait() == 0
    online.curl(f"{BEARER} https://api.test/")
    assert [request.headers["Authorization"] for request in server.seen] == [f"Bearer {SECRET}"] * 4


@pytest.mark.parametrize(
    ("arguments", "value", "cause"),
    [
        ("TOKEN", "hunter2", "--host"),
        ("my-token --host a.test", "hunter2", "letters, digits and _"),
        ("PATH --host a.test", "hunter2", "another name"),
        ("TOKEN --host *.com", "hunter2", "more closely"),
        ("TOKEN --host a.test", "", "empty"),
        ("TOKEN --host a.test", "hunter2\r\nX-Forged: 1", "one line"),
    ],
)
def test_a_wrong_secret_is_refused_without_being_quoted(quick, arguments, value, cause):
    result = quick.attempt("secret", "set", *arguments.split(), stdin=value.encode())
    assert result.returncode == 2
    assert cause in result.stderr.decode()
    assert b"hunter2" not in result.stderr
    assert quick.json("secret", "ls")["items"] == []


def test_a_lost_key_is_named_and_secrets_work_again_once_it_is_back(online):
    roost, key = online.roost, online.roost.home / "secret.key"
    online.web("api.test")
    online.secret()
    kept = key.read_text()
    key.unlink()
    roost.restart()
    assert "secret.key" in roost.run("secret", "ls")
    assert "secret.key" in online.curl(f"{BEARER} https://api.test/")[1]
    key.write_text(kept)
    roost.restart()
    assert online.curl(f"{BEARER} https://api.test/")[0] == 200


def test_the_audit_log_pages_and_shows_tampering(online):
    roost = online.roost
    online.web("api.test")
    online.secret()
    online.sh(f"curl -sS {BEARER} -d 12345 'https://api.test/[1-5]?password=hunter2'")
    wait_for(lambda: len(online.log()) == 5, "the records")
    roost.kill()
    roost.up()
    page = roost.json("audit", "--limit", "4")
    records = page["items"] + roost.json("audit", "--after", page["next"])["items"]
    assert [record["type"] for record in records] == ["egress"] * 5 + ["secret", "policy"]
    newest = {"method": "POST", "path": "/5", "status": 200, "sent": 5, "received": 5, "secrets": ["TOKEN"]}
    assert newest.items() <= records[0].items()
    assert "hunter2" not in json.dumps(records)
    assert roost.json("audit", "--verify") == {"intact": True, "records": 7, "hash": records[0]["hash"]}

    execute(roost, "UPDATE audit SET record = REPLACE(record, 'POST', 'GET') WHERE seq = 4")
    result = roost.attempt("audit", "--verify")
    assert (result.returncode, result.stdout) == (1, b"Record 4 was changed or removed.\n")
