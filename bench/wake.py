"""How soon a machine answers, beside a cold boot in the same run.

Each time runs from the start of the first CLI process to the exit of `roost machine exec ID -- sh -c 'echo hi'`.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from harness import Roost, processes_of

TARGETS = {"new machine": 5, "paused machine": 8}


def timed(roost: Roost, get_machine: Callable[[], str]) -> tuple[float, str]:
    start = time.perf_counter()
    machine = get_machine()
    if roost.sh(machine, "echo hi") != "hi\n":
        raise RuntimeError("the command printed something else")
    return (time.perf_counter() - start) * 1000, machine


def one_round(roost: Roost) -> tuple[dict[str, float], int, float]:
    """Each path once, so that a host that gets busier slows them all alike. Then what a paused machine holds."""
    times: dict[str, float] = {}
    times["cold boot"], cold = timed(roost, lambda: roost.create("--cold"))
    roost.run("machine", "rm", cold)

    times["new machine"], machine = timed(roost, roost.create)
    roost.run("machine", "pause", machine)
    processes = len(processes_of(machine))
    ram_file = (roost.folder(machine) / "ram").stat().st_blocks / 2048
    times["paused machine"], _ = timed(roost, lambda: machine)
    times["running machine"], _ = timed(roost, lambda: machine)
    roost.run("machine", "stop", machine)
    times["stopped machine"], _ = timed(roost, lambda: machine)
    roost.run("machine", "rm", machine)
    return times, processes, ram_file


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder:
        roost = Roost(Path(folder) / "home").up()
        try:
            isolation = roost.json("doctor")["isolation"]
            roost.run("machine", "rm", roost.create())  # Boots the template, if there is none.
            rounds = [one_round(roost) for _ in range(arguments.rounds)]
        finally:
            roost.close()

    samples = defaultdict(list)
    for times, _, _ in rounds:
        for path, milliseconds in times.items():
            samples[path].append(milliseconds)
    medians = {path: statistics.median(values) for path, values in samples.items()}
    ratios = {path: medians["cold boot"] / median for path, median in medians.items()}
    processes = max(count for _, count, _ in rounds)
    ram_file = statistics.median(size for _, _, size in rounds)
    met = processes == 0 and all(ratios[path] >= target for path, target in TARGETS.items())

    if arguments.json:
        report = {"isolation": isolation, "median_ms": medians, "ratio": ratios, "paused_processes": processes}
        print(json.dumps(report | {"paused_ram_file_mib": ram_file, "targets_met": met}))
        return 0 if met else 1
    print(f"QEMU ({isolation}), 2 CPUs and 1 GiB, {arguments.rounds} rounds\n")
    print(f"{'':16} {'median':>9} {'slowest':>9}  against a cold boot")
    for path, median in medians.items():
        verdict = (
            f"  (target {TARGETS[path]}x: {'met' if ratios[path] >= TARGETS[path] else 'MISSED'})"
            if path in TARGETS
            else ""
        )
        print(f"{path:16} {median:6.0f} ms {max(samples[path]):6.0f} ms  {ratios[path]:4.1f}x{verdict}")
    print(f"\nPaused, it has {processes} processes on the host, and a RAM file of {ram_file:.0f} MiB on disk.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
