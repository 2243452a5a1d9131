"""Intercepted HTTPS through the gateway, beside a direct connection and mitmproxy in the same run.

The server is nginx on loopback, and the client is curl on every path: in a container for Roost, and on the host for the
other two. Roost swaps a stand-in and searches each reply for the secret; mitmproxy only streams.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import ROOT, Process, Roost, proc_status, wait_for
from outside import Certificate

TARGET = 3
MIB = 1 << 20
LARGE, HUGE, REQUESTS, CONNECTIONS = 1024 * MIB, 5 * 1024 * MIB, 5000, 8
CURL = 'curl -sSf --http1.1 --no-progress-meter -H "Authorization: Bearer $TOKEN"'

# Runs a shell script in which $URL is the server.
Client = Callable[[str], object]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def listening(port: int, *command: str | Path) -> Iterator[None]:
    def answers() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Process(command, env={"PATH": "/usr/sbin:/usr/bin"}, stdout=subprocess.DEVNULL) as process:
        wait_for(answers, f"{command[0]} to listen")
        yield
        process.terminate()


def nginx(folder: Path, certificate: Certificate, port: int) -> contextlib.AbstractContextManager[None]:
    """The files that are timed are random bytes, which stay in the page cache. The one for memory is a hole."""
    (folder / "small").write_bytes(os.urandom(1024))
    with (folder / "large").open("wb") as large, (folder / "huge").open("wb") as huge:
        large.writelines([os.urandom(MIB)] * (LARGE // MIB))
        os.fsync(large)
        huge.truncate(HUGE)
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{ access_log off; keepalive_requests 1000000; output_buffers 2 128k; {temporary} server {{
            listen 127.0.0.1:{port} ssl; root {folder}; ssl_protocols TLSv1.3;
            ssl_certificate {certificate.chain}; ssl_certificate_key {certificate.chain}; }} }}""")
    return listening(port, ROOT / "build/nginx/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf")


def mitmproxy(folder: Path, certificate: Certificate, port: int) -> contextlib.AbstractContextManager[None]:
    settings = [
        f"confdir={folder}",
        f"ssl_verify_upstream_trusted_ca={certificate.authority}",
        "stream_large_bodies=1m",
    ]
    options = [word for setting in settings for word in ("--set", setting)]
    return listening(port, "mitmdump", "--quiet", "--listen-host", "127.0.0.1", "--listen-port", str(port), *options)


def on_host(**variables: str) -> Client:
    env = {"PATH": "/usr/bin", "TOKEN": "a token"} | variables
    return lambda script: subprocess.run(["sh", "-ec", script], env=env, check=True)


def seconds(client: Client, script: str) -> float:
    start = time.perf_counter()
    client(script)
    return time.perf_counter() - start


def host_cpu_seconds() -> float:
    """All that any process has used, the kernel's share too."""
    user, nice, system, _, _, interrupts, soft_interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def measure(client: Client) -> tuple[float, float, float]:
    """MiB a second, requests a second, and the whole host's CPU seconds for the download."""
    before = host_cpu_seconds()
    speed = LARGE / MIB / seconds(client, f"{CURL} $URL/large >/dev/null")
    cpu = host_cpu_seconds() - before
    many = f'{CURL} --parallel --parallel-max {CONNECTIONS} "$URL/small?[1-{REQUESTS}]" >/dev/null'
    return speed, REQUESTS / seconds(client, many), cpu


def memory_during_download(roost: Roost, machine: str) -> list[float]:
    """The server's resident MiB, ten times a second."""
    samples = []
    script = f"{CURL} https://api.test/huge >/dev/null"
    with roost.spawn("machine", "exec", machine, "--", "sh", "-c", script) as process:
        while process.poll() is None:
            samples.append(int(proc_status(roost.pid, "VmRSS").split()[0]) / 1024)
            time.sleep(0.1)
    if process.returncode != 0:
        raise RuntimeError("the download failed")
    return samples


def run(folder: Path, rounds: int) -> tuple[dict[str, list[float]], list[float]]:
    certificate, server, proxy = Certificate.make(folder), free_port(), free_port()
    roost = Roost(folder / "home", backend="container").up("--extra-ca", str(certificate.authority))
    with contextlib.closing(roost), nginx(folder, certificate, server), mitmproxy(folder, certificate, proxy):
        roost.run("egress", "allow", "api.test", "--to", f"127.0.0.1:{server}")
        roost.run("secret", "set", "TOKEN", "--host", "api.test", stdin=b"sk-0123456789abcdefghijklmnopqrstuvwxyz")
        machine, url = roost.create(), f"https://127.0.0.1:{server}"
        clients: dict[str, Client] = {
            "direct": on_host(URL=url, CURL_CA_BUNDLE=str(certificate.authority)),
            "mitmproxy": on_host(
                URL=url, CURL_CA_BUNDLE=f"{folder}/mitmproxy-ca-cert.pem", https_proxy=f"http://127.0.0.1:{proxy}"
            ),
            "Roost": lambda script: roost.sh(
                machine, "export URL=https://api.test CURL_CA_BUNDLE=/etc/roost/authorities.pem; " + script
            ),
        }
        # Each once in every round, so that a host that gets busier slows them all alike.
        results = [{name: measure(client) for name, client in clients.items()} for _ in range(rounds)]
        medians = {
            name: [statistics.median(one[name][kind] for one in results) for kind in range(3)] for name in clients
        }
        return medians, memory_during_download(roost, machine)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder:
        medians, memory = run(Path(folder), arguments.rounds)

    ratios = [medians["Roost"][kind] / medians["mitmproxy"][kind] for kind in range(2)]
    is_flat = max(memory) - memory[0] < 8
    met = is_flat and min(ratios) >= TARGET
    if arguments.json:
        columns = ("mib_per_second", "requests_per_second", "cpu_seconds_per_gib")
        report = {name: dict(zip(columns, figures, strict=True)) for name, figures in medians.items()}
        print(json.dumps(report | {"ratios": ratios, "memory_mib": [memory[0], max(memory)], "targets_met": met}))
        return 0 if met else 1
    print(f"Medians of {arguments.rounds} rounds\n\n{'':10} {'MiB/s':>8} {'requests/s':>11} {'CPU s/GiB':>10}")
    for name, (speed, rate, cpu) in medians.items():
        print(f"{name:10} {speed:8.0f} {rate:11.0f} {cpu:10.1f}")
    verdict = "met" if min(ratios) >= TARGET else "MISSED"
    print(f"\nAgainst mitmproxy: {ratios[0]:.1f}x and {ratios[1]:.1f}x (target {TARGET}x: {verdict})")
    print(f"Over a download of 5 GiB, the server began with {memory[0]:.1f} MiB, and its peak was {max(memory):.1f}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
