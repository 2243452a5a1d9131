"""Whatever a model does wrong ends in a retry or in a clear event."""

import contextlib

import pytest

from hosted import APIS, Chat, strict_model
from models import KEY, Call, Model, Step, call
from outside import WebServer

AT_ONCE = {"retry-after-ms": "1"}


@pytest.fixture(params=APIS)
def chat(request, quick):
    with strict_model(quick, request.param) as model:
        yield Chat(quick, model)


def test_what_may_pass_is_tried_again_and_half_a_reply_counts_for_nothing(chat):
    asked = chat.model.asked
    chat.say("Limited", Step(status=429, headers={"Retry-After": "1"}), Step(status=529, headers=AT_ONCE), "Through.")
    assert (chat.fields("model.error", "status"), chat.shown) == ([429, 529], "Through.")
    assert asked[1].at - asked[0].at >= 1
    assert asked[0].body == asked[1].body == asked[2].body

    chat.say("Cut", Step("Half of this is lost", cut=True), "Whole.")
    assert (len(chat.events("model.error")), chat.shown) == (1, "Whole.")
    chat.say("Broken", Step(calls=[Call("notify", {"text": "Never sent"})], broken=True), "Mended.")
    assert (len(chat.events("model.error")), chat.events("tool.started"), chat.shown) == (1, [], "Mended.")
    assert asked[-1].said_by("assistant") == ["Through.", "Whole."]

    chat.post("Wait", Step(status=429, headers={"Retry-After": "600"}))
    chat.roost.await_event(chat.id, "model.error", turn=chat.turn)
    chat.roost.run("cancel", chat.id)
    chat.finish("cancelled")


def test_what_will_not_pass_fails_the_turn_with_its_reason_and_the_session_goes_on(chat):
    for steps, reason in [
        ([Step(status=529, headers=AT_ONCE)] * 8, "answered 529: Overloaded"),
        ([Step("No quota left", status=429, code="insufficient_quota")], "No quota left"),
        ([Step(status=429, headers={"Retry-After": "86400"})], "answered 429"),
        ([Step(status=500, headers={"x-should-retry": "false"})], "answered 500"),
        ([Step(status=404)], "Are its URL and its id, test-1, right?"),
        ([Step(f"The key {KEY} is revoked", status=403)], "is revoked"),
    ]:
        assert reason in chat.say("Try", *steps, status="failed")["error"]
        assert chat.fields("model.error", "retry_in")[-1] is None
        assert chat.model.steps == []

    chat.model.key = "another"
    assert "key seems to be wrong" in chat.say("Try", status="failed")["error"]
    assert len(chat.model.refused) == 1
    chat.model.key = KEY
    chat.say("Say nothing", "")
    chat.say("Say much", Step("So much tha", truncated=True))
    assert chat.fields("notice", "text") == ["the reply reached the model's limit of output"]

    assert KEY not in chat.roost.run("events", chat.id) + chat.roost.run("--json", "audit")
    for file in chat.roost.home.rglob("*"):
        assert not file.is_file() or KEY.encode() not in file.read_bytes(), file


def test_invalid_tool_arguments_run_nothing_and_the_model_is_told_why(chat):
    faults = [
        (Call("shell", '{"command": "touch'), "not a valid JSON object"),
        (Call("shell", '["touch"]'), "not a valid JSON object"),
        (Call("shell", "[" * 5000), "not a valid JSON object"),
        (Call("shell", ""), "command is missing"),
        (Call("shell", {"command": None}), "command is missing"),
        (Call("shell", {"command": ["touch"]}), "command must be of the type string"),
        (Call("shell", {"command": "touch x", "timeout": "soon"}), "timeout must be of the type integer"),
        (Call("ask_user", {"question": "Which?", "options": [1]}), "options must be of the type array"),
        (Call("read_file", {"path": ""}), "path must name a file"),
        (Call("fetch", {"url": "file:///etc/hostname"}), "http"),
        (Call("rm -rf", {}), "no tool 'rm_-rf'"),
    ]
    chat.say("Go", Step(calls=[each for each, _ in faults]), "Sorry.")
    for result, (_, complaint) in zip(chat.results, faults, strict=True):
        assert complaint in result
    assert chat.fields("tool.finished", "status") == ["failed"] * len(faults)

    chat.say("Write", Step(calls=[Call("write_file", '{"path": "a", "content": "lo')], truncated=True), "In parts.")
    assert "limit of output" in chat.model.asked[-1].text
    assert chat.machine is None


@pytest.mark.parametrize("api", APIS)
def test_a_server_that_is_no_model_gives_a_clear_error(quick, api):
    stream = {"Content-Type": "text/event-stream"}
    model = Model()
    answers = [
        lambda request: request.reply("<h1>Welcome</h1>", headers={"Content-Type": "text/html"}),
        lambda request: request.reply(status=307, headers={"Location": "/elsewhere"}),
        lambda request: request.reply(b"data: \xff{]\n\n", headers=stream),
        model,
        lambda request: request.reply('data: 7\n\ndata: {"choices": [3], "type": []}\n\n', headers=stream),
        model,
    ]
    with contextlib.closing(WebServer(lambda request: answers.pop(0)(request))) as server:
        quick.run("model", "add", "odd", "--api", api, "--url", f"http://{server.address}", stdin=KEY.encode())
        chat = Chat(quick, model)
        assert "is its URL right?" in chat.say("Hello", status="failed")["error"]
        assert "answered 307" in chat.say("Hello", status="failed")["error"]
        for reason in ("garbled", "cut short"):
            chat.say("Hello", "Hello.")
            assert reason in chat.fields("model.error", "text")[0]


@pytest.mark.slow
def test_a_model_that_is_down_or_never_stops_ends_its_turn(quick):
    with strict_model(quick) as model:
        chat = Chat(quick, model)
        steps = [call("notify", text="Again") for _ in range(500)]
        assert "500 steps" in chat.say("Loop", *steps, status="failed")["error"]
        chat.say("Stop", "Stopped.")
    chat.roost.restart()
    assert "the model test-1 failed" in chat.say("Hello", status="failed")["error"]
    assert len(chat.events("model.error")) == 8
