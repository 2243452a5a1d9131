"""Debian's PostgreSQL, on a Unix socket alone."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

from harness import wait_for

NOBODY = 65534


class Postgres:
    def __init__(self):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder = Path(tempfile.mkdtemp(prefix="roost-test-postgres-"))
        self.folder.chmod(0o755)
        # It refuses to run as root.
        os.chown(self.folder, NOBODY, NOBODY)
        self.options = {"user": NOBODY, "group": NOBODY, "cwd": self.folder, "env": {"PGDATA": "data"}}
        initdb = [self.programs / "initdb", "--no-sync", "--auth=trust", "--username=roost", "--encoding=UTF8"]
        subprocess.run(initdb, check=True, capture_output=True, **self.options)
        self.start()

    def start(self):
        command = [self.programs / "postgres", "-k", self.folder, "-h", "", "-F"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.options)
        wait_for(lambda: self.run("pg_isready", self.url_of("postgres")).returncode == 0, "PostgreSQL to start")

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url_of(self, name):
        return f"postgresql://roost@/{name}?host={self.folder}"

    def run(self, program, url, *arguments):
        return subprocess.run([self.programs / program, "-d", url, *arguments], capture_output=True, text=True, env={})

    def make_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.run("psql", self.url_of("postgres"), "-c", f"CREATE DATABASE {name}").check_returncode()
        return self.url_of(name)
