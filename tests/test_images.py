import hashlib
import json
import os

import pytest

from harness import IMAGES


def test_each_blob_is_named_by_its_contents():
    blobs = list((IMAGES / "blobs").iterdir())
    assert len(blobs) >= 3
    for blob in blobs:
        with blob.open("rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == blob.name


def test_two_homes_boot_one_template_between_them(make_home, folder):
    homes = [make_home(), make_home()]
    for roost in homes:
        roost.env["ROOST_IMAGES"] = str(folder / "shared")
    for part in ("names", "blobs"):
        (folder / "shared").mkdir(exist_ok=True)
        (folder / "shared" / part).symlink_to(IMAGES / part)
    creating = [roost.up().spawn("machine", "create") for roost in homes]
    for roost, process in zip(homes, creating, strict=True):
        assert roost.sh(process.communicate()[0].decode().strip(), "echo hi") == "hi\n"
    assert sum((roost.home / "server.log").read_text().count("booting a template") for roost in homes) == 1


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_two_processes_build_the_default_image_once(make_home, folder):
    roost = make_home()
    # Away from the build's own images, which it would take instead; and with the host's way to its packages.
    (folder / "bin").mkdir()
    (folder / "bin/roost").write_bytes(roost.binary.read_bytes())
    (folder / "bin/roost").chmod(0o755)
    roost.binary = folder / "bin/roost"
    del roost.env["ROOST_IMAGES"]
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}

    results = [
        process.communicate()
        for process in [roost.spawn("image", "bootstrap", "--json", env=proxies) for _ in range(2)]
    ]
    assert json.loads(results[0][0]) == json.loads(results[1][0])
    assert sum(said.count(b"Building the default image") for _, said in results) == 1
    assert len(list((roost.home / "images/blobs").iterdir())) == 3
    assert roost.run("run", "--agent", "shell", "sudo -n id -u") == "0\n"


def test_the_store_may_be_reached_through_a_link(make_home, folder):
    roost = make_home(backend="container")
    (folder / "link").symlink_to(roost.env["ROOST_IMAGES"])
    roost.env["ROOST_IMAGES"] = str(folder / "link")
    assert roost.up().sh(roost.create(), "echo hi") == "hi\n"
