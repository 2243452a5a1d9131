"""Previews, in Chromium."""

import contextlib
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from devices import Device
from harness import ROOT, Process
from previews import requests_to, start_site

# Every way that a page has to reach another origin. It gives those by which it learned something.
REACH = """async ([read, write, script, body]) => {
  const learned = [];
  const attempt = async (name, action) => { try { if (await action()) learned.push(name); } catch {} };
  const settled = (target, good) => new Promise((done) => {
    target.addEventListener(good, () => done(true));
    target.addEventListener("error", () => done(false));
  });
  const add = (tag, fields) => document.body.appendChild(Object.assign(document.createElement(tag), fields));
  const credentials = "include";
  await attempt("fetch", async () => (await fetch(read, { credentials })).ok);
  for (const mode of ["cors", "no-cors"]) {
    for (const referrerPolicy of ["", "no-referrer"]) {
      const options = { method: "POST", body, credentials, mode, referrerPolicy };
      await attempt("post", async () => (await fetch(write, options)).ok);
    }
  }
  await attempt("script", () => settled(add("script", { src: script }), "load"));
  await attempt("socket", () => settled(new WebSocket(read.replace("http", "ws")), "open"));
  await attempt("events", () => settled(new EventSource(read, { withCredentials: true }), "open"));
  await attempt("frame", async () => {
    const frame = add("iframe", { src: read });
    return await settled(frame, "load") && frame.contentDocument.body;
  });
  const sink = add("iframe", { name: `sink${frames.length}` });
  const form = add("form", { method: "POST", action: write, target: sink.name, enctype: "text/plain" });
  const [name, value] = body.split("=");
  form.append(Object.assign(document.createElement("input"), { name, value }));
  form.submit();
  return learned;
}"""

ECHO = """() => new Promise((done, fail) => {
  const socket = new WebSocket(location.origin.replace("http", "ws"));
  socket.onmessage = ({ data }) => done(data);
  socket.onerror = fail;
})"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def visit(phone, machine, port=8000):
    """In a tab whose faults are not the app's."""
    page = phone.context.new_page()
    page.goto(phone.roost.json("preview", machine, str(port))["link"])
    return page


def reach(page, *targets):
    """The ways that worked. A form's answer may be a download, of which the page hears nothing."""
    with page.expect_response(lambda one: one.request.is_navigation_request() and one.request.method == "POST") as form:
        learned = page.evaluate(REACH, list(targets))
    return set(learned) | ({"form"} if form.value.ok else set())


def test_a_preview_is_made_opened_and_revoked_in_the_app(phone, quick):
    session, machine = quick.start("true")
    quick.finish(session)
    start_site(quick, machine)
    phone.go(f"/sessions/{session}/machine")
    phone.tap("New preview")
    expect(phone.page.get_by_label("Port")).to_have_value("8000")
    phone.tap("Make the link")
    with phone.context.expect_page() as opened:
        phone.tap("Open port 8000")
    page = opened.value
    expect(page.get_by_role("heading")).to_have_text("Port 8000")
    assert page.evaluate("[location.pathname + location.search, opener, document.referrer]") == ["/", None, ""]
    assert phone.violations() == []
    phone.tap("Revoke this preview")
    phone.tap("Revoke")
    expect(phone.text("Port 8000")).to_be_hidden()
    page.reload()
    expect(page.get_by_text("This preview was revoked")).to_be_visible()


@pytest.mark.parametrize("way", ["loopback", "plain", "tls", "domain"])
def test_a_previews_page_can_use_neither_the_app_nor_another_preview(phones, make_home, certificate, way):
    """Over plain HTTP to a name, a browser does not say which site a request is from."""
    port = free_port()
    host = "127.0.0.1" if way == "loopback" else "api.test"
    url = f"{'https' if way == 'tls' else 'http'}://{host}:{port}"
    flags = {
        "tls": ["--tls-cert", certificate.chain, "--tls-key", certificate.chain],
        "domain": ["--preview-domain", "api.test"],
    }
    roost = make_home(backend="container").up("--listen", f"127.0.0.1:{port}", "--public-url", url, *flags.get(way, []))
    phone = phones(roost, url=url).pair()
    machine = start_site(roost, roost.create(), 8000, 8001)
    other, page = visit(phone, machine, 8001), visit(phone, machine)
    assert page.evaluate(ECHO) == "hello"
    own = [page.url, page.url, page.url + "own.js", "a=b"]
    assert reach(page, *own) == {"fetch", "post", "script", "socket", "frame", "form"}

    sessions = f"{url}/api/v1/sessions"
    # A form can send this, since it has an equals sign. The last line shows that the API would take it.
    body = '{"agent": "a=b", "agent": "shell"}'
    assert reach(page, sessions, sessions, sessions, body) == set()
    assert roost.json("ls")["items"] == []
    assert reach(page, other.url + "taken", other.url + "taken", other.url + "taken.js", "a=b") == set()
    seen = requests_to(roost, machine)
    taken = {(method, dict(headers).get("Upgrade")) for _, method, target, headers in seen if "taken" in target}
    assert taken == (set() if way in ("loopback", "tls") else {("GET", None)})
    assert "roost_" not in str(seen) + page.evaluate("document.cookie")
    assert phone.page.evaluate("async ([url, body]) => (await fetch(url, {method: 'POST', body})).ok", [sessions, body])


