import argparse
import os
import sys
from pathlib import Path

import cluster
from cluster import nomad
from cluster.cluster import Cluster
from cluster.network import HUB

FLEET = Cluster(Path("/var/tmp/roost-fleet"))


def up(backend: str) -> None:
    if FLEET.folder.exists():
        sys.exit(f"error: {FLEET.folder} exists; `scripts/fleet down` removes that fleet")
    FLEET.folder.mkdir()
    try:
        FLEET.start(backend)
    except BaseException:
        print(f"It did not come up. Its logs are in {FLEET.folder}, until `scripts/fleet down`.", file=sys.stderr)
        raise
    print("The fleet is up. Try:\n  scripts/fleet run roost worker ls\n  scripts/fleet run nomad job status")


def run(command: list[str]) -> None:
    if not (FLEET.home_of("s1") / "token").exists():
        sys.exit("error: there is no fleet; `scripts/fleet up` starts one")
    roost = FLEET.client()
    path = f"{FLEET.binary.parent}:{nomad.PROGRAM.parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "NOMAD_ADDR": nomad.URL, "ROOST_URL": roost.url, "ROOST_TOKEN": roost.token}
    argv = [*FLEET.network.command(HUB), *command]
    os.execve(argv[0], argv, env)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/fleet", description=cluster.__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("up").add_argument("--backend", default="auto", choices=["auto", "qemu", "container"])
    verbs.add_parser("run").add_argument("command", nargs=argparse.REMAINDER)
    verbs.add_parser("down")
    arguments = parser.parse_args()
    if arguments.verb == "up":
        up(arguments.backend)
    elif arguments.verb == "run":
        run(arguments.command or ["bash"])
    elif FLEET.folder.exists():
        FLEET.remove()


main()
