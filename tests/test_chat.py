"""The CLI for model agents: what it prints of a turn, and the chat at a terminal."""

import contextlib
import json
import re
import select
import signal
import termios
import threading
import unicodedata

import pytest

from harness import wait_for
from models import KEY, Call, Model, Step, call
from outside import WebServer
from terminal import Terminal

HOSTILE = "a\x1b]52;c;eA==\x07b\x1b[2Jc\x9b1Ad\re\u202ef"


class Window(Terminal):
    """Obeys what the chat may send, so that a test sees what a person would. Rows scroll off, and cannot be redrawn."""

    def resize(self, rows, columns):
        super().resize(rows, columns)
        self.size = rows, columns

    def lines(self):
        with open(self.master, "rb", buffering=0, closefd=False) as master:
            while select.select([master], [], [], 0)[0]:
                self.bytes = getattr(self, "bytes", b"") + master.read(65536)
        self.screen = getattr(self, "bytes", b"").decode(errors="ignore")
        (height, width), rows, row, column, top = self.size, [[]], 0, 0, 0
        for count, verb, letter in re.findall(r"\x1b\[([0-9?]*)([ACJmhl])|(.)", self.screen, re.S):
            cells = 2 if letter and unicodedata.east_asian_width(letter) == "W" else 1
            if letter == "\n" or (letter >= " " and column + cells > width):
                row, column = row + 1, column if letter == "\n" else 0
                rows += [[]] * (row == len(rows))
                top = max(top, row + 1 - height)
            if letter >= " ":
                rows[row] = (rows[row] + [" "] * column)[:column] + [letter, ""][:cells] + rows[row][column + cells :]
                column += cells
            elif letter == "\r":
                column = 0
            elif verb == "A":
                row = max(top, row - int(count))
            elif verb == "C":
                column += int(count)
            elif verb == "J":
                rows[row:] = [rows[row][:column]]
        return ["".join(cells).rstrip() for cells in rows]

    def until(self, condition):
        try:
            wait_for(lambda: condition(self.lines()), "the window", 30)
        except TimeoutError as error:
            raise AssertionError("\n".join(self.lines())) from error

    def expect(self, text):
        self.until(lambda lines: text in "\n".join(lines))

    def footer(self, status, *typed):
        self.until(lambda lines: lines[-len(typed) :] == list(typed) and lines[-len(typed) - 1].startswith(status))


@pytest.fixture
def model(quick):
    script = Model()
    with contextlib.closing(WebServer(script)) as server:
        url = f"http://127.0.0.1:{server.port}"
        quick.run("model", "add", "test-1", "--api", "anthropic", "--url", url, stdin=KEY.encode())
        script.url = url
        yield script


@contextlib.contextmanager
def at_a_terminal(roost, *arguments, code=0, size=(24, 80), **options):
    with Window(*size) as window:
        usual = termios.tcgetattr(window.slave)
        with roost.spawn(*arguments, **window.as_controlling(), **options) as window.process:
            yield window
            window.until(lambda _: window.process.poll() is not None)
        window.lines()
        assert window.process.returncode == code
        assert termios.tcgetattr(window.slave) == usual
        assert window.screen.count("\x1b[?2004h") == window.screen.count("\x1b[?2004l")


def new_session(roost, **fields):
    return roost.api("POST", "/sessions", fields)["id"]


def test_the_reply_goes_to_standard_output_and_all_else_to_standard_error(quick, model):
    model.then(
        Step(status=429, headers={"retry-after-ms": "1"}),
        Step("First.", [Call("notify", {"text": HOSTILE})], thought="Pondering " + HOSTILE),
        "Then " + HOSTILE,
    )
    result = quick.attempt("run", "Go")
    out, err = result.stdout.decode(), result.stderr.decode()
    assert (result.returncode, out) == (0, "First.\nThen a␛]52;c;eA==␇b␛[2Jc<U+009B>1Ade<U+202E>f\n")
    for text in (
        "model error 429",
        "Pondering",
        "Notification: a",
        "2,300 tokens in (2,000 cached), 40 out · unpriced",
    ):
        assert text in err
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]|First", err)

    session = quick.json("ls")["items"][0]["id"]
    assert quick.run("attach", session) == out
    assert b"has no machine yet" in quick.attempt("machine", "exec", session, "--", "true").stderr

    quick.run("price", "set", "test-1", "--input", "1000", "--output", "0", "--cache-read", "0", "--cache-write", "0")
    model.then("Priced.", Step("Too dear", status=403))
    assert "$0.1000" in quick.attempt("send", session, "Again").stderr.decode()
    assert "$0.1000" in quick.run("usage", "--since", "1h", "--session", session)
    failed = quick.attempt("send", session, "Once more")
    assert (failed.returncode, failed.stdout) == (1, b"")
    assert b"Too dear" in failed.stderr


