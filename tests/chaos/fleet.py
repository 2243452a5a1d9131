"""The same run against a fleet, where it is servers, workers, PostgreSQL and the network that fail too."""

import contextlib
import os
import shutil
import signal
from typing import ClassVar

from chaos.checker import Checker
from chaos.clients import RAM_MIB
from chaos.faults import Faults
from cluster.cluster import SERVERS, WORKERS, Cluster
from cluster.network import ADDRESSES, HUB, NODES
from harness import main_process_of, wait_for
from outside import WebServer, say_hello

PROXY_PORT = 3128


class FleetFaults(Faults):
    """No outage outlasts a worker's lease: what a lost worker costs is by design, and has its own test."""

    KINDS: ClassVar = {
        "server killed": 2,
        "worker killed": 1,
        "worker drained": 1,
        "worker cut off": 1,
        "VMM killed": 3,
        "PostgreSQL killed": 1,
        "S3 killed": 1,
        "clients dropped": 2,
    }

    def strike(self, kind, lasting, pick):
        fleet = self.world.cluster
        worker = WORKERS[int(pick * 2)]
        if kind in self.outages:
            return False
        match kind:
            case "server killed" | "worker killed":
                node = SERVERS[int(pick * 2)] if kind == "server killed" else worker
                if not (pid := fleet.pid_of(node)):
                    return False
                os.kill(pid, signal.SIGKILL)
                # It may have been in the middle of pausing or waking any of its own.
                self.kills.update(folder.name for folder in fleet.home_of(node).glob("machines/m_*/") if node == worker)
            case "worker drained":
                self.line.api("POST", f"/workers/{worker}/drain")
                self.outages[kind] = [lasting * 4, lambda: self.line.api("POST", f"/workers/{worker}/resume")]
            case "worker cut off":
                fleet.network.cut(worker)
                self.outages[kind] = [1, lambda: fleet.network.heal(worker)]
            case "PostgreSQL killed":
                fleet.stop("postgres", signal.SIGQUIT)
                fleet.start_postgres()
            case "S3 killed":
                fleet.stop("minio")
                self.outages[kind] = [lasting, fleet.start_minio]
            case _:
                return super().strike(kind, lasting, pick)
        return True

    def living_machines(self):
        for folder in sorted(self.world.cluster.folder.glob("w*/home/machines/m_*")):
            with contextlib.suppress(StopIteration, IndexError):
                yield folder.name, main_process_of(folder.name)

    def notice_death(self):
        """Nomad restarts them, and a leader may end by design."""


class FleetChecker(Checker):
    def restart_without_vaults(self):
        fleet = self.world.cluster
        pids = [wait_for(lambda node=node: fleet.pid_of(node), node) for node in SERVERS]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        for vault in fleet.folder.glob("s*/home/memory/*/vault.git"):
            shutil.rmtree(vault)
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        fleet.await_workers()

    def check_leaks(self):
        fleet = self.world.cluster
        yield from (f"leaked: process of {machine}" for machine, _ in self.faults.living_machines())
        # Each of MinIO's objects has this file. Killed, it can leave folders without one, which no client sees.
        objects = [f"minio/*/roost/{folder}/**/xl.meta" for folder in ("disks", "sessions")]
        for pattern in ("*/home/machines/m_*", "*/home/checkpoints/*", *objects):
            yield from (f"leaked: file {path.relative_to(fleet.folder)}" for path in fleet.folder.glob(pattern))


class FleetWorld(contextlib.ExitStack):
    Faults, Checker = FleetFaults, FleetChecker

    def __init__(self, folder, binary, backend, sessions):
        super().__init__()
        self.cluster, self.backend, self.sessions = Cluster(folder, binary), backend, sessions

    def start(self):
        self.callback(self.cluster.remove)
        ram = f"{RAM_MIB * (self.sessions + 1)}M"
        proxy = f"{ADDRESSES[HUB]}:{PROXY_PORT}"
        settings = {"idle_pause": "1s", "idle_stop": "10s", "idle_archive": "12s", "lease_time": "8s"}
        self.cluster.start(self.backend, ram_limit=ram, proxy=f"http://{proxy}", worker_lease_time="2m", **settings)
        self.enter_context(self.cluster.network.inside())
        self.internet = self.enter_context(
            contextlib.closing(WebServer(say_hello, host=ADDRESSES[HUB], port=PROXY_PORT))
        )
        self.roost = self.cluster.client()

    def urls(self):
        return [self.cluster.client(node).url for node in SERVERS]

    def hosts_reached(self):
        return [seen.headers["Host"] for seen in self.internet.seen]

    def go_down(self):
        """What was removed while a worker or S3 was away goes at the next sweep, so the check for leaks waits."""

    def log(self):
        return "".join(f"{node}\n{self.cluster.log_of(node)}" for node in NODES)
