"""Server-side tools: MCP servers, their rules, and calls from a machine and from the hosted agent."""

import base64
import json
import signal
from importlib.metadata import version
from pathlib import Path

import pytest

from agents import begin, next_approval, of_type, serving
from harness import output_of, wait_for, wait_for_exit
from http_tools import PICTURE, HttpTools
from models import Model, call, send_json
from online import SECRET

STDIO = ["--", "python3", "-c", Path(__file__).with_name("stdio_tools.py").read_text()]
URL = "https://api.test/mcp"
ON_EACH_BACKEND = pytest.mark.parametrize(
    "home", ["container", pytest.param("qemu", marks=pytest.mark.slow)], indirect=True
)


def add_notes(world, *flags, **options):
    server = world.allow("api.test", world.keep(HttpTools(world.certificate, **options)))
    world.secret()
    world.roost.run("tool", "add", "notes", "--url", URL, "--secret", "TOKEN", *flags)
    return server


def complaint(world, arguments):
    result = world.roost.try_sh(world.machine, f"tools {arguments}")
    assert (result.returncode, result.stdout) == (1, b"")
    return result.stderr.decode()


def rules(roost):
    return {tool["name"]: tool["rule"] for tool in roost.json("tool", "ls")["items"]}


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"json_response": True, "stateless_http": True}, marks=pytest.mark.slow)]
)
def test_a_machine_calls_an_http_server_with_a_secret_that_it_never_sees(online, options):
    roost, server = online.roost, add_notes(online, "--rule", "allow", **options)
    assert "notes__note\tKeeps a note.\n" in online.sh("tools list")
    assert '"required":["text"]' in online.sh("tools show notes__note")
    assert online.sh("""tools call notes__note '{"text": "é"}'""") == "kept é\n"
    assert online.sh("""printf '{"text": "%0900000d"}' 0 | tools call notes__note - | wc -c""") == "900006\n"
    assert online.sh("tools call notes__whoami") == "Bearer [secret]\n"
    assert server.notes[-1] == f"Bearer {SECRET}"
    assert "required" in complaint(online, "call notes__note")
    assert "JSON" in complaint(online, "call notes__note {")
    assert "JSON object" in complaint(online, "call notes__note []")
    assert "no tool" in complaint(online, "call notes__nothing")

    server.tools.add_tool(lambda: "new", name="later")
    assert "notes__later" in roost.json("tool", "refresh", "notes")["tools"]
    roost.run("tool", "deny", "notes__note")
    assert "notes__note" not in online.sh("tools list")
    assert "does not allow" in complaint(online, """call notes__note '{"text": "no"}'""")
    assert len(server.notes) == 3
    audited = [one["decision"] for one in roost.json("audit")["items"] if one.get("detail") == "notes__note"]
    assert audited == ["refused", "allowed", "allowed", "allowed"]

    roost.run("secret", "rm", "TOKEN")
    assert "roost secret set TOKEN" in complaint(online, "call notes__later")
    roost.run("tool", "rm", "notes")
    assert online.sh("tools list") == ""
    online.assert_no_trace_of(SECRET)


def test_an_http_server_may_ping_hang_and_be_replaced(online):
    first = add_notes(online, "--rule", "allow")
    assert online.sh("tools call notes__ping") == "answered\n"
    first.close()
    assert "cannot call api.test" in complaint(online, "call notes__ping")
    second = online.allow("api.test", online.keep(HttpTools(online.certificate)))
    assert online.sh("""tools call notes__note '{"text": "once"}'""") == "kept once\n"

    online.roost.run("tool", "add", "hasty", "--url", URL, "--rule", "allow", "--timeout", "1s")
    assert "took more than 1s" in complaint(online, "call hasty__slow")
    wait_for(lambda: second.notes == ["once", "slow"], "each call to have come once")


@ON_EACH_BACKEND
def test_a_call_from_a_machine_waits_for_its_approval_through_a_pause_and_a_crash(everywhere):
    roost, server = everywhere.roost, add_notes(everywhere)
    roost.restart("--idle-pause", "1s")
    note = """tools call notes__note '{{"text": "{}"}}' 2>&1;""".format
    session, machine = roost.start(note("one") + note("two") + note("three") + note("four"))
    approval = next_approval(roost)
    assert (approval["kind"], approval["session"], approval["details"]) == ("tool", session, {"input": {"text": "one"}})
    roost.await_state(machine, "paused")
    roost.kill()
    roost.up()
    roost.run("machine", "wake", machine)
    roost.restart()
    assert [one["id"] for one in roost.json("approvals")["items"]] == [approval["id"]]
    roost.run("approve", approval["id"])
    roost.run("deny", next_approval(roost)["id"])
    roost.run("approve", next_approval(roost)["id"], "--scope", "always")
    assert roost.finish(session)["status"] == "completed"
    assert (
        output_of(roost.events(session)) == b"kept one\nThe call was denied, and did not run.\nkept three\nkept four\n"
    )
    assert server.notes == ["one", "three", "four"]
    assert (rules(roost)["notes__note"], rules(roost)["notes__slow"]) == ("allow", "ask")

    group = roost.sh(machine, "setsid tools call notes__slow >/dev/null 2>&1 & echo $!").strip()
    next_approval(roost)
    roost.sh(machine, f"kill -TERM -{group}")
    wait_for(lambda: not roost.json("approvals")["items"], "the approval to be withdrawn")
    assert "slow" not in server.notes