def test_files_and_changes_go_both_ways(quick, model, folder):
    (folder / "work").mkdir()
    (folder / "work/list").write_text("one\ntwo\n")
    (folder / "note.txt").write_text("a note")
    edit = call("edit_file", path="list", old_text="two", new_text="three")
    model.then(edit, call("send_file", path="list"), "Done.")
    err = quick.attempt("run", "--copy", folder / "work", "--attach", folder / "note.txt", "Go").stderr.decode()
    assert "  -two\n  +three\n" in err

    session, file = re.findall(r"download (\S+) (\S+)", err)[0]
    assert {one["name"] for one in quick.json("files", session)["items"]} == {"note.txt", "list"}
    assert quick.run("download", session, file, cwd=folder) == "list\n"
    assert (folder / "list").read_text() == quick.run("download", session, file, "-") == "one\nthree\n"
    assert b"exists" in quick.attempt("download", session, file, cwd=folder).stderr
    assert "-two\n+three\n" in quick.run("diff", session) == quick.json("diff", session)["diff"]
    assert quick.sh(session, "cat list") == "one\nthree\n"


def test_the_input_line_stays_below_the_output_and_messages_queue(quick, model):
    hold, long = threading.Event(), "0123456789" * 9
    model.then("Earlier.", Step(long, hold=hold), "Second.", "Third.", "Fourth.")
    session = new_session(quick)
    quick.run("send", session, "Before")
    with at_a_terminal(quick, "attach", session, size=(10, 40), env={"NO_COLOR": "1"}) as window:
        window.footer("idle", ">")
        window.type("Go\r")
        window.expect("012")
        window.type("wrong\x15é日本x\x7f\x1b[D\x1b[D-\x01<\x05>\r")
        window.expect("queued: <é-日本>")
        window.type("\x1b[200~one\rtwo\r\n\x1bthree\x1b[201~")
        window.footer("working", "> one", "  two", "  ␛three")
        hold.set()
        window.footer("idle", "> one", "  two", "  ␛three")
        window.type("\r")
        window.expect("Third.")
        window.type("\x1b[200~" + "tall\r" * 30 + "\x1b[201~" + "\x7f" * 150 + "/review it\r")
        window.expect("Fourth.")
        window.type("\x1b[A" * 7)
        window.footer("idle", "> Before")
        shown = "".join(window.lines()[:-2])
        window.type("\x03")
    said = ["Before", "Go", "<é-日本>", "one\ntwo\n␛three", "/review it"]
    assert [event["text"] for event in quick.events(session) if event.get("role") == "user"] == said
    assert [shown.count(text) for text in ("Earlier.", long, "Second.")] == [1, 1, 1]
    assert not re.search("idle|working|tall", shown)
    assert not re.search(r"\x1b\[\d+m", window.screen)


def test_approvals_are_answered_inline_or_elsewhere(quick, model):
    command = "echo " + "long " * 100 + "\n\x1b[2K\rtouch hidden"
    model.then(
        call("ask_user", question="Which?", options=["red", "blue"]),
        call("shell", command=command),
        call("write_file", path="new", content="fresh\n"),
        "Done.",
    )
    session = new_session(quick, ask=True)
    with at_a_terminal(quick, "send", session, "Go", code=130) as window:
        window.expect("2. blue")
        window.type("2\r")
        window.footer("waiting for you", "y/n>")
        window.type("\x04")
    with at_a_terminal(quick, "attach", session) as window:
        window.footer("waiting for you", "y/n>")
        assert "long " * 100 in "".join(line.ljust(80) for line in window.lines())
        window.expect("␛[2K␍touch hidden")
        assert "2. blue" not in "\n".join(window.lines())
        window.type("y")
        window.footer("waiting for you", "y/n> y")
        approval = quick.json("approvals")["items"][0]["id"]
        assert "␛[2K␍touch hidden" in quick.run("approvals", approval)
        quick.run("deny", approval)
        window.expect("+fresh")
        window.footer("waiting for you", "y/n>")
        window.type("y\r")
        window.expect("Done.")
        window.footer("idle", ">")
        window.type("/quit\r")
    assert "blue" in model.asked[1].results[0]
    assert quick.sh(session, "ls") == "new\n"
    assert "\x1b[32m+fresh" in window.screen


