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
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "src"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "roost" / "clang-tidy"
TIDY = "clang-tidy-19"
PLUG_IN = Path(__file__).with_name("tidy_scope.cpp")


def compile_flags(builds: list[Path]) -> dict[Path, list[str]]:
    """For each source file, from the first build that has it."""
    flags: dict[Path, list[str]] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            file = Path(entry["file"])
            if file.is_relative_to(SOURCES):
                words = shlex.split(entry["command"])
                flags.setdefault(file, words[1 : words.index("-o")])
    return flags


@functools.cache
def included_by(file: Path) -> frozenset[Path]:
    """The file and the project's headers that it reaches."""
    found = {file}
    for name in re.findall(r'^#include "(.+\.hpp)"', file.read_text(), re.MULTILINE):
        header = SOURCES / name if (SOURCES / name).exists() else file.parent / name
        found |= included_by(header)
    return frozenset(found)


def build_plug_in(setup: bytes) -> Path:
    library = CACHE / f"{hashlib.sha256(setup).hexdigest()}.so"
    if not library.exists():
        partial = library.with_suffix(f".{os.getpid()}")
        headers = "/usr/lib/llvm-19/include"
        subprocess.run(["clang++-19", "-shared", "-fPIC", "-isystem", headers, PLUG_IN, "-o", partial], check=True)
        partial.rename(library)
    return library


def passes(file: Path, flags: list[str], setup: bytes, plug_in: Path) -> bool:
    digest = hashlib.sha256(setup + " ".join(flags).replace(str(ROOT), "").encode())
    for part in sorted(included_by(file)):
        digest.update(part.read_bytes())
    mark = CACHE / digest.hexdigest()
    if mark.exists():
        return True

    command = [TIDY, "--quiet", f"--load={plug_in}", "--checks=roost-*", str(file), "--", f"-I{SOURCES}", *flags]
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
    setup = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes() + PLUG_IN.read_bytes()
    plug_in = build_plug_in(setup)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        files = compile_flags(arguments.builds).items()
        results = list(pool.map(lambda item: passes(item[0], item[1], setup, plug_in), files))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
