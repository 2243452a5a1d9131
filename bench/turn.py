"""What Roost adds to a turn, beside a baseline in the same run. The model is scripted.

wake: from the start of `roost send` until Claude Code's request reaches the model, in a VM, paused against stopped.
loop: a hosted turn of 20 steps, against a bare client that sends the same requests to the same model.
"""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from agents import serving
from harness import Json, Roost
from models import KEY, Asked, Call, Model, Step
from residents import install

WAKE_TARGET = 5
LOOP_TARGET = 5
STEPS = 20
STEP_SECONDS = 0.2

# The first runs in the server, so it measures the loop alone. The second includes the VM's time to run a command.
TOOLS = {"notify": {"text": "Still here."}, "shell": {"command": "true"}}


@contextlib.contextmanager
def server(model: Model, backend: str = "qemu") -> Iterator[tuple[Roost, str]]:
    with (
        tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder,
        contextlib.closing(Roost(Path(folder) / "home", backend=backend)) as roost,
        serving(roost.up(), model) as url,
    ):
        yield roost, url


def medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {path: statistics.median(times[path] for times in rounds) * 1000 for path in rounds[0]}


def measure_wake(rounds: int) -> tuple[str, dict[str, float]]:
    install("claude")
    model = Model(lambda asked: "Hello.", for_harness=True)
    with server(model) as (roost, _):
        session = roost.api("POST", "/sessions", {"agent": "claude"})

        def until_asked(after: str | None) -> float:
            if after:
                roost.run("machine", after, session["machine"])
            model.asked.clear()
            start = time.perf_counter()
            roost.run("send", session["id"], "Hello")
            return model.asked[0].at - start

        until_asked(None)
        # The pause is last, since an idle machine is not paused while its harness is still busy with starting.
        paths = {"stopped": "stop", "running": None, "paused": "pause"}
        times = [{path: until_asked(after) for path, after in paths.items()} for _ in range(rounds)]
        return roost.json("doctor")["isolation"], medians(times)


def script(tool: str, steps: int) -> list[Step]:
    calls = [Step("Next.", [Call(tool, TOOLS[tool])], delay=STEP_SECONDS) for _ in range(steps - 1)]
    return [*calls, Step("Done.", delay=STEP_SECONDS)]


def hosted_turn(roost: Roost, model: Model, tool: str) -> float:
    """From the message's request until a client hears that the turn has finished."""
    session = roost.api("POST", "/sessions", {"agent": "roost"})["id"]
    model.then(*script(tool, 2))
    roost.run("send", session, "Start the machine, if you need one.")
    model.asked.clear()
    model.then(*script(tool, STEPS))
    with roost.open("GET", f"/sessions/{session}/events", headers={"Accept": "text/event-stream"}) as stream:
        start = time.perf_counter()
        roost.api("POST", f"/sessions/{session}/messages", {"text": "Go on."})
        events = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        next(event for event in events if event["type"] == "turn.finished" and event["turn"] == 2)
        seconds = time.perf_counter() - start
    statuses = {event["status"] for event in roost.events(session) if event["type"].endswith(".finished")}
    if statuses != {"completed"} or len(model.asked) != STEPS:
        raise RuntimeError(f"the turn took {len(model.asked)} steps, which ended as {statuses}")
    roost.run("rm", session)
    return seconds


def bare_turn(url: str, requests: list[Asked]) -> float:
    bodies = [json.dumps(asked.body).encode() for asked in requests]
    start = time.perf_counter()
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        for body in bodies:
            connection.request("POST", "/v1/messages", body, {"x-api-key": KEY})
            if b"message_stop" not in connection.getresponse().read():
                raise RuntimeError("the model did not answer")
    return time.perf_counter() - start


def measure_loop(rounds: int, backend: str) -> dict[str, float]:
    model = Model()
    with server(model, backend) as (roost, url):

        def one_round() -> dict[str, float]:
            times = {tool: hosted_turn(roost, model, tool) for tool in reversed(TOOLS)}
            model.then(*script("notify", STEPS))
            return times | {"bare": bare_turn(url, list(model.asked))}

        return medians([one_round() for _ in range(rounds)])


def verdict(target: str, is_met: bool) -> str:
    return f"  (target {target}: {'met' if is_met else 'MISSED'})"


def report_wake(rounds: int) -> tuple[Json, str]:
    isolation, times = measure_wake(rounds)
    ratio = times["stopped"] / times["paused"]
    lines = [f"A message reaches the model through Claude Code, in QEMU ({isolation}); medians of {rounds}"]
    for path, median in times.items():
        note = verdict(f"{WAKE_TARGET}x", ratio >= WAKE_TARGET) if path == "paused" else ""
        lines.append(f"{path + ' machine':26} {median:6.0f} ms  {times['stopped'] / median:4.1f}x{note}")
    return {"isolation": isolation, "median_ms": times, "ratio": ratio, "met": ratio >= WAKE_TARGET}, "\n".join(lines)


def report_loop(rounds: int) -> tuple[Json, str]:
    times = measure_loop(rounds, "qemu")
    added = {tool: (times[tool] / times["bare"] - 1) * 100 for tool in TOOLS}
    is_met = added["notify"] < LOOP_TARGET
    lines = [
        f"A turn of {STEPS} steps, against a model that takes {STEP_SECONDS * 1000:.0f} ms a step; medians of {rounds}",
        f"{'bare client':26} {times['bare']:6.0f} ms",
        f"{'hosted loop':26} {times['notify']:6.0f} ms  {added['notify']:+4.1f}%{verdict(f'{LOOP_TARGET}%', is_met)}",
        f"{'and a command in the VM':26} {times['shell']:6.0f} ms  {added['shell']:+4.1f}%",
    ]
    if os.geteuid() == 0:
        native = measure_loop(rounds, "container")
        times["container"], added["container"] = native["shell"], (native["shell"] / native["bare"] - 1) * 100
        lines.append(f"{'or in a container':26} {times['container']:6.0f} ms  {added['container']:+4.1f}%")
    return {"median_ms": times, "added_percent": added, "met": is_met}, "\n".join(lines)


def main() -> int:
    parts = {"wake": report_wake, "loop": report_loop}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    reports = {name: report(arguments.rounds) for name, report in parts.items() if arguments.only in (None, name)}
    met = all(figures["met"] for figures, _ in reports.values())
    if arguments.json:
        print(json.dumps({name: figures for name, (figures, _) in reports.items()} | {"targets_met": met}))
    else:
        print("\n\n".join(text for _, text in reports.values()))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
