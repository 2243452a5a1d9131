"""The Debian package that scripts/package made, under a real systemd."""

import json

import pytest

from booted import booted
from harness import ROOT

ROOST = "runuser -u roost -- roost"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_package_runs_a_task_in_a_vm_without_root_and_machines_outlive_the_service(folder):
    [package] = (ROOT / "build/package").glob("*.deb")
    with booted(folder, package) as system:
        assert system.sh(f"ls -A {ROOT}") == ""
        system.sh("dpkg --install /tmp/roost.deb")
        assert system.sh("systemctl is-active roost; systemctl is-enabled roost") == "active\nenabled\n"
        session = json.loads(system.sh(f"{ROOST} run --json --detach --agent shell 'touch /dev/shm/ram; echo hi'"))
        shown = system.attempt(f"{ROOST} attach {session['id']}")
        assert (shown.returncode, shown.stdout) == (0, "hi\n"), shown.stderr

        def vmm():
            return system.sh(f"pgrep --euid roost --full '^[^ ]*qemu-system.*{session['machine']}'")

        def server():
            return system.sh("systemctl show --value --property MainPID roost").strip()

        assert system.sh(f"ps -o user= {server()}") == "roost\n"
        for act in ("systemctl restart roost", "dpkg --install /tmp/roost.deb"):
            before = (vmm(), server())
            system.sh(act)
            assert (vmm() == before[0], server() == before[1]) == (True, False)
            assert system.sh(f"{ROOST} send {session['id']} 'ls /dev/shm'") == "ram\n"

        assert "backup" in system.sh("zcat /usr/share/man/man1/roost.1.gz")
        system.sh(
            "cd /usr/share && ls bash-completion/completions/roost zsh/vendor-completions/_roost fish/*/roost.fish"
        )
        system.sh("dpkg --purge roost")
        assert system.attempt("pgrep --euid roost").stdout == ""
        system.sh(f"test -s /var/lib/roost/machines/{session['machine']}/disk")
