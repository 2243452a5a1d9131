"""One server under 5,000 idle event streams and 50 busy sessions, beside one under a tenth of that.

A busy session sends its next message as soon as its stream has shown the end of the last turn. The machines are
containers, so that it is the server that is measured, and not emulation.
"""

import argparse
import contextlib
import json
import resource
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from support.paths import percentile_95, verdict

from harness import Roost, proc_status

STREAMS_OF_A_SESSION = 100
TASK = {"text": "seq 200"}


def make_session(roost: Roost) -> str:
    machine = {"ram": 256 << 20, "memory": "none"}
    return str(roost.api("POST", "/sessions", {"agent": "shell", "machine": machine})["id"])


def open_stream(roost: Roost, session: str) -> socket.socket:
    url = urlsplit(roost.url)
    stream = socket.create_connection((url.hostname, url.port or 80), timeout=120)
    head = f"GET /api/v1/sessions/{session}/events HTTP/1.1\r\nHost: {url.netloc}\r\n"
    stream.sendall(f"{head}Authorization: Bearer {roost.token}\r\n\r\n".encode())
    if not stream.recv(12).endswith(b"200"):
        raise RuntimeError("a stream was refused")
    return stream


def await_end_of_turn(stream: socket.socket) -> None:
    text = b""
    while b"turn.finished" not in text:
        if not (more := stream.recv(65536)):
            raise RuntimeError("a stream ended")
        text += more


def keep_busy(roost: Roost, session: str, end: float) -> list[float]:
    turns = []
    with roost.open("GET", f"/sessions/{session}/events", headers={"Accept": "text/event-stream"}) as stream:
        events = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        while (start := time.perf_counter()) < end:
            turn = roost.api("POST", f"/sessions/{session}/messages", TASK)["turn"]
            last = next(event for event in events if (event["type"], event["turn"]) == ("turn.finished", turn))
            if last["status"] != "completed":
                raise RuntimeError(f"a turn did not complete: {last}")
            turns.append(time.perf_counter() - start)
    return turns


def probe(roost: Roost, session: str, end: float) -> list[float]:
    reads = []
    while (start := time.perf_counter()) < end:
        roost.api("GET", f"/sessions/{session}")
        reads.append(time.perf_counter() - start)
        time.sleep(0.05)
    return reads


def memory_of(roost: Roost) -> float:
    return int(proc_status(roost.pid, "VmRSS").split()[0]) / 1024


def measure(folder: Path, streams: int, busy: int, seconds: int) -> tuple[dict[str, float], float]:
    """The figures that may grow with the load, and the turns a second."""
    with contextlib.ExitStack() as stack:
        roost = stack.enter_context(contextlib.closing(Roost(folder, backend="container")))
        roost.up("--ram-limit", "1T", "--disk-reserve", "16M")
        at_rest = memory_of(roost)
        idle = [make_session(roost) for _ in range(streams // STREAMS_OF_A_SESSION)]
        working = [make_session(roost) for _ in range(busy)]
        for session in working:
            roost.run("send", session, "true")
        opened = {
            session: [stack.enter_context(open_stream(roost, session)) for _ in range(STREAMS_OF_A_SESSION)]
            for session in idle
        }

        end = time.perf_counter() + seconds
        with ThreadPoolExecutor(busy) as pool:
            workers = [pool.submit(keep_busy, roost, session, end) for session in working]
            reads = probe(roost, idle[0], end)
            memory = memory_of(roost)
            turns = [turn for worker in workers for turn in worker.result()]

        # Every idle stream must still work.
        for session, group in opened.items():
            roost.api("POST", f"/sessions/{session}/messages", TASK)
            for stream in group:
                await_end_of_turn(stream)

    return {
        "A turn, median, ms": statistics.median(turns) * 1000,
        "A turn, 95%, ms": percentile_95(turns) * 1000,
        "Reading a session, median, ms": statistics.median(reads) * 1000,
        "Reading a session, 95%, ms": percentile_95(reads) * 1000,
        "The server's memory, MiB": memory,
        "  more than at rest, MiB": memory - at_rest,
    }, len(turns) / seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder:
        tenth, few = measure(Path(folder) / "tenth", 500, 5, arguments.seconds)
        whole, many = measure(Path(folder) / "whole", 5000, 50, arguments.seconds)

    print(f"{'Streams and busy sessions':32} {'500, 5':>10} {'5,000, 50':>10}   times; the target is at most 10")
    for name, value in whole.items():
        ratio = value / tenth[name]
        print(f"{name:32} {tenth[name]:10.1f} {value:10.1f} {ratio:7.1f} {verdict(ratio <= 10)}")
    print(f"{'Turns a second':32} {few:10.1f} {many:10.1f}")
    return 0 if all(whole[name] <= 10 * tenth[name] for name in whole) else 1


if __name__ == "__main__":
    sys.exit(main())
