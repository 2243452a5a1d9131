"""How soon a prepared project's task is ready beside one that runs the setup, and a fork beside a start.

The project is a Python one with real dependencies, which come from this host's package index through the gateway.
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
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Roost
from outside import Certificate, GitHost, WebServer

URL = "https://git.test/shop.git"
TOKEN = "a token for the benchmark"
REQUIREMENTS = "django==5.1.4\npytest==8.3.4\nrequests==2.32.3\n"
SETUP = "python3 -m venv .venv && .venv/bin/pip install --quiet --requirement requirements.txt"
CHECK = "test -x .venv/bin/pytest"


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[Roost]:
    host = GitHost(folder / "git", TOKEN)
    host.create("shop.git")
    (host.folder / "shop.git.work/requirements.txt").write_text(REQUIREMENTS)
    for command in (["add", "."], ["commit", "-qm", "Add requirements"], ["push", "-q", "../shop.git", "main"]):
        host.git("shop.git.work", *command)
    certificate = Certificate.make(folder)
    roost = Roost(folder / "home")
    del roost.env["ROOST_DNS_SERVER"]
    roost.env |= {name: os.environ[name] for name in ("HOME", "PIP_INDEX_URL") if name in os.environ}
    roost.env |= {"ROOST_EXTRA_CA": str(certificate.authority), "ROOST_PROXY": os.environ.get("https_proxy", "")}
    with contextlib.closing(WebServer(host, certificate.context())) as server, contextlib.closing(roost.up()):
        roost.run("egress", "allow", "git.test", "--to", server.address)
        roost.run("secret", "set", "GIT_TOKEN", "--host", "git.test", stdin=TOKEN.encode())
        yield roost


def time_task(roost: Roost, *arguments: str) -> float:
    start = time.perf_counter()
    with roost.spawn("run", "--agent", "shell", *arguments) as process:
        said = process.communicate()[1]
    taken = time.perf_counter() - start
    if process.returncode != 0:
        raise RuntimeError(said.decode())
    roost.run("rm", roost.json("ls")["items"][0]["id"])
    return taken * 1000


def time_machine(roost: Roost, make: Callable[[], str]) -> tuple[float, str]:
    start = time.perf_counter()
    machine = make()
    roost.sh(machine, "echo hi")
    return (time.perf_counter() - start) * 1000, machine


def time_forks(roost: Roost) -> dict[str, float]:
    times: dict[str, float] = {}
    times["start from the template"], parent = time_machine(roost, roost.create)
    for state in ("running", "paused"):
        times[f"fork, {state}"], fork = time_machine(roost, lambda: roost.run("machine", "fork", parent).strip())
        roost.run("machine", "rm", fork)
        roost.run("machine", "pause", parent)
    roost.run("machine", "rm", parent)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--setups", type=int, default=1, help="how many of the rounds also run the setup afresh")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    samples: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder, serving(Path(folder)) as roost:
        isolation = roost.json("doctor")["isolation"]
        with roost.spawn("project", "add", "shop", "--repo", URL, "--setup", SETUP) as adding:
            said = adding.communicate()[1]
        if adding.returncode != 0:
            raise RuntimeError(said.decode())
        for number in range(arguments.rounds):
            if number < max(arguments.setups, 1):
                samples["task with the setup"].append(time_task(roost, "--repo", URL, f"{SETUP} && {CHECK}"))
            samples["task in the project"].append(time_task(roost, "--project", "shop", CHECK))
            for path, milliseconds in time_forks(roost).items():
                samples[path].append(milliseconds)

    medians = {path: statistics.median(values) for path, values in samples.items()}
    sooner = medians["task with the setup"] / medians["task in the project"]
    forks = {state: medians[f"fork, {state}"] / medians["start from the template"] for state in ("running", "paused")}
    verdicts = {f"A prepared task is ready {sooner:.1f} times sooner; the target is 10": sooner >= 10} | {
        f"A fork of a {state} machine takes {ratio:.2f} times a start; the target is 2": ratio <= 2
        for state, ratio in forks.items()
    }
    met = all(verdicts.values())
    if arguments.json:
        report = {"isolation": isolation, "median_ms": medians, "sooner": sooner, "fork_ratio": forks}
        print(json.dumps(report | {"targets_met": met}))
        return 0 if met else 1
    print(f"QEMU ({isolation}), 2 CPUs and 1 GiB\n\n{'':24} {'median':>9} {'slowest':>9}  rounds")
    for path, median in medians.items():
        print(f"{path:24} {median:6.0f} ms {max(samples[path]):6.0f} ms  {len(samples[path])}")
    print("", *(f"{text}: {'met' if is_met else 'MISSED'}" for text, is_met in verdicts.items()), sep="\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
