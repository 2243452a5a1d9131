"""Two servers and two workers under a real Nomad, with PostgreSQL and MinIO."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from cluster.cluster import SERVERS, WORKERS, Cluster
from cluster.network import ADDRESSES, NODES
from harness import output_of, proc_text, until, wait_for
from online import SECRET
from team import add_person, volume_of
from vaults import read, write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
SMALL = ("--ram", "256M", "--cpus", "1")


@pytest.fixture(scope="module")
def cluster(request):
    made = Cluster(
        Path(tempfile.mkdtemp(prefix="roost-test-", dir="/var/tmp")), request.config.getoption("--roost").resolve()
    )
    try:
        made.start("qemu", lease_time="8s", worker_lease_time="15s", ram_limit="1G", approval_hold="0")
        yield made
        assert not re.search("Sanitizer|runtime error|background task failed", "".join(map(made.log_of, NODES)))
    finally:
        made.remove()


@pytest.fixture
def fleet(cluster):
    with cluster.network.inside():
        cluster.await_workers()
        try:
            yield cluster
        finally:
            print(*(f"{node}\n{cluster.log_of(node)[-4000:]}" for node in NODES), sep="\n")
        for node in NODES:
            cluster.network.heal(node)
        cluster.await_workers()
        roost = follower(cluster)
        for one in roost.json("ls")["items"]:
            roost.run("rm", one["id"])
        for one in roost.json("machine", "ls")["items"]:
            roost.run("machine", "rm", one["id"])
        wait_for(lambda: not list(cluster.folder.glob("*/home/*/[mc]*_*")), "all folders to go")
        wait_for(lambda: cluster.sql("SELECT COUNT(*) FROM archives") == "0", "all archives to go")


def other(node):
    return next(one for one in (SERVERS if node in SERVERS else WORKERS) if one != node)


def follower(fleet):
    return fleet.client(other(wait_for(fleet.leader, "a leader")))


def change_leader(fleet):
    """Gives the former one, once it is back."""
    former = fleet.leader()
    os.kill(pid := fleet.pid_of(former), signal.SIGTERM)
    wait_for(lambda: fleet.leader() == other(former), "the other to lead")
    wait_for(lambda: fleet.pid_of(former) not in (None, pid), "Nomad to restart it")
    wait_for(lambda: fleet.client(former).attempt("worker", "ls").returncode == 0, "it to answer")
    fleet.await_workers()
    return former


def info(roost, machine):
    return roost.api("GET", f"/machines/{machine}")


def vmms(fleet, machine):
    """The workers on which it has a process."""
    return {
        node
        for node in WORKERS
        for pid in fleet.processes(node)
        if machine in proc_text(pid, "cmdline") and proc_text(pid, "comm").startswith("qemu")
    }


def sleep_and_copy(roost, machine):
    roost.run("machine", "pause", machine)
    return wait_for(lambda: (copy := info(roost, machine)["copy"]) and copy["is_current"] and copy, "its copy")


@contextlib.contextmanager
def never_twice(fleet, machine):
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.02):
            seen.add(frozenset(vmms(fleet, machine)))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert seen - {frozenset()} == {frozenset([node]) for node in WORKERS}


@pytest.mark.parametrize("by", ["roost", "nomad"])
def test_a_session_goes_on_with_its_files_and_its_command_when_its_worker_is_drained(fleet, by):
    roost = follower(fleet)
    session, machine = roost.start(f"echo kept > note; echo ready; {until('go')}; cat note", *SMALL)
    roost.await_output(session, b"ready")
    first = info(roost, machine)["worker"]
    node = fleet.nomad_nodes()[first]["ID"]
    with never_twice(fleet, machine):
        roost.run("worker", "drain", first) if by == "roost" else fleet.nomad("node", "drain", "-enable", "-yes", node)
        roost.sh(machine, "touch go")
        assert roost.finish(session)["status"] == "completed"
    assert (info(roost, machine)["worker"], output_of(roost.events(session))) == (other(first), b"ready\nkept\n")
    wait_for(lambda: not (fleet.home_of(first) / "machines" / machine).exists(), "its old folder to go")
    roost.run("worker", "resume", first) if by == "roost" else fleet.nomad("node", "eligibility", "-enable", node)


def test_a_drain_keeps_what_git_ignores_in_a_stopped_machines_memory_and_outlasts_a_restart(fleet):
    roost = follower(fleet)
    machine = roost.create(*SMALL)
    roost.sh(machine, "cd /memory; echo '*.db' > .gitignore; echo kept > ignored.db")
    first = roost.json("machine", "stop", machine)["worker"]
    roost.run("worker", "drain", first)
    assert roost.sh(machine, "cat /memory/ignored.db") == "kept\n"

    os.kill(pid := fleet.pid_of(first), signal.SIGINT)
    wait_for(lambda: fleet.pid_of(first) not in (None, pid), "Nomad to restart it")
    wait_for(lambda: fleet.workers().get(first, {}).get("state") == "draining", "it to answer")
    assert (
        f'roost_worker_state{{state="draining",worker="{first}"}} 1' in roost.request("GET", "/metrics").body.decode()
    )
    roost.run("worker", "resume", first)


def test_kept_work_outlasts_its_leader_and_what_is_erased_of_it_stays_erased(fleet, folder):
    robin = add_person(follower(fleet), "robin")
    robin.run("secret", "set", "TOKEN", "--host", "api.test", stdin=SECRET.encode())
    refused, broken = robin.create(*SMALL), robin.create(*SMALL)
    robin.try_sh(refused, f"echo {SECRET} of Ann > /memory/knowledge/key.md; memory sync")
    robin.sh(broken, "echo precious > /memory/knowledge/a.md; rm -rf /memory/.git")
    for machine in (refused, broken):
        robin.run("machine", "rm", machine)
    stored = fleet.folder / "minio"
    assert not any(b"of Ann" in file.read_bytes() for file in stored.glob("**/kept/**/*") if file.is_file())

    former = change_leader(fleet)
    kept = {one["id"]: one for one in robin.json("memory", "kept")["items"]}
    assert set(kept) == {refused, broken}
    assert kept[refused]["files"] == ["knowledge/key.md"]
    shown = subprocess.check_output(["/sbin/debugfs", "-R", "cat clone/knowledge/a.md", kept[broken]["disk"]])
    assert shown == b"precious\n"
    wait_for(lambda: not list(fleet.home_of(former).glob("memory/*")), "the former leader's copy to go")
    robin.run("memory", "forget", "--yes", "--text", "Ann")
    robin.run("memory", "kept", broken, "--rm")

    damaged = robin.create(*SMALL)
    robin.try_sh(damaged, f"echo {SECRET} > /memory/knowledge/key.md; memory sync")
    robin.run("machine", "rm", damaged)
    [chunks] = stored.glob(f"**/kept/*/{damaged}/files")
    shutil.rmtree(chunks)

    change_leader(fleet)
    assert f"roost memory kept {damaged} --rm" in robin.attempt("memory", "kept").stderr.decode()
    robin.run("memory", "kept", damaged, "--rm")
    robin.run("memory", "kept", refused, folder / "kept")
    assert (folder / "kept/knowledge/key.md").read_text() == f"{SECRET} of [forgotten]\n"
    assert [one["id"] for one in robin.json("memory", "kept")["items"]] == [refused]
    patterns = [f"minio/*/roost/kept/{robin.id}/**/xl.meta", f"*/home/memory/{robin.id}"]
    assert all(list(fleet.folder.glob(pattern)) for pattern in patterns)
    follower(fleet).run("user", "rm", "--yes", "robin")
    wait_for(lambda: not any(list(fleet.folder.glob(pattern)) for pattern in patterns), "all to go")


def test_a_backup_and_the_doctor_tell_of_a_lost_worker(fleet, folder):
    roost = follower(fleet)
    worker = info(roost, roost.create(*SMALL))["worker"]
    assert roost.json("doctor")["ok"]
    fleet.network.cut(worker)
    wait_for(lambda: fleet.workers()[worker]["state"] == "lost", "it to be lost")
    made = roost.attempt("backup", "create", "--without-images", folder / "backup")
    assert (made.returncode, f"{worker} is lost" in made.stderr.decode()) == (0, True)
    assert b"FAILED  workers" in roost.attempt("doctor").stdout


def test_a_machine_wakes_where_its_disk_is_if_there_is_room_and_else_on_the_other(fleet):
    roost = follower(fleet)
    roost.api("PUT", "/volumes/tools", volume_of("by its digest"))
    machine = roost.create("--ram", "512M", "--cpus", "1", "--volume", "tools")
    roost.sh(machine, "echo kept > note")
    first = info(roost, machine)["worker"]
    roost.run("machine", "stop", machine)
    assert roost.json("machine", "wake", machine)["worker"] == first
    roost.run("machine", "stop", machine)

    roost.run("worker", "drain", other(first))
    busy, _ = roost.start("echo ready; sleep 1000", "--ram", "768M", "--cpus", "1")
    roost.await_output(busy, b"ready")
    roost.run("worker", "resume", other(first))
    assert "by its digest" in roost.sh(machine, "cat note /opt/roost/tools/*")
    assert info(roost, machine)["worker"] == other(first)


def test_a_stream_resumes_on_the_other_server_with_no_gap_when_the_leader_is_killed(fleet):
    leader = fleet.leader()
    first, second = fleet.client(leader), fleet.client(other(leader))
    write(first, "knowledge/before.md", "acknowledged")
    session, machine = first.start(f"seq 20000; {until('go')}; seq 20001 40000", *SMALL)
    second.run("schedule", "add", session, "echo fired", "--in", "1s")
    seen = []

    def follow(roost, is_enough):
        headers = {"Accept": "text/event-stream", "Last-Event-ID": str(len(seen))}
        with roost.open("GET", f"/sessions/{session}/events", headers=headers) as stream:
            for line in stream:
                if line.startswith(b"data:") and (seen.append(json.loads(line[5:])) or is_enough()):
                    return

    follow(first, lambda: b"20000" in output_of(seen))
    os.kill(fleet.pid_of(leader), signal.SIGKILL)
    fleet.network.cut(leader)
    second.sh(machine, "touch go")
    follow(second, lambda: [event["type"] for event in seen].count("turn.finished") == 2)
    assert [event["seq"] for event in seen] == list(range(1, len(seen) + 1))
    assert output_of(seen).decode().split() == [*map(str, range(1, 40001)), "fired"]
    assert (fleet.leader(), read(second, "knowledge/before.md")) == (other(leader), "acknowledged")
    assert second.json("schedule", "ls")["items"] == []


def test_a_leader_that_was_frozen_and_replaced_writes_nothing_when_it_thaws(fleet):
    roost, leader = follower(fleet), fleet.leader()
    session, machine = roost.start(f"echo ready; {until('go')}; seq 3", *SMALL)
    roost.await_output(session, b"ready")
    os.kill(pid := fleet.pid_of(leader), signal.SIGSTOP)
    try:
        wait_for(lambda: fleet.leader() == other(leader), "the other to lead")
        roost.sh(machine, "touch go")
        assert roost.finish(session)["status"] == "completed"
        before = roost.events(session)
    finally:
        os.kill(pid, signal.SIGCONT)
    wait_for(lambda: fleet.pid_of(leader) not in (None, pid), "it to end, and Nomad to restart it")
    assert (roost.events(session), output_of(before)) == (before, b"ready\n1\n2\n3\n")


@pytest.mark.parametrize("fault", ["cut off", "cut off from the servers alone", "frozen"])
def test_a_lost_workers_machine_comes_back_from_its_copy_and_never_runs_twice(fleet, fault):
    roost = follower(fleet)
    session, machine = roost.start("echo early > note", *SMALL)
    roost.finish(session)
    copy = sleep_and_copy(roost, machine)
    roost.run("send", session, "echo late > note; echo safe > /memory/knowledge/safe.md")
    roost.run("send", "--detach", session, "echo ready; sleep 1000")
    roost.run("send", "--detach", session, "cat note /memory/knowledge/safe.md")
    roost.await_output(session, b"ready")
    first = info(roost, machine)["worker"]
    pid = fleet.pid_of(first)
    strike = {
        "cut off": lambda: fleet.network.cut(first),
        "cut off from the servers alone": lambda: fleet.network.cut_from(first, SERVERS),
        "frozen": lambda: os.kill(pid, signal.SIGSTOP),
    }
    with never_twice(fleet, machine):
        strike[fault]()
        assert [roost.finish(session, turn)["status"] for turn in (3, 4)] == ["interrupted", "completed"]
        os.kill(pid, signal.SIGCONT) if fault == "frozen" else fleet.network.heal(first)
        fleet.await_workers()
        wait_for(lambda: not (fleet.home_of(first) / "machines" / machine).exists(), "its stale folder to go")
    assert output_of(roost.events(session)) == b"ready\nearly\nsafe\n"
    told = roost.await_event(session, "machine.recovered")
    assert (told["worker"], told["as_of"], told["is_whole"]) == (first, copy["time"], False)


def test_a_worker_that_is_killed_and_restarted_keeps_its_disks(fleet):
    roost = follower(fleet)
    machine = roost.create(*SMALL)
    roost.sh(machine, "echo kept > note; sync")
    worker = info(roost, machine)["worker"]
    os.kill(pid := fleet.pid_of(worker), signal.SIGKILL)
    wait_for(lambda: fleet.pid_of(worker) not in (None, pid), "Nomad to restart it")
    assert (roost.sh(machine, "cat note"), info(roost, machine)["worker"]) == ("kept\n", worker)


@pytest.mark.parametrize("outage", ["short", "longer than every lease"])
def test_nothing_acknowledged_is_lost_when_postgresql_restarts(fleet, outage):
    roost = follower(fleet)
    session, machine = roost.start("echo 1 >> ledger", *SMALL)
    roost.finish(session)
    leader = fleet.pid_of(name := fleet.leader())
    fleet.stop("postgres", signal.SIGQUIT)
    if outage != "short":
        wait_for(lambda: fleet.pid_of(name) != leader and not vmms(fleet, machine), "all leases to run out")
    fleet.start_postgres()
    fleet.await_workers()
    assert follower(fleet).run("send", session, "echo 2 >> ledger; cat ledger") == "1\n2\n"
    assert "machine.recovered" not in [event["type"] for event in roost.events(session)]


def test_memory_is_acknowledged_only_once_s3_has_it(fleet):
    roost = follower(fleet)
    machine = roost.create(*SMALL)
    fleet.stop("minio")
    try:
        assert roost.request("PUT", "/memory/files?path=knowledge/a.md", b"a").status == 503
        for _ in range(2):
            assert roost.try_sh(machine, "echo b > /memory/knowledge/b.md; memory sync").returncode != 0
        assert b"kept work needs the object store" in roost.attempt("machine", "rm", machine).stderr
    finally:
        fleet.start_minio()
    roost.sh(machine, "memory sync")
    leader = fleet.leader()
    os.kill(fleet.pid_of(leader), signal.SIGKILL)
    fleet.network.cut(leader)
    assert read(roost, "knowledge/b.md") == "b\n"


def test_checkpoints_forks_and_backups_work_across_workers(fleet, folder):
    roost = follower(fleet)
    machine = roost.create(*SMALL)
    roost.sh(machine, "echo old > note; echo ram > /dev/shm/note")
    checkpoint = roost.json("machine", "checkpoint", machine)["id"]
    fork = roost.json("machine", "fork", machine)["id"]
    assert roost.sh(fork, "cat note /dev/shm/note") == "old\nram\n"
    roost.sh(machine, "echo new > note")
    first = info(roost, machine)["worker"]
    roost.run("worker", "drain", first)
    roost.run("machine", "restore", machine, checkpoint)
    assert roost.sh(machine, "cat note /dev/shm/note") == "old\nram\n"
    roost.run("worker", "resume", first)
    roost.run("backup", "create", "--without-images", folder / "backup")
    listed = subprocess.check_output(["tar", "-tf", folder / "backup"], text=True).split()
    assert {f"home/machines/{machine}/disk", f"home/checkpoints/{checkpoint}/disk"} <= set(listed)


@pytest.mark.parametrize(("node", "port"), [("w1", 7419), ("s1", 7418)])
def test_a_peer_without_the_key_gets_nothing(fleet, node, port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection((ADDRESSES[node], port)) as plain, pytest.raises((ssl.SSLError, ConnectionError)):
        context.wrap_socket(plain)
