"""The app on a bad connection, on two devices, and behind a proxy."""

import json
import socket
import subprocess
import threading
from urllib.parse import urlsplit

from playwright.sync_api import expect

from agents import of_type
from devices import PushService
from harness import ROOT, Process, output_of, until, wait_for
from hosted import Chat, strict_model
from models import Step


def said(roost, session):
    return [event["text"] for event in of_type(roost, session, "message")]


def expect_transcript(phone, texts):
    expect(phone.page.locator(".transcript").locator(".bubble, .markdown")).to_have_text(texts)
    expect(phone.page.locator(".unsent")).to_have_count(0)


def test_messages_written_offline_survive_a_reload_and_arrive_once_in_order(phones, make_home):
    vm = make_home().up()
    phone = phones(vm)
    with strict_model(vm) as model:
        model.then("Hello.", "Got one.", "Got two.")
        phone.go("/")
        phone.fill({"Code": vm.json("pair")["code"].lower()})
        phone.tap("Pair")
        phone.tap("New task")
        phone.fill({"Task": "Begin"})
        phone.tap("Start")
        expect_transcript(phone, ["Begin", "Hello."])
        (session,) = [one["id"] for one in vm.json("ls")["items"]]
        phone.await_worker()
        wait_for(lambda: "turn.finished" in str(phone.saved(f"log:{session}")), "the transcript to be kept")

        phone.context.set_offline(True)
        phone.send("One")
        phone.send("Two")
        phone.page.reload()
        expect(phone.page.locator(".transcript").locator(".bubble, .markdown")).to_have_text(
            ["Begin", "Hello.", "One", "Two"]
        )
        expect(phone.text("Waiting for a connection")).to_have_count(2)
        assert said(vm, session) == ["Begin", "Hello."]

        phone.new_tab().goto(phone.url)  # It has the same outbox.
        phone.context.set_offline(False)
        vm.finish(session, 3)
    whole = ["Begin", "Hello.", "One", "Got one.", "Two", "Got two."]
    expect_transcript(phone, whole)
    logged = sorted(of_type(vm, session, "message"), key=lambda event: event["turn"])
    assert [event["text"] for event in logged] == whole


def test_a_task_with_a_file_arrives_once_though_each_first_answer_is_lost(phones, quick):
    phone = phones(quick, service_workers="block").pair()
    lost = set()

    def lose_first_answer(route):
        if route.request.method != "POST" or route.request.url in lost:
            return route.continue_()
        lost.add(route.request.url)
        route.fetch()
        return route.abort()

    for path in ("sessions", "sessions/*/messages"):
        phone.page.route(f"**/api/v1/{path}", lose_first_answer)
    phone.tap("New task")
    phone.page.get_by_label("Agent").select_option("shell")
    phone.fill({"Task": "find / -xdev -name 'my é.txt' -exec cat {} + 2>/dev/null; true"})
    phone.page.locator("[type=file]").set_input_files({"name": "my é.txt", "mimeType": "text/plain", "buffer": b"sent"})
    expect(phone.control("Take out my é.txt")).to_be_visible()
    phone.tap("Start")
    expect(phone.page.locator(".output")).to_have_text("sent")
    phone.send("echo next")
    expect(phone.page.locator(".output")).to_have_text(["sent", "next"])
    (session,) = quick.json("ls")["items"]
    assert (len(lost), len(said(quick, session["id"]))) == (2, 2)


def test_a_refused_message_is_kept_with_its_cause_and_holds_back_later_ones(phone, quick):
    session = quick.start("true")[0]
    phone.go(f"/sessions/{session}")
    phone.fill({"Message": "#" + "x" * 140_000})
    phone.tap("Send")
    phone.send("echo later")
    expect(phone.page.get_by_role("alert")).to_contain_text("128")
    assert said(quick, session) == ["true"]
    phone.tap("Discard")
    expect(phone.page.locator(".output")).to_have_text("later")


def test_approvals_raised_while_away_all_show_and_are_decided_once_on_any_device(phones, make_home):
    roost = make_home(backend="container").up("--approval-hold", "0")
    one, other = phones(roost).pair(), phones(roost).pair()
    for phone in (one, other):
        phone.page.goto("about:blank")
    session = roost.start("for host in a b c; do curl -s http://$host.test; done")[0]
    roost.finish(session)
    one.go("/")
    other.go(f"/sessions/{session}")

    def card(phone, host):
        return phone.page.locator(".approval", has_text=f"{host}.test")

    for phone in (one, other):
        expect(phone.page.locator(".approval pre")).to_have_text(["a.test:80", "b.test:80", "c.test:80"])
    one.tap("Always", card(one, "a"))
    expect(card(other, "a")).to_have_count(0)
    other.tap("Deny", card(other, "b"))
    expect(card(one, "b")).to_have_count(0)

    held = []
    for phone, answer in ((one, "Allow once"), (other, "Deny")):
        phone.context.route("**/approvals/*/*", lambda route: held.append(route))
        phone.tap(answer, card(phone, "c"))
    wait_for(lambda: one.page.title() and len(held) == 2, "both answers")
    for route in held:
        route.continue_()
    wait_for(
        lambda: "already" in "".join(phone.page.locator(".toast").inner_text() for phone in (one, other)), "one to hear"
    )
    for phone in (one, other):
        expect(phone.page.locator(".approval")).to_have_count(0)
    assert [event["subject"] for event in of_type(roost, session, "approval.resolved")] == [
        "a.test:80",
        "b.test:80",
        "c.test:80",
    ]


