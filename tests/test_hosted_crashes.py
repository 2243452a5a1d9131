"""A hosted turn goes on after a crash of the server, and does nothing twice."""

import threading

import pytest

from agents import next_approval
from harness import until, wait_for, wait_for_exit
from hosted import Chat, strict_model
from models import Step, call


@pytest.fixture
def chat(quick):
    with strict_model(quick) as model:
        yield Chat(quick, model)


def crash(chat, point, *steps):
    """Leaves the server dead at that point of a turn."""
    wait = threading.Event()
    steps[0].wait = wait
    chat.roost.restart(crash_at=point)
    chat.post("Go", *steps)
    wait.set()
    wait_for_exit(chat.roost.pid)


def test_a_command_runs_once_wherever_the_server_dies(chat):
    points = ["tool.started", "tool.sent", "tool.ran", "step.answered", "turn.finishing"]
    for count, point in enumerate(points, 1):
        crash(chat, point, call("shell", command=f"echo {point} >> log; cat log"), "Done.")
        chat.roost.up()
        chat.finish()
        assert chat.results[-1].split() == points[:count]
        assert len(chat.model.asked) == 2 * count
        assert [event["type"] for event in chat.events()].count("usage") == 2
        kinds = ["turn.started", "tool.started", "tool.finished", "turn.finished"]
        assert ([event["type"] for event in chat.events() if event["type"] in kinds], chat.shown) == (kinds, "Done.")


def test_each_other_tool_acts_once_though_the_server_dies_before_its_result_is_stored(chat):
    roost = chat.roost
    for step in [
        call("write_file", path="list", content="a"),
        call("edit_file", path="list", old_text="a", new_text="ab"),
        call("send_file", path="list"),
        call("notify", text="Once"),
        call("schedule", text="Later", delay="1h"),
    ]:
        crash(chat, "tool.ran", step, "Done.")
        roost.up()
        chat.finish()
        assert chat.fields("tool.finished", "status") == ["completed"]
    assert chat.sh("cat list") == "ab"
    kinds = [event["type"] for event in roost.events(chat.id)]
    assert (kinds.count("file"), kinds.count("notification")) == (1, 1)
    assert len(roost.json("files", chat.id)["items"]) == len(roost.json("schedule", "ls")["items"]) == 1


def test_a_reply_an_approval_and_a_subtask_in_progress_outlive_the_server(chat):
    roost, hold = chat.roost, threading.Event()
    chat.post("Go", Step("A reply that is lost", hold=hold))
    chat.await_output()
    roost.kill()
    hold.set()
    chat.model.then("Anew.")
    roost.up()
    chat.finish()
    assert (chat.shown, chat.model.asked[1].body) == ("Anew.", chat.model.asked[0].body)

    chat.post("Go", call("subtask", task="Ask"), call("ask_user", question="Well?"), "They agree.", "Done.")
    question = next_approval(roost)
    roost.kill()
    roost.up()
    roost.run("approve", question["id"])
    chat.finish()
    assert (chat.results, len(roost.json("ls")["items"])) == (["They agree."], 2)
    assert len(roost.json("approvals", "--all")["items"]) == 1
    assert sum(question["id"] in text for text in chat.fields("notice", "text")) == 1


def test_what_may_or_may_not_have_happened_is_reported_and_not_done_again(chat):
    roost = chat.roost
    chat.post("Go", call("shell", command=f"echo ran >> log; sync; {until('never')}"), "I see.")
    wait_for(lambda: chat.machine and chat.sh("cat log || true"), "the command")
    roost.run("machine", "stop", chat.machine)
    chat.finish()
    assert (chat.fields("tool.finished", "status"), chat.sh("cat log")) == (["interrupted"], "ran\n")
    assert "was not run again" in chat.results[-1]

    # Another program changes the file while the server is away, so nothing shows whether the tool wrote it.
    for step in [
        call("edit_file", path="log", old_text="ran", new_text="ran new"),
        call("write_file", path="log", content="ran new\n"),
    ]:
        chat.sh("echo ran > log")
        meddler = "until grep -q new log; do sleep 0.02; done; echo later >> log"
        chat.sh(f"setsid sh -c '{meddler}' >/dev/null 2>&1 &")
        crash(chat, "tool.ran", step, "I see.")
        roost.up()
        chat.finish()
        wait_for(lambda: "later" in chat.sh("cat log"), "the other program")
        assert chat.sh("cat log") == "ran new\nlater\n"


@pytest.mark.slow
def test_a_turn_in_a_vm_waits_paused_for_its_approval_through_a_crash(make_home):
    vm = make_home().up("--idle-pause", "2s")
    with strict_model(vm, "openai") as model:
        chat = Chat(vm, model)
        chat.use(call("shell", command="echo first > /dev/shm/log"))
        vm.run("set", chat.id, "--ask")
        chat.post("Go", call("shell", command="echo second >> /dev/shm/log; cat /dev/shm/log"), "Done.")
        approval = next_approval(vm)
        vm.await_state(chat.machine, "paused")
        vm.kill()
        vm.up()
        vm.run("approve", approval["id"])
        chat.finish()
        assert chat.results[-1] == "first\nsecond\n"
