"""Crashes of the server and of the VMM, damaged snapshots, and a guest that turns hostile."""

import contextlib
import os
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading

import pytest

from harness import main_process_of, output_of, processes_of, until, wait_for, wait_for_exit


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1)).encode()


def test_a_turn_survives_kill_9_and_its_output_arrives_once(roost):
    session, machine = roost.start(f"echo x >> runs; seq 1000; {until('go')}; seq 1001 900000; cat runs")
    roost.await_output(session, b"1000\n")
    with roost.spawn("attach", session) as follower:
        assert follower.stdout.readline() == b"1\n"
        roost.sh(machine, "(sleep 0.5; touch go) > /dev/null 2>&1 &")
        guest = main_process_of(machine)
        roost.kill()
        roost.up()
        assert follower.stdout.read() == numbers(2, 900_000) + b"x\n"
    assert main_process_of(machine) == guest
    events = roost.events(session)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [event["status"] for event in events if event["type"] == "turn.finished"] == ["completed"]


def test_output_is_whole_however_often_the_server_dies_storing_it(home):
    roost = home.up()
    session, _ = roost.start("true")
    roost.finish(session)
    roost.restart(crash_at="output.stored")
    roost.attempt("send", "--detach", session, "seq -f %.0f€ 400000")
    for _ in range(4):
        wait_for_exit(roost.pid)
        roost.up(crash_at="output.stored")
    wait_for_exit(roost.pid)
    assert roost.up().run("attach", session).encode() == numbers(1, 400_000).replace(b"\n", "€\n".encode())


@pytest.mark.parametrize("point", ["command.recorded", "command.sent", "turn.finishing"])
def test_a_crash_around_sending_a_command_runs_it_exactly_once(home, point):
    roost = home.up(crash_at=point)
    session, machine = roost.start("echo x >> runs; echo ran")
    wait_for_exit(roost.pid)
    assert roost.up().finish(session)["status"] == "completed"
    assert output_of(roost.events(session)) == b"ran\n"
    assert roost.sh(machine, "cat runs") == "x\n"


def test_a_command_whose_fate_is_unknown_is_not_run_again(home):
    roost = home.up(crash_at="command.recorded")
    session, machine = roost.start("touch ran")
    wait_for_exit(roost.pid)
    os.kill(main_process_of(machine), signal.SIGKILL)
    wait_for(lambda: not processes_of(machine), "the machine to die")
    end = roost.up().finish(session)
    assert end["status"] == "interrupted"
    assert "while no server was running" in end["error"]
    assert roost.run("send", session, "ls") == ""


def test_when_the_vmm_is_killed_the_session_says_so_and_starts_from_its_disk(roost):
    session, machine = roost.start("echo kept > note")
    roost.run("send", "--detach", session, "echo ready; sleep 1000")
    roost.run("send", "--detach", session, "cat note")
    roost.await_output(session, b"ready")
    os.kill(main_process_of(machine), signal.SIGKILL)

    assert roost.finish(session, 2)["status"] == "interrupted"
    assert roost.await_event(session, "machine.state", state="stopped")["reason"] == "its process ended unexpectedly"
    assert roost.finish(session, 3)["status"] == "completed"
    assert output_of(roost.events(session)) == b"ready\nkept\n"


def test_a_write_that_the_host_refuses_fails_its_turn_and_the_next_starts_from_the_disk(quick):
    session, machine = quick.start("echo kept > note")
    quick.finish(session)
    disk = quick.folder(machine) / "disk"
    subprocess.run(["chattr", "+i", disk], check=True)
    try:
        quick.run("send", "--detach", session, "echo lost > other")
        assert "cannot write the machine's disk" in quick.finish(session, 2)["error"]
    finally:
        subprocess.run(["chattr", "-i", disk], check=True)
    assert quick.state(machine) == "stopped"
    assert quick.run("send", session, "echo again > other; cat note other") == "kept\nagain\n"


def test_the_log_has_the_end_of_a_lost_vms_console_as_text(vm):
    machine = vm.create()
    with (vm.folder(machine) / "console.log").open("a") as console:
        console.write("\x1b[2JKernel panic - not syncing\n")
    os.kill(main_process_of(machine), signal.SIGKILL)
    vm.await_state(machine, "stopped")
    [line] = [line for line in (vm.home / "server.log").read_text().splitlines() if f"{machine} was lost" in line]
    assert line.endswith("Kernel panic - not syncing")
    assert "\x1b" not in line


