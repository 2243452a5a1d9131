"""Pairing, cookies, and the ways to reach the server."""

import http.client
import re
import shutil
import signal
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from urllib.parse import urlsplit

import pytest

from devices import Device, try_code
from harness import wait_for
from outside import Certificate
from terminal import Terminal


def scan(text, folder):
    """Reads a QR code that was drawn with half blocks, as a camera would."""
    rows = [re.sub(r"\x1b\[[\d;]*m", "", line) for line in text.splitlines()]
    rows = [row for row in rows if row and not row.strip(" ▀▄█")]
    bits = ["".join("1111" if one in dark else "0000" for one in row) for row in rows for dark in ("▀█", "▄█")]
    (folder / "qr.pbm").write_text(f"P1 {len(bits[0])} {len(bits) * 4}\n" + "\n".join(row * 4 for row in bits))
    return subprocess.check_output(["zbarimg", "--quiet", "--raw", "--nodbus", folder / "qr.pbm"], text=True).strip()


def test_up_and_pair_show_a_qr_code_and_a_short_code_that_each_work_once(make_home, folder):
    roost = make_home(backend="container")
    first = roost.attempt("up", "--detach", "--backend", "container")
    roost.url = re.search(r"http://\S+", first.stdout.decode())[0]
    for shown in (first.stderr.decode(), roost.run("pair")):
        assert "A phone cannot reach this address" in shown
        assert "tailscale serve" in shown
        page, _, long_code = scan(shown, folder).partition("#/pair?code=")
        assert page == roost.url + "/app/"
        typed = re.search(r"\b\w{4}-\w{4}$", shown, re.M)[0]
        as_typed = " " + typed.lower().replace("-", " ").replace("0", "o").replace("1", "l")
        assert [try_code(roost, code).status for code in (long_code, as_typed, long_code, typed)] == [
            201,
            201,
            401,
            401,
        ]
        assert not [
            file for file in roost.home.rglob("*") if file.is_file() and long_code.encode() in file.read_bytes()
        ]
    assert len(roost.json("device", "ls")["items"]) == 4


def test_a_server_in_the_foreground_shows_a_code_at_a_terminal_and_puts_none_in_a_log(make_home):
    roost = make_home(backend="container")
    with Terminal() as terminal, roost.spawn("up", "--backend", "container", **terminal.as_controlling()) as server:
        terminal.expect("Scan this")
        server.send_signal(signal.SIGINT)
    with roost.spawn("up", "--backend", "container") as server:
        said = b""
        while b"pair` pairs a phone" not in said:
            said += next(server.stderr)
        server.send_signal(signal.SIGINT)
        assert b"Scan" not in said + server.stderr.read() + server.stdout.read()


def test_a_code_expires(make_home):
    roost = make_home(backend="container").up("--pairing-time", "1s")
    made = roost.json("pair")
    wait_for(lambda: time.time() > datetime.fromisoformat(made["expires_at"]).timestamp(), "the code's end")
    for code in (made["code"], made["link"].rpartition("=")[2]):
        assert "expired" in try_code(roost, code).json["detail"]


def test_a_code_pairs_one_of_many_and_guesses_are_limited_though_they_come_together(quick):
    with ThreadPoolExecutor(8) as pool:
        codes = [quick.json("pair")["code"]] * 4
        assert (
            sorted(reply.status for reply in pool.map(lambda code: try_code(quick, code), codes)) == [201] + [401] * 3
        )
        guesses = [reply.status for reply in pool.map(lambda n: try_code(quick, f"0000-{n:04}"), range(40))]
    assert (guesses.count(401), guesses.count(429)) == (7, 33)
    made = quick.json("pair")
    assert try_code(quick, made["code"]).status == 429
    assert try_code(quick, made["link"].rpartition("=")[2]).status == 201
    assert 429 in [try_code(quick, "0" * 26).status for _ in range(11)]


def test_a_cookie_works_only_for_the_apps_own_pages(quick):
    device = Device(quick)
    assert {"HttpOnly", "SameSite=Strict"} <= set(device.set_cookie.split("; "))
    assert device.request("POST", "/sessions", {"agent": "shell"}).status == 201
    port = urlsplit(quick.url).port
    for method, headers in (
        ("POST", {"Origin": ""}),
        ("POST", {"Origin": "null"}),
        ("POST", {"Origin": "http://other.test"}),
        ("POST", {"Origin": f"http://127.0.0.1:{port + 1}"}),
        ("GET", {"Origin": "", "Sec-Fetch-Site": "same-site"}),
        ("GET", {"Origin": "", "Host": f"other.test:{port}"}),
        ("POST", {"Origin": f"http://other.test:{port}", "Host": f"other.test:{port}"}),
    ):
        assert device.request(method, "/sessions", None, headers).status == 403, headers
        if method == "POST":
            assert try_code(quick, quick.json("pair")["code"], **headers).status == 403
    assert (
        "--public-url https://other.test"
        in device.request("GET", "/sessions", None, {"Host": "other.test"}).json["detail"]
    )
    assert device.request("POST", "/tokens").status == 403
    credential = device.headers["Cookie"].partition("=")[2]
    assert quick.request("GET", "/sessions", headers={"Authorization": f"Bearer {credential}"}).status == 401


