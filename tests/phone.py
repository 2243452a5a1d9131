"""Drives the app in a real Chromium, for the tests and the benchmark."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from harness import ROOT, Roost

AXE = ROOT / "web/node_modules/axe-core/axe.min.js"
PHONE: dict[str, Any] = {
    "viewport": {"width": 390, "height": 844},
    "is_mobile": True,
    "has_touch": True,
    "reduced_motion": "reduce",
}
DESKTOP: dict[str, Any] = {"viewport": {"width": 1440, "height": 900}, "is_mobile": False, "has_touch": False}

expect.set_options(timeout=60_000)


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """Names under .test lead to loopback, and no other leads anywhere."""
    flags = [
        "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
        "--no-proxy-server",
        "--disable-quic",
        "--ignore-certificate-errors",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


class Phone:
    """A browser profile of its own. It notes each uncaught error, and each breach of the content security policy."""

    def __init__(self, browser: Browser, roost: Roost, url: str = "", **options: Any) -> None:
        self.roost = roost
        self.url = (url or roost.url) + "/app/"
        self.context = browser.new_context(**(PHONE | options))
        self.context.set_default_timeout(60_000)
        self.faults: list[str] = []
        self.page = self.new_tab()

    def new_tab(self) -> Page:
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda one: self.faults.append(one.text) if "Content Security" in one.text else None)
        return page

    def close(self) -> None:
        self.context.close()

    def pair(self) -> "Phone":
        self.page.goto(f"{self.url}#{urlsplit(self.roost.json('pair')['link']).fragment}")
        expect(self.page.get_by_role("heading", name="Tasks")).to_be_visible()
        return self

    def go(self, route: str) -> None:
        self.page.goto(f"{self.url}#{route}")

    def text(self, text: str) -> Locator:
        return self.page.locator("main").get_by_text(text)

    def control(self, name: str, within: Locator | None = None) -> Locator:
        place = within or self.page.locator("dialog[open], main:not(:has(dialog[open]))")
        return place.get_by_role("button", name=name, exact=True).or_(place.get_by_role("link", name=name, exact=True))

    def tap(self, name: str, within: Locator | None = None) -> None:
        self.control(name, within).click()

    def fill(self, fields: dict[str, str]) -> None:
        for label, text in fields.items():
            self.page.get_by_label(label, exact=True).fill(text)

    def send(self, text: str) -> None:
        self.fill({"Message": text})
        self.tap("Send")
        expect(self.page.locator(".bubble", has_text=text)).to_be_visible()

    def await_worker(self) -> None:
        """Until the app can open with no network."""
        self.page.evaluate(
            """() => navigator.serviceWorker.controller ? null
                   : new Promise((done) => navigator.serviceWorker.oncontrollerchange = () => done(null))"""
        )

    def saved(self, key: str) -> Any:
        """What the app has kept on the device."""
        return self.page.evaluate(
            """(key) => new Promise((done) => {
                 indexedDB.open("roost-state").onsuccess = ({ target: { result } }) => {
                   const values = result.transaction("values").objectStore("values");
                   values.get(key).onsuccess = (got) => done(got.target.result);
                   result.close();
                 };
               })""",
            key,
        )

    def violations(self, is_again: bool = False) -> list[str]:
        """Those that axe calls serious or critical. A second look, in another theme, is at colours alone."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        only = {"runOnly": ["color-contrast", "link-in-text-block"]} if is_again else {}
        options = {"resultTypes": ["violations"], "preload": False} | only
        found = self.page.evaluate("async (options) => (await axe.run(options)).violations", options)
        return [
            f"{one['id']}: {node['html'][:200]}"
            for one in found
            if one["impact"] in ("serious", "critical")
            for node in one["nodes"]
        ]