def test_the_hosted_agent_calls_tools_under_their_rules_with_no_machine(offline):
    roost = offline.roost.up()
    server = add_notes(offline)
    roost.run("tool", "allow", "notes__picture")
    roost.run("tool", "deny", "notes__whoami")
    notes = [call("notes__note", text=text) for text in ("yes", "no", "forbidden meanwhile")]
    model = Model([call("notes__picture"), call("notes__whoami"), *notes, call("notes__slow")])
    with serving(roost, model):
        session = begin(roost, "Go")
        roost.run("approve", next_approval(roost)["id"])
        roost.run("deny", next_approval(roost)["id"])
        approval = next_approval(roost)
        roost.run("tool", "deny", "notes__note")
        roost.run("approve", approval["id"])
        assert next_approval(roost)["subject"] == "notes__slow"
        roost.run("cancel", session)
        assert roost.finish(session)["status"] == "cancelled"

    assert server.notes == ["yes"]
    assert roost.json("approvals")["items"] == roost.json("machine", "ls")["items"] == []
    statuses = [event["status"] for event in of_type(roost, session, "tool.finished")]
    assert statuses == ["completed", "failed", "completed", "denied", "denied", "cancelled"]
    offered = {tool["name"]: tool for tool in model.asked[0].body["tools"]}
    assert "notes__whoami" not in offered
    assert offered["notes__note"]["input_schema"]["required"] == ["text"]
    assert base64.b64encode(PICTURE).decode() in json.dumps(model.asked[1].body)
    assert model.asked[3].results[-1] == "kept yes"


def test_a_crash_during_or_after_a_call_never_runs_it_twice(offline):
    roost = offline.roost.up()
    server = add_notes(offline, "--rule", "allow")
    model = Model([call("notes__note", text="once"), call("notes__slow"), "Done."])
    with serving(roost, model):
        session = roost.api("POST", "/sessions", {})["id"]
        roost.restart(crash_at="tool.ran")
        roost.attempt("send", "--detach", session, "Go")
        wait_for_exit(roost.pid)
        roost.up()
        guest, _ = roost.start("tools call notes__slow 2>&1")
        wait_for(lambda: len(server.notes) == 3, "both calls")
        roost.kill()
        roost.up()
        assert roost.finish(session)["status"] == "completed"
    roost.await_output(guest, b"may or may not have run")
    assert server.notes == ["once", "slow", "slow"]
    assert model.asked[2].results[0] == "kept once"
    assert "may or may not have run" in model.asked[2].results[1]


