"""The desktop: its screen, mouse and keyboard, the agents' tools for them, and the live view."""

import base64
import concurrent.futures
import contextlib
import json
import os
import re
import socket
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from agents import begin, define, next_approval, of_type
from devices import Device
from harness import wait_for, wait_for_exit
from hosted import APIS, Chat, strict_model
from models import call
from screens import Screen, copies_of_first_line, rows_of

TOOLS = {"desktop_screenshot", "desktop_mouse", "desktop_keyboard"}
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}

PAGE = """<!doctype html><title>Shop</title><body style="margin: 0; height: 300vh; background: #12ab34"><script>
  const seen = [];
  for (const type of ["mousedown", "mouseup", "dblclick", "wheel"]) addEventListener(type, (event) => {
    seen.push([type, type == "wheel" ? Math.sign(event.deltaY) : event.button, event.screenX, event.screenY].join());
    document.title = `Shop ${seen.at(-1)} after ${seen.at(-2)}`;
  });
  oncontextmenu = () => false;
</script>"""


@pytest.fixture
def image(recipe):
    return recipe("desktop")


@pytest.fixture
def screen(quick, image):
    return Screen(quick, quick.create("--image", image))


def images_in(asked):
    found = re.findall(r'"(?:data": "|data:image/png;base64,)(iVBOR[^"]+)"', json.dumps(asked.body))
    return [base64.b64decode(one) for one in found]


@contextlib.contextmanager
def viewing(screen, headers):
    """Gives the connection, once the screen has greeted it."""
    address = urlsplit(screen.roost.url)
    fields = "".join(f"{name}: {text}\r\n" for name, text in (HANDSHAKE | headers).items() if text)
    with socket.create_connection((address.hostname, address.port), 120) as client, client.makefile("rb") as reader:
        client.sendall(f"GET /api/v1{screen.path}/view HTTP/1.1\r\nHost: {address.netloc}\r\n{fields}\r\n".encode())
        head = b"".join(iter(reader.readline, b"\r\n"))
        assert head.startswith(b"HTTP/1.1 101")
        assert b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in head
        assert reader.read(14) == b"\x82\x0cRFB 003.008\n"
        yield client, reader


def test_an_image_without_a_desktop_says_how_to_get_one(quick):
    screen = Screen(quick, quick.create())
    state = {"is_available": False, "is_running": False, "width": None, "height": None}
    assert quick.api("GET", screen.path) == state
    for method, part in [("POST", ""), ("GET", "/screenshot"), ("POST", "/mouse"), ("GET", "/view")]:
        reply = quick.request(method, screen.path + part)
        assert (reply.status, "roost image build desktop" in reply.json["detail"]) == (409, True), part
    for verb, *arguments in [["screenshot"], ["click", "1", "2"], ["type", "--", "-a"], ["key", "ctrl+l", "a"]]:
        assert b"'default' has no desktop" in quick.attempt("desktop", verb, screen.machine, *arguments).stderr
    assert screen.sh("tools list") == ""
    assert b"has no desktop" in quick.try_sh(screen.machine, "tools call desktop_screenshot").stderr


def test_an_agent_without_a_desktop_is_not_offered_its_tools(quick):
    with strict_model(quick) as model:
        assert Chat(quick, model).use(call("desktop_screenshot")) == ["There is no tool 'desktop_screenshot'."]
    assert "shell" in model.asked[0].tools
    assert not TOOLS & set(model.asked[0].tools)


def test_only_the_apps_own_page_may_ask_for_the_view_with_a_cookie(quick):
    device, path = Device(quick), Screen(quick, quick.create()).path + "/view"
    assert device.request("GET", path, headers=HANDSHAKE | {"Origin": "http://127.0.0.1:1"}).status == 403
    assert device.request("GET", path, headers=HANDSHAKE).status == 409


@pytest.mark.slow
def test_what_is_typed_into_a_program_is_seen_in_a_screenshot(roost, image, folder):
    screen = Screen(roost, roost.create("--image", image))
    line = "--help me, $(id) & 'Zoë' <É> → 東京"
    screen.open_terminal(line)
    screen.do("type", "--", line[:12])
    roost.run("machine", "pause", screen.machine)
    assert roost.api("GET", screen.path) == {"is_available": True, "is_running": False, "width": 1280, "height": 800}
    assert roost.state(screen.machine) == "paused"
    screen.do("type", line[12:] + "x")
    screen.do("key", "BackSpace", "enter")
    screen.await_typed(line + "\n")
    screen.await_copies(2)
    screen.do("screenshot", folder / "screen.png")
    assert copies_of_first_line((folder / "screen.png").read_bytes()) == 2


