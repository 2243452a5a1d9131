import base64
import contextlib
import http.client
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from devices import Device
from harness import wait_for
from previews import Visitor, requests_to, start_site
from vaults import add_user


@pytest.fixture
def site(quick):
    return start_site(quick, quick.create())


def assert_page(reply, status, words):
    assert (reply.status, reply.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert words in reply.body.decode()


def test_a_link_wakes_the_machine_and_outlives_the_server(roost, machine):
    visitor = Visitor(roost, start_site(roost, machine))
    assert (visitor.welcome.status, visitor.welcome.headers["Location"]) == (303, "/")
    assert "HttpOnly" in visitor.welcome.headers["Set-Cookie"]
    assert visitor.origin != roost.url
    assert roost.api("GET", f"/machines/{machine}/ports") == {"ports": [8000]}

    roost.run("machine", "pause", machine)
    roost.restart()
    assert roost.api("GET", f"/machines/{machine}/ports") == {"ports": []}
    assert visitor.request(Cookie="").status == 403
    assert roost.state(machine) == "paused"
    assert b"Port 8000" in visitor.request().body
    with visitor.socket() as channel:
        channel.send("there")
        assert [channel.recv(), channel.recv()] == ["hello", "there"]
    assert visitor.link.query not in (roost.home / "server.log").read_text()


def test_bodies_are_streamed_both_ways(quick, site):
    visitor = Visitor(quick, site)
    large = os.urandom(20 << 20)
    reply = visitor.request("/echo", "PUT", large)
    assert (reply.body == large, reply.headers["Content-Length"]) == (True, str(len(large)))

    def pieces():
        yield b"first "
        quick.sh(site, "until [ -e began ]; do sleep 0.05; done")
        yield b"second"

    assert visitor.request("/echo", "POST", pieces()).body == b"first second"
    with visitor.open("/events") as events:
        assert events.readline() == b"data: one\n"
        quick.sh(site, "touch go")
        assert events.read() == b"\ndata: two\n\n"

    assert visitor.request(method="HEAD").headers["Content-Length"] == str(len(visitor.request().body))
    assert visitor.answered_with("HTTP/1.1 204 No Content\r\n\r\n").status == 204
    odd = "/routes/[slug]/+page?q={a|b}&off=100%"
    assert visitor.request(odd).status == 200
    assert requests_to(quick, site)[-1][2] == odd
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: visitor.request().status, range(100))) == {200}


def test_only_the_link_and_the_previews_own_pages_get_in(quick, site):
    visitor, other = Visitor(quick, site), Visitor(quick, site)
    name, value = visitor.cookie.split("=")
    for cookie in ("", other.cookie, f"{name}={other.cookie.split('=')[1]}", Device(quick).headers["Cookie"]):
        assert_page(visitor.request(Cookie=cookie), 403, "is private")
    assert_page(visitor.request(f"/.roost/open?{other.link.query}"), 403, "not the preview's link")
    assert_page(visitor.request(f"/.roost/open?key={value}"), 403, "not the preview's link")
    assert visitor.request("/", "POST", Origin=other.origin).status == 403
    assert visitor.request("/", "POST", Origin="null").status == 403
    assert visitor.request(Sec_Fetch_Site="same-site", Sec_Fetch_Dest="script").status == 403
    with pytest.raises(InvalidStatus, match="403"):
        visitor.socket(origin=other.origin)
    assert requests_to(quick, site) == []
    assert quick.request("GET", "/sessions", headers={"Authorization": "", "Cookie": visitor.cookie}).status == 401

    stranger = add_user(quick)
    assert quick.api("GET", "/previews", headers=stranger)["items"] == []
    assert quick.request("DELETE", f"/previews/{visitor.id}", headers=stranger).status == 404
    assert visitor.request(Cookie=f"{name}=planted; {visitor.cookie}").status == 200


def test_no_credential_reaches_the_machine_and_none_is_replaced(quick, site):
    visitor, device = Visitor(quick, site), Device(quick).headers["Cookie"]
    basic = "Basic " + base64.b64encode(f"git:{quick.token}".encode()).decode()
    for authorization in (f"Bearer {quick.token}", basic, "Bearer its-own"):
        visitor.request(
            Cookie=f"{device}; theme=dark; __Host-{device}; {visitor.cookie}",
            Authorization=authorization,
            Origin=visitor.origin,
            Referer=f"{visitor.origin}/page?a=1",
            X_Forwarded_Host="proxy.test",
            Tailscale_User_Login="me@example.org",
            X_Auth_Request_Access_Token="the proxy's",
            Remote_User="me",
        )
    local = "localhost:8000"
    wanted = {"Host": local, "Cookie": "theme=dark", "Origin": f"http://{local}", "Referer": f"http://{local}/page?a=1"}
    wanted |= {"Accept-Encoding": "identity", "Connection": "close"}
    seen = [dict(headers) for *_, headers in requests_to(quick, site)]
    assert seen == [wanted, wanted, wanted | {"Authorization": "Bearer its-own"}]

    lines = [f"Set-Cookie: {one}" for one in (device, f"__Host-{device}", f"={device}", visitor.cookie, "nameless")]
    lines += ["Set-Cookie: theme=light; Domain=example.org; Path=/", 'Clear-Site-Data: "cookies"']
    lines += ["Location: http://localhost:8000/next?a=1", "Cache-Control: public, max-age=60"]
    headers = visitor.answered_with("\r\n".join(["HTTP/1.1 302 Found", *lines, "", ""])).headers
    assert headers.get_all("Set-Cookie") == ["theme=light; Path=/"]
    assert "Clear-Site-Data" not in headers
    assert (headers["Location"], headers["Cache-Control"]) == ("/next?a=1", "max-age=60, private")


