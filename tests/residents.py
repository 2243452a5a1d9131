"""The real harnesses: how each is installed, and what its model must say."""

import functools
import os
import re
import tempfile
from pathlib import Path

from harness import Roost
from models import Step, call

APIS = {"claude": "anthropic", "codex": "openai", "gemini": "gemini", "opencode": "openai", "pi": "anthropic"}


def registry_settings() -> dict[str, str]:
    """What npm and micromamba need of this host's environment."""
    wanted = re.compile(r"PATH|HOME|(npm_config|conda|mamba)_.*|\w+_proxy|SSL_CERT_\w+|\w+_CA_(CERTS|BUNDLE)", re.I)
    return {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}


@functools.cache
def install(agent: str) -> None:
    """Into the shared image store, by a server of its own, so that no other has this host's settings."""
    with tempfile.TemporaryDirectory(prefix="roost-install-", dir="/var/tmp") as folder:
        roost = Roost(Path(folder) / "home")
        roost.env |= registry_settings()
        try:
            with roost.up().spawn("agent", "install", agent) as process:
                complaints = process.communicate()[1].decode()
        finally:
            roost.close()
    if process.returncode != 0:
        raise RuntimeError(complaints)


def shell(agent: str, command: str, description: str = "Run it", asks: bool = False) -> Step:
    if agent == "codex" and asks:
        return call("exec_command", cmd=command, sandbox_permissions="require_escalated", justification=description)
    if agent == "codex":
        return call("exec_command", cmd=command)
    tool = {"claude": "Bash", "gemini": "run_shell_command"}.get(agent, "bash")
    return call(tool, command=command) if agent == "pi" else call(tool, command=command, description=description)
