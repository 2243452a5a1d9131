"""The hosted agent's tools."""

import base64
import gzip
import json
import threading

import pytest

from agents import next_approval
from harness import wait_for
from hosted import APIS, Chat, strict_model
from models import Call, Step, call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@pytest.fixture
def chat(quick):
    with strict_model(quick) as model:
        yield Chat(quick, model)


def check(chat, *cases):
    """Each is a call, and a piece of what it must give."""
    for result, (step, expected) in zip(chat.use(*[step for step, _ in cases]), cases, strict=True):
        assert expected in result, step.calls


def shell(command, **more):
    return call("shell", command=command, **more)


@pytest.mark.parametrize("api", APIS)
def test_files_are_read_written_edited_and_handed_back(quick, api):
    def edit(old, new, path="deep/list", **more):
        return call("edit_file", path=path, old_text=old, new_text=new, **more)

    with strict_model(quick, api) as model:
        chat = Chat(quick, model)
        chat.say("Keep this", "Kept.", files=[chat.upload("photo.png", PNG)])
        check(
            chat,
            (call("write_file", path="deep/list", content="one\ntwo\ntwo\né\n"), "Wrote 15 bytes"),
            (edit("two", "2"), "more than once"),
            (edit("three", "3"), "not in the file"),
            (edit("two", "2", all=True), "Edited"),
            (call("read_file", path="/workspace/deep/list", offset=2, limit=2), "2\n2\n[More follows, from offset 4]"),
            (shell(r"printf 'a\r\nb\r\n' > run; chmod 751 run; ln -s run link; mkfifo pipe"), "[No output]"),
            (edit("a\nb", "c\nd", "link"), "Edited"),
            (shell("stat -c %a%U run; cat run"), "751user\nc\r\nd\r\n"),
            (call("write_file", path="deep/list", content="new\n"), "Wrote"),
            (call("read_file", path="missing"), "No such file"),
            (call("read_file", path="deep"), "deep"),
            (call("read_file", path="pipe"), "pipe"),
            (call("read_file", path="/bin/true"), "binary file"),
            (call("write_file", path="/etc/passwd", content=""), "denied"),
            (call("read_file", path="~/attachments/photo.png"), "image/png"),
            (call("send_file", path="deep/list"), "The user now has list"),
        )
        assert json.dumps(model.asked[-1].body).count(base64.b64encode(PNG).decode()) == 2
    diffs = [diff for each in chat.fields("tool.finished", "diffs") for diff in each]
    assert {"path": "deep/list", "old_text": "one\n2\n2\né\n", "new_text": "new\n"} in diffs
    quick.run("machine", "rm", chat.machine)
    (file,) = chat.events("file")
    assert quick.run("download", chat.id, file["id"], "-") == "new\n"
    reply = quick.request("GET", f"{chat.path}/files/{file['id']}")
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert quick.request("GET", f"{Chat(quick, model).path}/files/{file['id']}").status == 404


def test_a_command_is_bounded_in_output_and_time_and_ends_with_a_cancelled_turn(chat):
    check(
        chat,
        (shell("echo $PWD $USER; echo bad >&2; exit 3"), "/workspace user\nbad\n\n[Exit code 3]"),
        (shell(r"cat; printf 'a\377b'"), "a\ufffdb"),
        (shell("sleep 1000 & echo left"), "left"),
        (shell("echo begun; sleep 1000", timeout=1), "begun\n\n[It was ended at its timeout]"),
        (shell("echo \0"), "NUL"),
        (shell("seq 300000"), "bytes left out"),
    )
    long = chat.results[-1]
    assert (long[:4], long[-7:], len(long) <= 30_000) == ("1\n2\n", "300000\n", True)

    commands = ["echo $$ > pid; exec sleep 1000", "touch never"]
    chat.post("Go", Step(calls=[Call("shell", {"command": command}) for command in commands]))
    pid = wait_for(lambda: chat.sh("cat pid || true"), "the command").strip()
    chat.roost.run("cancel", chat.id)
    chat.finish("cancelled")
    assert chat.fields("tool.finished", "status") == ["cancelled"]
    assert chat.use(shell(f"ls; test -e /proc/{pid} || echo ended")) == ["pid\nended\n"]
    assert ["cancelled" in result for result in chat.results[-3:]] == [True, True, False]


