"""The ACP client, against a scripted agent that is added as any other would be."""

import json
import subprocess
from pathlib import Path

import pytest

from agents import SCRIPTED, begin, define, next_approval, of_type
from harness import output_of, until, wait_for
from residents import registry_settings


@pytest.fixture
def roost(quick):
    return define(quick, 'ask_mode = "careful"')


def start(roost, script, *flags):
    return begin(roost, script, "--agent", "scripted", *flags)


def turn(roost, session, script):
    return roost.finish(session, roost.json("send", "--detach", session, script)["turn"])


def machine_of(roost, session):
    return roost.api("GET", f"/sessions/{session}")["machine"]


def replies(roost, session):
    return [event["text"] for event in of_type(roost, session, "message") if event["role"] == "assistant"]


def statuses(roost, session, kind="tool.finished"):
    return [event["status"] for event in of_type(roost, session, kind)]


def test_all_that_an_agent_tells_becomes_events(roost):
    session = start(
        roost,
        """
update("available_commands_update", availableCommands=[{"name": "review", "description": "Look again"}])
say("Hm.", "agent_thought_chunk")
update("plan", entries=[{"content": "Edit", "status": "in_progress", "priority": "high"}])
say("I will "); say("edit é.")
diff = {"type": "diff", "path": "/workspace/a", "oldText": "1", "newText": "2"}
update("tool_call", toolCallId="e", title="Edit a", kind="edit", content=[diff])
update("tool_call_update", toolCallId="e", status="completed")
update("current_mode_update", currentModeId="plan")
update("news_of_a_later_version")
update("notice", severity="warning", title="Low on credit.")
update("available_commands_update", availableCommands=[{"name": "review", "description": "Look again"}])
run("echo ran")
say(str(request("fs/read_text_file", path="/etc/passwd")["error"]["code"]))
""",
    )
    assert roost.finish(session)["status"] == "completed"
    assert replies(roost, session) == ["I will edit é.", "-32601"]
    assert output_of(roost.events(session)).decode() == "I will edit é.-32601"
    assert of_type(roost, session, "thought")[0]["text"] == "Hm."
    assert of_type(roost, session, "plan")[0]["entries"] == [{"text": "Edit", "status": "in_progress"}]
    (told,) = of_type(roost, session, "commands")
    assert told["commands"] == [{"name": "review", "description": "Look again"}]
    assert of_type(roost, session, "notice")[0]["text"] == "Low on credit."
    assert [event["mode"] for event in of_type(roost, session, "mode")] == ["free", "plan"]
    edit, command = of_type(roost, session, "tool.finished")
    assert edit["diffs"] == [{"path": "/workspace/a", "old_text": "1", "new_text": "2"}]
    assert (command["status"], command["output"]) == ("completed", "ran")
    assert of_type(roost, session, "approval.requested") == []

    roost.api("PATCH", f"/sessions/{session}", {"mode": "careful"})
    turn(roost, session, "say(state['mode'])")
    assert replies(roost, session)[-1] == "careful"
    roost.api("PATCH", f"/sessions/{session}", {"mode": "reckless"})
    assert "its modes are: free, careful, plan" in turn(roost, session, "say('no')")["error"]


def test_a_session_that_asks_runs_only_what_is_approved(roost):
    script = "run('touch no'); run('touch yes'); say(state['mode'] + ' ' + state['answer']['optionId'])"
    session = start(roost, script, "--ask")
    refused = next_approval(roost)
    assert (refused["session"], refused["details"]["input"]) == (session, {"command": "touch no"})
    roost.run("deny", refused["id"])
    roost.run("approve", next_approval(roost)["id"])
    assert roost.finish(session)["status"] == "completed"
    assert statuses(roost, session) == ["denied", "completed"]
    assert replies(roost, session) == ["careful allow_once"]

    roost.run("send", "--detach", session, "run('touch cancelled')")
    next_approval(roost)
    roost.run("cancel", session)
    assert roost.finish(session, 2)["status"] == "cancelled"
    assert roost.json("approvals")["items"] == []

    roost.api("PATCH", f"/sessions/{session}", {"ask": False})
    roost.run("send", "--detach", session, "run('touch unasked'); run('touch planned', 'switch_mode')")
    roost.run("deny", next_approval(roost)["id"])
    roost.finish(session, 3)
    assert roost.sh(machine_of(roost, session), "ls").split() == ["unasked", "yes"]


