"""What machines cost the host: idle, paused, busy, and asleep by the thousand. On emulated QEMU, 2 CPUs and 1 GiB."""

import argparse
import contextlib
import os
import secrets
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.paths import run_command, timed_command, verdict

from harness import Roost, main_process_of, proc_text, processes_of

WORK = "yes | head -c 600M > large && sync large && rm large && echo done"
BUSY = """import time
ram = bytearray(200 << 20)
end = time.time() + {}
while time.time() < end:
    ram[::4096] = bytes(51200)
    time.sleep(1)
print("done")
"""
SETTLING = 15


def figure(pid: int, file: str, key: str) -> int:
    return next((int(line.split()[1]) for line in proc_text(pid, file).splitlines() if line.startswith(key)), 0)


def pss(machine: str) -> float:
    return sum(figure(pid, "smaps_rollup", "Pss:") for pid in processes_of(machine)) / 1024


def ram_file(roost: Roost, machine: str) -> float:
    return (roost.folder(machine) / "ram").stat().st_blocks / 2048


def report(what: str, value: float, unit: str, limit: float | None = None) -> bool:
    is_met = limit is None or value < limit
    print(f"{what:62} {value:7.2f} {unit:5}" + (f"(target under {limit:g}: {verdict(is_met)})" if limit else ""))
    return is_met


def measure_awake(roost: Roost, count: int) -> list[bool]:
    machines = []
    for _ in range(count):
        roost.await_spare()
        machines.append(roost.create())
        run_command(roost, machines[-1])
    roost.await_spare()
    [spare] = [mark.parent.name for mark in roost.home.glob("machines/*/spare")]
    time.sleep(SETTLING)
    each = sum(map(pss, machines)) / count
    vmm = main_process_of(machines[0])
    met = [report(f"PSS of an idle machine, fresh, one of {count}", each, "MiB", 40)]
    report("  of that, the VMM's own heap and translated code", figure(vmm, "smaps_rollup", "Pss_Anon:") / 1024, "MiB")
    report("  with its share of the spare", each + pss(spare) / count, "MiB")

    fresh, worked = machines[:2]
    run_command(roost, worked, ["sh", "-c", WORK])
    time.sleep(SETTLING)
    report("PSS of an idle machine, after 600 MiB were written and deleted", pss(worked), "MiB")
    run_command(roost, worked, ["sh", "-c", WORK])
    for name, machine in (("fresh", fresh), ("at once after that work", worked)):
        start = time.perf_counter()
        roost.run("machine", "pause", machine)
        took = time.perf_counter() - start
        met.append(report(f"RAM file of a paused machine, {name}", ram_file(roost, machine), "MiB", 150))
        report("  its pause took", took, "s")
    for machine in machines:
        roost.run("machine", "rm", machine)
    return met


def measure_writeback(roost: Roost, seconds: int) -> None:
    machine = roost.create()
    vmm = main_process_of(machine)
    before = figure(vmm, "io", "write_bytes:")
    run_command(roost, machine, ["python3", "-c", BUSY.format(seconds)])
    written = (figure(vmm, "io", "write_bytes:") - before) / 2**20
    report("Host writeback while a guest dirties 200 MiB each second", written / seconds, "MiB/s")
    roost.run("machine", "rm", machine)


def multiply(roost: Roost, machine: str, count: int) -> None:
    """With the server down: more paused machines, whose files are hard links to this one's. None is ever woken."""
    with contextlib.closing(sqlite3.connect(roost.home / "roost.db")) as database, database:
        row = database.execute("SELECT * FROM machines WHERE id = ?", [machine]).fetchone()
        for _ in range(count):
            copy = "m_" + secrets.token_hex(6)
            database.execute(f"INSERT INTO machines VALUES ({', '.join('?' * len(row))})", [copy, *row[1:]])
            roost.folder(copy).mkdir()
            for file in roost.folder(machine).iterdir():
                os.link(file, roost.folder(copy) / file.name)


def measure_sleepers(homes: dict[int, Roost], rounds: int) -> list[bool]:
    woken = {}
    for count, roost in homes.items():
        woken[count], pattern = roost.up().create(), roost.create()
        run_command(roost, woken[count])
        roost.run("down")
        multiply(roost, pattern, count - 2)
        roost.up()
    times: dict[int, list[float]] = {count: [] for count in homes}
    for _ in range(rounds):
        for count, roost in homes.items():
            times[count].append(timed_command(roost, woken[count]))
            roost.run("machine", "pause", woken[count])

    few, many = homes
    roost = homes[many]
    if f'roost_machines{{state="paused"}} {many}\n' not in roost.request("GET", "/metrics").body.decode():
        raise RuntimeError("not all machines are paused")
    with_processes = list(roost.home.glob("machines/*/process"))
    ratio = statistics.median(times[many]) / statistics.median(times[few])
    return [
        report(f"Machines with a process, of {many} that sleep", len(with_processes), "", 1),
        report("The server's resident memory", figure(roost.pid, "status", "VmRSS:") / 1024, "MiB", 100),
        report(f"A wake among them, against one among {few}", ratio, "times", 1.2),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--awake", type=int, default=4, choices=range(2, 65), metavar="COUNT")
    parser.add_argument("--busy-seconds", type=int, default=70)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder, contextlib.ExitStack() as stack:

        def home(name: str) -> Roost:
            roost = stack.enter_context(contextlib.closing(Roost(Path(folder) / name)))
            roost.hides_kvm = True
            return roost

        roost = home("awake").up("--spares", "1", "--idle-pause", "0", "--ram-limit", f"{arguments.awake + 1}G")
        met = measure_awake(roost, arguments.awake)
        measure_writeback(roost, arguments.busy_seconds)
        roost.run("down")
        met += measure_sleepers({10: home("few"), 1000: home("many")}, arguments.rounds)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
