"""A fleet on this host: what a second archive sends, and what 100,000 sleeping machines cost beside 1,000.

The machines are containers, so that it is Roost that is measured, and not emulation.
"""

import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from support.paths import verdict

from cluster.cluster import Cluster
from harness import Json, Roost, proc_status, wait_for

MIB = 1 << 20
ROUNDS = 15
SMALL = {"ram": 256 * MIB, "memory": "none"}


def timed(action: Callable[[], Json]) -> tuple[float, Json]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def measure_archives(roost: Roost) -> bool:
    machine = roost.create("--memory", "none")
    roost.sh(machine, "head -c 2G /dev/urandom > big")
    whole, first = timed(lambda: roost.json("machine", "archive", machine)["copy"])
    back, _ = timed(lambda: roost.run("machine", "wake", machine))
    roost.sh(machine, "head -c 10M /dev/urandom | dd of=big bs=1M seek=1000 conv=notrunc iflag=fullblock status=none")
    again, second = timed(lambda: roost.json("machine", "archive", machine)["copy"])
    roost.run("machine", "rm", machine)
    is_met = bool(second["sent"] < 30 * MIB)
    print(f"2 GiB of random bytes: {first['sent'] / MIB:.0f} MiB sent in {whole:.1f} s, back in {back:.1f} s")
    print(f"After 10 MiB of it changed: {second['sent'] / MIB:.1f} MiB in {again:.1f} s; under 30: {verdict(is_met)}")
    return is_met


def add_sleepers(fleet: Cluster, original: str, total: int) -> float:
    """Copies of one archived machine's row, all of one user. Gives the time that a new leader takes to read them."""
    columns = "owner_id, backend, spec, base, state, changed_at, generation, disk_copy"
    fleet.sql(
        f"INSERT INTO machines (id, created_at, {columns})"
        f" SELECT 'm_' || lpad(number::text, 12, '0'), number, {columns}"
        f" FROM machines, generate_series(2, {total}) AS number WHERE id = '{original}' ON CONFLICT DO NOTHING"
    )
    leader = str(fleet.leader())
    pid = fleet.pid_of(leader) or 0
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: fleet.pid_of(leader) != pid, "the leader to end")
    return timed(fleet.await_workers)[0]


def measure_among(fleet: Cluster, original: str, total: int) -> dict[str, float]:
    takeover = add_sleepers(fleet, original, total)
    leader = str(fleet.leader())
    roost = fleet.client(leader)
    placed, listed = [], []
    for _ in range(ROUNDS):
        seconds, made = timed(lambda: roost.api("POST", "/machines", SMALL))
        roost.api("DELETE", f"/machines/{made['id']}")
        placed.append(seconds)
        listed.append(timed(lambda: roost.api("GET", "/machines?limit=100"))[0])
    return {
        "Placing and starting a machine, ms": statistics.median(placed) * 1000,
        "Listing a page of 100, ms": statistics.median(listed) * 1000,
        "The leader's memory, MiB": int(proc_status(fleet.pid_of(leader) or 0, "VmRSS").split()[0]) / 1024,
        "A change of leader, s": takeover,
    }


def main() -> int:
    fleet = Cluster(Path(tempfile.mkdtemp(prefix="roost-bench-", dir="/var/tmp")))
    try:
        fleet.start("container")
        with fleet.network.inside():
            roost = fleet.client()
            is_met = measure_archives(roost)
            original = roost.api("POST", "/machines", SMALL)["id"]
            roost.run("machine", "archive", original)
            few, many = (measure_among(fleet, original, total) for total in (1000, 100_000))
    finally:
        fleet.remove()
    print(f"\n{'Sleeping machines':36} {'1,000':>10} {'100,000':>10}   times; for the first two, at most 2")
    for place, (name, value) in enumerate(many.items()):
        ratio = value / few[name]
        is_met = is_met and (place > 1 or ratio <= 2)
        print(f"{name:36} {few[name]:10.1f} {value:10.1f} {ratio:7.2f} {verdict(ratio <= 2) if place < 2 else ''}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
