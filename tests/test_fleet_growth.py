"""A home on one host becomes a fleet's first server."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest

from cluster.cluster import Cluster
from harness import Roost, output_of, wait_for
from team import volume_of
from vaults import read

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def engines(request):
    folder = Path(tempfile.mkdtemp(prefix="roost-test-", dir="/var/tmp"))
    made = Cluster(folder, request.config.getoption("--roost").resolve())
    try:
        made.start_engines()
        with made.network.inside():
            yield made
    finally:
        made.remove()


def test_all_of_it_goes_on_after_its_own_host_is_gone(engines):
    home = engines.home_of("s1")
    with contextlib.closing(Roost(home, engines.binary, "container")) as alone:
        alone.env["ROOST_IMAGES"] = str(home / "images")
        alone.up().api("PUT", "/volumes/tools", volume_of("tool\n"))
        script = "echo old > note; echo known > /memory/knowledge/a.md; seq 100000"
        session, machine = alone.start(script, "--volume", "tools")
        alone.finish(session)
        checkpoint = alone.json("machine", "checkpoint", machine)["id"]
        alone.sh(machine, "echo new > note")
        broken = alone.create()
        alone.sh(broken, "echo precious > /memory/knowledge/b.md; rm -rf /memory/.git")
        alone.run("machine", "rm", broken)
        alone.run("down")
        alone.run("database", "move", engines.database)

    (engines.folder / "servers.key").write_text((home / "secret.key").read_text().strip())
    second = engines.nomad_nodes()["s2"]["ID"]
    engines.nomad("node", "eligibility", "-disable", second)
    engines.run_jobs("container", {"lease_time": "8s"})
    engines.await_workers()
    wait_for(lambda: engines.client("s1").state(machine) == "archived", "its disk to be sent")
    engines.nomad("node", "eligibility", "-enable", second)
    wait_for((engines.home_of("s2") / "token").exists, "the second server")
    engines.network.cut("s1")

    roost = engines.client("s2")
    assert len(output_of(roost.events(session)).split()) == 100_000
    assert read(roost, "knowledge/a.md") == "known\n"
    [kept] = roost.json("memory", "kept")["items"]
    assert subprocess.check_output(["/sbin/debugfs", "-R", "cat clone/knowledge/b.md", kept["disk"]]) == b"precious\n"
    assert roost.run("send", session, "cat note /memory/knowledge/a.md /opt/roost/tools/*") == "new\nknown\ntool\n"
    roost.run("machine", "restore", machine, checkpoint)
    assert roost.sh(machine, "cat note") == "old\n"
