"""E2B's JavaScript SDKs. The tests themselves are in js/."""

import subprocess

import pytest

from harness import ROOT


def run_node(roost, script, timeout=280, **variables):
    command = [ROOT / "build/node/bin/node", "--test-reporter=tap", ROOT / "tests/js" / script]
    env = roost.json("token", "create", "--e2b") | variables
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "\nok 1 " in result.stdout


@pytest.mark.slow_in_a_vm
@pytest.mark.parametrize("package", ["e2b", "e2b-before-v2"])
def test_the_sdk(roost, package):
    run_node(roost, "sandbox.js", SDK=package)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_desktop_sdk(recipe, roost):
    recipe("desktop")
    run_node(roost, "desktop.js", timeout=900)
