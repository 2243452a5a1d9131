"""Every screen, in both themes: empty, loading, failed and full.

With ROOST_SCREENSHOTS naming a folder, a picture of each is left there.
"""

import json
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agents import begin, define, next_approval
from github import URL
from hosted import Chat, strict_model
from models import Step, call
from phone import DESKTOP
from vaults import write

LISTS = (
    ["/", "/sessions", "/memory", "/memory/history", "/memory/timeline"]
    + [
        f"/settings/{name}"
        for name in ("models", "secrets", "egress", "log", "schedules", "notifications", "devices", "projects")
    ]
    + ["/settings/usage", "/settings/team", "/settings/account"]
)
FORMS = ["/new", "/settings", "/memory/edit", "/memory/forget"] + [
    f"/settings/{name}"
    for name in ("model", "secret", "connect", "rule", "schedule", "invite", "project-form", "github")
]
BEFORE = '''def total(items, discount=0):
    """The price of a cart, in cents."""
    price = sum(item.price for item in items)
    return int(price * (1 - discount))
'''
REPLY = """Fixed. `total()` had **two faults**:

1. It ignored each item's quantity.
2. It cut off the last cent instead of rounding.

| Suite | Before | After |
|---|--:|--:|
| cart | 10 of 12 | 12 of 12 |

```sh
python3 -m unittest tests.cart
```"""
PLANNER = """
steps = {"Find the slow query": "completed", "Add an index": "in_progress", "Measure it again": "pending"}
update("plan", entries=[{"content": text, "status": status} for text, status in steps.items()])
say("The orders page scans the whole table.", "agent_thought_chunk")
say("The query filters on `customer_id`, which has no index. I will add one.")
update("tool_call", toolCallId="a", title="Run the migration")
os.system("sleep 600")
"""


