"""Short runs of scripts/chaos."""

import json
import subprocess
import sys

import pytest

from chaos.faults import KINDS, plan
from chaos.plants import PLANTS
from harness import ROOT


@pytest.fixture
def chaos(request):
    def run(*flags):
        binary = request.config.getoption("--roost").resolve()
        command = [sys.executable, "-B", "-m", "chaos", "--seed", "1", "--roost", binary, *flags]
        with subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE) as process:
            try:
                report = json.loads(process.stdout.read())
            except BaseException:
                process.terminate()
                raise
        assert process.returncode == bool(report["problems"])
        return report

    return run


@pytest.mark.timeout(900)
@pytest.mark.parametrize("backend", ["container", pytest.param("qemu", marks=pytest.mark.slow)])
def test_nothing_is_lost_doubled_reordered_or_leaked(chaos, backend):
    report = chaos("--backend", backend, "--faults", "15", "--sessions", "3")
    assert report["problems"] == []
    assert (set(report["faults"]), sum(report["faults"].values())) == (set(KINDS), 15)
    assert report["turns"]["completed"] >= 6


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_same_holds_for_a_fleet(chaos):
    report = chaos("--fleet", "--backend", "container", "--faults", "40", "--sessions", "3", "--gap", "2")
    assert report["problems"] == []
    assert report["turns"]["completed"] >= 20


def test_the_checker_finds_each_kind_of_planted_damage(chaos):
    plants = [f"--plant={name}" for name in PLANTS]
    problems = chaos("--backend", "container", "--faults", "0", "--sessions", "2", *plants)["problems"]
    for start in (
        "lost: messages of s1 [1]",
        "lost: 1 turns of s1",
        "changed: the stream of s1",
        "lost: knowledge/by-api/0.md, from the vault",
        "lost: knowledge/by-api/0.md, from S3",
        "doubled: runs in s0",
        "reordered: runs in s0",
        "leaked: process",
        "leaked: mount",
        "leaked: file stray",
    ):
        assert any(problem.startswith(start) for problem in problems), start


def test_a_seed_decides_the_faults():
    assert plan(7, 50, 1) == plan(7, 50, 1) != plan(8, 50, 1)
