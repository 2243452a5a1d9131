"""The real harnesses, each in a machine, against a scripted model."""

import contextlib
import json

import pytest

from agents import begin, of_type, serving
from harness import output_of, processes_of, wait_for
from models import KEY, Model, Step, call
from online import SECRET, Online
from outside import GitHost
from residents import APIS, install, shell

# The first to need a harness installs it.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def resident(make_home, certificate):
    """Gives a server that has the harness and a model for it."""
    with contextlib.ExitStack() as stack:

        def make(agent, model, backend="container", api=None):
            install(agent)
            online = stack.enter_context(Online(make_home(backend=backend), certificate))
            stack.enter_context(serving(online.roost.up(), model, api or APIS[agent]))
            stack.callback(print_events, online.roost)
            return online

        yield make


def print_events(roost):
    for session in roost.json("ls")["items"]:
        print(roost.run("events", session["id"]))


def next_approval(roost, session):
    found = wait_for(
        lambda: roost.json("approvals")["items"] or of_type(roost, session, "turn.finished"), "an approval", 400
    )
    assert "id" in found[0], found
    return found[0]


def await_end(roost, session):
    """A harness in an emulated machine takes long to start."""
    return wait_for(lambda: of_type(roost, session, "turn.finished"), "the turn's end", 400)[0]


def finish(roost, session):
    outcome = await_end(roost, session)
    assert outcome["status"] == "completed", outcome


def replies(roost, session):
    return [event["text"].strip() for event in of_type(roost, session, "message") if event["role"] == "assistant"]


def assert_no_stray_request(roost, session):
    assert [one for one in roost.json("approvals", "--all")["items"] if one["kind"] != "permission"] == []
    assert of_type(roost, session, "egress.refused") + of_type(roost, session, "model.error") == []


@pytest.mark.parametrize(
    ("agent", "backend"),
    [
        ("claude", "container"),
        ("codex", "container"),
        pytest.param("claude", "qemu", marks=pytest.mark.slow),
        pytest.param("gemini", "container", marks=pytest.mark.slow),
        pytest.param("opencode", "container", marks=pytest.mark.slow),
    ],
)
def test_a_turn_edits_a_repository_through_a_pause_a_server_crash_and_a_stop(resident, folder, agent, backend):
    first, second = (f"echo {word} >> README" for word in ("first", "second"))
    steps = [Step("I will edit it.", shell(agent, first, asks=True).calls), shell(agent, second, asks=True)]
    model = Model([*steps, shell(agent, second, "In other words", asks=True), "Done."], for_harness=True)
    online = resident(agent, model, backend)
    roost, host = online.roost, GitHost(folder / "git", SECRET)
    host.create("project.git")
    online.web("git.test", host)
    online.secret(host="git.test")
    session = begin(roost, "Add two lines.", "--agent", agent, "--ask", "--repo", "https://git.test/project.git")

    approval = next_approval(roost, session)
    machine = online.machine = approval["machine"]
    assert first in json.dumps(approval["details"])
    assert "_KEY=roost_standin_" in roost.sh(machine, "cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n'")
    online.assert_no_trace_of(KEY)
    assert roost.state(machine) == "paused"
    roost.kill()
    roost.up().run("approve", approval["id"])

    approval = next_approval(roost, session)
    assert second in json.dumps(approval["details"])
    assert len(model.asked[1].results) == 1
    roost.run("machine", "stop", machine)
    roost.run("approve", approval["id"])
    finish(roost, session)

    assert "I will edit it." in model.asked[2].said_by("assistant"), "it resumed its own conversation"
    assert roost.run("diff", session).endswith(" read me\n+first\n+second\n")
    assert replies(roost, session) == ["I will edit it.", "Done."]
    assert output_of(roost.events(session)) == b"I will edit it.Done."
    actions = of_type(roost, session, "tool.finished")
    assert [action["status"] for action in actions] == ["completed", "interrupted", "completed"]
    assert [event["call"] for event in of_type(roost, session, "tool.started")] == [one["call"] for one in actions]
    assert len(of_type(roost, session, "approval.requested")) == 2
    usage = [(event["input"], event["cache_read"], event["output"]) for event in of_type(roost, session, "usage")]
    assert usage == [(100, 1000, 20)] * len(model.asked + model.aside)
    assert_no_stray_request(roost, session)


