"""Spare machines, the phases of a wake, and the size of a RAM file."""

import os
import re
import signal

import pytest

from harness import main_process_of, processes_of, wait_for
from hosted import Chat, strict_model
from models import call

PHASES = ["queue", "disks", "vmm", "restore", "handshake", "thaw", "mount", "first_byte"]


def spare_of(roost):
    roost.await_spare()
    [spare] = [mark.parent.name for mark in roost.home.glob("machines/*/spare")]
    roost.machines.add(spare)
    return spare


def woke_from(roost, machine):
    return roost.api("GET", f"/machines/{machine}")["wake"]["from"]


def test_a_new_machine_is_the_spare_with_memory_as_it_is_by_then(home, folder):
    roost = home.up("--spares", "1")
    spare = spare_of(roost)
    assert roost.json("machine", "ls")["items"] == []
    assert roost.request("GET", f"/machines/{spare}").status == 404
    (folder / "notes").mkdir()
    (folder / "notes/late.md").write_text("written after the spare started\n")
    roost.run("memory", "import", folder / "notes")

    session, machine = roost.start("cat /memory/late.md; ls -A; echo kept | tee note > /memory/own.md")
    assert roost.run("attach", session) == "written after the spare started\n"
    assert (machine, woke_from(roost, machine)) == (spare, "spare")
    for change in ("pause", "stop"):
        roost.run("machine", change, machine)
        assert roost.sh(machine, "cat note /memory/own.md") == "kept\nkept\n"
    assert spare_of(roost) != machine


def test_the_spare_takes_after_the_last_new_machine(quick):
    quick.restart("--spares", "1")
    first = spare_of(quick)
    shape = ["--ram", "300M", "--memory", "none"]
    assert woke_from(quick, quick.create(*shape)) == "blank"
    wait_for(lambda: not quick.folder(first).exists(), "the spare that did not fit to go")
    spare_of(quick)
    machine = quick.create(*shape)
    assert woke_from(quick, machine) == "spare"
    assert quick.sh(machine, "ls -d /memory* 2> /dev/null || echo none") == "none\n"


def test_a_hosted_agent_has_the_spare_once_it_needs_a_machine(quick):
    quick.restart("--spares", "1")
    plain = spare_of(quick)
    with strict_model(quick, "anthropic", "test-1") as model:
        # Its machines have the volume of skills, which the server's first spare lacks.
        Chat(quick, model).say("Work", call("shell", command="true"), "Done.")
        wait_for(lambda: not quick.folder(plain).exists(), "the spare that did not fit to go")
        spare = spare_of(quick)
        chat = Chat(quick, model)
        chat.say("Hello", "Hello.")
        assert quick.api("GET", "/server")["spares"] == 1
        chat.say("Work", call("shell", command="true"), "Done.")
    assert (chat.machine, woke_from(quick, spare)) == (spare, "spare")


def test_a_spare_that_was_promised_goes_with_a_session_that_never_began(quick):
    quick.restart("--spares", "1")
    spare = spare_of(quick)
    session = quick.api("POST", "/sessions", {"agent": "shell"})
    assert session["machine"] == spare
    quick.run("rm", session["id"])
    wait_for(lambda: not processes_of(spare) and not quick.folder(spare).exists(), "the spare to go")
    assert woke_from(quick, spare_of(quick) and quick.create()) == "spare"


def test_a_promised_spare_that_a_crash_leaves_gives_way_to_a_start_of_its_own(home):
    roost = home.up("--spares", "1")
    spare = spare_of(roost)
    session = roost.api("POST", "/sessions", {"agent": "shell"})
    roost.kill()
    assert roost.up().run("send", session["id"], "echo hi > /memory/note.md; cat /memory/note.md") == "hi\n"
    assert woke_from(roost, spare) == "blank"


def test_a_spare_that_dies_is_replaced_and_one_that_a_crash_leaves_is_removed(home):
    roost = home.up("--spares", "1")
    dead = spare_of(roost)
    os.kill(main_process_of(dead), signal.SIGKILL)
    wait_for(lambda: not roost.folder(dead).exists(), "the dead spare to go")
    left = spare_of(roost)
    roost.kill()
    (unmarked := roost.folder("m_000000000000")).mkdir()
    roost.up()
    assert not processes_of(left)
    assert not roost.folder(left).exists()
    assert not unmarked.exists()


def test_a_spare_gives_way_to_machines_that_need_the_ram(quick):
    quick.restart("--spares", "1", "--ram-limit", "1500M")
    spare = spare_of(quick)
    machine = quick.create("--cold")
    wait_for(lambda: not processes_of(spare), "the spare to go")
    assert quick.state(machine) == "running"


@pytest.mark.parametrize("count", ["-1", "1.5", "many", "1000"])
def test_a_wrong_count_of_spares_is_named(make_home, count):
    refused = make_home().attempt("up", "--detach", env={"ROOST_SPARES": count})
    assert b"ROOST_SPARES: spares must be a whole number from 0 to 64" in refused.stderr


def test_each_wake_has_its_phases_in_the_log_and_in_the_metrics(roost):
    session, machine = roost.start("echo hi")
    roost.finish(session)
    for change in ("pause", "stop"):
        roost.run("machine", change, machine)
        roost.run("send", session, "echo hi")

    events = roost.events(session)
    early = [event["wake"] for event in events if event.get("state") == "running"]
    whole = [event["wake"] for event in events if event["type"] == "machine.answered"]
    assert [wake["from"] for wake in whole] == ["blank", "paused", "stopped"]
    assert early == [wake | {"first_byte": None} for wake in whole]
    for wake in whole:
        assert list(wake) == ["from", *PHASES]
        assert wake["first_byte"] > 0
        assert (wake["restore"] > 0) == roost.has_vms
    assert "from stopped" in roost.run("machine", "inspect", machine)

    text = roost.request("GET", "/metrics").body.decode()
    samples = dict(re.findall(r"^(\w+\{.*\}) (\S+)$", text, re.MULTILINE))
    assert samples['roost_machines{state="running"}'] == "1"
    for phase in PHASES:
        labels = f'from="paused",phase="{phase}"'
        assert samples[f'roost_wake_phase_seconds_bucket{{{labels},le="+Inf"}}'] == "1"
        assert float(samples[f"roost_wake_phase_seconds_sum{{{labels}}}"]) == pytest.approx(whole[1][phase] / 1000)
    assert roost.request("GET", "/metrics", headers={"Authorization": ""}).status == 401


@pytest.mark.about_qemu
def test_ram_that_was_freed_leaves_the_ram_file_and_the_rest_stays(vm):
    machine = vm.create()
    vm.sh(machine, "head -c 5M /dev/urandom > /dev/shm/kept; sha1sum /dev/shm/kept > sum")
    vm.sh(machine, "yes | head -c 250M > /dev/shm/large; rm /dev/shm/large")
    vm.run("machine", "pause", machine)
    assert (vm.folder(machine) / "ram").stat().st_blocks * 512 < 200 << 20
    vm.sh(machine, "sha1sum -c sum")


def test_firecracker_without_kvm_is_refused_with_the_reason(make_home):
    roost = make_home()
    roost.hides_kvm = True
    refused = roost.attempt("up", "--detach", "--backend", "firecracker")
    assert b"Firecracker needs KVM, which does not work here: " in refused.stderr
    assert b"/dev/kvm" in refused.stderr