def test_a_session_that_asks_runs_only_what_is_approved(chat):
    roost = chat.roost
    roost.run("set", chat.id, "--ask")
    denied = [shell("touch denied"), call("subtask", task="Do it"), call("schedule", text="Later", delay="1h")]
    chat.post("Go", *denied, shell("touch approved; ls"), "Done.")
    for step in denied:
        approval = next_approval(roost)
        assert approval["details"]["input"] == step.calls[0].arguments
        roost.run("deny", approval["id"])
    approval = next_approval(roost)
    assert (chat.machine, len(roost.json("ls")["items"]), roost.json("schedule", "ls")["items"]) == (None, 1, [])
    roost.run("approve", approval["id"])
    chat.finish()
    assert chat.results == ["The user denied this, and it did not run."] * 3 + ["approved\n"]
    assert chat.fields("tool.finished", "status") == ["denied"] * 3 + ["completed"]

    chat.post("Again", shell("touch cancelled"))
    next_approval(roost)
    roost.run("cancel", chat.id)
    chat.finish("cancelled")
    assert (roost.json("approvals")["items"], chat.sh("ls")) == ([], "approved\n")


def test_a_write_that_asks_shows_what_it_would_replace_and_changes_nothing_unapproved(chat):
    roost = chat.roost
    roost.run("set", chat.id, "--ask")
    write = call("write_file", path="denied", content="")
    chat.post("Go", write, "Done.")
    approval = next_approval(roost)
    assert approval["details"]["input"] == write.calls[0].arguments
    assert chat.machine is not None
    roost.run("deny", approval["id"])
    chat.finish()
    assert chat.results == ["The user denied this, and it did not run."]
    assert (chat.fields("tool.finished", "status"), chat.sh("ls")) == (["denied"], "")

    chat.sh("echo precious > kept")
    chat.post("Again", call("write_file", path="kept", content="cancelled"))
    assert next_approval(roost)["details"]["diffs"][0]["old_text"] == "precious\n"
    roost.run("cancel", chat.id)
    chat.finish("cancelled")
    assert (roost.json("approvals")["items"], chat.sh("cat kept")) == ([], "precious\n")


def test_the_user_answers_a_question_or_just_writes_and_a_schedule_wakes_the_session(chat):
    roost = chat.roost
    chat.post("Paint it", call("ask_user", question="Which colour?", options=["red", "blue"]), "Blue, then.")
    question = next_approval(roost)
    assert (question["text"], question["details"]["options"]) == ("Which colour?", ["red", "blue"])
    roost.run("approve", question["id"], "--answer", "blue")
    chat.finish()
    assert chat.results == ["The user answered: blue"]

    chat.post("Again", call("ask_user", question="Which now?"))
    next_approval(roost)
    chat.say("Green", "Green, then.")
    assert ("next message" in chat.results[-1], roost.json("approvals")["items"]) == (True, [])

    foreign = roost.json("schedule", "add", Chat(roost, chat.model).id, "Not yours", "--in", "1h")["id"]
    check(
        chat,
        (call("schedule", text="Daily", cron="0 9 * * *", time_zone="Asia/Tokyo"), "T00:00"),
        (call("schedule", text="Never", cron="soon"), "five fields"),
        (call("schedule", action="remove", id=foreign), "no schedule"),
        (call("schedule", action="list"), "Daily"),
    )
    (daily,) = json.loads(chat.results[-1])
    steps = [call("schedule", action="remove", id=daily["id"]), call("schedule", text="Wake up", delay="1s")]
    chat.say("Once instead", *steps, "Set.", "Awake.")
    chat.finish(turn=chat.turn + 1)
    assert "Wake up" in chat.model.asked[-1].said_by("user")[-1]
    assert [one["id"] for one in roost.json("schedule", "ls")["items"]] == [foreign]
    assert chat.machine is None


def test_a_subtask_works_in_a_machine_of_its_own_and_is_cancelled_with_its_parent(chat):
    roost, asked = chat.roost, chat.model.asked
    steps = [shell("touch parents"), call("subtask", task="Count files"), shell("ls | wc -l; touch childs"), "None."]
    chat.say("A private word", *steps, shell("ls"), "Done.")
    assert chat.results[1:] == ["None.", "parents\n"]
    assert (asked[3].results, "subtask" in asked[3].tools, "private" in asked[3].text) == (["0\n"], False, False)
    (child,) = [one for one in roost.json("ls")["items"] if one["parent"] == chat.id]
    assert roost.json("machine", "inspect", child["machine"])["disposable"]

    chat.say("Fail", call("subtask", task="Fail"), Step("No access", status=403), "It failed.")
    assert "ended as failed" in chat.results[-1]
    chat.post("Wait", call("subtask", task="Ask"), call("ask_user", question="Well?"))
    waiting = next_approval(roost)["session"]
    roost.run("cancel", chat.id)
    chat.finish("cancelled")
    assert roost.finish(waiting)["status"] == "cancelled"
    roost.run("rm", chat.id)
    assert "None." in roost.run("attach", child["id"])


