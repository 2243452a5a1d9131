"""What E2B's API costs, beside Roost's own in the same run, on the same machine.

command: `bash -l -c 'echo hi'` through the Python SDK, against the same through Roost's commands.
file: a large file in and out through the SDK, against Roost's files, whose body is the channel's bytes as they are.
"""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from e2b import Sandbox

from harness import Roost, proc_status

COMMAND_TARGET = 10
FILE_TARGET = 0.5


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Native:
    """Roost's own API, on one connection that is kept, as the SDK keeps its own."""

    def __init__(self, roost: Roost, machine: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(roost.url).netloc, blocksize=1 << 20)
        self.headers = {"Authorization": f"Bearer {roost.token}"}
        self.path = f"/api/v1/machines/{machine}"

    def command(self) -> None:
        spec = {"argv": ["/bin/bash", "-l", "-c", "echo hi"], "directory": "/home/user"}
        self.connection.request("POST", self.path + "/commands", json.dumps(spec).encode(), self.headers)
        command = json.load(self.connection.getresponse())["id"]
        self.connection.request("GET", f"{self.path}/commands/{command}/output", headers=self.headers)
        if json.loads(self.connection.getresponse().read().splitlines()[-1])["code"] != 0:
            raise RuntimeError("the command failed")

    def upload(self, file: Path) -> None:
        with file.open("rb") as body:
            headers = self.headers | {"Content-Length": str(file.stat().st_size)}
            self.connection.request("PUT", self.path + "/files?path=/home/user/large", body, headers)
        require_size(json.load(self.connection.getresponse())["size"], file)

    def download(self, file: Path) -> None:
        self.connection.request("GET", self.path + "/files?path=/home/user/large", headers=self.headers)
        response = self.connection.getresponse()
        require_size(sum(len(piece) for piece in iter(lambda: response.read(1 << 20), b"")), file)


def require_size(size: int, file: Path) -> None:
    if size != file.stat().st_size:
        raise RuntimeError(f"{size} bytes arrived")


def measure_commands(sandbox: Sandbox, native: Native, rounds: int) -> bool:
    times = [(seconds(native.command), seconds(lambda: sandbox.commands.run("echo hi"))) for _ in range(rounds + 5)][5:]
    own, sdk = (statistics.median(column) * 1000 for column in zip(*times, strict=True))
    added: float = (sdk / own - 1) * 100
    verdict = "met" if added <= COMMAND_TARGET else "MISSED"
    print(
        f"command   Roost {own:7.1f} ms      SDK {sdk:7.1f} ms      {added:+.1f}% (target {COMMAND_TARGET}%: {verdict})"
    )
    return added <= COMMAND_TARGET


def measure_file(sandbox: Sandbox, native: Native, file: Path, rounds: int) -> bool:
    def upload() -> None:
        with file.open("rb") as body:
            sandbox.files.write("large", body)

    def download() -> None:
        require_size(sum(len(piece) for piece in sandbox.files.read("large", format="stream")), file)

    def clear() -> None:
        sandbox.commands.run("rm -f large; sync", timeout=0)

    ways: dict[str, list[tuple[float, float]]] = {"file in": [], "file out": []}
    for _ in range(rounds):
        clear()
        own = seconds(lambda: native.upload(file))
        clear()
        ways["file in"].append((own, seconds(upload)))
        sandbox.commands.run("sync", timeout=0)
        ways["file out"].append((seconds(lambda: native.download(file)), seconds(download)))
    met = True
    for way, times in ways.items():
        own, sdk = (file.stat().st_size / 2**20 / statistics.median(column) for column in zip(*times, strict=True))
        verdict = "met" if sdk / own >= FILE_TARGET else "MISSED"
        met = met and sdk / own >= FILE_TARGET
        print(f"{way:9} Roost {own:7.0f} MiB/s   SDK {sdk:7.0f} MiB/s   ", end="")
        print(f"{sdk / own:.2f}x (target {FILE_TARGET}x: {verdict})")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="qemu", choices=["qemu", "container"])
    parser.add_argument("--commands", type=int, default=100)
    parser.add_argument("--transfers", type=int, default=3)
    parser.add_argument("--mib", type=int, default=1024)
    arguments = parser.parse_args()

    with (
        tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder,
        contextlib.closing(Roost(Path(folder) / "home", backend=arguments.backend)) as roost,
    ):
        variables = roost.up().json("token", "create", "--e2b")
        os.environ.clear()
        os.environ.update(variables)
        sandbox = Sandbox.create(timeout=3600)
        native = Native(roost, "m_" + sandbox.sandbox_id[1:])
        print(f"{roost.json('doctor')['isolation']}, 2 CPUs and 1 GiB\n")
        met = measure_commands(sandbox, native, arguments.commands)

        file = Path(folder) / "large"
        with file.open("wb") as output:
            for _ in range(arguments.mib):
                output.write(os.urandom(1 << 20))
        before = proc_status(roost.pid, "VmHWM")
        met = measure_file(sandbox, native, file, arguments.transfers) and met
        print(
            f"\nThe server's peak memory: {before} before the transfers, and {proc_status(roost.pid, 'VmHWM')} after."
        )
        sandbox.kill()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
