"""The hosted agent's conversation, over both APIs."""

import base64
import itertools
import json
import threading

import pytest

from harness import IMAGES, wait_for
from hosted import APIS, Chat, strict_model
from models import KEY, Call, Step, Usage, call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PDF = b"%PDF-1.4\n" + bytes(range(256))


@pytest.fixture(params=APIS)
def chat(request, quick):
    with strict_model(quick, request.param, "test-1", "--context", "20000") as model:
        yield Chat(quick, model)


def has_file(asked, data):
    return base64.b64encode(data).decode() in json.dumps(asked.body["messages"])


def without_marks(value):
    return json.loads(json.dumps(value), object_hook=lambda it: {k: v for k, v in it.items() if k != "cache_control"})


def test_plain_chat_streams_keeps_its_prompt_cacheable_and_starts_no_machine(chat):
    hold, reply = threading.Event(), "Grüße aus 東京, and a good deal more."
    chat.post("Hello", Step(reply, thought="Let me see.", hold=hold))
    assert reply.startswith(first := chat.await_output())
    assert first != reply
    hold.set()
    chat.finish()
    assert (chat.shown, "".join(chat.fields("thought", "text"))) == (reply, "Let me see.")
    assert [event["text"] for event in chat.events("message") if event["role"] == "assistant"] == [reply]
    assert len(chat.events("usage")) == 1

    chat.say("Tell me", call("notify", text="Told."), "There.")
    assert chat.fields("notification", "text") == ["Told."]
    assert (chat.machine, chat.roost.json("machine", "ls")["items"]) == (None, [])

    asked = chat.model.asked
    assert {(one.streamed, one.key, one.model) for one in asked} == {(True, KEY, "test-1")}
    assert "Let me see." in json.dumps(asked[1].body)
    for before, after in itertools.pairwise(asked):
        earlier, later = without_marks(before.body), without_marks(after.body)
        assert later | {"messages": later["messages"][: len(earlier["messages"])]} == earlier
    if asked[0].api == "anthropic":
        marked = ["cache_control" in message["content"][-1] for message in asked[2].body["messages"]]
        assert marked == [False, False, True, False, True]
        assert "cache_control" in asked[2].body["system"][-1]


def test_messages_in_mid_turn_queue_in_order_and_cancel_ends_only_the_turn_in_progress(chat):
    hold = threading.Event()
    chat.post("One", Step("A reply that never ends", hold=hold))
    chat.await_output()
    chat.post("Two", "Second.")
    chat.post("Three", "Third.")
    assert len(chat.model.asked) == 1
    chat.roost.run("cancel", chat.id)
    chat.finish("cancelled", turn=1)
    chat.finish()
    hold.set()
    assert chat.roost.await_event(chat.id, "output.discarded")["turn"] == 1
    text = chat.model.asked[-1].text
    assert text.index("One") < text.index("Two") < text.index("Second.") < text.index("Three")
    assert "Three" not in chat.model.asked[1].text
    assert "A reply" not in text


def test_a_full_context_is_compacted_and_the_work_goes_on(chat):
    full, model = Usage(input=17_000), chat.model
    chat.say("My cat is Tom", Step("Noted.", usage=full))
    chat.say("And its name?", "The cat is Tom.", "Tom.")
    assert (chat.fields("compaction", "text"), chat.shown) == (["The cat is Tom."], "Tom.")
    assert (model.asked[1].tools, "My cat is Tom" in model.asked[1].text) == ([], True)
    assert [text in model.asked[2].text for text in ("The cat is", "And its name?", "My cat")] == [True, True, False]

    # In the middle of a turn, and when only the model knows that it is too much.
    overflow = Step("prompt is too long", status=400, code="context_length_exceeded")
    chat.say("Tell me", Step(calls=[Call("notify", {"text": "Hi"})], usage=full), "I told them.", "Done.")
    assert ("I told them." in model.asked[-1].text, "Tell me" in model.asked[-1].text) == (True, True)
    chat.say("More", overflow, "Shorter.", "Fits.")
    assert (chat.fields("compaction", "text"), chat.shown) == (["Shorter."], "Fits.")

    chat.say("/compact", "By request.")
    chat.roost.restart()
    assert "too long" in chat.say("Too much", overflow, "Tiny.", overflow, status="failed")["error"]
    assert "By request." in model.asked[-3].text
    assert "Fits." not in model.asked[-3].text