def test_a_turn_that_waits_for_an_answer_sleeps_and_goes_on_in_the_same_process(make_home):
    roost = define(make_home(backend="container").up("--idle-pause", "300ms"))
    session = start(roost, "say(str(os.getpid())); run('true'); say(str(os.getpid()))", "--ask")
    approval = next_approval(roost)
    roost.await_state(machine_of(roost, session), "paused")
    roost.kill()
    roost.up().run("approve", approval["id"])
    assert roost.finish(session)["status"] == "completed"
    before, after = replies(roost, session)
    assert before == after


def test_answers_that_the_agent_forgot_in_a_stop_are_honoured(roost):
    session = start(roost, "say(state['opened']); run('echo once >>log')", "--ask")
    machine = machine_of(roost, session)
    for number, answer in enumerate(["approve", "deny"], 1):
        approval = next_approval(roost)
        # This stops a container.
        roost.run("down")
        assert roost.up().state(machine) == "stopped"
        roost.run(answer, approval["id"])
        assert roost.finish(session, number)["status"] == "completed"
        roost.run("send", "--detach", session, "run('echo never >>log')")

    next_approval(roost)
    roost.run("machine", "pause", machine)
    roost.run("machine", "stop", machine)
    roost.run("cancel", session)
    assert roost.finish(session, 3)["status"] == "cancelled"
    assert statuses(roost, session, "approval.resolved") == ["approved", "denied", "withdrawn"]
    assert replies(roost, session) == ["session/new", "session/load"]
    assert roost.sh(machine, "cat log") == "once\n"


def test_a_stop_in_mid_action_is_told_and_nothing_runs_again(roost):
    session = start(roost, "run('echo once >>log; sync; sleep 1000')")
    machine = machine_of(roost, session)
    wait_for(lambda: roost.sh(machine, "ls"), "the command")
    roost.run("machine", "stop", machine)
    assert roost.finish(session)["status"] == "interrupted"
    assert statuses(roost, session) == ["interrupted"]

    define(roost, "env.FORGETFUL = 'yes'")
    assert turn(roost, session, "say(state['opened'] + ' ' + open('log').read())")["status"] == "completed"
    assert replies(roost, session) == ["session/new once\n"]
    assert "cannot resume" in of_type(roost, session, "notice")[-1]["text"]


def test_messages_in_mid_turn_queue_in_order_and_a_cancel_ends_only_one(roost):
    session = start(roost, "say('first'); receive()")
    roost.await_output(session, b"first")
    for number in range(3):
        roost.run("send", "--detach", session, f"say('{number}')")
    roost.run("cancel", session)
    roost.finish(session, 4)
    assert statuses(roost, session, "turn.finished") == ["cancelled"] + ["completed"] * 3
    assert replies(roost, session) == ["first", "0", "1", "2"]


def test_a_server_crash_in_mid_stream_loses_and_repeats_nothing(roost):
    session = start(roost, f"say('a'); run({until('go')!r})\nfor n in range(200): say(f'{{n}} '); run('true')")
    roost.await_event(session, "tool.started")
    roost.sh(machine_of(roost, session), "touch go")
    roost.await_output(session, b"3 ")
    roost.kill()
    assert roost.attempt("up", "--backend", "container", env={"ROOST_CRASH_AT": "acp.stored"}).returncode != 0
    roost.up()
    assert roost.finish(session)["status"] == "completed"
    assert replies(roost, session) == ["a"] + [f"{n} " for n in range(200)]


def test_an_agent_that_misbehaves_ends_its_turn_with_the_reason(roost):
    session = start(roost, "print('Loading…', flush=True); sys.stdout.buffer.write(b'\\xff\\x00[1]\\n'); say('fine')")
    assert roost.finish(session)["status"] == "completed"
    assert "not ACP: Loading…" in of_type(roost, session, "notice")[0]["text"]
    for script, reason in {
        "print('out of luck', file=sys.stderr); os._exit(3)": "exited with 3: out of luck",
        "update('tool_call', toolCallId='a'); os.kill(os.getpid(), 9)": "exited with 137",
        "while True: print('garbage')": "keeps printing what is not ACP",
        "while True: print('x' * 100000, end='')": "a line of over 16M",
        "raise ValueError('no credit')": "the agent failed: no credit",
        "state['stop'] = 'max_tokens'": "stopped early: max_tokens",
    }.items():
        outcome = turn(roost, session, script)
        assert outcome["status"] == "failed"
        assert reason in outcome["error"]
    assert statuses(roost, session) == ["interrupted"]

    # One that died between turns costs the next nothing.
    turn(roost, session, "open('pid', 'w').write(str(os.getpid()))")
    roost.sh(machine_of(roost, session), "kill -9 $(cat pid)")
    assert turn(roost, session, "say('again')")["status"] == "completed"
    define(roost, "silence_timeout = '500ms'")
    assert "said nothing for 500ms" in turn(roost, session, "receive()")["error"]
    assert replies(roost, session) == ["fine", "again"]


