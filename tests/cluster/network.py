"""A namespace for each node, and a hub whose bridge joins them. None has a way to this host's own network."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

HUB = "hub"
ADDRESSES = {HUB: "10.77.0.1", "s1": "10.77.0.11", "s2": "10.77.0.12", "w1": "10.77.0.21", "w2": "10.77.0.22"}
NODES = [name for name in ADDRESSES if name != HUB]
CLONE_NEWNET = 0x40000000


def ip(*arguments: str) -> None:
    subprocess.run(["/usr/sbin/ip", *arguments], check=True)


def enter(namespace: Path) -> None:
    with namespace.open() as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


class Network:
    def __init__(self, name: str) -> None:
        self.names = {node: f"{name}-{node}" for node in ADDRESSES}

    def path_of(self, node: str) -> Path:
        return Path("/run/netns", self.names[node])

    def make(self) -> None:
        for name in self.names.values():
            ip("netns", "add", name)
            ip("-n", name, "link", "set", "lo", "up")
        hub = self.names[HUB]
        # With no address of its own it would borrow a port's, and lose it when that port is cut.
        ip("-n", hub, "link", "add", "eth0", "address", "02:00:00:00:00:01", "type", "bridge")
        for node in NODES:
            ip("-n", hub, "link", "add", node, "type", "veth", "peer", "eth0", "netns", self.names[node])
            ip("-n", hub, "link", "set", node, "master", "eth0", "up")
        for node, name in self.names.items():
            ip("-n", name, "address", "add", f"{ADDRESSES[node]}/24", "dev", "eth0")
            ip("-n", name, "link", "set", "eth0", "up")

    def remove(self) -> None:
        for node, name in self.names.items():
            if self.path_of(node).exists():
                ip("netns", "delete", name)

    def cut(self, node: str) -> None:
        """Its link stays up, so it learns of this only by silence."""
        ip("-n", self.names[HUB], "link", "set", node, "nomaster")

    def cut_from(self, node: str, others: list[str]) -> None:
        for other in others:
            ip("-n", self.names[node], "route", "add", "blackhole", ADDRESSES[other])

    def heal(self, node: str) -> None:
        ip("-n", self.names[node], "route", "flush", "type", "blackhole")
        ip("-n", self.names[HUB], "link", "set", node, "master", "eth0")

    def command(self, node: str) -> list[str]:
        return ["/usr/bin/nsenter", f"--net={self.path_of(node)}"]

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """This thread is in the hub meanwhile, and so are the threads and processes that it starts."""
        with Path("/proc/thread-self/ns/net").open() as former:
            enter(self.path_of(HUB))
            try:
                yield
            finally:
                enter(Path(f"/proc/{os.getpid()}/fd/{former.fileno()}"))
