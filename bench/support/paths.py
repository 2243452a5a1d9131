"""What the benchmarks of waking and of density both time and report."""

import json
import statistics
import time
from collections.abc import Sequence

from harness import Roost

ECHO = ("sh", "-c", "echo hi")


def run_command(roost: Roost, machine: str, argv: Sequence[str] = ECHO) -> None:
    """Through the HTTP API, as the app and the SDKs do, to the command's exit."""
    commands = f"/machines/{machine}/commands"
    command = roost.api("POST", commands, {"argv": list(argv)})["id"]
    records = [json.loads(line) for line in roost.request("GET", f"{commands}/{command}/output").body.splitlines()]
    if records[0]["type"] != "stdout" or records[-1]["code"] != 0:
        raise RuntimeError(f"{argv} gave {records}")


def timed_command(roost: Roost, machine: str, argv: Sequence[str] = ECHO) -> float:
    start = time.perf_counter()
    run_command(roost, machine, argv)
    return time.perf_counter() - start


def percentile_95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1] if len(values) > 1 else values[0]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