@ON_EACH_BACKEND
def test_a_stdio_server_lives_in_a_machine_of_its_own(everywhere):
    roost, web = everywhere.roost, everywhere.web("api.test")
    everywhere.secret()
    flags = ["--rule", "allow", "--env", "KEY=${TOKEN}", "--setup", "echo set up >> ~/mark"]
    added = roost.json("tool", "add", "box", *flags, *STDIO)
    machine = added["machine"]
    assert machine != everywhere.machine
    assert len(added["tools"]) == 7

    def in_server(command):
        arguments = json.dumps({"command": command}).encode()
        return roost.sh(everywhere.machine, "tools call box__sh -", stdin=arguments)

    assert in_server('touch here; curl -sS -H "Authorization: Bearer $KEY" https://api.test/') == "hello\n"
    assert web.seen[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert SECRET[:8] not in in_server("env")
    assert (roost.sh(machine, "ls"), everywhere.sh("ls")) == ("here\n", "")
    odd = next(name for name in added["tools"] if "odd" in name)
    assert everywhere.sh(f"tools call {odd}") == "odd.name\n"

    pid = everywhere.sh("tools call box__pid")
    roost.run("machine", "pause", machine)
    assert everywhere.sh("for each in 1 2 3 4; do tools call box__pid & done; wait") == pid * 4
    roost.kill()
    roost.up()
    assert in_server("cat ~/mark; ls") == "set up\nhere\n"
    roost.run("machine", "rm", machine)
    assert in_server("cat ~/mark; ls") == "set up\n"

    roost.run("tool", "rm", "box")
    assert [one["id"] for one in roost.json("machine", "ls")["items"]] == [everywhere.machine]


def test_a_stdio_server_that_prints_garbage_dies_or_hangs_serves_the_next_call(online):
    roost = online.roost
    machine = roost.json("tool", "add", "box", "--rule", "allow", "--timeout", "5s", *STDIO)["machine"]
    assert online.sh("tools call box__noisy") == "{} -32601\n"
    assert online.sh("""tools call box__sh '{"command": "printf %05000000d 0"}' | wc -c""") == "5000001\n"
    assert "over 16M" in complaint(online, """call box__sh '{"command": "printf %017000000d 0"}'""")
    assert "not like that" in complaint(online, "call box__refuse")
    assert "exited with 1: out of luck" in complaint(online, "call box__die")
    pid = online.sh("tools call box__pid").strip()
    roost.sh(machine, f"kill {pid}; while kill -0 {pid} 2>/dev/null; do sleep 0.1; done")
    assert "took more than 5s" in complaint(online, "call box__hang")
    assert online.sh("tools call box__noisy") == "{} -32601\n"


@pytest.mark.slow
def test_a_stdio_server_of_the_official_sdk_is_installed_by_its_setup(with_packages):
    world = with_packages("container")
    setup = f"python3 -m venv ~/venv; ~/venv/bin/pip install --quiet mcp=={version('mcp')}"
    program = "import mcp.server; s = mcp.server.MCPServer(); s.add_tool(lambda text: text.upper(), 'shout'); s.run()"
    command = ["sh", "-c", 'exec ~/venv/bin/python -c "$0"', program]
    world.roost.run("tool", "add", "sdk", "--rule", "allow", "--setup", setup, "--", *command)
    assert world.sh("""tools call sdk__shout '{"text": "é"}'""") == "É\n"


def test_calls_that_wait_for_a_server_that_is_removed_make_no_machine_for_it(online):
    roost = online.roost
    roost.run("tool", "add", "box", "--rule", "allow", *STDIO)
    with online.spawn("sh", "-c", "tools call box__hang & tools call box__hang; wait") as calls:
        wait_for(lambda: roost.run("audit").count("box__hang") == 2, "both calls")
        roost.run("tool", "rm", "box")
        assert calls.communicate()[1].count(b"removed") == 2
    assert [one["id"] for one in roost.json("machine", "ls")["items"]] == [online.machine]


def test_a_server_that_cannot_list_its_tools_is_not_added_and_leaves_nothing(offline):
    roost = offline.roost.up()
    replies = {
        "/page": lambda request: request.reply("<html>"),
        "/locked": lambda request: request.reply("who are you?", 401),
        "/stream": lambda request: request.stream([b"data: {\n\n"], {"Content-Type": "text/event-stream"}),
        "/other": lambda request: send_json(request, {"id": 99, "result": {}}),
    }
    web = offline.web("api.test", lambda request: replies[request.path](request))
    offline.secret(host="other.test")
    for arguments, cause in [
        (["x", "--url", "https://api.test/page"], "no answer in MCP's form"),
        (["x", "--url", "https://api.test/stream"], "no answer in MCP's form"),
        (["x", "--url", "https://api.test/other"], "no answer in MCP's form"),
        (["x", "--url", "https://api.test/locked"], "401: who are you?"),
        (["x", "--url", URL, "--secret", "TOKEN"], "no secret 'TOKEN' is bound to api.test"),
        (["x", "--url", URL, "--header", "A B: c"], "cannot name a header"),
        (["x", "--url", URL, "--rule", "maybe"], "allow"),
        (["x", "--url", URL, "--timeout", "0"], "timeout"),
        (["x", "--url", "ftp://api.test"], "must be a URL"),
        (["a__b", "--url", URL], "cannot name a tool server"),
        (["x", "--", "sh", "-c", "echo no such module >&2; exit 3"], "exited with 3: no such module"),
        (["x", "--", "no-such-program"], "no-such-program"),
        (["x", "--setup", "echo no disk >&2; false", *STDIO], "no disk"),
        (["x", "--env", "KEY=${NOTHING}", *STDIO], "no secret 'NOTHING'"),
    ]:
        result = roost.attempt("tool", "add", *arguments)
        assert result.returncode != 0
        assert cause in result.stderr.decode()
    assert len(web.seen) == 4

    with roost.spawn("tool", "add", "x", "--", "sleep", "infinity") as silent:
        wait_for(
            lambda: [one for one in roost.json("machine", "ls")["items"] if one["state"] == "running"], "a machine"
        )
        silent.send_signal(signal.SIGINT)
    wait_for(lambda: not roost.json("machine", "ls")["items"], "its machine to go", 30)
    assert roost.json("tool", "servers")["items"] == []
