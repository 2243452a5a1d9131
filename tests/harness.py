"""Drives the real binary, for the tests and the benchmarks."""

import base64
import contextlib
import http.client
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parents[1]
BINARY = ROOT / "build/bin/roost"
IMAGES = ROOT / "build/images"

# How many times longer than usual things may take, as on KVM inside an emulated guest.
SLOWNESS = int(os.environ.get("ROOST_TEST_SLOWNESS", "1"))

HIDE_KVM = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /dev/kvm && exec "$@"', "sh"]

T = TypeVar("T")
Json = Any


def wait_for(condition: Callable[[], T], what: str, timeout: float = 120) -> T:
    deadline = time.monotonic() + timeout * SLOWNESS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.03)
    return result


def proc_text(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def proc_status(pid: int, key: str) -> str:
    return next(line.split(":")[1].strip() for line in proc_text(pid, "status").splitlines() if line.startswith(key))


def wait_for_exit(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        ready = select.select([handle], [], [], 120 * SLOWNESS)[0]
        os.close(handle)
        if not ready:
            raise TimeoutError(f"process {pid} did not end")


def processes_of(machine: str) -> list[int]:
    """Those alive on the host: in one of the machine's cgroups, or with its id among their arguments."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [
        pid
        for pid in pids
        if machine in proc_text(pid, "cgroup") + proc_text(pid, "cmdline")
        and proc_text(pid, "comm") != "roost\n"
        and proc_text(pid, "stat").rpartition(") ")[2][:1] not in ("Z", "X", "")
    ]


def main_process_of(machine: str) -> int:
    """The VMM, or the container's init."""
    return next(
        pid
        for pid in processes_of(machine)
        if proc_text(pid, "comm").startswith(("qemu", "firecracker", "init"))
        and proc_text(pid, "uid_map").split()[-1] != "65536"
    )


def output_of(events: list[Json], stream: str = "stdout") -> bytes:
    return b"".join(
        base64.b64decode(event["data"]) if "data" in event else event["text"].encode()
        for event in events
        if event["type"] == "output" and event["stream"] == stream
    )


class Process(subprocess.Popen[bytes]):
    """Is killed, and not waited for in vain, if its `with` block fails."""

    def __exit__(self, kind: Any, error: Any, trace: Any) -> None:
        if error is not None:
            self.kill()
        super().__exit__(kind, error, trace)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Json:
        return json.loads(self.body)


class Roost:
    """One home, and its server."""

    def __init__(self, home: Path, binary: Path = BINARY, backend: str = "qemu") -> None:
        self.home = home
        self.binary = binary
        self.backend = backend
        self.user: int | None = None
        self.groups: list[int] = []
        self.hides_kvm = False
        self.has_spares = False
        self.url = ""
        self.pid = 0
        self.machines: set[str] = set()
        self.env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(home),
            "ROOST_HOME": str(home),
            "ROOST_IMAGES": str(IMAGES),
            "ROOST_LISTEN": "127.0.0.1:0",
            "ROOST_DNS_SERVER": "127.0.0.1:9",  # Nothing answers there, so no outside name leads anywhere.
            "ROOST_SPARES": "0",
            "ROOST_KVM_PATIENCE": f"{6 * SLOWNESS**2}s",
        }

    @property
    def has_vms(self) -> bool:
        return self.backend != "container"

    # The CLI

    def spawn(
        self, *arguments: str | Path, env: dict[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[bytes]:
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        if self.user is not None:
            options |= {"user": self.user, "group": self.user, "extra_groups": self.groups, "cwd": "/"}
        hiding = HIDE_KVM if self.hides_kvm and "up" in arguments and Path("/dev/kvm").exists() else []
        return Process([*hiding, self.binary, *arguments], env=self.env | (env or {}), **options)

    def attempt(self, *arguments: str | Path, stdin: bytes = b"", **options: Any) -> subprocess.CompletedProcess[bytes]:
        with self.spawn(*arguments, stdin=subprocess.PIPE, **options) as process:
            out, err = process.communicate(stdin, timeout=280 * SLOWNESS)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *arguments: str | Path, **options: Any) -> str:
        result = self.attempt(*arguments, **options)
        if result.returncode != 0:
            raise AssertionError(f"roost {arguments} exited with {result.returncode}: {result.stderr.decode()}")
        return result.stdout.decode()

    def json(self, *arguments: str | Path, **options: Any) -> Json:
        return json.loads(self.run("--json", *arguments, **options))

    # The server

    def up(self, *flags: str, crash_at: str = "") -> "Roost":
        self.has_spares = "--spares" in flags
        address = self.json("up", "--detach", "--backend", self.backend, *flags, env={"ROOST_CRASH_AT": crash_at})
        self.url, self.pid = address["url"], address["pid"]
        return self

    def kill(self, number: int = signal.SIGKILL) -> None:
        os.kill(self.pid, number)
        wait_for_exit(self.pid)

    def restart(self, *flags: str, crash_at: str = "") -> None:
        self.kill(signal.SIGTERM)
        self.up(*flags, crash_at=crash_at)

    def close(self) -> None:
        """Puts everything to sleep, and checks that nothing is left behind."""
        folder = self.home / "machines"
        self.machines |= {path.name for path in folder.glob("m_*")}
        self.run("down")
        # Unlike a glob, a walk passes over those of another test that go meanwhile.
        cgroups = [name for _, names, _ in os.walk("/sys/fs/cgroup") for name in names]
        for machine in self.machines:
            if processes_of(machine) or any(machine in name for name in cgroups):
                raise AssertionError(f"{machine} left a process or a cgroup")
        backing = Path("/sys/block").glob
        wait_for(
            lambda: not any(self.is_mine(file) for file in backing("loop*/loop/backing_file")), "loop devices to go"
        )

    def is_mine(self, backing_file: Path) -> bool:
        with contextlib.suppress(OSError):
            return str(self.home / "machines") in backing_file.read_text()
        return False

    # HTTP

    @property
    def token(self) -> str:
        return (self.home / "token").read_text().strip()

    @contextlib.contextmanager
    def open(
        self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}", "Accept": "application/json"} | (headers or {})
        with contextlib.closing(
            http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120 * SLOWNESS)
        ) as connection:
            connection.request(method, "/api/v1" + path, data, {name: text for name, text in headers.items() if text})
            yield connection.getresponse()

    def request(self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None) -> Reply:
        with self.open(method, path, body, headers) as response:
            return Reply(response.status, response.headers, response.read())

    def api(self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None) -> Json:
        reply = self.request(method, path, body, headers)
        if reply.status >= 300:
            raise AssertionError(f"{method} {path}: {reply.body.decode()}")
        return reply.json

    # Machines

    def shape(self, flags: tuple[str, ...]) -> tuple[str, ...]:
        """On the one CPU of scripts/test-kvm's guest, a machine's two would mostly spin, each waiting for the other."""
        is_free = not self.has_spares and "--cpus" not in flags
        return ("--cpus", "1", *flags) if is_free and os.cpu_count() == 1 else flags

    def create(self, *flags: str) -> str:
        machine: str = self.json("machine", "create", *self.shape(flags))["id"]
        self.machines.add(machine)
        return machine

    def sh(self, machine: str, script: str, **options: Any) -> str:
        return self.run("machine", "exec", machine, "--", "sh", "-c", script, **options)

    def try_sh(self, machine: str, script: str, **options: Any) -> subprocess.CompletedProcess[bytes]:
        return self.attempt("machine", "exec", machine, "--", "bash", "-c", script, **options)

    def state(self, machine: str) -> str:
        return str(self.api("GET", f"/machines/{machine}")["state"])

    def await_state(self, machine: str, state: str) -> None:
        wait_for(lambda: self.state(machine) == state, f"{machine} to be {state}")

    def await_spare(self) -> None:
        wait_for(lambda: self.api("GET", "/server")["spares"], "a spare machine")

    def folder(self, machine: str) -> Path:
        return self.home / "machines" / machine

    # Sessions

    def start(self, task: str, *flags: str) -> tuple[str, str]:
        made = self.json("run", "--agent", "shell", "--detach", *self.shape(flags), task)
        self.machines.add(made["machine"])
        return made["id"], made["machine"]

    def events(self, session: str, after: int = 0) -> list[Json]:
        return [json.loads(line) for line in self.run("events", session, "--after", str(after)).split("\n")[:-1]]

    def await_event(self, session: str, kind: str, **fields: Json) -> Json:
        def find() -> Json:
            wanted = (fields | {"type": kind}).items()
            return next((event for event in self.events(session) if wanted <= event.items()), None)

        return wait_for(find, f"{kind} {fields}")

    def await_output(self, session: str, text: bytes) -> None:
        wait_for(lambda: text in output_of(self.events(session)), f"the output {text!r}")

    def finish(self, session: str, turn: int = 1) -> Json:
        return self.await_event(session, "turn.finished", turn=turn)


def until(name: str) -> str:
    """Shell code that waits until the test makes that file in /workspace."""
    return f"until [ -e /workspace/{name} ]; do sleep 0.1; done"
