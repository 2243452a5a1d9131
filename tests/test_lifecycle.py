"""The contract: running, paused and stopped."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import IMAGES, SLOWNESS, main_process_of, output_of, proc_text, processes_of, until, wait_for

SLEEPER = "setsid sleep 100000 > /dev/null 2>&1 & echo $! > pid"
ALIVE = "test -d /proc/$(cat pid) && grep -q sleep /proc/$(cat pid)/comm && echo alive || echo gone"


def test_a_pause_keeps_processes_and_a_stop_keeps_the_disk(roost, machine):
    roost.sh(machine, f"{SLEEPER}; echo ram > /dev/shm/note")
    assert roost.json("machine", "pause", machine)["state"] == "paused"
    frees_ram = roost.json("machine", "inspect", machine)["capabilities"]["frees_ram_when_paused"]
    assert bool(processes_of(machine)) != frees_ram
    assert roost.sh(machine, f"{ALIVE}; cat /dev/shm/note") == "alive\nram\n"

    for before_stop in ("wake", "pause"):
        roost.sh(machine, f"echo {before_stop} > note")
        roost.run("machine", before_stop, machine)
        assert roost.json("machine", "stop", machine)["state"] == "stopped"
        assert not processes_of(machine)
        large = {path.name for path in roost.folder(machine).iterdir() if path.stat().st_size > 10_000}
        assert large == {"disk", "memory"}
        assert roost.sh(machine, f"{ALIVE}; cat note") == f"gone\n{before_stop}\n"


def test_a_stop_lets_processes_tidy_up(roost, machine):
    roost.sh(
        machine,
        f"sh -c 'trap \"echo tidy > note; exit\" TERM; touch ready; while :; do sleep 0.1; done' & {until('ready')}",
    )
    roost.run("machine", "stop", machine)
    assert roost.sh(machine, "cat note") == "tidy\n"


def test_twenty_rounds_of_write_pause_wake_lose_nothing(roost):
    script = 'n=0; until [ -e end ]; do n=$((n + 1)); seq -f "$n %g é" 300; sleep 0.01; done; echo $n > count'
    session, machine = roost.start(script)
    roost.await_output(session, b"1 300")
    for number in range(20):
        roost.sh(
            machine, f"echo {number} >> rounds; head -c 100000 /dev/urandom > f{number}; sha1sum f{number} >> sums"
        )
        assert roost.json("machine", "pause", machine)["state"] == "paused"
        assert roost.json("machine", "wake", machine)["state"] == "running"
    roost.sh(machine, "touch end")
    assert roost.finish(session)["status"] == "completed"

    roost.run("machine", "stop", machine)
    assert roost.sh(machine, "sha1sum --quiet -c sums; cat rounds").split() == [str(number) for number in range(20)]
    count = int(roost.sh(machine, "cat count"))
    events = roost.events(session)
    assert output_of(events).decode() == "".join(f"{n} {i} é\n" for n in range(1, count + 1) for i in range(1, 301))
    assert sum(event.get("state") == "paused" for event in events) == 20


def test_an_idle_machine_pauses_and_later_stops_and_any_use_wakes_it(home):
    roost = home.up("--idle-pause", "500ms", "--idle-stop", "2s")
    session, machine = roost.start("echo kept > note")
    assert roost.await_event(session, "machine.state", state="paused")["reason"] == "it was idle"
    assert "was paused for" in roost.await_event(session, "machine.state", state="stopped")["reason"]
    assert not processes_of(machine)
    assert roost.run("send", session, "cat note") == "kept\n"


def test_a_turn_a_command_or_a_busy_process_keeps_a_machine_awake(home):
    roost = home.up("--idle-pause", "1s")
    session, in_turn = roost.start("echo ready; sleep 1000")
    roost.await_output(session, b"ready")
    busy = roost.create()
    roost.sh(busy, "setsid sh -c 'while :; do :; done' > /dev/null 2>&1 &")
    attached = roost.create()
    with roost.spawn("machine", "exec", attached, "--", "sh", "-c", "echo ready; sleep 1000") as command:
        command.stdout.readline()
        since = {
            machine: roost.api("GET", f"/machines/{machine}")["changed_at"] for machine in (in_turn, busy, attached)
        }
        # One that really is idle shows that the others had time enough to pause.
        witness = roost.create()
        for _ in range(2):
            roost.run("machine", "wake", witness)
            roost.await_state(witness, "paused")
        for machine, changed_at in since.items():
            info = roost.api("GET", f"/machines/{machine}")
            assert (info["state"], info["changed_at"]) == ("running", changed_at)
        command.terminate()
    roost.sh(busy, "pkill -f 'whil[e] :'")
    roost.await_state(busy, "paused")


def test_concurrent_users_share_one_wake(roost):
    session, machine = roost.start("true")
    roost.finish(session)
    roost.run("machine", "pause", machine)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: roost.sh(machine, f"echo {n}"), range(8))) == [f"{n}\n" for n in range(8)]
    assert [event["state"] for event in roost.events(session) if "state" in event] == ["running", "paused", "running"]


def test_the_clock_is_right_after_a_start_and_after_a_wake(vm):
    def clock_is_right():
        before = time.time()
        return before - 1 < float(vm.sh(machine, "date +%s.%N")) < time.time() + 1

    machine = vm.create()
    assert clock_is_right()
    vm.run("machine", "pause", machine)
    paused_at = time.time()
    wait_for(lambda: time.time() > paused_at + 3, "a clock that stood still to be well behind")
    assert clock_is_right()


@pytest.mark.about_qemu
def test_a_vm_that_dies_as_it_boots_is_reported_and_leaves_nothing(vm):
    with vm.spawn("machine", "create", "--cold") as creating:
        machine = wait_for(lambda: vm.json("machine", "ls")["items"], "the machine")[0]["id"]
        wait_for(lambda: any("qemu" in proc_text(pid, "comm") for pid in processes_of(machine)), "QEMU")
        os.kill(main_process_of(machine), signal.SIGKILL)
        assert f"machine {machine} could not start: the machine did not come up".encode() in creating.stderr.read()
        assert creating.wait() == 1
    assert not processes_of(machine)
    assert not vm.folder(machine).exists()
    assert vm.json("machine", "ls")["items"] == []


@pytest.mark.about_qemu
def test_a_start_restores_a_template_unless_it_is_cold(vm):
    first, second = vm.create(), vm.create("--cold")
    arguments = {machine: proc_text(main_process_of(machine), "cmdline") for machine in (first, second)}
    assert "-incoming" in arguments[first]
    assert "-kernel" not in arguments[first]
    assert "-kernel" in arguments[second]
    vm.sh(second, SLEEPER)
    vm.run("machine", "pause", second)
    assert vm.sh(second, ALIVE) == "alive\n"


def test_a_damaged_template_is_replaced(vm):
    shape = ["--ram", "300M", "--cpus", "1"]
    vm.create(*shape)
    templates = [path.parent for path in IMAGES.glob("made/template-*/ram") if path.stat().st_size == 300 << 20]
    for template in templates:
        (template / "state").write_bytes((template / "state").read_bytes()[:5000])
    assert vm.sh(vm.create(*shape), "echo hi") == "hi\n"
    assert not all(template.exists() for template in templates)


def test_a_disposable_machine_goes_when_its_lifetime_ends(roost):
    session, machine = roost.start("touch old; sleep 1000", "--disposable", "--lifetime", f"{5 * SLOWNESS}s")
    assert roost.await_event(session, "machine.state", state="removed")["reason"] == "its lifetime ended"
    assert roost.finish(session)["status"] == "interrupted"
    wait_for(lambda: not roost.folder(machine).exists(), "its files to go")
    assert roost.request("GET", f"/machines/{machine}").status == 404

    fresh = roost.attempt("send", session, "ls; echo empty")
    assert fresh.stdout == b"empty\n"
    assert b"a new, empty one" in fresh.stderr


def test_down_puts_machines_to_sleep(roost, machine):
    roost.sh(machine, SLEEPER)
    roost.run("down")
    assert not processes_of(machine)
    roost.up()
    assert roost.sh(machine, ALIVE) == ("alive\n" if roost.has_vms else "gone\n")


def test_a_turn_goes_on_after_down_and_up(vm):
    session, machine = vm.start(f"echo before; {until('go')}; echo after")
    vm.await_output(session, b"before")
    vm.run("down")
    vm.up().await_state(machine, "running")
    vm.sh(machine, "touch go")
    assert vm.run("attach", session) == "before\nafter\n"


def test_a_home_may_have_a_long_and_odd_path(make_home, folder, home):
    roost = make_home(folder / "with space,comma:é" / ("a" * 250) / ("b" * 250) / ("c" * 250), home.backend).up()
    machine = roost.create()
    roost.run("machine", "pause", machine)
    assert roost.sh(machine, "echo hi") == "hi\n"
