"""What passes the gateway, and what does not. A secret is bound to api.test throughout, so it is intercepted."""

import gzip
import hashlib
import json
import os
import queue
import socket
import struct
import subprocess
import threading
import time

import pytest

from harness import proc_status, wait_for
from online import SECRET
from outside import echo

BEARER = '-H "Authorization: Bearer $TOKEN"'


def test_raw_tcp_passes_both_ways_with_each_end(everywhere):
    def greet_then_sum(connection):
        connection.sendall(b"220 ready\n")
        connection.sendall(hashlib.file_digest(connection.makefile("rb"), "sha256").hexdigest().encode())

    everywhere.tcp("mail.test", greet_then_sum)
    everywhere.tcp("192.0.2.7", echo)
    everywhere.python("""
import hashlib, os, socket
with socket.create_connection(("mail.test", 25)) as connection:
    assert connection.recv(100) == b"220 ready\\n"
    connection.sendall(data := os.urandom(5_000_000))
    connection.shutdown(socket.SHUT_WR)
    assert connection.makefile().read() == hashlib.sha256(data).hexdigest()
with socket.create_connection(("192.0.2.7", 6379)) as connection:
    for words in (b"GET key\\r\\n", b"\\0\\xff"):
        connection.sendall(words)
        assert connection.recv(100) == words
with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
    datagrams.settimeout(60)
    datagrams.connect(("mail.test", 443))
    datagrams.send(b"quic")
    try:
        assert not datagrams.recv(100)
    except ConnectionRefusedError:
        pass
""")


def test_bodies_arrive_whole_in_every_framing(everywhere):
    data = os.urandom(3_000_000)

    def serve(request):
        if request.path == "/chunked":
            request.stream(data[at : at + 7919] for at in range(0, len(data), 7919))
        elif request.path == "/gzip":
            request.reply(gzip.compress(data[:1000]) + gzip.compress(data[1000:]), headers={"Content-Encoding": "gzip"})
        elif request.path == "/until-close":
            request.begin(200, {"Connection": "close"})
            request.wfile.write(data)
        else:
            request.reply(data)

    server = everywhere.web("api.test", serve)
    everywhere.secret()
    sums = everywhere.sh(f"""
        for path in length chunked gzip until-close; do
            curl -sSf {BEARER} https://api.test/$path | tee data | sha256sum
        done
        curl -sSf --http1.0 https://api.test/chunked | sha256sum
        curl -sSf -T data https://api.test/length | sha256sum
        curl -sSf -T - https://api.test/length < data | sha256sum
        gzip < data | curl -sSf -H 'Content-Encoding: gzip' --data-binary @- https://api.test/length | sha256sum""")
    assert sums.split()[::2] == [hashlib.sha256(data).hexdigest()] * 8
    by_length, chunked, compressed = server.seen[-3:]
    assert by_length.body == chunked.body == gzip.decompress(compressed.body) == data
    assert "Transfer-Encoding" in chunked.headers
    assert "Content-Length: 3000000" in everywhere.sh("curl -sSI https://api.test/{a,b}")


def test_a_reply_that_is_cut_short_is_not_taken_for_whole(online):
    def serve(request):
        request.begin(200, {"Content-Length": "1000000", "Connection": "close"})
        request.wfile.write(bytes(500_000))

    def reset(connection):
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    online.web("api.test", serve)
    online.secret()
    online.tcp("raw.test", reset)
    for script in ("curl -sS --http1.0 https://api.test/", "exec 3<>/dev/tcp/raw.test/7; echo . >&3; cat <&3"):
        assert online.roost.try_sh(online.machine, script).returncode != 0


def follow_events(online, count, gap):
    """The server sends each event only when the client has the one before."""
    events = queue.Queue()
    online.web(
        "api.test", lambda request: request.stream(iter(events.get, None), {"Content-Type": "text/event-stream"})
    )
    online.secret()
    with online.spawn("sh", "-c", f"curl -sSN {BEARER} https://api.test/") as process:
        for number in range(count):
            events.put(b"data: %d\n\n" % number)
            assert process.stdout.readline() + process.stdout.readline() == b"data: %d\n\n" % number
            time.sleep(gap)
        record = wait_for(online.requests, "the record of the open stream")[0]
        assert (record["open"], record["secrets"]) == (True, ["TOKEN"])
        events.put(None)
        assert process.wait() == 0


def test_events_arrive_one_by_one(everywhere):
    follow_events(everywhere, 5, 0)


SLOW_CLIENT = """
import http.client, os, socket, ssl
plain = socket.create_connection(("api.test", 443))
input()
client = http.client.HTTPSConnection("api.test")
client.sock = ssl.create_default_context().wrap_socket(plain, server_hostname="api.test")
client.request("GET", "/", headers={"Authorization": "Bearer " + os.environ["TOKEN"]})
print(client.getresponse().read().decode())
"""


def test_a_connection_that_is_slow_to_send_its_request_has_records_of_its_own(online):
    online.web("api.test")
    online.secret()
    with online.spawn("python3", "-c", SLOW_CLIENT, stdin=subprocess.PIPE) as process:
        wait_for(online.log, "the record of the open connection")
        assert process.communicate(b"\n")[0] == b"hello\n"
    [request] = wait_for(lambda: [one for one in online.requests() if not one["open"]], "the request's record")
    assert request["secrets"] == ["TOKEN"]
    own = [(one["open"], one["secrets"]) for one in online.log() if not one["method"]]
    assert own == [(False, []), (True, [])]


@pytest.mark.slow
def test_a_quiet_event_stream_stays_open_for_minutes(online_vm):
    follow_events(online_vm, 2, 95)


