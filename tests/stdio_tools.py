"""An MCP server over standard streams, which runs in a machine and misbehaves on request."""

import json
import os
import subprocess
import sys

PAGES = {
    None: {"tools": ["sh", "pid", "noisy"], "nextCursor": "2"},
    "2": {"tools": ["die", "hang", "odd.name", "refuse"]},
}


def send(**fields):
    print(json.dumps({"jsonrpc": "2.0"} | fields), flush=True)


def ask(method):
    send(id=method, method=method)
    return json.loads(input())


def perform(name, arguments):
    if name == "sh":
        return subprocess.getoutput(arguments["command"])
    if name == "noisy":
        os.write(1, b'Starting\xff\n\n[1]\n{"id": 0, "result": {}}\n{"broken\n')
        send(method="notifications/message", params={"data": "x" * 300_000})
        return f"{ask('ping')['result']} {ask('roots/list')['error']['code']}"
    if name == "die":
        sys.exit("out of luck")
    if name == "hang":
        subprocess.run(["yes", "garbage"])
    return str(os.getpid()) if name == "pid" else name


def answer(method, parameters):
    if method == "initialize":
        return {"result": {"protocolVersion": parameters["protocolVersion"], "capabilities": {"tools": {}}}}
    if method == "tools/list":
        page = PAGES[parameters.get("cursor")]
        return {"result": page | {"tools": [{"name": name, "description": f"Does {name}"} for name in page["tools"]]}}
    if parameters["name"] == "refuse":
        return {"error": {"code": -32602, "message": "not like that"}}
    return {"result": {"content": [{"type": "text", "text": perform(parameters["name"], parameters["arguments"])}]}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            send(id=request["id"], **answer(request["method"], request["params"]))