def test_an_agent_that_cannot_start_says_why(roost):
    (roost.home / "agents.toml").write_text(
        "absent.command = ['no-such-program']\nmute = {command = ['sleep', '1000'], start_timeout = '500ms'}"
    )
    for agent, reason in {"absent": b"no-such-program: not found", "mute": b"did not answer as it started"}.items():
        result = roost.attempt("run", "--agent", agent, "Hello")
        assert result.returncode == 1
        assert reason in result.stderr


@pytest.mark.slow
def test_an_agent_that_ignores_a_cancel_is_ended(roost):
    session = start(roost, "run('sleep 1000')")
    roost.await_event(session, "tool.started")
    roost.run("cancel", session)
    assert roost.finish(session)["status"] == "cancelled"
    assert statuses(roost, session) == ["cancelled"]
    assert "1000" not in roost.sh(machine_of(roost, session), "grep -las '^sleep' /proc/*/cmdline | xargs -r cat")


def test_a_mistake_in_the_catalog_or_the_options_is_named(roost):
    for text, reason in {
        "\n[mine": "agents.toml, line 2",
        "[mine]\ncommand = ['a']\ncolour = 1": "colour",
        "[mine]\ncommand = 'a'": "command",
        "[mine]\ncommand = []": "command must name a program",
        "[mine]\ncommand = ['a']\napi.other = {}": "other",
        "['My Agent']\ncommand = ['a']": "cannot name an agent",
        "[shell]\ncommand = ['a']": "that name is taken",
        "mine = 1": "an agent is a table",
    }.items():
        (roost.home / "agents.toml").write_text(text)
        assert reason in roost.attempt("agent", "ls").stderr.decode()
    assert roost.run("run", "--agent", "shell", "echo still") == "still\n"

    define(roost, "asks = false", "[claude]", "description = 'Mine'")
    listed = {agent["name"]: agent for agent in roost.json("agent", "ls")["items"]}
    assert set(listed) == {"shell", "roost", "claude", "codex", "gemini", "opencode", "pi", "scripted"}
    assert (listed["claude"]["description"], listed["claude"]["kind"]) == ("Mine", "resident")
    assert b"never asks" in roost.attempt("run", "--agent", "scripted", "--ask", "pass").stderr
    assert b"the agents are: shell, claude" in roost.attempt("agent", "install", "nobody").stderr
    assert "roost model add" in roost.request("POST", "/sessions", {"agent": "codex"}).json["detail"]


