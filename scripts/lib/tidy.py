"""Runs clang-tidy on each source file that has changed since it last passed.

A pass is remembered by a hash of the file, the project's headers that it includes, its flags and
the checks. No path is in that hash, so a fresh clone gains from an older one's runs.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "src"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "roost" / "clang-tidy"
TIDY = "clang-tidy-19"


def compile_flags(builds: list[Path]) -> dict[Path, list[str]]:
    """For each source file, from the first build that has it; without precompiled headers."""
    flags: dict[Path, list[str]] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            file = Path(entry["file"])
            if file.is_relative_to(SOURCES):
                words = shlex.split(entry["command"])
                kept = [word for word in words if word.startswith(("-D", "-std="))]
                kept += [f"-isystem{path}" for flag, path in pairwise(words) if flag == "-isystem"]
                flags.setdefault(file, kept)
    return flags


@functools.cache
def included_by(file: Path) -> frozenset[Path]:
    """The file and the project's headers that it reaches."""
    found = {file}
    for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
        header = SOURCES / name if (SOURCES / name).exists() else file.parent / name
        found |= included_by(header)
    return frozenset(found)


def passes(file: Path, flags: list[str], setup: bytes) -> bool:
    digest = hashlib.sha256(setup + " ".join(flags).replace(str(ROOT), "").encode())
    for part in sorted(included_by(file)):
        digest.update(part.read_bytes())
    mark = CACHE / digest.hexdigest()
    if mark.exists():
        return True

    command = [TIDY, "--quiet", str(file), "--", f"-I{SOURCES}", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, file=sys.stderr)
        return False
    print(f"  {file.relative_to(ROOT)}", file=sys.stderr)
    mark.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("builds", type=Path, nargs="+")
    arguments = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    setup = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        files = compile_flags(arguments.builds).items()
        results = list(pool.map(lambda item: passes(item[0], item[1], setup), files))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