def test_photos_and_pdfs_reach_the_model_until_it_refuses_them(chat):
    files = [chat.upload("photo.txt", PNG), chat.upload("../../paper.pdf", PDF), chat.upload("a.txt", b"plain words")]
    files.append(chat.upload("huge.png", PNG + bytes(4_000_000)))
    chat.say("Look", "Seen.", files=files)
    asked = chat.model.asked
    for text in ("plain words", "/home/user/attachments/paper.pdf", "huge.png is 3.8M, which is too large"):
        assert text in asked[0].text
    content = next(message["content"] for message in asked[0].body["messages"] if message["role"] == "user")
    kinds = [block["type"] for block in content if block["type"] != "text"]
    assert kinds == (["image", "document"] if asked[0].api == "anthropic" else ["image_url", "file"])
    assert chat.machine is None

    # A refusal that is not about the files costs the conversation none of them.
    poor = Step("Your credit balance is too low", status=400)
    assert "credit balance" in chat.say("Again", poor, poor, status="failed")["error"]
    chat.say("Once more", Step("This model takes no images", status=400), "Blind.")
    chat.say("And now", "Still blind.")
    assert [has_file(one, PNG) and has_file(one, PDF) for one in asked] == [True, True, False, True, False, False]
    assert "photo.txt cannot be shown" in asked[-1].text


def test_the_model_changes_in_mid_session_and_in_mid_turn_across_apis(quick):
    with (
        strict_model(quick, "anthropic", "first", "--id", "same-1") as first,
        strict_model(quick, "openai", "second", "--id", "same-1") as second,
    ):
        chat, wait = Chat(quick, first), threading.Event()
        told = Call("notify", {"text": "Hi"})
        chat.post("Begin", Step("Telling.", [told], thought="Signed thought", wait=wait), files=[chat.upload("a", PNG)])
        wait_for(lambda: first.asked, "the request")
        quick.run("set", chat.id, "--model", "second")
        odd = [Call("notify", {"text": "Odd"}, id) for id in ("functions.notify:0", told.id)]
        second.then(Step(calls=odd, thought="Open thought"), "From the second.")
        wait.set()
        chat.finish()
        assert (second.asked[0].results, has_file(second.asked[0], PNG)) == (["Sent."], True)
        assert "Signed thought" not in json.dumps(second.asked[0].body)

        quick.run("set", chat.id, "--model", "first")
        chat.say("Back", "From the first.")
        assert first.asked[-1].said_by("assistant") == ["Telling.", "From the second."]
        assert first.asked[-1].results == ["Sent."] * 3
        assert b"no model 'third'" in quick.attempt("set", chat.id, "--model", "third").stderr
        quick.run("model", "rm", "first")
        assert "no model 'first'" in chat.say("Anyone?", status="failed")["error"]


def test_a_named_agent_sets_instructions_model_tools_skills_and_image(make_home, folder):
    roost, images = make_home(backend="container"), folder / "images"
    (images / "names").mkdir(parents=True)
    (images / "blobs").symlink_to(IMAGES / "blobs")
    for name in (IMAGES / "names").glob("*.json"):
        (images / "names" / name.name).write_bytes(name.read_bytes())
    default = next(name for name in (images / "names").iterdir() if "default" in name.name)
    other = json.loads(default.read_text()) | {"name": "other"}
    default.with_name(default.name.replace("default", "other")).write_text(json.dumps(other))
    roost.env["ROOST_IMAGES"] = str(images)
    roost.up()

    for skill in ("pdf", "slides"):
        (folder / "profile/skills" / skill).mkdir(parents=True)
        (folder / "profile/skills" / skill / "SKILL.md").write_text(f"---\ndescription: On {skill}\n---\nUse {skill}.")
    (folder / "profile/commands").mkdir()
    (folder / "profile/commands/review.md").write_text("Review $ARGUMENTS closely.")
    (folder / "profile/AGENTS.md").write_text("Call me Ada.")
    roost.run("agent", "profile", folder / "profile")
    (roost.home / "agents.toml").write_text("""
        [clerk]
        instructions = "You are a clerk."
        model = "small"
        tools = ["shell", "read_*"]
        skills = ["pdf"]
        image = "other"

        [lost]
        image = "missing"
        """)
    with strict_model(roost) as usual, strict_model(roost, "openai", "small") as small:
        chat = Chat(roost, small, agent="clerk")
        listing = call("shell", command="cat /opt/roost/agent-profile/skills/pdf/SKILL.md")
        calls = [call("skill", name="pdf"), call("skill", name="slides"), call("notify", text="Hi"), listing]
        chat.say("/review the bill", *calls, "Done.")
        asked = small.asked[0]
        assert (asked.tools, usual.asked) == (["shell", "read_file", "skill"], [])
        assert ["You are a clerk." in asked.system, "Call me Ada." in asked.system] == [True, True]
        assert ["On pdf" in json.dumps(asked.body), "slides" in json.dumps(asked.body)] == [True, False]
        assert "Review the bill closely." in asked.text
        for result, text in zip(chat.results, ["Use pdf.", "no such skill", "no tool 'notify'", "On pdf"], strict=True):
            assert text in result
        assert roost.json("machine", "inspect", chat.machine)["image"] == "other"
        assert b"no image 'missing'" in roost.attempt("run", "--agent", "lost", "Hello").stderr
        Chat(roost, usual, agent="clerk", model="test-1").say("Hello", "The session's model comes first.")

    (roost.home / "agents.toml").write_text("[clerk]\ninstruction = 'misspelt'\n")
    assert b"agents.toml, line 1: clerk" in roost.attempt("run", "--agent", "clerk", "Hello").stderr
