"""The first run, and settings in the app."""

import contextlib
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect

from models import KEY, Model
from oauth import Provider
from online import SECRET
from outside import WebServer


def test_a_first_run_leads_from_no_model_to_a_first_reply(phone, quick):
    with contextlib.closing(WebServer(Model(["It works."]))) as server:
        phone.tap("Add a model")
        phone.tap("Other")
        phone.fill(
            {"Address": f"http://{server.address}/v1", "API key": KEY, "Model": "test-1", "Name in Roost": "a b"}
        )
        phone.tap("Add, and write a task")
        expect(phone.page.get_by_role("alert")).to_contain_text("name")
        phone.fill({"Name in Roost": "mine"})
        phone.tap("Add, and write a task")
        phone.fill({"Task": "Hello"})
        phone.tap("Start")
        expect(phone.text("It works.")).to_be_visible()

    phone.go("/settings/model")
    phone.fill({"API key": "dummy-key-of-no-provider"})
    for name in ("Add", "Make default", "Remove mine", "Remove"):
        phone.tap(name)
    expect(phone.page.locator("main .row")).to_have_count(1)
    assert [(one["name"], one["is_default"]) for one in quick.json("model", "ls")["items"]] == [("anthropic", True)]


def test_secrets_rules_schedules_and_devices_are_managed(phones, online):
    roost, server = online.roost, online.web("api.test")
    phone = phones(roost).pair()
    phone.go("/settings/secret")
    phone.fill({"Name": "TOKEN", "Hosts": "api.test, other.test", "Value": SECRET})
    phone.tap("Add")
    expect(phone.text("api.test")).to_be_visible()
    online.curl('-H "Authorization: Bearer $TOKEN" https://api.test/thing')
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"
    phone.go("/settings/log")
    expect(phone.text("GET api.test/thing").first).to_be_visible()

    phone.go("/settings/egress")
    for name in ("Public", "Add a rule", "Block"):
        phone.tap(name)
    phone.fill({"Host": "*.wild.test"})
    phone.tap("Add")
    expect(phone.control("Public")).to_have_attribute("aria-pressed", "true")
    assert online.curl("http://a.wild.test")[0] == 403
    phone.tap("Remove the rule for *.wild.test")
    phone.tap("Remove")
    expect(phone.text("*.wild.test")).to_have_count(0)

    session = roost.start("true")[0]
    phone.go(f"/sessions/{session}")
    for name in ("About this session", "Schedule a message", "Weekdays"):
        phone.tap(name)
    phone.fill({"Message": "echo morning", "At": "07:05"})
    phone.tap("Add")
    expect(phone.text("Weekdays at 7:05")).to_be_visible()
    assert [(one["session"], one["cron"]) for one in roost.json("schedule", "ls")["items"]] == [
        (session, "5 7 * * 1-5")
    ]

    phone.go("/settings/invite")
    second = phones(roost)
    second.go("/")
    second.fill({"Code": phone.page.locator(".pairing-code").inner_text(), "This device's name": "Tablet"})
    second.tap("Pair")
    expect(second.page.get_by_role("heading", name="Tasks")).to_be_visible()
    for name in ("Back", "Revoke Tablet", "Revoke"):
        phone.tap(name)
    expect(second.page.get_by_role("heading", name="Pair with Roost")).to_be_visible()


def test_a_service_is_connected_by_a_code_and_by_a_redirect(phones, online):
    provider = Provider()
    online.web("auth.test", provider)

    def consent(request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        provider.challenge = query.get("code_challenge", provider.challenge)
        back = urlencode({"code": "the code", "state": query.get("state", "")})
        request.reply(status=302, headers={"Location": f"{query.get('redirect_uri')}?{back}"})

    pages = online.web(handler=consent)
    phone = phones(online.roost).pair()
    phone.await_worker()
    client = {"Hosts": "auth.test", "Token URL": "https://auth.test/token", "Client id": "app", "Client secret": SECRET}
    phone.go("/settings/connect")
    phone.fill(client | {"Name": "FIRST", "Device authorization URL": "https://auth.test/device"})
    phone.tap("Connect")
    expect(phone.text("WDJB-MJHT")).to_be_visible()
    for name in ("Connect a service with OAuth", "With a redirect"):
        phone.tap(name)
    phone.fill(client | {"Name": "SECOND", "Authorization URL": f"https://auth.test:{pages.port}/authorize"})
    phone.tap("Connect")
    expect(phone.page.locator("main .title")).to_have_text(["SECOND", "FIRST"])
    assert online.curl('-H "Authorization: Bearer $SECOND" https://auth.test/api')[0] == 200