def test_each_failure_has_a_page_that_names_it(quick, site):
    visitor = Visitor(quick, site)
    assert_page(Visitor(quick, site, port=9).request(), 503, "Nothing in the machine listens on port 9")
    for answer in ("<b>SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nX: y", "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n"):
        assert_page(visitor.answered_with(answer), 502, "no answer in plain HTTP")
    assert_page(visitor.answered_with("HTTP/1.1 101 Switching\r\n\r\n"), 502, "the status 101")
    with pytest.raises(http.client.IncompleteRead):
        visitor.answered_with("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort")
    assert visitor.answered_with("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK").body == b"ok"

    for arguments, words in (
        (["0"], "from 1 to 65535"),
        (["web"], "whole number"),
        (["61953"], "Roost's own"),
        (["80", "--for", "31d"], "30d"),
    ):
        result = quick.attempt("preview", site, *arguments)
        assert (result.returncode, words in result.stderr.decode()) == (2, True), result.stderr
    quick.run("machine", "rm", site)
    assert_page(visitor.request(), 410, "machine was removed")
    assert quick.json("preview", "ls")["items"] == []


def test_an_ended_preview_closes_its_connections_and_stays_ended(quick, site):
    revoked, expiring = Visitor(quick, site), Visitor(quick, site, "--for", "4s")
    with expiring.socket() as brief, revoked.socket() as channel, revoked.open("/events") as events:
        assert revoked.link.geturl() in quick.run("preview", "ls", site)
        quick.run("preview", "rm", revoked.id)
        with pytest.raises(http.client.IncompleteRead):
            events.read()
        for one in (channel, brief):
            assert one.recv() == "hello"
            with pytest.raises(ConnectionClosed):
                one.recv()
    quick.restart()
    assert_page(revoked.request(f"/.roost/open?{revoked.link.query}"), 410, "was revoked")
    assert_page(expiring.request(), 410, "has expired")
    assert quick.json("preview", "ls")["items"] == []


def test_a_request_keeps_the_machine_awake_and_a_socket_does_not(make_home):
    roost = make_home(backend="container").up("--idle-pause", "500ms", "--preview-awake", "1s")
    machine = start_site(roost, roost.create())
    visitor = Visitor(roost, machine)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(visitor.request, "/slow")
        wait_for(lambda: requests_to(roost, machine), "the request")
        roost.await_state(roost.create(), "paused")
        assert roost.state(machine) == "running"
        roost.sh(machine, "touch go")
        assert slow.result().body == b"at last"

    roost.await_state(machine, "paused")
    with visitor.socket() as channel, contextlib.suppress(ConnectionClosed):
        assert channel.recv() == "hello"
        assert visitor.request("/module.js").status == 200
        wait_for(lambda: channel.send("heartbeat") or not channel.recv(), "the socket to close")
    roost.await_state(machine, "paused")
    with pytest.raises(InvalidStatus, match="503"):
        visitor.socket()
    assert visitor.request("/events", Accept="text/event-stream, */*").status == 503
    assert roost.state(machine) == "paused"

    assert visitor.request(Accept="text/html").status == 200
    roost.await_state(machine, "paused")
    with visitor.socket() as channel:
        assert channel.recv() == "hello"


def test_ports_come_from_the_range_and_are_used_again_last(make_home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    roost = make_home(backend="container").up("--preview-ports", f"{port}-{port}")
    machine = start_site(roost, roost.create())
    first = Visitor(roost, machine)
    assert f"none of the ports {port}-{port} is free" in roost.attempt("preview", machine, "80").stderr.decode()
    roost.run("preview", "rm", first.id)
    second = Visitor(roost, machine)
    assert (second.link.port, second.request().status, first.request().status) == (port, 200, 403)

    roost.kill()
    with socket.create_server(("127.0.0.1", port)):
        roost.up()
    second.link = urlsplit(roost.json("preview", "ls")["items"][0]["link"])
    assert (second.link.port != port, second.request().status) == (True, 200)
    roost.run("preview", "rm", second.id)
    assert Visitor(roost, machine).link.port != second.link.port
    for flag, value in (("--preview-ports", "9-1"), ("--preview-domain", "a.test:80")):
        assert f"{flag}: preview_" in make_home().attempt("up", flag, value).stderr.decode()


def test_a_preview_whose_port_was_taken_gets_that_of_an_ended_one(make_home):
    roost = make_home(backend="container").up()
    machine = start_site(roost, roost.create())
    ended, live = Visitor(roost, machine), Visitor(roost, machine)
    roost.run("preview", "rm", ended.id)
    roost.kill()
    with socket.create_server(("127.0.0.1", live.link.port)):
        roost.up("--preview-ports", f"{ended.link.port}-{ended.link.port}")
    live.link = ended.link
    assert live.request().status == 200


def test_under_a_domain_a_preview_is_a_name_on_the_servers_port(make_home):
    roost = make_home(backend="container").up("--preview-domain", "wild.test")
    visitor = Visitor(roost, start_site(roost, roost.create()))
    assert visitor.link.netloc == f"{visitor.id.replace('_', '-')}.wild.test:{urlsplit(roost.url).port}"
    for target in ("/", "/app/", "/api/v1/sessions"):
        assert b"Port 8000" in visitor.request(target, Authorization=f"Bearer {roost.token}").body
    assert_page(visitor.request(Host="v-000000000000.wild.test"), 404, "no such preview")