@pytest.mark.slow
def test_any_text_and_key_arrives_as_it_was_given(screen):
    screen.open_terminal("Anything")
    text = bytes(range(32, 127)).decode() + "\n\tÀÉÎõüßñ€ Привет, мир 🐦\n" + "".join(map(chr, range(0x4E00, 0x4E64)))
    screen.do("type", text + "\r\nmistake")
    screen.do("key", "Ctrl+U", "A", "shift+b", "+", "/", "space", "plus", "1", "Return")
    screen.await_typed(text + "\nAB+/ +1\n")


@pytest.mark.slow
def test_the_screen_starts_once_and_again_after_its_end(screen):
    quick = screen.roost
    assert not quick.api("GET", screen.path)["is_running"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert len(list(pool.map(lambda _: screen.shot(), range(4)))) == 4
    assert quick.api("GET", screen.path)["is_running"]
    assert screen.sh("pgrep -c Xtigervnc; pgrep -c xfwm4").split() == ["1", "1"]
    listeners = screen.sh("ss -Hltn sport = 5901 or sport = 6001").split()[3::5]
    assert "127.0.0.1:5901" in listeners
    assert set(listeners) <= {"127.0.0.1:5901", "[::1]:5901"}

    screen.sh("kill -9 $(pgrep Xtigervnc)")
    screen.open_terminal("After a crash")
    quick.run("machine", "stop", screen.machine)
    screen.open_terminal("After a stop")


@pytest.mark.slow
def test_bad_input_and_a_bad_screenshot_are_refused(screen):
    for part, body, words in [
        ("mouse", {"x": 1280, "y": 0}, "x must be from 0 to 1279"),
        ("mouse", {"x": 1}, "y is missing"),
        ("mouse", {"action": "drag", "x": 1, "y": 1}, "to_x is missing"),
        ("mouse", {"action": "scroll", "x": 1, "y": 1, "amount": 0}, "amount must be"),
        ("mouse", {"action": "exec", "x": 1, "y": 1}, "double_click"),
        ("keyboard", {}, "give text"),
        ("keyboard", {"text": "a\0b"}, "U+0000"),
        ("keyboard", {"text": "a" * 5001}, "up to 5000 bytes"),
        *[("keyboard", {"text": "a", "keys": [key]}, "no key") for key in ("exec", "", "a+b", "ctrl+", "--window")],
    ]:
        reply = screen.roost.request("POST", f"{screen.path}/{part}", body)
        assert (reply.status, words in reply.json["detail"]) == (400, True), reply.json
    reply = screen.roost.request("GET", screen.path + "/view")
    assert (reply.status, "only a WebSocket" in reply.json["detail"]) == (400, True)
    assert not screen.roost.api("GET", screen.path)["is_running"]

    start = r"\211PNG\r\n\032\n\0\0\0\rIHDR"
    for program, words in [
        ("echo '<script>alert(1)</script>, and more of it'", "not a PNG"),
        (rf"printf '{start}\0\1\0\0\0\1\0\0'", "not a PNG"),
        (f"printf '{start}'; head -c 20M /dev/zero", "larger than 16M"),
        ("echo no screen >&2; exit 1", "no screen"),
    ]:
        install = "sudo install /dev/stdin /usr/local/bin/scrot"
        screen.roost.sh(screen.machine, install, stdin=f"#!/bin/sh\n{program}".encode())
        reply = screen.roost.request("GET", screen.path + "/screenshot")
        assert (reply.status, words in reply.json["detail"]) == (503, True), reply.json


@pytest.mark.slow
def test_firefox_loads_a_page_through_the_gateway_and_the_mouse_works_on_it(offline, image):
    roost = offline.roost.up()
    screen = Screen(roost, roost.create("--image", image))
    offline.web("api.test", lambda request: request.reply(PAGE, headers={"Content-Type": "text/html"}))
    # With a secret for it, the gateway shows Firefox a certificate of its own.
    offline.secret()
    screen.do("start")
    screen.sh("firefox-esr >/dev/null 2>&1 &")
    screen.await_window("Firefox")
    screen.do("key", "ctrl+l")
    screen.do("type", "https://api.test/shop\n")
    screen.await_window("Shop")
    wait_for(lambda: screen.colour_at(500, 250) == "12ab34", "the page's colour")

    for arguments, title in [
        (["click", 500, 300], "mouseup,0,500,300 after mousedown,0,500,300"),
        (["click", 510, 310, "--button", "right"], "mouseup,2,510,310"),
        (["click", 520, 320, "--double"], "dblclick,0,520,320"),
        (["drag", 400, 400, 600, 450], "mouseup,0,600,450 after mousedown,0,400,400"),
        (["scroll", 450, 350, "down"], "Shop wheel,1,450,350"),
        (["scroll", 450, 350, "up", "--amount", 1], "Shop wheel,-1,450,350"),
    ]:
        screen.do(*arguments)
        screen.await_window(title)
    assert [one["subject"] for one in roost.json("approvals")["items"]] == []


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
def test_the_hosted_agent_sees_what_it_types_and_forgets_old_screenshots(quick, image, api):
    with strict_model(quick, api) as model:
        chat = Chat(quick, model, machine={"image": image})
        assert chat.machine is None
        assert chat.use(call("desktop_screenshot")) == ["The screen, of 1280x800 pixels, follows."]
        assert set(model.asked[0].tools) >= TOOLS
        screen = Screen(quick, chat.machine)
        screen.open_terminal("Hello from the agent")
        results = chat.use(
            call("desktop_mouse", action="click", x=900, y=600),
            call("desktop_keyboard", text="Hello from the agent", keys=["enter"]),
            call("desktop_keyboard", keys=["any"]),
        )
        assert [result[:12] for result in results] == ["Done. A scre", "Done. A scre", "there is no "]
        screen.await_copies(2)

        before = len(model.asked)
        chat.use(*[call("desktop_screenshot")] * 6)
        assert [len(images_in(asked)) for asked in model.asked[before:]] == [1, 2, 3, 4, 5, 2, 3]
        assert copies_of_first_line(images_in(model.asked[-1])[-1]) == 2


@pytest.mark.slow
def test_the_hosted_agent_asks_before_it_types_and_types_once_across_a_crash(quick, image):
    with strict_model(quick) as model:
        chat = Chat(quick, model, machine={"image": image}, ask=True)
        chat.use(call("desktop_screenshot"))
        screen = Screen(quick, chat.machine)
        screen.open_terminal("Ask first")
        for verb in ("deny", "approve"):
            chat.post("Go", call("desktop_keyboard", text=verb + "\n"), "Done.")
            approval = next_approval(quick)
            assert approval["details"]["input"] == {"text": verb + "\n"}
            quick.run(verb, approval["id"])
            chat.finish()

        quick.api("PATCH", chat.path, {"ask": False})
        quick.restart(crash_at="tool.ran")
        step = call("desktop_keyboard", text="once\n")
        step.wait = threading.Event()
        chat.post("Go", step, "Done.")
        step.wait.set()
        wait_for_exit(quick.pid)
        quick.up()
        chat.finish()
        assert chat.results[-1].startswith("Interrupted")
        screen.do("type", "end\n")
        screen.await_typed("approve\nonce\nend\n")


@pytest.mark.slow
def test_a_harness_uses_the_desktop_through_the_command_tools(quick, image):
    define(quick, 'ask_mode = "careful"', 'instructions_file = "RULES.md"')
    session = begin(quick, "say((Path.home() / 'RULES.md').read_text())", "--agent", "scripted", "--image", image)
    quick.finish(session)
    assert "desktop_screenshot" in of_type(quick, session, "message")[-1]["text"]
    screen = Screen(quick, quick.api("GET", f"/sessions/{session}")["machine"])
    assert {line.split()[0] for line in screen.sh("tools list").splitlines()} == TOOLS
    assert "double_click" in screen.sh("tools show desktop_mouse")

    screen.open_terminal("approve")
    quick.api("PATCH", f"/sessions/{session}", {"ask": True})
    for verb in ("deny", "approve"):
        command = f"tools call desktop_keyboard '{json.dumps({'text': verb, 'keys': ['enter']})}'"
        turn = quick.json("send", "--detach", session, f"run({command!r})")["turn"]
        quick.run(verb, next_approval(quick)["id"])
        quick.finish(session, turn)
    screen.await_copies(2)
    assert "is in /tmp/screenshot.png" in screen.sh("tools call desktop_screenshot")
    assert copies_of_first_line(base64.b64decode(screen.sh("base64 /tmp/screenshot.png"))) == 2

    # As `tools` does when a pause has cut it off.
    ask = "curl -sf --unix-socket /run/roost/host.sock http://host/tools/desktop_keyboard -H 'Idempotency-Key: %s' -d"
    for key in ("first", "first", "second"):
        screen.sh(f"{ask % key} '{json.dumps({'text': key, 'keys': ['enter']})}'")
    screen.await_typed("approve\nfirst\nsecond\n")


@pytest.mark.slow
def test_the_view_ends_with_its_device_or_at_a_bad_frame(screen):
    device = Device(screen.roost)
    with viewing(screen, device.headers) as (client, reader):
        client.sendall(b"\x89\x82\1\2\3\4ik")
        assert reader.read(4) == b"\x8a\x02hi"
        client.sendall(b"\x82\xff" + (1 << 40).to_bytes(8, "big"))
        assert reader.read() == b""
    with viewing(screen, device.headers) as (client, reader):
        screen.roost.api("DELETE", f"/devices/{device.id}")
        assert reader.read() == b""


@pytest.mark.slow
def test_a_phone_watches_and_uses_the_desktop_which_sleeps_when_it_looks_away(make_home, phones, image):
    roost = make_home(backend="container").up("--idle-pause", "2s")
    session, machine = roost.start("true", "--image", image)
    screen, phone = Screen(roost, machine), phones(roost).pair()
    loaded = []
    phone.page.on("request", lambda request: loaded.append(request.url))
    phone.go(f"/sessions/{session}/machine")
    expect(phone.text("Open the desktop")).to_be_visible()
    assert not [url for url in loaded if "viewer-" in url]
    phone.text("Open the desktop").click()
    expect(phone.control("Zoom")).to_be_visible()
    canvas = phone.page.locator(".desktop-screen canvas")
    assert canvas.bounding_box()["width"] == 390
    assert phone.violations() == []

    screen.open_terminal("From a phone, café")
    refusal = {"status": 503, "content_type": "application/problem+json", "body": '{"detail": "the screen is away"}'}
    phone.context.route("**/keyboard", lambda route: route.fulfill(**refusal), times=1)
    phone.fill({"Text to type": "mistake"})
    phone.tap("Type")
    expect(phone.page.get_by_text("screen is away")).to_be_visible()
    expect(phone.page.get_by_label("Text to type")).to_have_value("mistake")
    phone.tap("Type")
    phone.tap("Ctrl")
    phone.page.get_by_label("Text to type").press("u")
    phone.fill({"Text to type": "From a phone, café"})
    phone.tap("Enter")
    screen.await_typed("From a phone, café\n")

    def shows(wanted):
        """Nearly, since the view may get JPEG."""
        rows = rows_of(base64.b64decode(canvas.evaluate("(canvas) => canvas.toDataURL()").split(",")[1]), 60)
        return all(abs(one - other) < 100 for one, other in zip(b"".join(rows), b"".join(wanted), strict=True))

    screen.await_copies(2)
    wait_for(lambda: shows(rows_of(screen.shot(), 60)), "the view to show what was typed")
    canvas.tap(position={"x": 195, "y": 122})
    wait_for(lambda: re.match(r"x:6[34]\d y:(39|40)\d ", screen.sh("xdotool getmouselocation")), "the tap")
    if folder := os.environ.get("ROOST_SCREENSHOTS"):
        phone.page.screenshot(path=f"{folder}/desktop.png")
    phone.tap("Zoom")
    expect(canvas).to_have_attribute("width", "390")

    # A machine that was used later sleeps first.
    roost.await_state(roost.create(), "paused")
    assert roost.state(machine) == "running"
    hide = """(value) => { Object.defineProperty(document, "hidden", { value, configurable: true });
                           document.dispatchEvent(new Event("visibilitychange")); }"""
    phone.page.evaluate(hide, True)
    roost.await_state(machine, "paused")
    phone.page.evaluate(hide, False)
    expect(canvas).to_have_attribute("width", "390")

    roost.run("machine", "pause", machine)
    phone.tap("Open it again")
    expect(phone.control("Zoom")).to_be_visible()