def test_a_toast_that_comes_as_the_last_one_ends_has_its_full_time(phone, tmp_path):
    page, toast, huge = phone.page, phone.page.locator(".toast"), tmp_path / "huge"
    with huge.open("wb") as file:
        file.truncate(1 << 30)
    page.clock.install(time=0)
    page.reload()
    phone.tap("New task")
    expect(page.get_by_label("Agent")).to_be_visible()
    page.clock.pause_at(3600)

    page.locator("[type=file]").set_input_files(huge)
    expect(toast).to_contain_text("the limit is")
    page.clock.run_for(4000)
    page.locator("[type=file]").set_input_files(huge)
    page.clock.fast_forward(2000)
    assert "the limit is" in toast.inner_text()
    page.clock.run_for(3000)
    expect(toast).to_be_empty()


def test_a_server_crash_in_mid_stream_leaves_no_gap_and_no_repeat(phone, quick):
    session, _ = quick.start(f"for n in $(seq 150); do echo $n; [ $n != 50 ] || {{ {until('go')}; }}; sleep 0.01; done")
    phone.go(f"/sessions/{session}")
    expect(phone.page.locator(".output")).to_contain_text("50")
    address = ("--listen", urlsplit(quick.url).netloc)
    quick.sh(session, "touch go")
    quick.kill()
    expect(phone.text("Offline")).to_be_visible()
    quick.up(*address)
    quick.finish(session)
    expect(phone.page.locator(".output")).to_have_text("\n".join(map(str, range(1, 151))))
    assert phone.page.locator(".output pre").text_content().encode() == output_of(quick.events(session))

    with strict_model(quick) as model:
        chat, rest = Chat(quick, model), threading.Event()
        chat.post("Tell", Step("A first try at it", hold=rest), "The whole reply.")
        phone.go(f"/sessions/{chat.id}")
        expect_transcript(phone, ["Tell", chat.await_output()])
        quick.kill()
        rest.set()
        quick.up(*address)
        expect_transcript(phone, ["Tell", "The whole reply."])


def test_opening_a_session_and_typing_each_wake_its_machine(phones, make_home):
    vm = make_home().up()
    session, machine = vm.start("true")
    vm.finish(session)
    vm.run("machine", "pause", machine)
    phone = phones(vm).pair()
    expect(phone.page.get_by_role("heading", name="Asleep")).to_be_visible()
    phone.text("true").click()
    expect(phone.text("Machine awake")).to_be_visible()
    vm.run("machine", "pause", machine)
    expect(phone.text("Machine asleep")).to_be_visible()
    phone.fill({"Message": "e"})
    expect(phone.text("Machine awake")).to_be_visible()
    vm.run("machine", "pause", machine)
    expect(phone.text("Machine asleep")).to_be_visible()
    phone.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(phone.text("Machine awake")).to_be_visible()
    assert said(vm, session) == ["true"]


def test_a_proxys_own_error_counts_as_a_lost_connection(phone, quick):
    session = quick.api("POST", "/sessions", {"agent": "shell"})["id"]
    phone.go(f"/sessions/{session}")
    expect(phone.page.get_by_label("Message")).to_be_visible()
    phone.context.route("**/api/v1/**", lambda route: route.fulfill(status=404, body="no such backend"))
    with phone.page.expect_response("**/overview"):
        phone.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    with phone.page.expect_response("**/messages"):
        phone.send("curl http://a.test")
    phone.context.unroute_all()
    phone.tap("Deny")
    assert said(quick, session) == ["curl http://a.test"]


