"""All that a run starts: a small disk, an S3 server, a proxy that plays the internet, and Roost."""

import contextlib
import os
import re
import subprocess

from chaos.checker import Checker
from chaos.clients import RAM_MIB
from chaos.faults import Faults
from harness import Roost
from minio import USER, Minio
from online import SECRET
from outside import WebServer, say_hello


class World(contextlib.ExitStack):
    Faults, Checker = Faults, Checker

    def __init__(self, folder, binary, backend, sessions):
        super().__init__()
        self.folder, self.disk, self.sessions = folder, folder / "disk", sessions
        self.roost = Roost(self.disk / "home", binary, backend)

    def start(self):
        # Two more for the visitor's machine and the spare.
        machines = self.sessions + 2
        self.disk.mkdir()
        size = f"{1024 + 3 * RAM_MIB * machines}M"
        for command in (
            ["/usr/sbin/mke2fs", "-q", "-t", "ext4", "-m", "0", self.folder / "disk.img", size],
            ["mount", "-o", "loop", self.folder / "disk.img", self.disk],
        ):
            subprocess.run(command, check=True, capture_output=True)
        self.callback(subprocess.run, ["umount", "--recursive", self.disk], check=True)

        self.minio = self.enter_context(contextlib.closing(Minio(self.folder)))
        self.minio.client().create_bucket(Bucket="chaos")
        self.internet = self.enter_context(contextlib.closing(WebServer(say_hello)))
        self.roost.env |= {
            "ROOST_OBJECT_STORE": "s3://chaos/roost",
            "ROOST_S3_ENDPOINT": self.minio.url,
            "ROOST_S3_KEY_ID": USER,
            "ROOST_S3_SECRET_KEY": SECRET,
            "ROOST_PROXY": f"http://{self.internet.address}",
            "ROOST_IDLE_PAUSE": "1s",
            "ROOST_IDLE_STOP": "10s",
            "ROOST_RAM_LIMIT": f"{RAM_MIB * machines}M",
            "ROOST_SPARES": "1",
        }
        self.callback(self.roost.run, "down")
        self.callback(self.free_disk)
        self.roost.up()

    def fill_disk(self):
        with (self.disk / "filler").open("ab") as file:
            size = 1 << 30
            while size >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size)
                except OSError:
                    size //= 4

    def free_disk(self):
        (self.disk / "filler").unlink(missing_ok=True)

    def urls(self):
        return [self.roost.url]

    def go_down(self):
        self.roost.run("down")
        self.roost.machines |= set(re.findall(r"\bm_[0-9a-z]{12}\b", self.log()))

    def log(self):
        return (self.roost.home / "server.log").read_text(errors="replace")

    def hosts_reached(self):
        return [seen.headers["Host"] for seen in self.internet.seen]
