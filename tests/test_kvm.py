"""What only a host with KVM can show. scripts/test-kvm runs these."""

import os
import shutil
from pathlib import Path

import pytest

from harness import main_process_of, proc_status, proc_text
from stores import use_own_store

pytestmark = pytest.mark.kvm


def backend_of(roost, machine):
    info = roost.api("GET", f"/machines/{machine}")
    return info["backend"], info["isolation"]


def test_with_no_firecracker_qemu_is_chosen_and_doctor_says_how_to_install_it(make_home):
    roost = make_home(backend="auto")
    roost.env["PATH"] = "/usr/sbin:/usr/bin"
    assert backend_of(roost.up(), roost.create()) == ("qemu", "kvm")
    assert "/usr/local/bin/jailer" in roost.run("doctor")
    roost.run("down")
    assert b"/usr/local/bin/jailer" in roost.attempt("up", "--detach", "--backend", "firecracker").stderr


def test_a_firecracker_that_does_not_run_leaves_qemu_and_is_named(make_home, folder):
    roost = make_home(backend="auto")
    shutil.copy("/usr/bin/false", folder / "firecracker")
    roost.env["PATH"] = f"{folder}:/usr/sbin:/usr/bin"
    assert f"{folder}/firecracker does not run" in roost.run("doctor")
    assert roost.up().api("GET", "/server")["backend"] == "qemu"


@pytest.mark.firecracker
def test_firecracker_is_chosen_by_itself_and_runs_in_its_jail(make_home):
    roost = make_home(backend="auto").up()
    machine = roost.create()
    assert backend_of(roost, machine) == ("firecracker", "kvm")
    vmm = main_process_of(machine)
    assert "0" not in proc_status(vmm, "Uid").split() + proc_status(vmm, "Gid").split()
    assert int(proc_status(vmm, "CapEff"), 16) == int(proc_status(vmm, "CapPrm"), 16) == 0
    for namespace in ("net", "pid", "mnt", "ipc"):
        assert os.readlink(f"/proc/{vmm}/ns/{namespace}") != os.readlink(f"/proc/self/ns/{namespace}")
    assert {"firecracker.pid", "usr", "proc", "jailer"} & set(os.listdir(f"/proc/{vmm}/root")) == {"firecracker.pid"}
    mounts = {line.split()[4]: line.split()[5][:2] for line in proc_text(vmm, "mountinfo").splitlines()}
    assert [mounts[name] for name in ("/drive0", "/drive1", "/source-ram")] == ["ro", "rw", "ro"]


@pytest.mark.firecracker
def test_a_stopped_machine_moves_between_the_vmms_and_a_paused_one_stays(make_home):
    roost = make_home(backend="firecracker").up()
    machine = roost.create()
    expected = ""
    for before, after in (("firecracker", "qemu"), ("qemu", "firecracker")):
        roost.sh(machine, f"echo {before} | tee -a note > /dev/shm/note")
        roost.run("down")
        roost.backend = after
        assert roost.up().sh(machine, "cat /dev/shm/note") == f"{before}\n"
        assert backend_of(roost, machine) == (before, "kvm")
        roost.run("machine", "stop", machine)
        expected += f"{before}\n"
        assert roost.sh(machine, "cat note") == expected
        assert backend_of(roost, machine) == (after, "kvm")


@pytest.mark.firecracker
def test_a_checkpoint_is_taken_up_by_the_vmm_that_made_it(make_home):
    roost = make_home(backend="firecracker").up()
    machine = roost.create()
    roost.sh(machine, "echo kept > /dev/shm/note")
    checkpoint = roost.json("machine", "checkpoint", machine)["id"]
    roost.run("machine", "stop", machine)
    roost.backend = "qemu"
    roost.restart()
    roost.run("machine", "wake", machine)
    assert backend_of(roost, machine) == ("qemu", "kvm")
    roost.run("machine", "restore", machine, checkpoint)
    assert roost.sh(machine, "cat /dev/shm/note") == "kept\n"
    assert backend_of(roost, machine) == ("firecracker", "kvm")


@pytest.mark.firecracker
def test_a_machine_outlives_the_checkpoint_that_it_maps(make_home):
    roost = make_home(backend="firecracker").up()
    machine = roost.create()
    roost.sh(machine, "head -c 5M /dev/urandom > /dev/shm/kept; sha1sum /dev/shm/kept > sum")
    checkpoint = roost.json("machine", "checkpoint", machine)["id"]
    fork = roost.json("machine", "fork", machine, "--checkpoint", checkpoint)["id"]
    roost.run("machine", "rm", machine)
    roost.run("machine", "pause", fork)
    roost.sh(fork, "sha1sum -c sum")


@pytest.mark.firecracker
def test_firecracker_needs_no_root(make_home, folder, request):
    roost = make_home(folder / "nobody/home", "firecracker")
    roost.user = 65534
    roost.groups = [Path("/dev/kvm").stat().st_gid]
    (folder / "nobody").mkdir()
    os.chown(folder / "nobody", roost.user, roost.user)
    shutil.copytree(request.config.getoption("--programs"), folder / "bin")
    roost.binary = Path(shutil.copy(roost.binary, folder / "bin"))
    Path(use_own_store(roost, folder).env.pop("ROOST_IMAGES")).rename(folder / "images")
    roost.env["PATH"] = f"{folder / 'bin'}:/usr/sbin:/usr/bin"

    machine = roost.up().create("--ram", "256M")
    roost.sh(machine, "echo kept > /dev/shm/note")
    roost.run("machine", "pause", machine)
    assert roost.sh(machine, "cat /dev/shm/note") == "kept\n"