def test_a_client_that_leaves_frees_its_server(online):
    ended = threading.Event()

    def serve(request):
        request.begin(200, {})
        request.rfile.read(1)
        ended.set()

    online.web("api.test", serve, tls=False)
    assert online.roost.try_sh(online.machine, "curl -m 1 http://api.test/").returncode != 0
    wait_for(ended.is_set, "the server's connection to close")


@pytest.mark.slow
def test_a_tunnel_whose_client_has_gone_does_not_wait_for_its_server_forever(online):
    done = threading.Event()
    online.callback(done.set)
    online.tcp("raw.test", lambda connection: done.wait())
    online.sh("echo bye >/dev/tcp/raw.test/7")
    wait_for(lambda: any("fell silent" in (record["detail"] or "") for record in online.log()), "the tunnel to end")


MALFORMED = {
    "two lengths": "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "the same length twice": "Content-Length: 2\r\nContent-Length: 2\r\n\r\nab",
    "a length and chunks": "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "a negative length": "Content-Length: -1\r\n\r\n",
    "an unknown coding": "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "a space in a name": "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
    "a bad first chunk": "Transfer-Encoding: chunked\r\n\r\nzz\r\nab\r\n0\r\n\r\n",
    "a bad later chunk": "Transfer-Encoding: chunked\r\n\r\n20000\r\n" + "a" * 0x20000 + "\r\n2\r\nabcd\r\n0\r\n\r\n",
    "two hosts": "Host: api.test\r\n\r\n",
    "a bare line feed": "A: b\nContent-Length: 2\r\n\r\nab",
    "endless headers": "A: b\r\n" * 100_000,
    "an endless chunk size": "Transfer-Encoding: chunked\r\n\r\n1;" + "a" * 100_000,
}


def test_malformed_http_is_refused(everywhere):
    servers = [everywhere.web("api.test:443"), everywhere.web("api.test:80", tls=False)]
    everywhere.secret()
    statuses = everywhere.python(f"""
import json, socket, ssl
context, statuses = ssl.create_default_context(), dict()
for port in (80, 443):
    for name, rest in {MALFORMED!r}.items():
        connection = socket.create_connection(("api.test", port))
        with context.wrap_socket(connection, server_hostname="api.test") if port == 443 else connection as connection:
            connection.sendall(("POST / HTTP/1.1\\r\\nHost: api.test\\r\\n" + rest).encode())
            statuses[f"{{name}}, {{port}}"] = connection.makefile().readline().split()[1]
print(json.dumps(statuses))
""")
    expected = {f"{name}, {port}": "431" if "endless" in name else "400" for name in MALFORMED for port in (80, 443)}
    assert json.loads(statuses) == expected
    assert [server.seen for server in servers] == [[], []]


def test_a_request_is_never_sent_twice(online):
    def serve(request):
        request.close_connection = True
        if request.path == "/then-close":
            request.reply("hello")

    server = online.web("api.test", serve)
    online.secret()
    assert online.curl("-d pay https://api.test/die")[0] == 502
    assert [request.body for request in server.seen] == [b"pay"]
    assert online.sh("curl -sS https://api.test/then-close{,,}") == "hello" * 3


@pytest.mark.slow_in_a_vm
def test_a_thousand_open_connections_do_not_starve_another_machine(everywhere):
    roost, server = everywhere.roost, everywhere.tcp("raw.test", echo)
    everywhere.web("api.test")
    hold = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
held = [socket.create_connection(("raw.test", 7)) for _ in range(1000)]
for connection in held:
    connection.sendall(b"\\0")
print(sum(len(connection.recv(1)) for connection in held), flush=True)
sys.stdin.read()
"""
    with everywhere.spawn("python3", "-c", hold, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"1000\n"
        assert server.connections == 1000
        assert roost.sh(roost.create(), "curl -sS https://api.test/") == "hello"
        assert everywhere.curl("https://api.test/") == (200, "hello")
        process.communicate()


@pytest.mark.measures_memory
def test_a_client_that_does_not_read_holds_its_server_back(online):
    sent = []

    def serve(request):
        request.connection.settimeout(2)
        try:
            request.stream(sent.append(1) or bytes(1 << 20) for _ in range(1024))
        finally:
            sent.append(None)

    online.web("api.test", serve)
    online.secret()
    with online.spawn("sh", "-c", "curl -s https://api.test/ | sleep infinity") as process:
        wait_for(lambda: None in sent, "the server to be held back")
        process.kill()
    assert len(sent) < 100
    assert int(proc_status(online.roost.pid, "VmHWM").split()[0]) < 100 << 10


def test_connections_are_reset_by_a_pause_and_new_ones_work(everywhere):
    roost = everywhere.roost
    everywhere.tcp("raw.test", echo)
    server = everywhere.web("api.test")
    everywhere.secret()
    script = f"exec 3<>/dev/tcp/raw.test/7; echo open >&3; cat <&3; curl -sS {BEARER} https://api.test/"
    with everywhere.spawn("bash", "-c", script) as process:
        assert process.stdout.readline() == b"open\n"
        roost.run("machine", "pause", everywhere.machine)
        roost.run("machine", "wake", everywhere.machine)
        out, err = process.communicate()
    assert out == b"hello"
    assert b"reset" in err
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_traffic_keeps_a_machine_awake_and_an_idle_connection_does_not(offline):
    roost, states = offline.roost, []
    online = offline.up("--idle-pause", "1s")

    def trickle(connection):
        for _ in range(12):
            connection.sendall(b".")
            time.sleep(0.25)
            states.append(roost.state(online.machine))
        connection.recv(1)

    online.tcp("raw.test", trickle)
    online.sh("cat </dev/tcp/raw.test/7 >/dev/null 2>&1 &")
    wait_for(lambda: len(states) == 12, "the trickle to end")
    assert set(states) == {"running"}
    roost.await_state(online.machine, "paused")
