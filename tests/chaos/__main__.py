import argparse
import contextlib
import json
import random
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

import chaos
from chaos.clients import Clients
from chaos.faults import plan
from chaos.fleet import FleetWorld
from chaos.plants import PLANTS
from chaos.world import World
from harness import BINARY, wait_for


def parse():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=chaos.__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--gap", type=float, default=1, help="the mean time between faults, in seconds")
    parser.add_argument("--sessions", type=int, default=8, choices=range(1, 201), metavar="COUNT")
    parser.add_argument("--backend", default="qemu", choices=["qemu", "firecracker", "container"])
    parser.add_argument("--fleet", action="store_true", help="against two servers and two workers under Nomad")
    parser.add_argument("--roost", type=Path, default=BINARY, help="the binary")
    parser.add_argument("--plant", action="append", default=[], choices=PLANTS, help="damage for the checker to find")
    parser.add_argument("--log", type=Path, help="where to keep the server's log")
    return parser.parse_args()


def work(world, clients, arguments):
    def progress(done):
        if done % 25 == 0:
            print(f"{done} faults, {sum(talk.finished for talk in clients.talks)} turns", file=sys.stderr, flush=True)

    wait_for(
        lambda: clients.notes and all(talk.finished for talk in clients.talks), "a first turn in each session", 600
    )
    faults = world.Faults(world, clients.line)
    faults.run(plan(arguments.seed, arguments.faults, arguments.gap, faults.KINDS), progress)
    clients.stop_writing.set()
    problems = [f"crashed: the server, {faults.deaths} times"] if faults.deaths else []
    try:
        wait_for(clients.are_settled, "the turns to end", 300)
    except TimeoutError:
        stuck = {talk.name: talk.seen[-3:] for talk in clients.talks if not talk.is_settled()}
        problems.append(f"stuck: {stuck or 'a request'}")
    return faults, problems


def run(world, arguments):
    roost = world.roost
    with contextlib.closing(Clients(world, arguments.sessions, arguments.seed)) as clients:
        faults, problems = work(world, clients, arguments)
    problems += [f"refused: {failure}" for failure in clients.failures]
    for name in arguments.plant:
        PLANTS[name](world, clients)

    checker = world.Checker(world, clients, faults)
    problems += checker.check_work()
    for talk in clients.talks:
        roost.run("rm", talk.id)
    problems += checker.check_store()
    world.go_down()
    log = world.log()
    # The kernel lets go of a loop device a moment after its last user.
    with contextlib.suppress(TimeoutError):
        wait_for(
            lambda: not any(arguments.fleet or "loop" in leak for leak in checker.check_leaks()), "leaks to go", 90
        )
    problems += checker.check_leaks()
    problems += [f"crashed: {line}" for line in log.splitlines() if re.search("Sanitizer|runtime error", line)]
    return {
        "faults": faults.done,
        "turns": checker.turns,
        "why_turns_failed": checker.failures,
        "events": sum(len(talk.seen) for talk in clients.talks),
        "notes": len(checker.notes),
        "answers": len(clients.answers),
        "sessions_removed": len(clients.removed),
        "refusals_by_status": clients.line.refusals,
        "problems": problems,
    }


def main():
    arguments = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Seed {arguments.seed}", file=sys.stderr, flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="roost-chaos-", dir="/var/tmp", ignore_cleanup_errors=True) as name:
        (folder := Path(name)).chmod(0o755)
        with (FleetWorld if arguments.fleet else World)(
            folder, arguments.roost.resolve(), arguments.backend, arguments.sessions
        ) as world:
            world.start()
            try:
                report = run(world, arguments)
            finally:
                if arguments.log:
                    arguments.log.write_text(world.log())
    print(json.dumps({"seed": arguments.seed, "seconds": round(time.monotonic() - start)} | report, indent=2))
    return 1 if report["problems"] else 0


sys.exit(main())
