import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from agents import begin, serving
from harness import Roost
from models import Model
from online import SECRET
from stores import use_own_store
from vaults import write


def fill(roost):
    """What test_formats.py looks for."""
    roost.up()
    session, _ = roost.start("echo kept > file; echo By a machine > /memory/knowledge/a.md; seq 20000", "--disk", "64M")
    roost.finish(session)
    roost.run("machine", "stop", session)
    write(roost, "knowledge/b.md", "By the owner")
    roost.run("secret", "set", "TOKEN", "--host", "api.test", stdin=SECRET.encode())
    roost.run("egress", "allow", "other.test")
    with serving(roost, Model(lambda _: "Hello.")):
        roost.finish(begin(roost, "Hi"))


binary, stem = Path(sys.argv[1]).resolve(), Path(__file__).with_name(sys.argv[2])
with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
    with closing(Roost(Path(folder) / "home", binary, "container")) as roost:
        # A backup describes the image, and this host's package mirrors are no part of a fixture.
        image = Path(use_own_store(roost, Path(folder)).env["ROOST_IMAGES"], "names/default.image.json")
        image.write_text(json.dumps(json.loads(image.read_text()) | {"registries": {}}))
        fill(roost)
        if "backup" in roost.run("--help"):
            roost.run("backup", "create", f"{stem}.backup", "--without-images")
    with closing(sqlite3.connect(roost.home / "roost.db")) as database:
        database.execute("VACUUM")
    left_out = [f"--exclude={name}" for name in ("server.*", "ballast", "console.log", "authority.pem")]
    subprocess.run(["tar", "-cSJf", f"{stem}.tar.xz", "--numeric-owner", *left_out, "-C", roost.home, "."], check=True)
