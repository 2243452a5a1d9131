"""Starts and ends the fleet. All that is known of it is in its folder, so another process can end it."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from cluster import nomad
from cluster.network import ADDRESSES, HUB, NODES, Network
from harness import BINARY, IMAGES, ROOT, Json, Roost, proc_text, wait_for, wait_for_exit

SERVERS, WORKERS = NODES[:2], NODES[2:]
NOBODY = 65534
BUCKET = "fleet"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((ADDRESSES[HUB], port)) == 0


def is_removed(cgroup: str) -> bool:
    with contextlib.suppress(OSError):
        os.rmdir(cgroup)
    return not os.path.exists(cgroup)


class Cluster:
    """Call its methods from inside its network, but for start(), start_engines() and remove()."""

    def __init__(self, folder: Path, binary: Path = BINARY) -> None:
        self.folder, self.binary = folder, binary
        self.network = Network(folder.name)
        self.postgres = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.database = f"postgresql://roost@{ADDRESSES[HUB]}/postgres"
        self.children: dict[str, subprocess.Popen[bytes]] = {}

    # The engines

    def spawn(self, name: str, node: str, command: list[str | Path], env: dict[str, str] | None = None) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.children[name] = child = subprocess.Popen(
                [*self.network.command(node), *command],
                env={"PATH": PATH, "HOME": str(self.folder)} | (env or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.folder / f"{name}.pid").write_text(str(child.pid))

    def stop(self, name: str, number: int = signal.SIGKILL) -> None:
        pid = int((self.folder / f"{name}.pid").read_text())
        os.kill(pid, number)
        wait_for_exit(pid)
        if child := self.children.pop(name, None):
            child.wait()

    def start_postgres(self) -> None:
        data = self.folder / "postgres"
        as_nobody: list[str | Path] = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        if not data.exists():
            data.mkdir()
            os.chown(data, NOBODY, NOBODY)
            options = ["--no-sync", "--auth=trust", "--username=roost", "--encoding=UTF8", f"--pgdata={data}"]
            subprocess.run([*as_nobody, self.postgres / "initdb", *options], check=True, capture_output=True, cwd=data)
            (data / "pg_hba.conf").write_text("host all roost 10.77.0.0/24 trust\n")
        self.spawn(
            "postgres", HUB, [*as_nobody, self.postgres / "postgres", "-D", data, "-k", "", "-h", ADDRESSES[HUB]]
        )
        ready: list[str | Path] = [self.postgres / "pg_isready", "--quiet", "-d", self.database]
        wait_for(lambda: subprocess.run(ready, env={}, check=False).returncode == 0, "PostgreSQL")

    def sql(self, statement: str) -> str:
        command: list[str | Path] = [self.postgres / "psql", "-XAt", "-d", self.database, "-c", statement]
        return subprocess.check_output(command, env={}, text=True).strip()

    def start_minio(self) -> None:
        (self.folder / "minio" / BUCKET).mkdir(parents=True, exist_ok=True)
        env = {"MINIO_ROOT_USER": "fleet", "MINIO_ROOT_PASSWORD": self.secret("s3")}
        env |= {name: "off" for name in ("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE")}
        address = f"--address={ADDRESSES[HUB]}:9000"
        self.spawn("minio", HUB, [ROOT / "build/minio/bin/minio", "server", address, self.folder / "minio"], env)
        wait_for(lambda: is_listening(9000), "MinIO")

    def secret(self, name: str) -> str:
        file = self.folder / f"{name}.key"
        if not file.exists():
            file.touch(0o600)
            file.write_text(secrets.token_hex(32))
        return file.read_text()

    def nomad(self, *arguments: str | Path, check: bool = True, stdin: str = "") -> str:
        env = {"NOMAD_ADDR": nomad.URL}
        done = subprocess.run([nomad.PROGRAM, *arguments], env=env, input=stdin, capture_output=True, text=True)
        if check and done.returncode != 0:
            raise RuntimeError(f"nomad {arguments}: {done.stdout}{done.stderr}")
        return done.stdout

    def nomad_nodes(self) -> dict[str, Json]:
        return {one["Name"]: one for one in json.loads(self.nomad("node", "status", "-json", check=False) or "[]")}

    def start_nomad(self, node: str) -> None:
        (self.folder / node).mkdir()
        self.spawn(f"nomad-{node}", node, nomad.agent_command(node, self.folder / node))

    def start_engines(self) -> None:
        self.folder.chmod(0o755)
        self.network.make()
        self.start_nomad(HUB)
        with self.network.inside():
            self.start_postgres()
            self.start_minio()
            # A client that comes before the server is ready waits half a minute for its next try.
            wait_for(lambda: "initialized keyring" in (self.folder / f"nomad-{HUB}.log").read_text(), "Nomad's server")
            for node in NODES:
                self.start_nomad(node)
                self.seed_images(node)
            wait_for(lambda: [one["Status"] for one in self.nomad_nodes().values()] == ["ready"] * 4, "Nomad's clients")

    # Roost

    def start(self, backend: str = "qemu", **settings: str) -> None:
        """`settings` are for both roles, but for those that begin with worker_."""
        self.start_engines()
        with self.network.inside():
            self.run_jobs(backend, settings)
            wait_for(lambda: all((self.home_of(node) / "token").exists() for node in SERVERS), "the servers")
            self.await_workers()

    def seed_images(self, node: str) -> None:
        """Each node has a store of its own, with what a package would bring."""
        images = self.home_of(node) / "images"
        for name, keys in (("default.image.json", ["root"]), ("kernel.json", ["vmlinux", "modules"])):
            described = json.loads((IMAGES / "names" / name).read_text())
            for file in (f"names/{name}", *(f"blobs/{described[key]['sha256']}" for key in keys)):
                (images / file).parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "--preserve=mode", "--reflink=auto", IMAGES / file, images / file], check=True)

    def run_jobs(self, backend: str, settings: dict[str, str]) -> None:
        common = {
            "backend": backend,
            "database": self.database,
            "fleet_key": self.secret("fleet"),
            "object_store": f"s3://{BUCKET}/roost",
            "s3_endpoint": f"http://{ADDRESSES[HUB]}:9000",
            "s3_key_id": "fleet",
            "s3_secret_key": self.secret("s3"),
            "ram_limit": "4G",
        } | {key: value for key, value in settings.items() if not key.startswith("worker_")}
        own = {key.removeprefix("worker_"): value for key, value in settings.items() if key.startswith("worker_")}
        for job, items in (("servers", common | {"secret_key": self.secret("servers")}), ("workers", common | own)):
            self.nomad("var", "put", "-in=json", f"nomad/jobs/roost-{job}", "-", stdin=json.dumps({"Items": items}))
            variables = [f"-var=roost={self.binary}", f"-var=home={self.folder}/${{node.unique.name}}/home"]
            self.nomad("job", "run", "-detach", *variables, ROOT / f"deploy/nomad/{job}.nomad.hcl")
        wait_for(lambda: self.sql("SELECT to_regclass('fleet_leases')"), "a server to make its tables")

    def home_of(self, node: str) -> Path:
        return self.folder / node / "home"

    def client(self, server: str = SERVERS[0]) -> Roost:
        roost = Roost(self.home_of(server), self.binary)
        roost.url = f"http://{ADDRESSES[server]}:7420"
        roost.env |= {"ROOST_URL": roost.url, "ROOST_TOKEN": roost.token}
        return roost

    def leader(self) -> str | None:
        address = self.sql("SELECT address FROM fleet_leases WHERE name = '(leader)' AND expires_at > now()")
        return next((node for node in SERVERS if address.startswith(ADDRESSES[node] + ":")), None)

    def workers(self) -> dict[str, Json]:
        listed = self.client(self.leader() or SERVERS[0]).attempt("--json", "worker", "ls")
        return {one["name"]: one for one in json.loads(listed.stdout)["items"]} if listed.returncode == 0 else {}

    def await_workers(self) -> None:
        wait_for(lambda: [one["state"] for one in self.workers().values()] == ["ready"] * 2, "both workers")

    def processes(self, node: str) -> list[int]:
        """All that have a file of that node's open, or are in its network. Only what this started can be either."""
        path = self.network.path_of(node)
        marks = {f"net:[{path.stat().st_ino}]"} if path.exists() else set()
        found = []
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()):
            with contextlib.suppress(OSError):
                links = [os.readlink(f"/proc/{pid}/{link}") for link in ("ns/net", "fd/1")]
                if links[0] in marks or links[1].startswith(f"{self.home_of(node)}/"):
                    found.append(pid)
        return found

    def pid_of(self, node: str, command: str = "up") -> int | None:
        wanted = f"{self.binary}\0{command}\0"
        return next((pid for pid in self.processes(node) if proc_text(pid, "cmdline").startswith(wanted)), None)

    def log_of(self, node: str) -> str:
        files = [*(self.folder / node).glob("data/alloc/*/alloc/logs/roost.stderr.*")]
        files += self.home_of(node).glob("watchdog-*/console.log")
        return "".join(file.read_text(errors="replace") for file in files if file.is_file())

    def remove(self) -> None:
        for name, number in (("postgres", signal.SIGQUIT), *((f"nomad-{node}", signal.SIGKILL) for node in ADDRESSES)):
            file = self.folder / f"{name}.pid"
            if file.exists() and int(file.read_text()) in self.processes(name.partition("-")[2] or HUB):
                self.stop(name, number)
        for state in self.folder.glob("*/home/machines/m_*/runc/state/*"):
            subprocess.run(["runc", "--root", state.parent, "delete", "--force", state.name], check=False)
        for node in ADDRESSES:
            while pids := self.processes(node):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        for child in self.children.values():
            child.wait()
        self.remove_traces()
        self.network.remove()
        shutil.rmtree(self.folder)

    def remove_traces(self) -> None:
        for mount in sorted(
            (line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()), reverse=True
        ):
            if mount.startswith(f"{self.folder}/"):
                subprocess.run(["umount", mount], check=True)
        names = [
            path.name
            for pattern in ("data/alloc/*", "home/machines/m_*", "home/watchdog-*")
            for path in self.folder.glob(f"*/{pattern}")
        ]
        for path, _, _ in os.walk("/sys/fs/cgroup", topdown=False):
            if any(name in path for name in names):
                wait_for(functools.partial(is_removed, path), f"the cgroup {path} to empty")
            elif "/nomad" in path:
                # Another cluster may be using it.
                with contextlib.suppress(OSError):
                    os.rmdir(path)
