"""What the tests of model agents share."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from harness import Json, Roost, wait_for
from models import KEY, Model
from outside import WebServer

SCRIPTED = Path(__file__).with_name("acp_agent.py")


@contextlib.contextmanager
def serving(roost: Roost, model: Model, api: str = "anthropic", name: str = "test-1", *flags: str) -> Iterator[str]:
    """Serves a scripted model on loopback, adds it to Roost, and gives its URL."""
    with contextlib.closing(WebServer(model)) as server:
        url = f"http://127.0.0.1:{server.port}" + ("/v1" if api == "openai" else "")
        roost.run("model", "add", name, "--api", api, "--url", url, *flags, stdin=KEY.encode())
        yield url


def begin(roost: Roost, task: str, *flags: str) -> str:
    return str(roost.json("run", "--detach", *flags, task)["id"])


def of_type(roost: Roost, session: str, kind: str) -> list[Json]:
    return [event for event in roost.events(session) if event["type"] == kind]


def next_approval(roost: Roost) -> Json:
    return wait_for(lambda: roost.json("approvals")["items"], "an approval")[0]


def define(roost: Roost, *lines: str) -> Roost:
    """Adds acp_agent.py as the agent `scripted`."""
    command = json.dumps(["python3", "-c", SCRIPTED.read_text()])
    (roost.home / "agents.toml").write_text("\n".join(["[scripted]", f"command = {command}", *lines]))
    return roost
