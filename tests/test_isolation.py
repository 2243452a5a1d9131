"""The contract: what a tenant who is root can and cannot do, and what the VMM can."""

import os
import shutil
from pathlib import Path

import pytest

from harness import IMAGES, main_process_of, proc_status, proc_text, processes_of


def test_the_image_has_its_tools_and_root_can_change_it(roost, machine):
    roost.sh(machine, "git --version && curl --version && python3 -c 'import ssl' && bash --version")
    roost.sh(machine, "test -s /etc/ssl/certs/ca-certificates.crt && grep -q trixie /etc/os-release")
    assert roost.try_sh(machine, "sudo id -u").stderr == b""
    roost.sh(
        machine, "sudo sh -ec 'useradd extra; chown extra /srv; mv /usr/share/perl5 /usr/share/p; rm /usr/bin/less'"
    )
    roost.run("machine", "stop", machine)
    assert roost.sh(machine, "stat -c %U /srv; ls -d /usr/share/p; command -v less || echo gone") == (
        "extra\n/usr/share/p\ngone\n"
    )


def test_root_cannot_reach_init_the_channel_the_disks_or_the_kernel(roost, machine):
    for script in [
        "ls /dev/vd* || ls /dev/vport* || ls /dev/loop* || ls /dev/mem || ls /dev/console || ls /stage",
        "mknod /dev/disk b 254 16",
        "mount -t devtmpfs none /mnt",
        "ls /proc/1/root/ || cat /proc/1/environ || head -c1 /proc/1/exe",
        "test -w /proc/sysrq-trigger || test -w /proc/sys/kernel/core_pattern || test -r /proc/kcore",
        "echo max > /sys/fs/cgroup/pids.max || echo max > /sys/fs/cgroup/memory.max",
        "echo 1 > /sys/fs/cgroup/cgroup.freeze",
    ]:
        # `test -w` asks the kernel, so a fault here would show without doing any harm.
        result = roost.attempt("machine", "exec", "--user", "root", machine, "--", "bash", "-c", script)
        assert result.returncode in (1, 2, 32), script

    roost.try_sh(machine, "sudo sh -c 'kill -STOP 1; kill -KILL 1; kill -KILL -1'")
    assert roost.sh(machine, "ls /sys/class/net") == "lo\n"


def test_root_has_a_cgroup_and_namespaces_to_hand_out(roost, machine):
    script = "cd /sys/fs/cgroup; mkdir mine; echo $$ > mine/cgroup.procs; unshare -mpf --mount-proc cat /proc/1/cgroup"
    assert "0::/mine\n" in roost.sh(machine, f"sudo sh -ec '{script}'")


def test_a_machine_that_root_has_wrecked_still_starts(roost, machine):
    roost.sh(
        machine,
        "sudo sh -c 'cd /etc; umount -l /opt/roost; rm -r /opt passwd machine-id;"
        " ln -s /stage /opt; mkfifo machine-id'",
    )
    roost.run("machine", "stop", machine)
    assert (
        roost.run("machine", "exec", "--user", "root", machine, "--", "ls", "/workspace", "/opt")
        == "/opt\n\n/workspace:\n"
    )


def test_no_two_machines_share_random_bytes_or_an_id(roost):
    script = "cat /etc/machine-id; head -c 16 /dev/urandom | base64"
    machines = [roost.create() for _ in range(3)]
    lines = [line for machine in machines for line in roost.sh(machine, script).split()]
    assert len(set(lines)) == 6
    assert len(lines[0]) == 32
    roost.run("machine", "stop", machines[0])
    again = roost.sh(machines[0], script).split()
    assert again[0] == lines[0]
    assert again[1] not in lines


def test_vms_from_one_template_have_their_own_boot_id(vm):
    assert len({vm.sh(vm.create(), "cat /proc/sys/kernel/random/boot_id") for _ in range(2)}) == 2


@pytest.mark.about_qemu
def test_the_vmm_is_confined(vm):
    machine = vm.create()
    qemu = main_process_of(machine)
    assert "0" not in proc_status(qemu, "Uid").split() + proc_status(qemu, "Gid").split()
    assert int(proc_status(qemu, "CapEff"), 16) == int(proc_status(qemu, "CapPrm"), 16) == 0
    assert (proc_status(qemu, "NoNewPrivs"), proc_status(qemu, "Seccomp_filters")) >= ("1", "2")
    for namespace in ("net", "pid", "mnt", "ipc"):
        assert os.readlink(f"/proc/{qemu}/ns/{namespace}") != os.readlink(f"/proc/self/ns/{namespace}")
    root = Path(f"/proc/{qemu}/root")
    assert sorted(os.listdir(root)) == ["dev", "etc", "lib", "lib64", "usr", "vm"]
    assert sorted(os.listdir(root / "vm")) == ["drive0", "drive1", "drive8", "ram"]


def test_a_machine_is_outside_the_servers_process_group_and_cgroup(roost, machine):
    def cgroup(pid):
        return proc_text(pid, "cgroup").split("0::")[1].strip()

    for pid in processes_of(machine):
        assert os.getpgid(pid) != os.getpgid(roost.pid)
        assert cgroup(pid) != cgroup(roost.pid)


def test_a_containers_root_is_nobody_on_the_host(quick):
    outside = int(quick.sh(quick.create(), "cat /proc/self/uid_map").split()[1])
    assert outside > 1 << 29


def test_a_vm_needs_no_root_and_a_container_says_that_it_does(make_home, folder):
    roost = make_home(folder / "nobody/home")
    roost.user = 65534
    (folder / "nobody").mkdir()
    os.chown(folder / "nobody", roost.user, roost.user)
    # As after a build: the images lie beside the binary, and the home takes them from there.
    (folder / "bin").mkdir()
    roost.binary = Path(shutil.copy(roost.binary, folder / "bin"))
    for part in ("names", "blobs"):
        shutil.copytree(IMAGES / part, folder / "images" / part)
    (folder / "images").chmod(0o755)
    del roost.env["ROOST_IMAGES"]

    assert b"needs root" in roost.attempt("up", "--detach", "--backend", "container").stderr
    machine = roost.up().create("--ram", "256M")
    shutil.rmtree(folder / "images")
    roost.sh(machine, "echo kept > note")
    roost.run("machine", "pause", machine)
    assert roost.sh(machine, "sudo cat note") == "kept\n"


@pytest.mark.about_qemu
def test_the_vmm_cannot_change_which_processes_the_server_kills(vm):
    machine = vm.create()
    descriptors = Path(f"/proc/{main_process_of(machine)}/fd")
    [lock] = [link for link in descriptors.iterdir() if link.readlink().name == "process"]
    assert not lock.lstat().st_mode & 0o200