def test_a_push_waits_while_the_session_is_open_and_a_tap_on_it_opens_the_card(phones, make_home, request):
    roost, service = make_home(backend="container").up("--approval-hold", "0"), PushService()
    request.addfinalizer(service.close)
    phone = phones(roost, permissions=["notifications"])
    # The one part that needs the browser's maker.
    phone.context.add_init_script(f"""PushManager.prototype.subscribe = async ({{ applicationServerKey }}) => {{
        const {{ url, keys }} = {json.dumps(service.subscription)};
        window.pushKey = applicationServerKey;
        return {{ endpoint: url, toJSON: () => ({{ keys }}) }};
    }}""")
    phone.pair().go("/settings/notifications")
    phone.tap("Turn on notifications")
    expect(phone.text("This device")).to_be_visible()
    session = roost.api("POST", "/sessions", {"agent": "shell"})["id"]
    with phone.page.expect_response("**/presence"):
        phone.go(f"/sessions/{session}")
    phone.send("curl http://a.test")
    expect(phone.page.locator(".approval")).to_be_visible()
    expect(phone.page.locator(".header")).not_to_contain_text("Working")
    roost.finish(session)
    roost.start("true")
    assert [one["title"] for one in service.notices(1)] == ["Done: true"]
    phone.go("/settings")
    notice = service.notices(2)[1]
    assert service.claims(phone.page.evaluate("pushKey"))

    registrations, tools = [], phone.context.new_cdp_session(phone.page)
    tools.on("ServiceWorker.workerRegistrationUpdated", lambda told: registrations.extend(told["registrations"]))
    tools.send("ServiceWorker.enable")
    wait_for(lambda: phone.page.title() and registrations, "the worker")
    push = {"origin": roost.url, "registrationId": registrations[0]["registrationId"], "data": json.dumps(notice)}
    (worker,) = phone.context.service_workers
    # A look at the list while one is still being shown can lose it.
    worker.evaluate("""() => {
        const show = registration.showNotification.bind(registration);
        registration.showNotification = (...all) => show(...all).then(() => (self.isShown = true));
    }""")
    tools.send("ServiceWorker.deliverPushMessage", push)
    wait_for(lambda: worker.evaluate("self.isShown"), "the notification")
    shown = "registration.getNotifications().then((all) => all.map((one) => one.body))"
    assert worker.evaluate(shown) == [notice["text"]]
    phone.context.set_offline(True)
    phone.page.evaluate("""() => new Promise((done) => {
        indexedDB.open("roost-state").onsuccess = ({ target: { result } }) => {
          const values = result.transaction("values", "readwrite").objectStore("values");
          values.put({ sessions: [], approvals: [] }, "overview").onsuccess = () => done(result.close());
        };
    })""")
    phone.go("/")
    phone.page.reload()
    expect(phone.text("No tasks yet")).to_be_visible()
    assert worker.evaluate(shown) == [notice["text"]], "an old overview knows nothing of it"
    phone.context.set_offline(False)
    worker.evaluate("""registration.getNotifications().then(([notification]) => {
        const tap = new NotificationEvent("notificationclick", { notification });
        tap.waitUntil = (work) => work.catch(() => {});
        dispatchEvent(tap);
    })""")
    expect(phone.page.locator(f"#{notice['approval']}")).to_be_focused()


def test_a_revoked_device_is_signed_out_at_once_and_keeps_nothing(phone, quick):
    session = quick.start("echo private")[0]
    phone.go(f"/sessions/{session}")
    wait_for(lambda: phone.saved(f"log:{session}"), "the transcript to be kept")
    assert phone.page.evaluate("document.cookie") == ""
    phone.context.route("**/messages", lambda route: route.abort())
    phone.send("echo unsent")
    phone.page.evaluate("sessionStorage.setItem('note:a.md', 'a draft')")
    quick.run("device", "revoke", quick.json("device", "ls")["items"][0]["id"])
    expect(phone.page.get_by_role("heading", name="Pair with Roost")).to_be_visible()
    assert (phone.saved(f"log:{session}"), phone.saved("overview")) == (None, None)
    assert phone.page.evaluate("sessionStorage.length") == 0
    phone.pair().go(f"/sessions/{session}")
    expect_transcript(phone, ["echo private"])


def follow_a_turn(phone, roost):
    session = roost.start(f"echo early; {until('go')}")[0]
    phone.text("echo early").click()
    expect(phone.page.locator(".output")).to_have_text("early")
    phone.send("echo queued")
    roost.sh(session, "touch go")
    expect(phone.page.locator(".output")).to_have_text(["early", "queued"])
    phone.await_worker()
    assert [cookie["secure"] for cookie in phone.context.cookies()] == [True]


def test_it_works_over_its_own_tls(phones, make_home, certificate):
    roost = make_home(backend="container").up("--tls-cert", certificate.chain, "--tls-key", certificate.chain)
    follow_a_turn(phones(roost, url=f"https://other.test:{urlsplit(roost.url).port}").pair(), roost)


def test_it_works_behind_caddy_and_below_a_prefix(phones, make_home, certificate, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"https://api.test:{port}/roost"
    roost = make_home(backend="container").up("--public-url", url)
    (folder / "Caddyfile").write_text(f"""{{
            admin off
            auto_https off
        }}
        https://api.test:{port} {{
            bind 127.0.0.1
            tls {certificate.chain} {certificate.chain}
            encode gzip
            handle_path /roost/* {{
                reverse_proxy {urlsplit(roost.url).netloc}
            }}
        }}""")
    command = [ROOT / "build/caddy/usr/bin/caddy", "run"]
    with Process(command, cwd=folder, env={"HOME": str(folder)}, stderr=subprocess.PIPE) as caddy:
        assert any(b"serving initial configuration" in line for line in caddy.stderr)
        phone = phones(roost, url=url)
        phone.page.goto(roost.json("pair")["link"])
        follow_a_turn(phone, roost)
        phone.page.goto(url + "/")
        expect(phone.page.get_by_role("heading", name="Tasks")).to_be_visible()
        roost.kill()
        expect(phone.text("Offline")).to_be_visible()
        caddy.kill()
    roost.up()
