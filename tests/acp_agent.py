"""A scripted ACP agent, which runs in a machine. Each prompt is Python, and may call the functions here."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

Json = Any
HISTORY = Path.home() / "history"
MODES = ["free", "careful", "plan"]
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
state: dict[str, Json] = {"mode": "free"}


class Cancelled(Exception):
    pass


def send(**message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def receive() -> Json:
    message = json.loads(sys.stdin.readline())
    if message.get("method") == "session/cancel":
        raise Cancelled
    return message


def request(method: str, **parameters: Json) -> Json:
    send(id=str(uuid.uuid4()), method=method, params={"sessionId": "one"} | parameters)
    return receive()


def update(kind: str, /, **fields: Json) -> None:
    send(method="session/update", params={"sessionId": "one", "update": {"sessionUpdate": kind} | fields})


def say(text: str, kind: str = "agent_message_chunk") -> None:
    update(kind, content={"type": "text", "text": text})
    with HISTORY.open("a") as file:
        file.write(text + "\n")


def run(command: str, kind: str = "execute") -> None:
    """Asks first."""
    call = {"toolCallId": str(uuid.uuid4()), "title": command, "kind": kind, "rawInput": {"command": command}}
    update("tool_call", **call)
    state["answer"] = request("session/request_permission", toolCall=call, options=OPTIONS)["result"]["outcome"]
    if not state["answer"].get("optionId", "").startswith("allow"):
        return update("tool_call_update", toolCallId=call["toolCallId"], status="failed")
    content = [{"type": "content", "content": {"type": "text", "text": subprocess.getoutput(command)}}]
    update("tool_call_update", toolCallId=call["toolCallId"], status="completed", content=content)


def answer(method: str, parameters: Json) -> Json:
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": "FORGETFUL" not in os.environ}}
    if method in ("session/new", "session/load"):
        state.update(opened=method, servers=parameters["mcpServers"])
        for line in HISTORY.read_text().splitlines() if method == "session/load" else []:
            update("agent_message_chunk", content={"type": "text", "text": line})
        modes = [{"id": mode, "name": mode} for mode in MODES]
        return {"sessionId": "one", "modes": {"currentModeId": state["mode"], "availableModes": modes}}
    if method == "session/set_mode":
        state["mode"] = MODES[MODES.index(parameters["modeId"])]
        return {}
    try:
        exec(os.environ.get("SCRIPT") or parameters["prompt"][0]["text"].rpartition("which was:\n")[2], globals())
    except Cancelled:
        return {"stopReason": "cancelled"}
    return {"stopReason": state.pop("stop", "end_turn")}


if __name__ == "__main__":
    HISTORY.touch()
    while line := sys.stdin.readline():
        message = json.loads(line)
        if "id" in message and "method" in message:
            try:
                send(id=message["id"], result=answer(message["method"], message["params"]))
            except ValueError as error:
                send(id=message["id"], error={"code": -32603, "message": str(error)})
