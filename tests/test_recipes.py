"""The images that Roost ships as recipes."""

import subprocess

import pytest

from harness import proc_text, processes_of, wait_for
from registry import Image, busybox
from stores import use_own_store

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3000)]

UNIT = """
[Service]
ExecStart=/usr/bin/python3 -m http.server 8000
ExecStopPost=/usr/bin/touch /workspace/stopped
[Install]
WantedBy=multi-user.target
"""


def test_a_systemd_unit_survives_a_pause_and_starts_again_after_a_stop(roost, recipe):
    machine = roost.create("--image", recipe("standard"))
    assert roost.sh(machine, "cat /proc/1/comm; systemctl is-system-running --wait") == "systemd\nrunning\n"
    roost.sh(machine, "sudo tee /etc/systemd/system/web.service; sudo systemctl enable --now web", stdin=UNIT.encode())

    def invocation():
        wait_for(lambda: roost.try_sh(machine, "curl -fs localhost:8000").returncode == 0, "the unit")
        return roost.sh(machine, "systemctl show --value --property=InvocationID web")

    first = invocation()
    roost.run("machine", "pause", machine)
    assert invocation() == first
    roost.run("machine", "stop", machine)
    assert invocation() != first
    assert roost.sh(machine, "ls") == "stopped\n"


def test_systemd_starts_in_a_spare_only_once_it_has_an_owner_and_memory(quick, recipe):
    image = ["--image", recipe("standard")]
    quick.restart("--spares", "1")
    quick.await_spare()
    [unfit] = quick.home.glob("machines/*/spare")
    quick.create(*image)
    wait_for(lambda: not unfit.exists(), "the spare of the default image to go")
    quick.await_spare()
    [mark] = quick.home.glob("machines/*/spare")
    assert "systemd\n" not in [proc_text(pid, "comm") for pid in processes_of(mark.parent.name)]
    assert quick.create(*image) == mark.parent.name
    script = "cat /proc/1/comm; systemctl is-system-running --wait; ls -d /memory/.git"
    assert quick.sh(mark.parent.name, script) == "systemd\nrunning\n/memory/.git\n"


def test_dev_has_its_toolchains(quick, recipe):
    script = r"""
        echo 'int main() { return __builtin_puts("c") < 0; }' | g++ -x c++ - -o c && ./c
        printf 'package main\nimport "fmt"\nfunc main() { fmt.Println("go") }' > go.go && go run go.go
        node -p '"node"'; python -c 'print("python")'; gh --version | grep -o '^gh'"""
    assert quick.sh(quick.create("--image", recipe("dev")), script).split() == ["c", "go", "node", "python", "gh"]


def test_a_docker_container_survives_a_pause_and_its_traffic_passes_the_gateway(online_vm, recipe, registry):
    roost = online_vm.roost
    registry.push("small", Image(busybox()))
    roost.run("egress", "allow", "registry.test", "--to", registry.address)
    site = online_vm.web("api.test", tls=False)
    machine = roost.create("--image", recipe("dev"), "--ram", "2G")
    roost.sh(machine, """sudo sed -i 's/^{/{"insecure-registries": ["registry.test"], /' /etc/docker/daemon.json""")
    serve = "cat /proc/sys/kernel/random/uuid > /tmp/index.html; exec httpd -f -h /tmp"
    roost.sh(machine, f"docker run --detach --init --name web --publish 8080:80 registry.test/small sh -c '{serve}'")
    before = wait_for(lambda: roost.try_sh(machine, "curl -fs localhost:8080").stdout, "the container")

    roost.run("machine", "pause", machine)
    assert roost.sh(machine, "curl -fs localhost:8080").encode() == before
    assert roost.sh(machine, "docker exec web wget -qO- http://api.test/from-docker") == "hello"
    assert [seen.path for seen in site.seen] == ["/from-docker"]
    assert b"403" in roost.try_sh(machine, "docker exec web wget -qO- http://other.test").stderr

    def decisions():
        return {(one["host"], one["decision"]) for one in online_vm.log() if one["machine"] == machine}

    wanted = {("registry.test", "allowed"), ("api.test", "allowed"), ("other.test", "refused")}
    wait_for(lambda: wanted <= decisions(), "the gateway's log")


def test_a_recipe_builds_on_an_imported_base(with_packages, folder):
    mirror = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"], text=True)
    debootstrap = ["mmdebstrap", "--quiet", "--variant=apt", "bookworm", "-", *mirror.split()[:1]]
    (folder / "base.tar").write_bytes(Image(subprocess.check_output(debootstrap)).archive())
    roost = with_packages("container").roost
    roost.run("down")
    use_own_store(roost, folder).up()
    roost.run("image", "import", "older", folder / "base.tar")
    roost.run("image", "build", "mine", "--recipe", "standard", "--base", "older")
    script = ". /etc/os-release; echo $VERSION_ID; sudo cat /proc/1/comm; systemctl is-system-running --wait"
    assert roost.run("run", "--agent", "shell", "--image", "mine", script) == "12\nsystemd\nrunning\n"