def test_a_question_outlasts_an_earlier_message_and_a_subtask_its_question_but_not_its_parent(chat):
    roost, wait = chat.roost, threading.Event()
    question = call("ask_user", question="Which day?")
    question.wait = wait
    chat.post("Book a flight", question, "Booked.", "Sunny.")
    roost.run("send", "--detach", chat.id, "Also, the weather")
    wait.set()
    roost.run("approve", next_approval(roost)["id"], "--answer", "Monday")
    roost.finish(chat.id, 2)
    assert chat.results == ["The user answered: Monday"]

    chat.post("Delegate", call("subtask", task="Ask"), call("ask_user", question="Colour?"), "It is blue.", "Done.")
    roost.run("send", "--detach", next_approval(roost)["session"], "blue")
    chat.finish()
    assert chat.results[-1] == "It is blue."
    chat.post("Again", call("subtask", task="Ask"), call("ask_user", question="Well?"))
    child = next_approval(roost)["session"]
    roost.run("rm", chat.id)
    assert roost.finish(child)["status"] == "cancelled"


def test_after_a_disposable_machine_expires_the_next_call_gets_a_fresh_one_and_the_model_is_told(quick):
    with strict_model(quick) as model:
        chat = Chat(quick, model, machine={"disposable": True, "lifetime": "3s"})
        steps = [shell("touch old; sleep 1000"), shell("ls . ~/attachments")]
        chat.say("Go", *steps, "Done.", files=[chat.upload("note", b"kept")])
    assert chat.fields("tool.finished", "status") == ["interrupted", "completed"]
    interrupted, fresh = chat.results
    assert "was not run again" in interrupted
    assert fresh.startswith("[Your machine had expired")
    assert fresh.endswith(".:\n\n/home/user/attachments:\nnote\n")


def site(request):
    html = {"Content-Type": "text/html; charset=utf-8"}
    page = "<script>hidden()</script><h1>Café</h1><p>Some <a href='/more'>words</a></p>"
    pages = {
        "/": (gzip.compress(page.encode()), 200, html | {"Content-Encoding": "gzip"}),
        "/moved": ("", 302, {"Location": "/"}),
        "/away": ("", 302, {"Location": "https://other.test/"}),
        "/loop": ("", 302, {"Location": "/loop"}),
        "/long": ("x" * 40_000 + "the end", 200, {}),
        "/a.png": (PNG, 200, {}),
    }
    request.reply(*pages.get(request.path, ("Nothing here", 404, {})))


def test_a_page_is_fetched_through_the_gateway_under_the_sessions_rules(offline):
    roost = offline.roost.up()
    server, unnamed = offline.web("api.test", site), offline.web(tls=False)
    offline.secret()
    offline.dns.addresses["private.test"] = "127.0.0.1"
    roost.run("egress", "block", "other.test")

    def fetch(path, **more):
        return call("fetch", url="https://api.test" + path, **more)

    with strict_model(roost) as model:
        chat = Chat(roost, model)
        check(
            chat,
            (fetch("/moved"), "Café"),
            (fetch("/long"), "[More follows, from offset 29800]"),
            (fetch("/long", offset=29_800), "the end"),
            (fetch("/a.png"), "image/png"),
            (fetch("/missing"), "answered 404.\nNothing here"),
            (fetch("/loop"), "redirects more than"),
            (fetch("/away"), "other.test"),
            (call("fetch", url=f"http://{unnamed.address}/"), "127.0.0.1"),
        )
        assert ["hidden" in chat.results[0], "<" in chat.results[0]] == [False, False]
        assert chat.fields("tool.finished", "status")[-2:] == ["denied", "denied"]

        # No approval opens a private address, so each ends as denied, but for a reason of its own.
        private, reasons = f"http://private.test:{unnamed.port}/", []
        for answer in (["deny"], ["approve"], ["approve", "--scope", "always"]):
            chat.post("Go", call("fetch", url=private), "Done.")
            roost.run(*answer, next_approval(roost)["id"])
            chat.finish()
            reasons.append(chat.results[-1])
        reasons += chat.use(call("fetch", url=private))
        assert reasons[0] == "the user did not allow private.test"
        assert all("loopback address" in reason for reason in reasons[1:]), reasons

        requests = len(server.seen)
        closed = Chat(roost, model, egress="none")
        closed.use(fetch("/"))
        assert (closed.fields("tool.finished", "status"), len(server.seen)) == (["denied"], requests)
    assert (unnamed.connections, chat.machine) == (0, None)
    assert not any("Authorization" in seen.headers for seen in server.seen)
    assert "api.test" in roost.run("audit", "--type", "call")