def test_revoking_a_device_closes_its_streams_and_no_others(quick):
    lost, kept = Device(quick), Device(quick)
    session = quick.start("true")[0]
    code = lost.request("POST", "/pairings").json["code"]
    stream = {"Accept": "text/event-stream"}
    with (
        quick.open("GET", f"/sessions/{session}/events", headers=lost.headers | stream) as events,
        quick.open("GET", "/overview", headers=lost.headers | stream) as overview,
        quick.open("GET", "/overview", headers=kept.headers | stream) as other,
    ):
        quick.run("device", "revoke", lost.id)
        for closed in (events, overview):
            with pytest.raises(http.client.IncompleteRead):
                closed.read()
        later = quick.api("POST", "/sessions", {"agent": "shell"})["id"]
        assert any(later.encode() in line for line in other)
    assert (lost.request("GET", "/sessions").status, try_code(quick, code).status) == (401, 401)
    assert [one["decision"] for one in quick.api("GET", "/audit?type=device")["items"]] == [
        "revoked",
        "paired",
        "paired",
    ]


@pytest.mark.parametrize(
    ("url", "warning"),
    [("https://roost.test/below/", None), ("http://roost.test", "plain HTTP"), ("https://localhost", "cannot reach")],
)
def test_the_public_url_is_what_is_shown_and_trusted(make_home, url, warning):
    roost = make_home(backend="container").up("--public-url", url)
    made = roost.json("pair")
    assert made["url"] == url.rstrip("/") + "/app/"
    assert warning in made["warning"] if warning else made["warning"] is None
    if not warning:
        assert try_code(roost, made["code"], Origin="http://roost.test", Host="roost.test").status == 403
        cookie = try_code(roost, made["code"], Origin="https://roost.test").headers["Set-Cookie"]
        assert cookie.startswith("__Host-")
        assert cookie.endswith("; Secure")


def test_tls_is_served_from_files_which_may_be_renewed(make_home, certificate, folder):
    roost, chain = make_home(backend="container"), folder / "mine.pem"
    flags = ["--tls-cert", chain, "--tls-key", chain]
    for given, cause in (
        (flags[:2], "go together"),
        (flags, "No such file"),
        (["--tls-cert", certificate.authority, "--tls-key", certificate.chain], "PEM key"),
    ):
        assert cause in roost.attempt("up", "--detach", *given).stderr.decode()
    shutil.copy(certificate.chain, chain)
    port = urlsplit(roost.up(*flags).url).port

    def fetch(authority):
        context = ssl.create_default_context(cafile=authority)
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="api.test") as tls:
            tls.sendall(b"GET /app/ HTTP/1.1\r\nHost: api.test\r\n\r\n")
            return tls.recv(15)

    assert fetch(certificate.authority) == b"HTTP/1.1 200 OK"
    made = roost.json("pair")
    assert made["url"] == f"https://api.test:{port}/app/"
    assert "--listen 0.0.0.0" in made["warning"]
    chain.write_text("half written")
    assert fetch(certificate.authority) == b"HTTP/1.1 200 OK"
    renewed = Certificate.make(folder)
    shutil.copy(renewed.chain, chain)
    assert fetch(renewed.authority) == b"HTTP/1.1 200 OK"


def test_with_tls_another_address_gets_no_plain_http(make_home, certificate):
    roost = make_home(backend="container")
    script = f"""
        ip link set lo up; for host in 1 9; do ip address add 192.0.2.$host/24 dev lo; done
        "$0" up --detach --backend container --listen 0.0.0.0:7420 --tls-cert $1 --tls-key $1 >&2
        trap '"$0" down >&2' EXIT
        curl -s --interface 192.0.2.9 http://192.0.2.1:7420/app/
        curl -s --interface 192.0.2.9 --cacert {certificate.authority} --resolve api.test:7420:192.0.2.1 \\
            https://api.test:7420/app/"""
    command = ["unshare", "--net", "sh", "-ec", script, roost.binary, certificate.chain]
    result = subprocess.run(command, env=roost.env, capture_output=True, text=True)
    assert re.search(r"(?s)^This server takes HTTPS.*<title>Roost", result.stdout), result.stderr
    assert "cannot reach" not in result.stderr
