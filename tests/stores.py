"""An image store that one test has to itself."""

import os
import shutil
from pathlib import Path

from harness import IMAGES


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def use_own_store(roost, folder):
    """It begins with the default image and the kernel."""
    store = folder / "store"
    for part in ("names", "blobs"):
        (store / part).mkdir(parents=True)
    for name in ("default.image.json", "kernel.json"):
        text = Path(shutil.copy(IMAGES / "names" / name, store / "names")).read_text()
        for blob in (IMAGES / "blobs").iterdir():
            if blob.name in text:
                link_or_copy(blob, store / "blobs" / blob.name)
    roost.env["ROOST_IMAGES"] = str(store)
    return roost


def contents_of(roost):
    """All that a build could leave behind."""
    store = Path(roost.env["ROOST_IMAGES"])
    files = [*store.glob("blobs/*"), *store.glob("scratch/*"), *store.glob("collectable/*")]
    files += [*(roost.home / "machines").glob("m_*"), *(roost.home / "checkpoints").glob("*")]
    return set(files), roost.json("image", "ls"), roost.json("machine", "ls"), roost.json("egress", "ls")