def test_the_chat_has_commands_and_rides_out_a_restart(quick, model, folder):
    quick.run("model", "add", "test-2", "--api", "anthropic", "--url", model.url, stdin=KEY.encode())
    (folder / "note.txt").write_text("a note")
    never = threading.Event()
    model.then(Step("Slow", wait=never), "Back.")
    session = new_session(quick)
    with at_a_terminal(quick, "attach", session) as window:
        window.footer("idle", ">")
        window.type(f"/help\r/model nobody\r/model test-2\r/attach {folder}/note.txt\rGo\r")
        for text in ("/cancel", "no model", "model test-2", "with note.txt"):
            window.expect(text)
        wait_for(lambda: model.asked, "the request")
        window.type("/cancel\r")
        window.expect("cancelled")
        never.set()

        quick.kill()
        window.type("While away\r")
        window.footer("reconnecting", ">")
        quick.up()
        window.expect("Back.")
        window.resize(24, 50)
        window.footer("idle", ">")
        window.process.send_signal(signal.SIGTERM)
    assert [asked.model for asked in model.asked] == ["test-2", "test-2"]


def test_run_at_a_terminal_ends_with_its_turn_and_the_shell_agent_has_no_chat(quick, model):
    model.then(call("ask_user", question="Name?"), "Hello " + HOSTILE)
    with at_a_terminal(quick, "run", "Go") as window:
        window.footer("waiting for you", "answer>")
        window.type("Ada\r")
    assert "Ada" in model.asked[1].results[0]
    assert "Hello a␛]52" in window.screen
    assert not re.search("\x1b]|\x07|\x9b|\x1b\\[2J", window.screen)

    session, _ = quick.start("printf '\\033[1mraw'")
    with at_a_terminal(quick, "attach", session) as window:
        pass
    assert window.screen.endswith("\x1b[1mraw")
    assert "2004" not in window.screen


def test_each_noun_lists_as_a_table_and_as_json(quick, model, folder):
    session = new_session(quick)
    (folder / "claude/skills").mkdir(parents=True)
    (folder / "pdf").mkdir()
    (folder / "pdf/SKILL.md").write_text("---\nname: pdf\ndescription: PDFs\n---\n")
    (folder / "claude/skills/pdf").symlink_to(folder / "pdf")
    (folder / "claude/.credentials.json").write_text("private")
    assert re.search(r"Skills +pdf", quick.run("agent", "profile", folder / "claude"))
    assert quick.sh(quick.create("--volume", "agent-profile"), "ls -A /opt/roost/agent-profile") == "skills\n"

    schedule = quick.json("schedule", "add", session, "Wake", "--cron", "0 9 * * *", env={"TZ": ":Asia/Tokyo"})
    assert (schedule["time_zone"], schedule["next_at"][11:16]) == ("Asia/Tokyo", "00:00")
    assert f"{quick.url}/api/v1/webhooks/" in quick.run("webhook", "add", session)
    assert quick.json("set", session, "--ask")["ask"] is True
    assert quick.json("agent", "install", "roost")["kind"] == "hosted"
    for noun in ("model", "price", "agent", "schedule", "webhook"):
        assert len(quick.run(noun, "ls").splitlines()) == len(json.loads(quick.run(noun, "ls", "--json"))["items"]) + 1

    for arguments, complaint in [
        (["model", "add", "x", "--api", "anthropic"], "standard input is empty"),
        (["model", "add", "x"], "--api must be"),
        (["price", "set", "x", "--input", "1", "--output", "free"], "takes dollars"),
        (["set", session], "say what to change"),
        (["schedule", "add", session, "x", "--in", "1m", "--cron", "* * * * *"], "one of --cron"),
        (["tool", "add", "x"], "either --url"),
        (["tool", "add", "x", "--secret", "S", "--", "true"], "only for a server"),
        (["send", session, "x", "--attach", folder], "not a file"),
        (["download", session, "nothing"], "has no file"),
        (["agent", "profile", folder], "has none of"),
    ]:
        result = quick.attempt(*arguments)
        assert result.returncode != 0
        assert complaint in result.stderr.decode()
