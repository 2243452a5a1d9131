"""The hosted agent with a real llama-server and a real, small model. scripts/lib/llama.sh installs both."""

import contextlib
import http.client
import socket
import subprocess

import pytest

from agents import of_type
from harness import ROOT, Process, output_of, wait_for
from models import KEY

LLAMA = ROOT / "build/llama"
CONTEXT = 768

pytestmark = pytest.mark.slow


def is_ready(port):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [LLAMA / "bin/llama-server", "--model", LLAMA / "model.gguf", "--offline", "--no-webui", "--temp", "0"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY]
    command += ["--ctx-size", str(CONTEXT), "--parallel", "1", "--threads", "1"]
    with Process(command, env={"HOME": str(tmp_path_factory.mktemp("llama"))}, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_ready(port), "llama-server")
            assert process.returncode is None
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def add(roost, url, api, key=KEY):
    roost.run("model", "add", "smol", "--api", api, "--url", url, "--max-output", "24", stdin=key.encode())


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_streamed_conversation_with_llama_server(quick, llama, folder, api):
    add(quick, llama, api, "sk-test-wrong")
    session = quick.api("POST", "/sessions", {})["id"]
    assert b"key seems to be wrong" in quick.attempt("send", session, "Hello.").stderr

    add(quick, llama, api)
    session = quick.api("POST", "/sessions", {})["id"]
    # The prompt has the time in it, and what so small a model says changes with that.
    assert quick.run("send", session, "What is the capital of France?").strip()
    assert quick.run("send", session, "Tell me more about that city.").strip()
    events = [event for event in quick.events(session) if event.get("turn") == 2]
    (reply,) = [event["text"] for event in events if event.get("role") == "assistant"]
    assert output_of(events).decode() == reply
    assert sum(event["type"] == "output" for event in events) > 1
    first, second = of_type(quick, session, "usage")
    assert second["cache_read"] >= first["input"] > 0

    # It cannot see, and its context is far smaller than Roost was told.
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    quick.run("send", session, "What is in this photo?", "--attach", folder / "photo.png")
    assert any("without the conversation's images" in event["text"] for event in of_type(quick, session, "notice"))
    for _ in range(2):
        quick.run("send", session, "Remember these words: " + "river stone cloud apple " * 60)
    assert of_type(quick, session, "compaction")
    assert quick.json("machine", "ls")["items"] == []
