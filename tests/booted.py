"""This host's files under a layer that is thrown away, with systemd running in namespaces of its own and no network."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness import ROOT, Process, wait_for

# None of the host's services is wanted there, the checkout is hidden, and the kernel's settings are read-only.
BOOT = """
echo $$ > "$CGROUP/cgroup.procs"
exec unshare --cgroup --mount --net --uts --ipc --pid --fork --kill-child sh -ec '
mount -t tmpfs none layers && cd layers && mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root && cd root
rm -rf etc/systemd/system/* usr/lib/systemd/system/*.wants usr/lib/systemd/system-generators usr/sbin/policy-rc.d
for place in dev run tmp var/tmp ".$CHECKOUT"; do mount -t tmpfs none "$place"; done
for name in null zero full random urandom tty; do touch dev/$name && mount --bind /dev/$name dev/$name; done
mkdir dev/pts run/proc && mount -t devpts -o newinstance,ptmxmode=666 none dev/pts && ln -s pts/ptmx dev/ptmx
mount -t proc none proc && mount -o bind,ro proc/sys proc/sys
# Bubblewrap may mount a /proc of its own only where a whole one is in sight.
mount -t proc none run/proc
mount -t sysfs -o ro none sys && mount -t cgroup2 none sys/fs/cgroup
cp "$PACKAGE" tmp/roost.deb
printf "[Unit]\\nDescription=Nothing\\n" > etc/systemd/system/nothing.target
mkdir old && pivot_root . old && umount --lazy /old
exec env -i container=test /lib/systemd/systemd --unit=nothing.target'
"""
ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


class Booted:
    def __init__(self, folder, package):
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
        self.cgroup = Path(next(mount[1] for mount in mounts if mount[2] == "cgroup2"), own, folder.name)
        self.cgroup.mkdir()
        (folder / "layers").mkdir()
        env = ENV | {"CGROUP": str(self.cgroup), "CHECKOUT": str(ROOT), "PACKAGE": str(package)}
        self.process = Process(["sh", "-ec", BOOT], cwd=folder, env=env, stdin=subprocess.DEVNULL)

    def await_boot(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        self.init = wait_for(lambda: children.read_text().strip(), "the first process")
        # Until then, to enter its namespaces would be to run on the host's own files.
        wait_for(lambda: Path(f"/proc/{self.init}/comm").read_text() == "systemd\n", "systemd")
        wait_for(lambda: self.attempt("systemctl is-active nothing.target").returncode == 0, "the boot")

    def attempt(self, script):
        enter = (
            f'echo $$ > {self.cgroup}/init.scope/cgroup.procs && exec nsenter --all --target {self.init} sh -ec "$0"'
        )
        return subprocess.run(["sh", "-c", enter, script], env=ENV, capture_output=True, text=True, check=False)

    def sh(self, script):
        result = self.attempt(script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def close(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text(), "its processes to end")
        for path, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(path)


@contextlib.contextmanager
def booted(folder, package):
    with contextlib.closing(Booted(folder, package)) as system:
        system.await_boot()
        yield system