class Tour:
    def __init__(self, phone):
        self.phone, self.page, self.found = phone, phone.page, []

    def look(self, name):
        for theme in ("light", "dark"):
            self.page.emulate_media(color_scheme=theme)
            self.found += [f"{name}, {theme}: {one}" for one in self.phone.violations(is_again=theme == "dark")]
            if folder := os.environ.get("ROOST_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder) / f"{name}-{theme}.png")
        wide = (
            "[document.body, ...document.querySelectorAll('.scroll')].some((one) => one.scrollWidth > one.clientWidth)"
        )
        self.found += [f"{name} scrolls sideways"] * self.page.evaluate(wide)

    def visit(self, state, route, ready=""):
        self.phone.go(route)
        self.page.reload()
        expect(self.page.locator(ready or "h1").first).to_be_visible()
        if state != "loading":
            expect(self.page.locator(".skeleton")).to_have_count(0)
        self.look(state + re.sub(r"\W+", "-", re.sub(r"s_\w+", "one", route)).rstrip("-"))


@pytest.fixture
def tour(phones, offline, github):
    made = Tour(phones(offline.roost, device_scale_factor=2 if os.environ.get("ROOST_SCREENSHOTS") else 1))
    yield made
    assert made.found == []


def test_screens_that_are_empty(tour, offline):
    tour.phone.go("/pair?code=wrong")
    expect(tour.page.get_by_role("alert")).to_contain_text("wrong, used or expired")
    tour.look("failed-pair")
    tour.visit("empty", "/pair")
    tour.phone.pair()
    for route in LISTS + FORMS + ["/memory?q=zebra"]:
        tour.visit("empty", route)
    session = offline.roost.api("POST", "/sessions", {"agent": "shell"})["id"]
    for tab in ("", "/changes", "/files"):
        tour.visit("empty", f"/sessions/{session}{tab}", ".pane:last-child .empty")


@pytest.mark.slow
@pytest.mark.parametrize("state", ["loading", "failed"])
def test_screens_whose_data_does_not_come(tour, offline, state):
    tour.phone.pair()
    session = offline.roost.start("true")[0]
    problem = {"status": 503, "content_type": "application/problem+json", "body": '{"detail": "the database is away"}'}

    def hinder(pattern):
        tour.phone.context.unroute_all(behavior="ignoreErrors")
        tour.phone.context.route(re.compile(pattern), lambda one: one.fulfill(**problem) if state == "failed" else None)

    ready = ".skeleton" if state == "loading" else ".problem"
    hinder("/diff|/files")
    for tab in ("/changes", "/files"):
        tour.visit(state, f"/sessions/{session}{tab}", ready)
    hinder("/api/v1/")
    for route in [*LISTS, "/new", "/settings/invite", "/memory/note?path=README.md", f"/sessions/{session}"]:
        tour.page.evaluate("indexedDB.deleteDatabase('roost-state') && null")
        tour.visit(state, route, ready)


def test_screens_that_are_full(tour, offline, github, phones):
    roost, phone = offline.roost, tour.phone.pair()
    (github.folder / "team/project.git.work/cart.py").write_text(BEFORE)
    for command in (["add", "."], ["commit", "-qm", "Cart"], ["push", "-q", "../project.git", "main"]):
        github.git("team/project.git.work", *command)
    note = "entities/projects/shop.md"
    write(roost, note, "---\nid: shop\ntype: project\n---\n# The shop\n\nPrices are in cents.\n")
    write(roost, note, "---\nid: shop\ntype: project\n---\n# The shop\n\nPrices are in cents. See [[rounding]].\n")
    write(roost, "knowledge/rounding.md", "The [[shop]] rounds prices once, at the end.\n")
    time = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    mail = {"source": "mail", "id": "1", "time": time, "from": "The build", "subject": "Red", "text": "Two tests fail."}
    roost.api("POST", "/memory/messages", {"messages": [mail]})
    roost.run("memory", "condense")

    with strict_model(roost) as model:
        roost.run("price", "set", "test-1", "--input", "30", "--output", "150")
        fixed = Chat(roost, model, repo=URL)
        new = (
            "    price = sum(item.price * item.quantity for item in items)\n    return round(price * (1 - discount))\n"
        )
        edit = call("edit_file", path="cart.py", old_text=BEFORE.split('"""\n')[1], new_text=new)
        steps = [
            call("read_file", path="cart.py"),
            edit,
            call("shell", command="python3 -m py_compile cart.py && rm -r __pycache__"),
        ]
        fixed.say("Fix the failing cart tests", *steps, REPLY)
        Chat(roost, model).say(
            "Summarise this week's mail", Step("The key has no credit left.", status=400), status="failed"
        )
        roost.run("machine", "pause", fixed.machine)
        asking = Chat(roost, model, ask=True)
        asking.post("Clear out old uploads", call("shell", command="find uploads -mtime +90 -delete"))
        next_approval(roost)
    planning = begin(
        define(roost, f"env.SCRIPT = {json.dumps(PLANNER)}"), "Speed up the orders page", "--agent", "scripted"
    )
    roost.run("send", "--detach", planning, "And then update the changelog")
    roost.await_event(planning, "tool.started")
    roost.run("schedule", "add", fixed.id, "Run the tests, and tell me what fails", "--in", "1d")
    roost.attempt("project", "add", "shop", "--repo", URL, "--setup", "echo Installing; npm ci")
    roost.run("machine", "checkpoint", fixed.id, "--name", "Before the upgrade")
    roost.run("preview", fixed.id, "5173")

    for route in [
        *LISTS,
        "/new",
        "/settings/schedule",
        "/settings/project?name=shop",
        "/memory?q=prices",
        f"/memory/edit?path={note}",
    ]:
        tour.visit("full", route)
    tour.visit("full", f"/memory/note?path={note}", "main .rows")
    phone.tap("History")
    tour.page.locator(".commit summary").last.click()
    expect(phone.control("Restore this version")).to_be_visible()
    tour.look("full-version")
    phone.go(f"/memory/forget?path={note}")
    phone.tap("Show what would go")
    expect(phone.control("Forget for good")).to_be_visible()
    tour.look("full-forget")

    path = f"/sessions/{fixed.id}"
    for tab, ready in (
        ("/files", ".pane .rows"),
        ("/files?path=/workspace/cart.py", "pre.card"),
        ("/changes", ".diff"),
    ):
        tour.visit("full", path + tab, ready)
    phone.tap("Pull request")
    tour.look("full-pull-request")
    tour.visit("full", path + "/machine", ".pane :text('Port 5173')")
    phone.tap("About this machine")
    expect(phone.text("What persists?")).to_be_visible()
    tour.look("full-inspection")
    phone.tap("Close")
    phone.tap("New preview")
    tour.look("full-new-preview")
    tour.visit("full", path + "/terminal", ".xterm-rows :text('workspace')")
    tour.visit("full", path, ".header :text('$')")
    phone.tap("About this session")
    tour.look("full-details")
    phone.go(f"/sessions/{asking.id}")
    expect(phone.control("Allow once")).to_be_enabled()
    tour.look("full-approval")
    phone.go(f"/sessions/{planning}")
    tour.page.locator(".plan summary").click()
    phone.context.set_offline(True)
    phone.send("Keep the old index for now")
    tour.look("full-offline")

    wide = Tour(phones(roost, **DESKTOP).pair())
    for route, ready in (("/", ".approval"), (path + "/changes", ".diff"), (f"/memory/note?path={note}", "main .rows")):
        wide.visit("wide", route, ready)
    assert wide.found == []
