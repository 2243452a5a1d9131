"""What the app's first screen weighs, and how soon a long session opens beside a short one."""

import argparse
import contextlib
import json
import sqlite3
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser

from harness import Roost
from phone import Phone, chromium

SIZES = (500, 50_000)
REPLY = (
    "I changed **two files**, and ran `make test`:\n\n- `cart.py` rounds once\n- the tests pass\n\nThat was turn {}."
)

# Gives the time from the tap until the frame after the one that shows the last reply.
OPEN = """([route, last]) => new Promise((done) => {
  const start = performance.now();
  location.hash = route;
  const look = () => document.querySelector(".transcript")?.textContent.includes(last)
    ? requestAnimationFrame(() => done(performance.now() - start)) : requestAnimationFrame(look);
  look();
})"""


def events_of(turn: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Ten, as an agent's turn has them."""
    call = {"call": str(turn), "name": "shell", "title": "shell make test"}
    yield "message", {"role": "user", "text": f"Task {turn}"}
    yield "turn.started", {}
    yield "plan", {"entries": [{"text": "Test it", "status": "completed"}]}
    yield "tool.started", call | {"input": {"command": "make test"}}
    yield "tool.finished", call | {"status": "completed", "output": "a test passed\n" * 40}
    reply = REPLY.format(turn)
    for piece in (reply[:40], reply[40:80], reply[80:]):
        yield "output", {"stream": "stdout", "text": piece}
    yield "message", {"role": "assistant", "text": reply}
    yield "turn.finished", {"status": "completed"}


def make_session(roost: Roost, size: int) -> str:
    """Straight into the database, since 5,000 real turns would take minutes."""
    session: str = roost.api("POST", "/sessions", {"agent": "roost"})["id"]
    with contextlib.closing(sqlite3.connect(roost.home / "roost.db")) as database, database:
        (owner,) = database.execute("SELECT id FROM users").fetchone()
        seq, now = 0, int(time.time() * 1000)
        for turn in range(1, size // 10 + 1):
            database.execute(
                "INSERT INTO turns (session_id, number, owner_id, seq, request_hash, status) VALUES (?,?,?,?,?,?)",
                (session, turn, owner, seq + 1, "", "completed"),
            )
            for kind, fields in events_of(turn):
                seq, text = seq + 1, json.dumps(fields)
                row = (session, seq, owner, now, turn, kind, len(text), text)
                database.execute("INSERT INTO events VALUES (?,?,?,?,?,?,?,?)", row)
        database.execute("UPDATE sessions SET last_seq = ?, last_turn = ? WHERE id = ?", (seq, size // 10, session))
    return session


def time_to_open(browser: Browser, roost: Roost, session: str, size: int) -> float:
    """On a new device, which has nothing of it saved."""
    with contextlib.closing(Phone(browser, roost).pair()) as phone:
        phone.await_worker()
        return float(phone.page.evaluate(OPEN, [f"#/sessions/{session}", f"That was turn {size // 10}."]))


def weigh(urls: set[str], coding: str) -> float:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    requests = (urllib.request.Request(url, headers={"Accept-Encoding": coding}) for url in urls)
    return sum(len(opener.open(request).read()) for request in requests) / 1000


def files_fetched(browser: Browser, roost: Roost) -> tuple[set[str], set[str]]:
    """For the first screen, with all that the worker keeps for a start offline; and then for the terminal."""
    urls = {f"{roost.url}/app/{name}" for name in ("app.webmanifest", "icon.png", "worker.js")}
    session = roost.api("POST", "/sessions", {"agent": "shell"})["id"]
    with contextlib.closing(Phone(browser, roost)) as phone:
        phone.context.on("request", lambda one: urls.add(one.url) if "/app/" in one.url else None)
        phone.pair().await_worker()
        first = set(urls)
        phone.go(f"/sessions/{session}/terminal")
        phone.control("Esc").wait_for()
    roost.run("rm", session)
    return first, urls - first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder, chromium() as browser:
        with contextlib.closing(Roost(Path(folder) / "home").up()) as roost:
            first, terminal = files_fetched(browser, roost)
            for name, urls, target in (("first screen", first, " (target 150 KB)"), ("terminal", terminal, "")):
                print(f"{name}: {weigh(urls, 'gzip'):.0f} KB with gzip, {weigh(urls, 'br'):.0f} with Brotli{target}")
            roost.run("model", "add", "never-asked", "--api", "openai", "--url", "http://127.0.0.1:9")
            sessions = {size: make_session(roost, size) for size in SIZES}
            times = [[time_to_open(browser, roost, sessions[size], size) for size in SIZES] for _ in range(rounds)]
        short, long = (statistics.median(samples) for samples in zip(*times, strict=True))
    print(
        f"opening a session: {short:.0f} ms with 500 events, {long:.0f} ms with 50,000: {long / short:.2f} (target 2)"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
