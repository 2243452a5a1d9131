"""How soon a machine has run `sh -c 'echo hi'`, beside bare QEMU and runc in the same run.

A time runs from the first request to the HTTP API until the command's exit has arrived; in the rows that say so, from
the start of the first CLI process to the exit of the last. Each round takes every path once, so that a host that gets
busier slows them all alike.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from support.bare import Qemu, Runc
from support.paths import ECHO, percentile_95, run_command, timed_command, verdict

from harness import IMAGES, Json, Roost, main_process_of, proc_text

NEVER_WARMED = ("git", "--version")
PHASES = ["queue", "disks", "vmm", "restore", "handshake", "thaw", "mount", "first_byte"]

# A path, its baseline, and the most that it may take as a multiple of that.
TARGETS = [
    ("new, with a spare", "cold boot", 1 / 20),
    ("new, with no spare", "cold boot", 1 / 20),
    ("paused", "cold boot", 1 / 12),
    ("paused, until the channel answers", "bare QEMU: restore", 1.5),
    ("stopped", "cold boot", 1 / 7),
    ("paused, with a hint a second earlier", "running", 1.5),
    ("container: running", "runc exec", 1),
    ("container: new, with a spare", "runc run", 3),
    ("container: new, with no spare", "runc run", 3),
]


class Samples:
    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.wakes: dict[str, list[Json]] = defaultdict(list)

    def command(self, path: str, roost: Roost, machine: str, argv: Sequence[str] = ECHO) -> None:
        self.seconds[path].append(timed_command(roost, machine, argv))

    def wake(self, path: str, roost: Roost, machine: str) -> None:
        self.command(path, roost, machine)
        self.wakes[path].append(roost.api("GET", f"/machines/{machine}")["wake"])

    def new(self, path: str, roost: Roost, argv: Sequence[str] = ECHO, **spec: Json) -> str:
        start = time.perf_counter()
        machine: str = roost.api("POST", "/machines", spec)["id"]
        run_command(roost, machine, argv)
        self.seconds[path].append(time.perf_counter() - start)
        self.wakes[path].append(roost.api("GET", f"/machines/{machine}")["wake"])
        return machine

    def by_cli(self, path: str, roost: Roost, machine: str | None = None) -> str:
        start = time.perf_counter()
        machine = machine or roost.create()
        roost.sh(machine, "echo hi")
        self.seconds[f"{path}, by the CLI"].append(time.perf_counter() - start)
        return machine


def change(roost: Roost, machine: str, action: str) -> None:
    if action == "pause":
        # A machine pauses when it is idle, and so with nothing of its last command left to tidy up.
        time.sleep(0.6)
    roost.api("POST", f"/machines/{machine}/{action}")


def remove(roost: Roost, machine: str) -> None:
    roost.api("DELETE", f"/machines/{machine}")


def evict(roost: Roost, machine: str) -> None:
    """Takes the machine's files, the images and the templates out of the host's page cache."""
    for path in [*roost.folder(machine).iterdir(), *IMAGES.glob("blobs/*"), *IMAGES.glob("made/*/*")]:
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_vms(samples: Samples, roost: Roost) -> None:
    remove(roost, samples.new("Roost: cold boot", roost, cold=True))
    machine = samples.new("new, with no spare", roost)
    samples.command("running", roost, machine)
    samples.by_cli("running", roost, machine)
    change(roost, machine, "pause")
    samples.wake("paused", roost, machine)
    answered = sum(samples.wakes["paused"][-1][phase] for phase in PHASES[:5])
    samples.seconds["paused, until the channel answers"].append(answered / 1000)
    change(roost, machine, "pause")
    samples.by_cli("paused", roost, machine)

    change(roost, machine, "pause")
    due = time.perf_counter() + 1
    change(roost, machine, "wake")
    time.sleep(max(0, due - time.perf_counter()))
    samples.command("paused, with a hint a second earlier", roost, machine)
    change(roost, machine, "pause")
    samples.command("paused, a command that was never warmed", roost, machine, NEVER_WARMED)
    change(roost, machine, "stop")
    samples.wake("stopped", roost, machine)
    remove(roost, machine)


def measure_cold_cache(samples: Samples, roost: Roost) -> None:
    machine = roost.create()
    run_command(roost, machine)
    for state, action in (("paused", "pause"), ("stopped", "stop")):
        change(roost, machine, action)
        evict(roost, machine)
        samples.wake(f"{state}, with a cold host cache", roost, machine)
    remove(roost, machine)


def measure_spares(samples: Samples, roost: Roost, prefix: str) -> None:
    roost.await_spare()
    remove(roost, samples.new(f"{prefix}new, with a spare", roost))
    roost.await_spare()
    remove(roost, samples.by_cli(f"{prefix}new, with a spare", roost))
    if roost.has_vms:
        roost.await_spare()
        remove(roost, samples.new("new, with a spare, a command that was never warmed", roost, NEVER_WARMED))
    # Or its making would slow the next path.
    roost.await_spare()


def measure_containers(samples: Samples, roost: Roost, runc: Runc) -> None:
    samples.seconds["runc run"].append(runc.run())
    samples.seconds["runc exec"].append(runc.exec())
    machine = samples.new("container: new, with no spare", roost)
    samples.command("container: running", roost, machine)
    samples.by_cli("container: running", roost, machine)
    remove(roost, machine)


def kernel_options_of(roost: Roost) -> str:
    machine = roost.create("--cold")
    arguments = proc_text(main_process_of(machine), "cmdline").split("\0")
    remove(roost, machine)
    return arguments[arguments.index("-append") + 1]


def measure(folder: Path, rounds: int) -> Samples:
    samples = Samples()
    with contextlib.ExitStack() as stack:

        def server(backend: str, spares: int) -> Roost:
            roost = stack.enter_context(contextlib.closing(Roost(folder / f"{backend}{spares}", backend=backend)))
            # So that the figures are those of emulation on any host.
            roost.hides_kvm = backend == "qemu"
            return roost.up("--spares", str(spares))

        vms, spare_vms = server("qemu", 0), server("qemu", 1)
        containers, spare_containers = server("container", 0), server("container", 1)
        runc = stack.enter_context(contextlib.closing(Runc(folder)))
        qemu = Qemu(folder, kernel_options_of(vms))
        for roost in (vms, spare_vms, containers, spare_containers):
            remove(roost, roost.create())
        for roost in (spare_vms, spare_containers):
            roost.await_spare()

        for _ in range(rounds):
            samples.seconds["bare QEMU: cold boot"].append(qemu.boot())
            samples.seconds["bare QEMU: restore"].append(qemu.restore())
            measure_vms(samples, vms)
            measure_spares(samples, spare_vms, "")
            measure_containers(samples, containers, runc)
            measure_spares(samples, spare_containers, "container: ")
        for _ in range(rounds):
            measure_cold_cache(samples, vms)
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder:
        samples = measure(Path(folder), arguments.rounds)

    medians = {path: statistics.median(values) * 1000 for path, values in samples.seconds.items()}
    tails = {path: percentile_95(values) * 1000 for path, values in samples.seconds.items()}
    for figures in (medians, tails):
        figures["cold boot"] = min(figures["bare QEMU: cold boot"], figures["Roost: cold boot"])
    phases = {
        path: {phase: statistics.median(wake[phase] for wake in wakes) for phase in PHASES}
        for path, wakes in samples.wakes.items()
    }
    met = all(medians[path] <= most * medians[baseline] for path, baseline, most in TARGETS)
    if arguments.json:
        print(json.dumps({"median_ms": medians, "p95_ms": tails, "phases_ms": phases, "targets_met": met}))
        return 0 if met else 1

    print(f"Emulated QEMU, 2 CPUs and 1 GiB, {arguments.rounds} rounds; in ms\n\n{'':52} median     95%")
    for path in samples.seconds:
        print(f"{path:52} {medians[path]:6.0f} {tails[path]:7.0f}")
    print(f"\n{'Phases, as medians':52}" + "".join(f"{phase:>11}" for phase in PHASES))
    for path, row in phases.items():
        print(f"{path:52}" + "".join(f"{value:11.0f}" for value in row.values()))
    print("\nTargets, for the median and the 95th percentile; the cold boot is the faster of the two above")
    for path, baseline, most in TARGETS:
        ratios = [figures[path] / figures[baseline] for figures in (medians, tails)]
        shown = [1 / ratio if most < 1 else ratio for ratio in (*ratios, most)]
        print(f"{path:38} {shown[0]:5.2f} and {shown[1]:5.2f} times {'faster than ' if most < 1 else ''}", end="")
        print(f"{baseline} (target {shown[2]:g}: {verdict(ratios[0] <= most)}, {verdict(ratios[1] <= most)})")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
