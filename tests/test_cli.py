"""Starting, finding and checking a server."""

import contextlib
import select
import signal
import socket
import sqlite3
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from harness import processes_of
from terminal import Terminal


def test_json_goes_before_or_after_and_an_empty_list_is_no_error(quick):
    for arguments in (["--json", "ls"], ["ls", "--json"], ["machine", "--json", "ls"], ["volume", "ls", "--json"]):
        assert quick.run(*arguments) == '{"items":[],"next":null}\n'
    assert quick.json("image", "ls")["items"][0]["name"] == "default"


def test_without_a_server_a_command_says_what_to_do(make_home):
    result = make_home().attempt("ls")
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"up --detach` starts one" in result.stderr


def test_a_second_server_is_refused_for_the_home_or_the_port(quick, make_home):
    assert b"already running" in quick.attempt("up", "--detach").stderr
    assert b"Address already in use" in make_home().attempt("up", "--listen", urlsplit(quick.url).netloc).stderr


def test_several_first_runs_at_once_start_one_server(make_home):
    roost = make_home()
    roost.env["ROOST_BACKEND"] = "container"
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: roost.run("run", "--agent", "shell", f"echo {n}"), "abc")) == [
            "a\n",
            "b\n",
            "c\n",
        ]


def test_a_server_in_the_foreground_puts_machines_to_sleep_at_ctrl_c(make_home):
    roost = make_home()
    with roost.spawn("up", stderr=subprocess.DEVNULL) as server:
        assert b"http://127.0.0.1:" in server.stdout.readline()
        machine = roost.create()
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0
    assert not processes_of(machine)
    assert roost.up().state(machine) == "paused"


def test_an_unknown_setting_is_named(make_home):
    roost = make_home()
    roost.home.mkdir()
    (roost.home / "roost.toml").write_text('idle_puase = "5s"\n')
    assert b"line 1: unknown key 'idle_puase'" in roost.attempt("up", "--detach").stderr
    assert roost.attempt("doctor").returncode == 1
    (roost.home / "roost.toml").write_text('agent = "shell"\nbackend = "container"\n')
    assert roost.run("run", "echo hi") == "hi\n"


def test_a_database_from_a_newer_roost_is_refused_untouched(quick):
    quick.run("down")
    with contextlib.closing(sqlite3.connect(quick.home / "roost.db")) as database, database:
        database.execute("UPDATE schema_versions SET version = 999 WHERE folder = 'session'")
    before = (quick.home / "roost.db").read_bytes()
    assert b"a newer Roost" in quick.attempt("up", "--detach").stderr
    assert (quick.home / "roost.db").read_bytes() == before


def test_state_files_are_private(roost):
    session, machine = roost.start("seq 100000")
    roost.finish(session)
    roost.run("machine", "pause", machine)
    roost.create()
    # What runc and the jailer make for themselves is behind a closed folder of the machine's.
    paths = [path for path in [roost.home, *roost.home.rglob("*")] if not {"runc", "jail"} & set(path.parent.parts)]
    # Borrowed RAM is a link to the template's, which is nobody's.
    assert [path for path in paths if path.lstat().st_mode & 0o077 and path.name != "ram.borrowed"] == []


def test_doctor_says_which_isolation_is_in_force_and_why(home):
    before = home.json("doctor")
    assert (before["ok"], before["server"], before["capabilities"]["own_kernel"]) == (True, None, True)
    assert "KVM" in before["reason"]
    report = home.up().json("doctor")
    assert (report["backend"], report["server"]["pid"]) == (home.backend, home.pid)
    assert report["capabilities"]["own_kernel"] == (report["isolation"] != "container") == home.has_vms
    assert report["reason"] in home.run("doctor")


def without_kvm(roost, *arguments):
    return ["bwrap", "--bind", "/", "/", "--dev", "/dev", roost.binary, *arguments]


@pytest.mark.parametrize(("answer", "isolation"), [("", "emulation"), ("what\n2", "container")])
def test_without_kvm_a_first_run_at_a_terminal_asks_once(make_home, answer, isolation):
    roost = make_home()
    for first in (True, False):
        with Terminal() as terminal:
            with subprocess.Popen(without_kvm(roost, "up", "--detach"), env=roost.env, **terminal.as_controlling()):
                if first:
                    terminal.expect("Choose 1 or 2")
                    terminal.type(answer + "\n")
                terminal.expect("Roost is up")
            assert ("weaker boundary" in terminal.screen) == first
        assert roost.json("doctor")["isolation"] == isolation
        roost.run("down")


def test_without_kvm_or_a_terminal_it_uses_the_vm_and_says_so(make_home):
    roost = make_home()
    result = subprocess.run(without_kvm(roost, "up", "--detach"), env=roost.env, capture_output=True, input=b"2\n")
    assert b"emulated" in result.stderr
    assert roost.json("doctor")["isolation"] == "emulation"
    assert not (roost.home / "roost.toml").exists()


@contextlib.contextmanager
def tls_proxy(folder, url):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def relay(plain):
        with (
            contextlib.suppress(OSError),
            context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server,
        ):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}", certificate
        listener.shutdown(socket.SHUT_RDWR)


def test_the_cli_drives_a_remote_server_over_verified_tls(quick, make_home, folder):
    laptop = make_home()
    (folder / "files").mkdir()
    (folder / "files/note").write_text("x" * 1_000_000)
    with tls_proxy(folder, quick.url) as (url, certificate):
        assert b"needs ROOST_TOKEN" in laptop.attempt("ls", env={"ROOST_URL": url}).stderr
        env = {"ROOST_URL": url, "ROOST_TOKEN": quick.json("token", "create")["token"]}
        assert b"certificate is not trusted" in laptop.attempt("ls", env=env).stderr
        env["SSL_CERT_FILE"] = str(certificate)
        assert laptop.run("run", "--agent", "shell", "--copy", folder / "files", "cat note", env=env) == "x" * 1_000_000
    assert not laptop.home.exists()