@pytest.mark.about_qemu
def test_a_vm_survives_while_its_kernel_rewrites_code_that_another_cpu_runs(vm):
    """The first socket that wants time stamps, and the last that goes, each patch the path of every packet."""
    script = """
import os, socket, time
SO_TIMESTAMP = 29
if (sender := os.fork()) == 0:
    os.sched_setaffinity(0, {1})
    one = socket.socket(type=socket.SOCK_DGRAM)
    one.bind(("127.0.0.1", 0))
    while one.sendto(b"x", one.getsockname()):
        one.recv(1)
os.sched_setaffinity(0, {0})
for _ in range(500):
    with socket.socket(type=socket.SOCK_DGRAM) as stamped:
        stamped.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        time.sleep(0.001)
    time.sleep(0.001)
os.kill(sender, 9)
print("alive")
"""
    assert vm.run("machine", "exec", vm.create(), "--", "python3", "-c", script) == "alive\n"


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        ("pause.quiesced", "in the middle of pausing"),
        ("pause.saved", "in the middle of pausing"),
        ("pause.sealed", "just as it had paused"),
        ("wake.unsealed", "it has no seal"),
    ],
)
def test_a_crash_in_mid_pause_or_mid_wake_is_told_and_loses_no_file(make_home, vmm, point, reason):
    roost = make_home(backend=vmm).up(crash_at=point)
    session, machine = roost.start("true")
    roost.finish(session)
    roost.sh(machine, "echo kept > note; touch /dev/shm/ram")
    roost.attempt("machine", "pause", machine)
    roost.attempt("machine", "wake", machine)
    wait_for_exit(roost.pid)

    roost.up()
    wait_for(lambda: reason in roost.events(session)[-1].get("reason", ""), "the session to say what happened")
    assert not processes_of(machine)
    assert roost.run("send", session, "cat note; ls /dev/shm") == "kept\n" + "ram\n" * (point == "pause.sealed")


def bring_back_older_snapshot(files, old):
    for name in ("ram", "state", "seal"):
        shutil.move(old / name, files / name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda files, old: (files / "seal").unlink(),
        lambda files, old: os.truncate(files / "seal", 20),
        lambda files, old: os.truncate(files / "ram", 1 << 20),
        lambda files, old: os.truncate(files / "state", 1000),
        bring_back_older_snapshot,
    ],
    ids=["unsealed", "half a seal", "short RAM", "short state", "outdated"],
)
def test_a_bad_snapshot_falls_back_to_the_disk(vm, folder, damage):
    session, machine = vm.start("touch /dev/shm/ram")
    vm.finish(session)
    files = vm.folder(machine)
    vm.run("machine", "pause", machine)
    subprocess.run(["cp", "-a", files, folder / "old"], check=True)
    vm.sh(machine, "for n in $(seq 200); do echo $n > f$n; done")
    vm.run("machine", "pause", machine)
    damage(files, folder / "old")

    assert vm.run("send", session, "cat f* | wc -l; ls /dev/shm") == "200\n"
    assert "the snapshot is unusable" in vm.await_event(session, "machine.state", state="stopped")["reason"]


@pytest.mark.parametrize("point", ["start.launched", "remove.recorded"])
def test_what_a_crash_leaves_behind_is_removed(home, point):
    roost = home.up(crash_at=point)
    roost.attempt("machine", "create")
    [files] = (roost.home / "machines").glob("m_*")
    roost.attempt("machine", "rm", files.name)
    wait_for_exit(roost.pid)
    assert processes_of(files.name)

    roost.up()
    wait_for(lambda: not processes_of(files.name) and not (files / "ram").exists(), "the leftovers to go")
    if point == "remove.recorded":
        wait_for(lambda: not files.exists(), "the machine's folder to go")
    else:
        assert roost.sh(files.name, "echo hi") == "hi\n"


@pytest.mark.about_qemu
def test_a_crash_while_a_template_boots_leaves_no_vmm(vm):
    def template_vmms():
        return [pid for pid in processes_of("roost-template") if os.getsid(pid) in children]

    with vm.spawn("machine", "create", "--ram", "333M", "--memory", "none"):
        listing = ["pgrep", "-P", str(vm.pid), "bwrap"]
        children = [int(wait_for(lambda: subprocess.run(listing, capture_output=True).stdout, "the boot"))]
        wait_for(lambda: len(template_vmms()) == 3, "QEMU to start")
        vm.kill()
    wait_for(lambda: not template_vmms(), "the VMM to die with the server")