def test_a_script_can_plant_neither_a_device_nor_a_service_worker(phone, quick):
    page = visit(phone, start_site(quick, quick.create()))
    assert page.evaluate("navigator.serviceWorker.register('/worker.js').then(() => 'registered', () => 'no')") == "no"

    whoami = "fetch('../api/v1/devices/current', {method: 'POST'}).then((reply) => reply.json())"
    mine, planted = phone.page.evaluate(whoami)["id"], Device(quick).headers["Cookie"]
    page.evaluate("(cookie) => document.cookie = cookie + '; path=/'", planted)
    assert phone.page.evaluate(whoami)["id"] == mine
    page.evaluate("(cookie) => document.cookie = cookie + '; path=/api'", planted)
    assert "imitated Roost's cookie" in phone.page.evaluate(whoami)["detail"]


@contextlib.contextmanager
def caddy(folder, certificate, routes):
    sites = [
        f"https://{name} {{\nbind 127.0.0.1\ntls {certificate.chain} {certificate.chain}\nreverse_proxy {target}\n}}\n"
        for name, target in routes.items()
    ]
    (folder / "Caddyfile").write_text("{\nadmin off\nauto_https off\n}\n" + "".join(sites))
    command = [ROOT / "build/caddy/usr/bin/caddy", "run"]
    with Process(command, cwd=folder, env={"HOME": str(folder)}, stderr=subprocess.PIPE) as process:
        assert any(b"serving initial configuration" in line for line in process.stderr)
        yield
        process.kill()


@pytest.mark.parametrize("way", ["ports", "domain"])
def test_a_preview_works_behind_caddy(phones, make_home, certificate, folder, way):
    front, port = free_port(), free_port()
    flags = ["--preview-ports", f"{port}-{port}"] if way == "ports" else ["--preview-domain", "wild.test"]
    roost = make_home(backend="container")
    roost.up("--listen", "127.0.0.2:0", "--public-url", f"https://api.test:{front}", *flags)
    machine = start_site(roost, roost.create())
    back = urlsplit(roost.url).netloc
    routes = {f"api.test:{port}": f"127.0.0.2:{port}"} if way == "ports" else {f":{front}": back}
    with caddy(folder, certificate, routes):
        page = visit(phones(roost), machine)
        expect(page.get_by_role("heading")).to_have_text("Port 8000")
        assert page.evaluate(ECHO) == "hello"
        assert page.evaluate("fetch('/echo', {method: 'POST', body: 'hi'}).then((reply) => reply.text())") == "hi"
    [preview] = roost.json("preview", "ls")["items"]
    assert (f"must pass on port {port}" in str(preview["warning"])) == (way == "ports")


@pytest.mark.slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("backend", ["container", "qemu"])
def test_vite_reloads_a_module_in_place(with_packages, phones, backend):
    roost = with_packages(backend).roost
    npm = next(one["url"] for one in roost.json("egress", "registries")["items"] if one["tool"] == "npm").rstrip("/")
    session, machine = roost.start(f"""set -e
        sudo apt-get -qq update
        sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends nodejs
        curl -sSfL {npm}/npm/-/npm-10.9.2.tgz | tar -xz -C /tmp
        node /tmp/package/bin/npm-cli.js install --no-update-notifier --no-audit vite@6.3.5
        echo '<h1></h1><script type="module" src="/[main].js"></script>' > index.html
        echo 'document.querySelector("h1").textContent = "one"; import.meta.hot.accept()' > '[main].js'
        setsid node_modules/.bin/vite > /tmp/vite.log 2>&1 &
        until curl -s localhost:5173; do sleep 0.1; done""")
    with roost.spawn("attach", session) as process:
        errors = process.communicate()[1].decode()
    assert process.returncode == 0, errors[-3000:]

    page = phones(roost).context.new_page()
    with page.expect_console_message(lambda message: "[vite] connected" in message.text):
        page.goto(roost.run("preview", session, "5173").strip())
    expect(page.get_by_role("heading")).to_have_text("one")
    page.evaluate("window.isSameLoad = true")
    roost.sh(machine, "sed -i s/one/two/ '[main].js'")
    expect(page.get_by_role("heading")).to_have_text("two")
    assert page.evaluate("window.isSameLoad")

    with page.expect_console_message(lambda message: "503" in message.text):
        roost.run("machine", "pause", machine)
    assert roost.state(machine) == "paused"
    roost.sh(machine, "sed -i s/two/three/ '[main].js'")
    expect(page.get_by_role("heading")).to_have_text("three")
