"""How well memory is searched, and what its size costs, through the real server.

recall: LoCoMo's questions of categories 1 to 4; a vault for each conversation, and a note for each sitting.
hybrid: the same, with all-MiniLM-L6-v2 behind an embeddings endpoint.
scale:  a query at 50,000 notes against ripgrep, and saving one commit there against 500. Notes lie 100 to a folder.
"""

import argparse
import contextlib
import io
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from harness import BINARY, ROOT, Json, Roost, wait_for

SMALL, LARGE = 500, 50_000
ROUNDS = 15


@contextlib.contextmanager
def vault(notes: dict[str, str], binary: Path) -> Iterator[Roost]:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, text in notes.items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    with (
        tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/tmp") as folder,
        contextlib.closing(Roost(Path(folder) / "home", binary)) as roost,
    ):
        roost.up().api("PUT", "/memory/import", archive.getvalue(), {"Content-Type": "application/x-tar"})
        yield roost


def search(roost: Roost, text: str, limit: int = 10) -> list[str]:
    return [
        hit["path"] for hit in roost.api("GET", "/memory/search?" + urlencode({"q": text, "limit": limit}))["items"]
    ]


def sittings_of(conversation: Json) -> dict[str, str]:
    def line(turn: Json) -> str:
        picture = f" [shares {turn['blip_caption']}]" if "blip_caption" in turn else ""
        return f"{turn['speaker']}: {' '.join(turn['text'].split())}{picture}\n"

    return {
        f"comms/{name}.md": f"# {conversation[name + '_date_time']}\n\n" + "".join(map(line, turns))
        for name, turns in conversation.items()
        if re.fullmatch(r"session_\d+", name)
    }


@contextlib.contextmanager
def minilm(python: Path) -> Iterator[str]:
    with subprocess.Popen([python, ROOT / "bench/support/minilm.py"], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline() if process.stdout else b'')}"
        finally:
            process.kill()


def await_vectors(roost: Roost) -> None:
    wait_for(lambda: roost.api("GET", "/memory/embeddings")["pending"] == 0, "the vectors", 1800)


def measure_recall(samples: Json, binary: Path, endpoint: str | None = None) -> str:
    top, first = [], []
    for sample in samples:
        with vault(sittings_of(sample["conversation"]), binary) as roost:
            if endpoint:
                roost.api("PUT", "/memory/embeddings", {"url": endpoint, "model": "all-MiniLM-L6-v2"})
                await_vectors(roost)
            for question in sample["qa"]:
                right = {f"comms/session_{n}.md" for n in re.findall(r"D(\d+):", " ".join(question["evidence"]))}
                if right and question["category"] <= 4:
                    found = search(roost, question["question"], 5)
                    if endpoint and (error := roost.api("GET", "/memory/embeddings")["error"]):
                        raise RuntimeError(error)
                    top.append(bool(right & set(found)))
                    first.append(bool(right & set(found[:1])))
    shares = statistics.mean(top), statistics.mean(first)
    return f"of {len(top)} questions, a right note in the top 5 for {shares[0]:.1%}, first for {shares[1]:.1%}"


def median_ms(actions: list[Callable[[], object]]) -> float:
    times = []
    for action in actions:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


class Prose:
    """Made-up words, as unevenly common as real ones."""

    def __init__(self) -> None:
        self.chance = random.Random(1)
        self.words = ["".join(self.chance.choices("abcdefghiklmnoprstuvw", k=7)) for _ in range(30_000)]
        self.weights = list(itertools.accumulate(1 / (rank + 20) for rank in range(len(self.words))))

    def line(self, size: int) -> str:
        return " ".join(self.chance.choices(self.words, cum_weights=self.weights, k=size))

    def notes(self, count: int) -> dict[str, str]:
        return {
            f"knowledge/{n // 2500}/{n // 100}/{n}.md": f"---\nid: n{n}\n---\n"
            + "".join(self.line(12) + "\n" for _ in range(10))
            for n in range(count)
        }


def measure_saving(roost: Roost, clone: Path) -> tuple[float, float]:
    def git(*arguments: str | Path) -> None:
        settings = [f"http.extraHeader=Authorization: Bearer {roost.token}", "user.name=B", "user.email=b@localhost"]
        flags = [word for setting in [*settings, "gc.auto=0"] for word in ("-c", setting)]
        subprocess.run(["git", *flags, *arguments], env=roost.env, check=True, capture_output=True)

    def put(number: int) -> None:
        roost.api("PUT", f"/memory/files?path=knowledge/0/0/{number}.md", b"Changed.\n")
        roost.api("POST", "/memory/sync", {"quick": True})

    def push(back: int) -> None:
        git("-C", clone, "push", "origin", f"HEAD~{back}:refs/heads/main")
        roost.api("POST", "/memory/sync", {"quick": True})

    roost.api("POST", "/memory/sync")
    by_api = median_ms([partial(put, number) for number in range(ROUNDS)])
    git("clone", roost.url + "/api/v1/memory.git", clone)
    for number in range(ROUNDS):
        (clone / f"knowledge/0/1/{100 + number}.md").write_text("Changed.\n")
        git("-C", clone, "commit", "--all", "--message=Change a note")
    return by_api, median_ms([partial(push, back) for back in reversed(range(ROUNDS))])


def measure_scale(binary: Path) -> None:
    prose, saving = Prose(), {}
    for count in (SMALL, LARGE):
        with vault(prose.notes(count), binary) as roost:
            print(f"{count} notes: indexed in {median_ms([partial(search, roost, 'first')]) / 1000:.1f} s", flush=True)
            clone = roost.home.parent / "clone"
            saving[count] = measure_saving(roost, clone)
            queries = [prose.line(4) for _ in range(ROUNDS)]
            ours = median_ms([partial(search, roost, query) for query in queries])
            commands = [["rg", "-i", "-l", query.replace(" ", "|"), str(clone)] for query in queries]
            grep = (
                median_ms([partial(subprocess.check_output, command) for command in commands]) if count == LARGE else 0
            )
    print(f"a query of four words: {ours:.1f} ms; ripgrep {grep:.0f} ms, or {grep / ours:.0f} times that (target 10)")
    for way, small, large in zip(("PUT", "git push"), saving[SMALL], saving[LARGE], strict=True):
        print(f"saving by {way}: {small:.0f} ms at {SMALL}, {large:.0f} ms at {LARGE}: {large / small:.2f} (target 2)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("locomo", nargs="?", type=Path, default=os.environ.get("LOCOMO_JSON"), help="[$LOCOMO_JSON]")
    parser.add_argument("--only", choices=["recall", "hybrid", "scale"])
    parser.add_argument("--roost", type=Path, default=BINARY)
    parser.add_argument("--python", type=Path, default=ROOT / "build/minilm/bin/python", help="one with ONNX Runtime")
    given = parser.parse_args()
    samples = json.loads(given.locomo.read_text()) if given.locomo else None
    if not samples:
        print("Recall is not measured: give the path of LoCoMo's JSON file, or set LOCOMO_JSON.")
    if samples and given.only in (None, "recall"):
        print(f"words: {measure_recall(samples, given.roost)} (target 94% and 75%)", flush=True)
    if samples and given.only in (None, "hybrid"):
        with minilm(given.python) as endpoint:
            print(f"hybrid: {measure_recall(samples, given.roost, endpoint)} (aim 96% and 78%)", flush=True)
    if given.only in (None, "scale"):
        measure_scale(given.roost)


if __name__ == "__main__":
    main()
