"""The contract: a machine's limits hold, get a name, and leave it usable. Then the host's own limits."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import main_process_of, output_of, proc_text, until, wait_for

BOMB = "bomb() { bomb | bomb & }; bomb"


def test_a_memory_hog_is_killed_and_named(roost):
    session, machine = roost.start(
        "sleep 1000 & python3 -c 'a = []\nwhile True: a.append(b\"x\" * 9999999)'", "--ram", "256M"
    )
    end = roost.finish(session)
    assert (end["status"], end["limit"], end["exit_code"]) == ("failed", "memory", 137)
    assert "out of memory" in end["error"]
    assert roost.sh(machine, "pgrep -c sleep") == "1\n"


def test_files_in_ram_cannot_wedge_a_machine(roost):
    machine = roost.create("--ram", "256M")
    assert b"No space left" in roost.try_sh(machine, "cat /dev/zero > /dev/shm/a; sudo cp /dev/zero /run/b").stderr
    roost.sh(machine, "rm /dev/shm/a")


@pytest.mark.parametrize("limit", ["96", pytest.param("1024", marks=pytest.mark.slow)])
def test_a_fork_bomb_is_killed_and_named(roost, limit):
    machine = roost.create("--processes", limit)
    result = roost.try_sh(machine, f"{BOMB}; read -r < <(sleep 1000)")
    assert b"too many processes" in result.stderr
    wait_for(lambda: roost.try_sh(machine, "exec pgrep -c bash").stdout == b"0\n", "the bomb to be gone")


def test_a_fork_bomb_in_the_background_is_named_in_the_log(roost):
    session, machine = roost.start(f"({until('go')}; {BOMB}) > /dev/null 2>&1 &", "--processes", "96")
    assert roost.finish(session)["status"] == "completed"
    roost.sh(machine, "touch go")
    assert "too many processes" in roost.await_event(session, "machine.limit", limit="processes")["text"]
    assert roost.run("send", session, "echo fine") == "fine\n"


def test_a_full_disk_is_named_and_the_machine_still_starts(roost):
    session, machine = roost.start("cat /dev/zero > big", "--disk", "64M")
    end = roost.finish(session)
    assert (end["status"], end["limit"]) == ("failed", "disk")
    assert "disk of 64M is full" in end["error"]
    assert roost.request("PUT", f"/machines/{machine}/files?path=more", bytes(8 << 20)).status == 507
    roost.try_sh(machine, "sudo sh -c 'for n in $(seq 600); do echo x > /small$n || break; done'")
    assert (roost.folder(machine) / "disk").stat().st_size == 64 << 20

    roost.run("machine", "stop", machine)
    assert roost.run("send", session, "rm big; echo fine > note; cat note") == "fine\n"


def test_a_machine_has_only_its_cpus(roost):
    machine = roost.create("--cpus", "1", "--ram", "256M")
    if roost.has_vms:
        assert roost.sh(machine, "nproc") == "1\n"
        return
    tree = Path("/sys/fs/cgroup")
    assert f"roost-container-{machine}" in proc_text(main_process_of(machine), "cgroup")
    v1, v2 = tree / f"cpu/roost-container-{machine}/cpu.cfs_quota_us", tree / f"roost-container-{machine}/cpu.max"
    assert (v1 if v1.exists() else v2).read_text().split()[0] == "100000"


def test_a_shape_that_cannot_work_is_refused_by_name(quick):
    for flags, words in [
        (["--ram", "1M"], "ram must be from 256M"),
        (["--ram", "lots"], "ram: 'lots' is not a size"),
        (["--cpus", "0"], "cpus must be from 1"),
        (["--disk", "1K"], "disk must be from 64M"),
        (["--image", "ubuntu"], "no image 'ubuntu'"),
        (["--image", "../kernel"], "cannot name an image"),
        (["--lifetime", "1h"], "only a disposable machine"),
    ]:
        result = quick.attempt("machine", "create", *flags)
        assert (result.returncode, result.stdout) == (2, b"")
        assert words in result.stderr.decode()
    assert quick.json("machine", "ls") == {"items": [], "next": None}


def test_short_of_ram_idle_machines_sleep_first_and_then_a_start_waits_or_is_refused(home):
    roost = home.up("--ram-limit", "512M", "--start-wait", "0")
    assert b"can never run here" in roost.attempt("machine", "create").stderr
    idle = roost.create("--ram", "256M")
    roost.sh(idle, "echo kept > note")
    busy = [roost.start(f"echo ready; {until('go')}", "--ram", "256M") for _ in range(2)]
    for session, _ in busy:
        roost.await_output(session, b"ready")
    assert roost.state(idle) == ("paused" if roost.has_vms else "stopped")

    refused = roost.request("POST", "/machines", {"ram": "256M"})
    assert refused.status == 429
    assert "short of RAM" in refused.json["detail"]
    assert len(roost.json("machine", "ls")["items"]) == 3

    waiting, _ = roost.start("echo finally", "--ram", "256M")
    assert "short of RAM" in roost.await_event(waiting, "notice")["text"]
    roost.sh(busy[0][1], "touch go")
    assert roost.finish(waiting)["status"] == "completed"
    assert roost.sh(idle, "cat note") == "kept\n"


@pytest.fixture
def small_disk(folder):
    image, mount = folder / "small.img", folder / "small"
    mount.mkdir()
    subprocess.run(["/usr/sbin/mke2fs", "-q", "-t", "ext4", "-m", "0", image, "1G"], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, mount], check=True)
    yield mount
    subprocess.run(["umount", mount], check=True)


def fill(path, leaving):
    with path.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(path.parent).free - leaving)


@pytest.mark.parametrize("backend", ["qemu", "container"])
def test_as_the_hosts_disk_fills_machines_pause_and_go_on_when_space_returns(small_disk, make_home, backend):
    roost = make_home(small_disk / "home", backend).up("--disk-reserve", "128M")
    fill(small_disk / "other", leaving=620 << 20)
    script = "for n in $(seq 40); do head -c 10M /dev/zero >> big; sync big; sleep 0.05; done; stat -c %s big"
    session, machine = roost.start(script, "--ram", "256M")
    assert "disk is nearly full" in roost.await_event(session, "machine.state", state="paused")["reason"]
    assert shutil.disk_usage(small_disk).free > 128 << 20

    for path, body in [("/machines", {"ram": "256M"}), (f"/sessions/{session}/messages", {"text": "true"})]:
        refused = roost.request("POST", path, body)
        assert refused.status == 507
        assert "disk is nearly full" in refused.json["detail"]
    assert roost.state(machine) == "paused"

    (small_disk / "other").unlink()
    assert roost.finish(session)["status"] == "completed"
    assert output_of(roost.events(session)) == b"%d\n" % (400 << 20)


def test_the_log_is_still_written_when_another_program_takes_the_whole_disk(small_disk, make_home):
    roost = make_home(small_disk / "home", "container").up("--disk-reserve", "128M")
    session, _ = roost.start("echo first", "--ram", "256M")
    roost.finish(session)
    wait_for((roost.home / "machines/ballast").exists, "the ballast")
    fill(small_disk / "other", leaving=1 << 20)
    roost.await_event(session, "machine.state", state="paused")
    assert shutil.disk_usage(small_disk).free > 8 << 20
    (small_disk / "other").unlink()
    assert roost.run("send", session, "echo second") == "second\n"


def test_the_server_starts_on_a_disk_that_is_full(small_disk, make_home):
    roost = make_home(small_disk / "home", "container").up("--disk-reserve", "128M")
    session, _ = roost.start("echo first", "--ram", "256M")
    roost.finish(session)
    wait_for((roost.home / "machines/ballast").exists, "the ballast")
    roost.run("down")
    subprocess.run(["cp", "/dev/zero", small_disk / "other"], capture_output=True, check=False)
    assert roost.up().run("attach", session) == "first\n"


def test_input_and_a_cancel_wait_for_a_host_that_is_out_of_disk(small_disk, make_home):
    roost = make_home(small_disk / "home", "container").up("--disk-reserve", "128M")
    session, machine = roost.start("echo ready; sleep 1000", "--ram", "256M")
    roost.await_output(session, b"ready")
    with roost.spawn("machine", "exec", machine, "--", "cat", stdin=subprocess.PIPE, bufsize=0) as command:
        command.stdin.write(b"before\n")
        assert command.stdout.readline() == b"before\n"
        fill(small_disk / "other", leaving=64 << 20)
        roost.await_state(machine, "paused")
        command.stdin.write(b"during\n")
        roost.run("cancel", session)
        assert "roost machine stop" in roost.await_event(session, "notice")["text"]
        (small_disk / "other").unlink()
        assert command.communicate(timeout=120)[0] == b"during\n"
    assert roost.finish(session)["status"] == "cancelled"


def test_a_command_that_succeeds_is_not_blamed_for_anothers_memory(roost):
    hog = "python3 -c 'a = []\nwhile True: a.append(b\"x\" * 9999999)'"
    session, _ = roost.start(f"({hog}; touch killed) 2> /dev/null & {until('killed')}", "--ram", "256M")
    assert roost.finish(session)["limit"] is None
    roost.await_event(session, "machine.limit", limit="memory")