def test_a_profile_reaches_an_agent_read_only_and_leaves_the_rest_of_its_folder(roost, folder):
    define(roost, "instructions_file = '.mine/RULES.md'", "skills_folder = '.mine/skills'")
    profile = folder / "profile"
    (profile / "skills/tidy").mkdir(parents=True)
    (profile / "skills/tidy/SKILL.md").write_text("Tidy up.")
    (profile / "CLAUDE.md").write_text("Be brief.")
    (profile / ".credentials.json").write_text("{}")
    (profile / "mcp.json").write_text("{")
    assert b"mcp.json must look like" in roost.attempt("agent", "profile", profile).stderr
    (profile / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": {"command": "notes", "args": ["-v"]}}}))
    told = roost.json("agent", "profile", profile)
    assert told == {"instructions": True, "skills": ["tidy"], "commands": [], "mcp_servers": ["notes"]}

    session = start(roost, "say(json.dumps(state['servers']))")
    roost.finish(session)
    assert json.loads(replies(roost, session)[0]) == [{"name": "notes", "command": "notes", "args": ["-v"], "env": []}]
    machine = machine_of(roost, session)
    assert roost.sh(machine, "cat ~/.mine/RULES.md ~/.mine/skills/tidy/SKILL.md").endswith("Be brief.Tidy up.")
    assert b"Read-only" in roost.try_sh(machine, "sudo touch ~/.mine/skills/new").stderr
    assert roost.sh(machine, "ls -A /opt/roost/agent-profile").split() == ["AGENTS.md", "mcp.json", "skills"]


def pack(folder, version):
    """An npm package whose command is the scripted agent, with an install script that must not run."""
    package = folder / "package"
    package.mkdir(exist_ok=True)
    scripts = {"postinstall": f"touch {folder}/ran"}
    about = {"name": "scripted", "version": version, "bin": {"scripted": "main.js"}, "scripts": scripts}
    (package / "package.json").write_text(json.dumps(about))
    (package / "agent.py").write_text(f"VERSION = {version!r}\n{SCRIPTED.read_text()}")
    (package / "main.js").write_text(
        "#!/usr/bin/env node\n"
        "require('child_process').spawnSync('python3', [__dirname + '/agent.py'], {stdio: 'inherit'})"
    )
    subprocess.run(["tar", "czf", f"{version}.tgz", "package"], cwd=folder, check=True)
    return folder / f"{version}.tgz"


@pytest.mark.slow
def test_first_use_installs_an_agent_and_an_upgrade_waits_for_the_next_start(make_home, folder):
    roost = make_home(backend="container")
    shared, images = Path(roost.env["ROOST_IMAGES"]), folder / "images"
    images.mkdir()
    subprocess.run(["cp", "-rs", shared / "blobs", shared / "names", images], check=True)
    roost.env |= registry_settings() | {"ROOST_IMAGES": str(images)}
    roost.up()

    def pin(package):
        text = f"[scripted]\npackages = ['{package}']\nnode = 18\ncommand = ['${{volume}}/bin/scripted']"
        (roost.home / "agents.toml").write_text(text)

    pin(pack(folder, "1.0.0"))
    session = roost.api("POST", "/sessions", {"agent": "scripted"})["id"]
    assert turn(roost, session, "say(VERSION)")["status"] == "completed"
    assert "installing scripted" in of_type(roost, session, "notice")[0]["text"]

    pin(pack(folder, "2.0.0"))
    assert b"building its read-only volume" in roost.attempt("agent", "install", "scripted").stderr
    turn(roost, session, "say(VERSION)")
    roost.run("machine", "stop", machine_of(roost, session))
    turn(roost, session, "say(VERSION)")

    pin(folder / "missing.tgz")
    assert b"npm install failed" in roost.attempt("agent", "install", "scripted").stderr
    turn(roost, session, "say(VERSION)")
    assert replies(roost, session) == ["1.0.0", "1.0.0", "2.0.0", "2.0.0"]
    assert not (folder / "ran").exists()


def test_a_flood_of_small_updates_costs_little_and_all_events_count_towards_the_quota(make_home):
    roost = define(make_home(backend="container").up("--output-quota", "5M"))
    script = """update("tool_call", toolCallId="a", rawInput={"text": "x" * 200_000})
for n in range(1500): update("tool_call_update", toolCallId="a", title=str(n))
update("tool_call_update", toolCallId="a", status="completed")"""
    session = start(roost, script)
    roost.finish(session)
    assert (of_type(roost, session, "tool.updated")[-1]["title"], statuses(roost, session)) == ("1499", ["completed"])
    turn(roost, session, 'for n in range(200): say("x" * 100_000, "agent_thought_chunk")')
    assert len(of_type(roost, session, "output.cut")) == 1
    assert len(roost.run("events", session)) < 6 << 20


def test_a_session_that_is_told_to_ask_in_mid_turn_asks_and_a_mode_that_was_left_stays_left(roost):
    session = start(roost, f'run({until("go")!r}); run("touch made")')
    roost.await_event(session, "tool.started")
    roost.run("set", session, "--ask")
    roost.sh(session, "touch go")
    while "made" not in (approval := next_approval(roost))["text"]:
        roost.run("approve", approval["id"])
    roost.run("deny", approval["id"])
    roost.finish(session)
    assert roost.sh(session, "ls") == "go\n"

    roost.run("set", session, "--no-ask", "--mode", "plan")
    turn(roost, session, 'update("current_mode_update", currentModeId="careful")')
    roost.run("machine", "stop", session)
    turn(roost, session, 'say(state["mode"])')
    assert replies(roost, session) == ["careful"]