def test_down_after_a_crash_still_puts_machines_to_sleep(roost, machine):
    roost.kill()
    assert processes_of(machine)
    roost.run("down")
    assert not processes_of(machine)


@contextlib.contextmanager
def tapped_channel(folder):
    """Stands between the server and a real guest. Yields a function that sends the server bytes as that guest."""
    channel = folder / ("jail/vsock.sock" if (folder / "jail").exists() else "channel.sock")
    channel.rename(folder / "real.sock")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as guest:
        listener.bind(str(channel))
        listener.listen()
        guest.connect(str(folder / "real.sock"))
        server = []

        def relay():
            server.append(listener.accept()[0])
            with server[0], contextlib.suppress(OSError):
                while True:
                    source = select.select([server[0], guest], [], [])[0][0]
                    if not (data := source.recv(65536)):
                        return
                    (guest if source is server[0] else server[0]).sendall(data)

        threading.Thread(target=relay, daemon=True).start()
        yield lambda data: server[0].sendall(data)


@pytest.mark.parametrize(
    ("frame", "words"),
    [(b"this is not a frame", "garbled frame"), (bytes.fromhex("0000 0000 00000001 7fffffff"), "oversized frame")],
    ids=["garbled", "oversized"],
)
def test_a_bad_frame_ends_that_machines_channel_and_nothing_else(roost, frame, words):
    hostile, machine = roost.start("echo kept > note")
    other, other_machine = roost.start(f"echo ready; {until('go')}; echo done")
    roost.finish(hostile)
    roost.await_output(other, b"ready")
    roost.kill(signal.SIGTERM)
    with tapped_channel(roost.folder(machine)) as inject:
        roost.up().sh(machine, "true")
        inject(frame)
        assert words in roost.await_event(hostile, "machine.state", state="stopped")["reason"]

    roost.sh(other_machine, "touch go")
    assert roost.run("attach", other) == "ready\ndone\n"
    assert roost.run("send", hostile, "cat note") == "kept\n"


@pytest.mark.about_qemu
def test_a_stop_that_fails_midway_is_finished_by_the_next_use(vm):
    machine = vm.create()
    vm.sh(machine, "echo kept > note")
    (vm.folder(machine) / "state/obstacle").mkdir(parents=True)
    assert vm.attempt("machine", "stop", machine).returncode == 1
    shutil.rmtree(vm.folder(machine) / "state")
    assert vm.sh(machine, "cat note") == "kept\n"


def test_a_snapshot_is_sealed_for_the_vmm_that_made_it(vm):
    session, machine = vm.start("touch /dev/shm/ram")
    vm.finish(session)
    vm.kill(signal.SIGTERM)
    with contextlib.closing(sqlite3.connect(vm.home / "roost.db")) as database, database:
        database.execute("UPDATE machines SET platform = 'the QEMU before an upgrade', isolation = 'kvm'")
    assert vm.up().json("machine", "inspect", machine)["isolation"] == "kvm"
    vm.run("machine", "pause", machine)
    assert vm.run("send", session, "ls /dev/shm") == ""
    assert "has changed" in vm.await_event(session, "machine.state", state="stopped")["reason"]


def test_a_turn_waits_while_its_output_cannot_be_stored(quick):
    shutil.rmtree(quick.home / "objects", ignore_errors=True)
    (quick.home / "objects").touch()
    session, _ = quick.start("seq 300000")
    wait_for(lambda: "waits until its log" in (quick.home / "server.log").read_text(), "the write to fail")
    (quick.home / "objects").unlink()
    assert quick.finish(session)["status"] == "completed"
    assert output_of(quick.events(session)) == numbers(1, 300_000)


def test_a_pause_that_was_asked_for_outlasts_the_server(vm):
    session, machine = vm.start("echo ready; sleep 1000")
    vm.await_output(session, b"ready")
    vm.run("machine", "pause", machine)
    vm.restart()
    # Another turn shows that this one has had the time to wake its machine.
    vm.finish(vm.start("true")[0])
    assert vm.state(machine) == "paused"