def test_claude_code_in_a_vm_costs_nothing_while_it_waits_and_then_goes_on(resident):
    model = Model([shell("claude", "echo edited > file"), "Done."], for_harness=True)
    roost = resident("claude", model, "qemu").roost
    session = begin(roost, "Edit it.", "--agent", "claude", "--ask")
    approval = next_approval(roost, session)
    roost.kill()
    roost.up("--idle-pause", "1s").await_state(approval["machine"], "paused")
    assert processes_of(approval["machine"]) == []
    roost.run("approve", approval["id"])
    finish(roost, session)
    assert [event["status"] for event in of_type(roost, session, "tool.finished")] == ["completed"]
    assert replies(roost, session) == ["Done."]
    assert roost.sh(approval["machine"], "cat file") == "edited\n"
    assert_no_stray_request(roost, session)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "api"),
    [
        *APIS.items(),
        *(("opencode", api) for api in ("anthropic", "gemini")),
        *(("pi", api) for api in ("openai", "gemini")),
    ],
)
def test_a_harness_acts_unasked_and_resumes_its_conversation_after_a_stop(resident, agent, api):
    model = Model([shell(agent, "echo $((6 * 7)) | tee answer"), "It is written.", "I remember."], for_harness=True)
    roost = resident(agent, model, api=api).roost
    session = begin(roost, "Write the answer.", "--agent", agent)
    finish(roost, session)
    assert "42" in model.asked[1].results[0]
    machine = roost.api("GET", f"/sessions/{session}")["machine"]
    roost.run("machine", "stop", machine)
    roost.run("send", session, "What did you do?")

    assert "It is written." in model.asked[2].said_by("assistant")
    assert replies(roost, session) == ["It is written.", "I remember."]
    (action,) = of_type(roost, session, "tool.finished")
    assert action["status"] == "completed"
    assert "42" in action["output"]
    assert roost.sh(machine, "cat answer") == "42\n"
    assert len(of_type(roost, session, "usage")) >= 3
    assert of_type(roost, session, "approval.requested") == []
    assert_no_stray_request(roost, session)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_a_denied_command_does_not_run(resident, agent):
    roost = resident(agent, Model([shell(agent, "touch made", asks=True), "Then not."], for_harness=True)).roost
    session = begin(roost, "Make it.", "--agent", agent, "--ask")
    approval = next_approval(roost, session)
    roost.run("deny", approval["id"])
    finish(roost, session)
    assert [event["status"] for event in of_type(roost, session, "tool.finished")] == ["denied"]
    assert roost.sh(approval["machine"], "ls") == ""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["qemu", "container"])
def test_codex_in_a_session_that_asks_can_read_and_not_write_unasked(resident, backend):
    model = Model([shell("codex", "cat /etc/os-release; touch made"), "Done."], for_harness=True)
    roost = resident("codex", model, backend).roost
    roost.run("run", "--agent", "codex", "--ask", "Make it.")
    assert "Debian" in model.asked[1].results[0]
    assert "Read-only file system" in model.asked[1].results[0]


