"""The MCP endpoint, through the official SDK."""

import asyncio
import base64
import contextlib
import re

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from harness import wait_for
from vaults import add_user

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")


@contextlib.asynccontextmanager
async def client_of(roost, way):
    if way == "stdio":
        async with Client(StdioServerParameters(command=str(roost.binary), args=["mcp"], env=roost.env)) as client:
            yield client
        return
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {roost.token}"}, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(roost.url + "/api/v1/mcp", http_client=http), mode=way) as client,
    ):
        yield client


def call(roost, tool, headers=None, **arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    result = roost.api("POST", "/mcp", message, headers)["result"]
    return result["isError"], result["content"][0]["text"]


@pytest.mark.parametrize(
    ("way", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25"), ("stdio", "2026-07-28")]
)
def test_a_client_has_machines_and_memory(quick, way, version):
    async def scenario():
        async with client_of(quick, way) as client:

            async def use(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result
                return result.content[0].text

            assert client.protocol_version == version
            tools = (await client.list_tools()).tools
            reading = {tool.name for tool in tools if tool.annotations.read_only_hint}
            assert reading == {"machine_list", "machine_read_file", "memory_search", "memory_read"}

            await use("memory_write", path="people/ada.md", content="Ada drinks coffee.\n")
            await use("memory_edit", path="people/ada.md", old_text="coffee", new_text="tea")
            assert "people/ada.md" in await use("memory_search", query="tea")
            assert "Ada drinks tea." in await use("memory_read", note="ada")

            machine = re.match(r"m_\w+", await use("machine_create", lifetime="1h"))[0]
            assert machine in await use("machine_list")
            await use("machine_write_file", machine=machine, path="a/run.sh", content="cat /memory/people/ada.md")
            assert await use("machine_run", machine=machine, command="sh a/run.sh | tee out") == "Ada drinks tea.\n"
            assert await use("machine_read_file", machine=machine, path="out") == "Ada drinks tea.\n"
            await use("machine_run", machine=machine, command=f"base64 -d <<< {base64.b64encode(PNG).decode()} > a.png")
            [image] = (await client.call_tool("machine_read_file", {"machine": machine, "path": "a.png"})).content
            assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)
            await use("machine_remove", machine=machine)

    asyncio.run(scenario())
    assert quick.json("machine", "ls")["items"] == []


@pytest.mark.parametrize("way", ["auto", "stdio"])
def test_a_call_that_is_cancelled_ends_its_command(quick, way):
    machine = quick.create()

    def is_running():
        return quick.try_sh(machine, "pgrep -x sleep").returncode == 0

    async def scenario():
        async with client_of(quick, way) as client:
            task = asyncio.create_task(
                client.call_tool("machine_run", {"machine": machine, "command": "sleep 600", "timeout": 600})
            )
            await asyncio.to_thread(wait_for, is_running, "it to start")
            task.cancel()
            await asyncio.to_thread(wait_for, lambda: not is_running(), "it to end")

    asyncio.run(scenario())


def test_a_failure_is_a_result_that_the_model_can_read(quick):
    machine = quick.create()
    for tool, arguments, words in [
        ("machine_run", {"machine": machine, "command": "echo oops; exit 3"}, "oops\n\n[Exit code 3]"),
        (
            "machine_run",
            {"machine": machine, "command": "echo so far; sleep 600", "timeout": 1},
            "ended at its timeout",
        ),
        ("machine_run", {"machine": machine}, "command is missing"),
        ("machine_read_file", {"machine": machine, "path": "/bin/true"}, "neither text nor an image"),
        ("machine_create", {"image": "missing"}, "no image 'missing'"),
        ("memory_write", {"path": "../a.md", "content": ""}, ".."),
        ("memory_write", {"path": "a.md", "content": "AKIAIOSFODNN7QWERTYU"}, "nothing was written"),
        ("memory_edit", {"path": "missing.md", "old_text": "a", "new_text": "b"}, "no note"),
    ]:
        is_error, text = call(quick, tool, **arguments)
        assert (is_error, words in text) == (True, True), text
    assert len(call(quick, "machine_run", machine=machine, command="seq 1000000")[1]) < 31_000
    assert "there is no machine" in call(quick, "machine_remove", add_user(quick), machine=machine)[1]


def test_what_is_not_a_call_gets_json_rpcs_answer(quick):
    def ask(method, **parameters):
        return {"jsonrpc": "2.0", "id": "a", "method": method, "params": parameters}

    future = ask("ping", _meta={"io.modelcontextprotocol/protocolVersion": "2999-01-01"})
    for body, code in [
        (b"{", -32700),
        ([], -32600),
        (ask("other"), -32601),
        (ask("tools/call", name="x"), -32602),
        (future, -32022),
    ]:
        assert quick.request("POST", "/mcp", body).json["error"]["code"] == code
    assert quick.request("POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202
    assert [reply["result"] for reply in quick.api("POST", "/mcp", [ask("ping")] * 2)] == [{}, {}]
    assert quick.request("GET", "/mcp").status == 405
