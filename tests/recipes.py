"""The shipped recipes, built once for all tests."""

import fcntl
import hashlib

from harness import IMAGES, ROOT

RECIPES = ROOT / "src/project/recipes"


def ensure_recipe(name, make_builder):
    """Builds it in the tests' store, unless that has it from the same Dockerfiles."""
    if name != "standard":
        ensure_recipe("standard", make_builder)
    texts = [(RECIPES / f"{each}.Dockerfile").read_bytes() for each in ("standard", name)]
    wanted = hashlib.sha256(b"".join([*texts, (IMAGES / "names/default.image.json").read_bytes()])).hexdigest()
    with (IMAGES.parent / f"recipe-{name}").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() == wanted and (IMAGES / f"names/{name}.built.json").exists():
            return name
        with make_builder().spawn("image", "build", name, "--ram", "2G") as build:
            said = build.communicate()[1].decode()
        assert build.returncode == 0, said[-4000:]
        stamp.truncate(0)
        stamp.write(wanted)
    return name