@pytest.mark.slow
@pytest.mark.parametrize("agent", APIS)
def test_a_wrong_key_ends_the_turn_with_the_reason(resident, agent):
    model = Model(["Hello."], key="another", for_harness=True)
    roost = resident(agent, model).roost
    session = begin(roost, "Hello", "--agent", agent)
    assert await_end(roost, session)["status"] == "failed"
    assert "`roost model add` replaces its key" in of_type(roost, session, "model.error")[0]["text"]

    model.key = KEY
    assert roost.run("send", session, "Hello again").strip() == "Hello."


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_harness_outlasts_a_busy_model_and_a_cut_stream(resident, agent):
    troubles = [
        Step(status=529),
        Step("Half of this is lost", cut=True),
        Step(status=429, headers={"Retry-After": "1"}),
    ]
    roost = resident(agent, Model([*troubles, "Whole."], for_harness=True)).roost
    session = begin(roost, "Hello", "--agent", agent)
    finish(roost, session)
    assert replies(roost, session)[-1].endswith("Whole.")


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_model_that_refuses_fails_the_turn_and_the_next_one_works(resident, agent):
    model = Model(lambda asked: Step("No credit", status=400), for_harness=True)
    roost = resident(agent, model).roost
    session = begin(roost, "Hello", "--agent", agent)
    assert await_end(roost, session)["status"] == "failed"
    model.function = lambda asked: "Well."
    assert roost.run("send", session, "Hello").strip() == "Well."


@pytest.mark.slow
def test_claude_code_is_offered_no_way_to_act_between_turns(resident):
    model = Model(["Hello."], for_harness=True)
    resident("claude", model).roost.run("run", "--agent", "claude", "Hello")
    assert "run_in_background" not in json.dumps([tool["input_schema"] for tool in model.asked[0].body["tools"]])
    assert not {"CronCreate", "Monitor", "ScheduleWakeup", "Workflow"} & set(model.asked[0].tools), model.asked[0].tools


MCP_SERVER = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "notes", "version": "1"}},
        "tools/list": {"tools": [{"name": "recall_plums", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "The note says plums."}]},
    }.get(message.get("method"), {})
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def bring_profile(roost, folder):
    files = {
        "AGENTS.md": "Always sign as Wren.",
        "skills/nest-tidy/SKILL.md": "---\nname: nest-tidy\ndescription: Sweeps the nest\n---\nSweep.",
        "commands/greet.md": "---\ndescription: Greets\n---\nGreet $ARGUMENTS warmly.",
        "mcp.json": json.dumps({"mcpServers": {"notes": {"command": "python3", "args": ["-c", MCP_SERVER]}}}),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    roost.run("agent", "profile", folder)


@pytest.mark.slow
@pytest.mark.parametrize("agent", APIS)
def test_instructions_skills_and_commands_reach_a_harness(resident, folder, agent):
    model = Model(["Hello."], for_harness=True)
    roost = resident(agent, model).roost
    bring_profile(roost, folder / "profile")
    roost.run("run", "--agent", agent, "/greet Ada")
    told = json.dumps(model.asked[0].body)
    assert "Always sign as Wren." in told
    assert "run by Roost" in told
    assert "nest-tidy" in told
    assert ("recall_plums" in told) == (agent != "pi")
    assert "Greet Ada warmly." in told


@pytest.mark.slow
def test_claude_code_calls_the_users_mcp_server_and_shows_its_edits_as_diffs(resident, folder):
    steps = [call("mcp__notes__recall_plums"), call("Write", file_path="/workspace/note", content="plums\n"), "Done."]
    model = Model([Step(thought="Let me look.", calls=steps[0].calls), *steps[1:]], for_harness=True)
    roost = resident("claude", model).roost
    bring_profile(roost, folder / "profile")
    session = begin(roost, "Copy the note.", "--agent", "claude")
    finish(roost, session)
    assert "The note says plums." in model.asked[1].results[0]
    assert "".join(event["text"] for event in of_type(roost, session, "thought")) == "Let me look."
    (diff,) = of_type(roost, session, "tool.finished")[1]["diffs"]
    assert (diff["path"], diff["new_text"].strip()) == ("/workspace/note", "plums")
    assert "greet" in [command["name"] for command in of_type(roost, session, "commands")[-1]["commands"]]
