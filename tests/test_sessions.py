"""The log, the inbox and turns."""

import hashlib
import json
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import main_process_of, output_of, proc_status, processes_of, until, wait_for


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def test_a_task_goes_on_after_ctrl_c_and_its_machine_sleeps_and_wakes(make_home, folder):
    repository = folder / "project"
    (repository / "build").mkdir(parents=True)
    (repository / "build/large").write_text("ignored")
    (repository / ".gitignore").write_text("build/\n")
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "The first commit")
    (repository / "untracked").touch()

    roost = make_home()
    roost.env["ROOST_IDLE_PAUSE"] = "1s"
    task = f"git log --format=%s; ls; echo kept > note; {until('go')}; echo done"
    with roost.spawn("run", "--agent", "shell", "--copy", ".", task, cwd=repository, start_new_session=True) as run:
        assert run.stdout.readline() == b"The first commit\n"
        subprocess.run(["kill", "-INT", "--", f"-{run.pid}"], check=True)
        assert run.wait() == 128 + signal.SIGINT
        [session] = roost.json("ls")["items"]
        assert f"attach {session['id']}" in run.stderr.read().decode()
    assert session["state"] == "working"

    roost.sh(session["machine"], "touch go")
    assert roost.run("attach", session["id"]) == "The first commit\nuntracked\ndone\n"
    roost.await_event(session["id"], "machine.state", state="paused")
    wait_for(lambda: not processes_of(session["machine"]), "no process to remain")
    assert roost.run("send", session["id"], "cat note") == "kept\n"
    roost.run("down")
    assert roost.up().run("send", session["id"], "cat note") == "kept\n"


def test_a_turn_is_a_numbered_series_of_events(quick):
    result = quick.attempt("run", "--json", "--agent", "shell", "echo out; sleep 0.1; echo err >&2; exit 3")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 3
    kinds = ["message", "turn.started", "machine.state", "machine.answered", "output", "output", "turn.finished"]
    assert [(event["seq"], event["turn"], event["type"]) for event in events] == [
        (seq, 1, kind) for seq, kind in enumerate(kinds, 1)
    ]
    assert events[0]["role"] == "user"
    assert (output_of(events), output_of(events, "stderr")) == (b"out\n", b"err\n")
    assert (events[-1]["status"], events[-1]["exit_code"]) == ("failed", 3)
    assert events == quick.events(quick.json("ls")["items"][0]["id"])


def test_messages_queue_and_run_in_order(quick):
    session, machine = quick.start(until("go"))
    for number in range(10):
        quick.run("send", "--detach", session, f"echo {number}")
    quick.sh(machine, "touch go")
    assert quick.run("attach", session).split() == [str(number) for number in range(10)]


def test_the_same_key_gives_the_same_reply_and_acts_once(quick):
    def post(path, body, key):
        return quick.api("POST", path, body, {"Idempotency-Key": key})

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: post("/sessions", {"agent": "shell"}, "a"), range(8)))
        messages = f"/sessions/{made[0]['id']}/messages"
        receipts = list(pool.map(lambda _: post(messages, {"text": "echo once"}, "a"), range(8)))
    quick.kill()
    quick.up()
    assert made == [post("/sessions", {"agent": "shell"}, "a")] * 8
    assert receipts == [post(messages, {"text": "echo once"}, "a")] * 8
    assert len(quick.json("machine", "ls")["items"]) == 1
    assert sum(event["type"] == "message" for event in quick.events(made[0]["id"])) == 1
    assert quick.request("POST", messages, {"text": "other"}, {"Idempotency-Key": "a"}).status == 409


def test_cancel_ends_the_turn_and_all_it_started_and_the_next_one_runs(roost):
    session, machine = roost.start("trap '' TERM; setsid sleep 1001 & echo ready; sleep 1002")
    roost.run("send", "--detach", session, "echo next")
    roost.await_output(session, b"ready")
    roost.run("machine", "pause", machine)
    assert roost.json("cancel", session) == {"turn": 1}
    assert roost.finish(session)["status"] == "cancelled"
    assert roost.finish(session, 2)["status"] == "completed"
    assert roost.try_sh(machine, "pgrep -x sleep").returncode == 1
    assert roost.json("cancel", session) == {"turn": None}


def test_cancel_gives_processes_time_to_tidy_up(quick):
    child = "trap 'sleep 0.7; echo tidy > note; exit' TERM; echo ready; while :; do sleep 0.1; done"
    session, machine = quick.start(f'sh -c "{child}"; true')
    quick.await_output(session, b"ready")
    quick.run("cancel", session)
    assert quick.finish(session)["status"] == "cancelled"
    assert quick.sh(machine, "cat note") == "tidy\n"


def test_copy_leaves_what_a_nested_repository_ignores(quick, folder):
    for repository in (folder / "outer", folder / "outer/inner"):
        subprocess.run(["git", "init", "--quiet", repository], check=True)
    for name, text in {".gitignore": ".env", ".env": "secret", "code": ""}.items():
        (folder / "outer/inner" / name).write_text(text)
    listing = quick.run("run", "--agent", "shell", "--copy", folder / "outer", "ls -A inner")
    assert listing.split() == [".git", ".gitignore", "code"]


def test_a_turn_that_waits_for_room_can_be_cancelled(make_home):
    roost = make_home(backend="container").up("--ram-limit", "1G")
    roost.await_output(roost.start("echo ready; sleep 1000")[0], b"ready")
    session, machine = roost.start("touch ran")
    roost.await_event(session, "notice")
    roost.run("cancel", session)
    assert roost.finish(session)["status"] == "cancelled"
    assert roost.state(machine) == "stopped"


def test_binary_output_arrives_byte_for_byte(roost, folder):
    data = random.randbytes(1 << 20)
    (folder / "input").mkdir()
    (folder / "input/data").write_bytes(data)
    task = r"printf '\0\377\n'; sleep 0.1; cat data; printf '\342\202'"
    assert (
        roost.attempt("run", "--agent", "shell", "--copy", folder / "input", task).stdout
        == b"\0\xff\n" + data + b"\xe2\x82"
    )


def test_text_events_never_split_a_character(roost):
    halves = r"printf 'a\360\237'; printf '\342' >&2; sleep 0.3; printf '\230\200'; printf '\202\254' >&2"
    session, _ = roost.start(f"{halves}; python3 -c \"print('é€😀' * 200000)\"")
    roost.finish(session)
    outputs = [event for event in roost.events(session) if event["type"] == "output"]
    assert len(outputs) > 4
    assert not any("data" in event for event in outputs)
    assert output_of(outputs).decode() == "a😀" + "é€😀" * 200_000 + "\n"
    assert output_of(outputs, "stderr").decode() == "€"


def test_past_the_quota_an_event_records_the_cut_and_the_command_goes_on(make_home):
    roost = make_home(backend="container").up("--output-quota", "1M")
    session, _ = roost.start("yes € | head -c 20M; touch finished")
    assert roost.finish(session)["status"] == "completed"
    events = roost.events(session)
    assert [event["type"] for event in events[-2:]] == ["output.cut", "turn.finished"]
    assert 0.98 * (1 << 20) < len(output_of(events).decode().encode()) <= 1 << 20
    assert roost.run("send", session, "ls") == "finished\n"


def peak_mib(pid):
    return int(proc_status(pid, "VmHWM").split()[0]) / 1024


@pytest.mark.measures_memory
@pytest.mark.parametrize("backend", ["container", pytest.param("qemu", marks=pytest.mark.slow)])
def test_a_gibibyte_of_output_goes_to_disk_and_grows_no_memory(make_home, backend):
    roost = make_home(backend=backend).up()
    # In a VM, init's memory cannot be seen from outside; but there, it could not hold this much.
    session, machine = roost.start("yes 0123456789abcde | head -c 1G", "--ram", "256M")
    wait_for(lambda: roost.api("GET", f"/sessions/{session}")["last_status"], "the turn", timeout=280)

    expected = hashlib.sha1()
    for _ in range(1024):
        expected.update(b"0123456789abcde\n" * 65536)
    with roost.spawn("attach", session) as reader:
        assert hashlib.file_digest(reader.stdout, "sha1").digest() == expected.digest()
    assert peak_mib(roost.pid) < 64
    if backend == "container":
        assert peak_mib(main_process_of(machine)) < 16


def read_events(stream, count):
    blocks = [[stream.readline() for _ in range(3)] for _ in range(count)]
    events = [json.loads(data.removeprefix(b"data: ")) for _, data, _ in blocks]
    assert [block[0] for block in blocks] == [b"id: %d\n" % event["seq"] for event in events]
    return events


def test_the_event_stream_is_live_and_resumes(quick):
    session, _ = quick.start("echo 'id: 99'; echo; echo 'data: x'")
    last = quick.finish(session)["seq"]
    path = f"/sessions/{session}/events"
    with quick.open("GET", path, headers={"Accept": "text/event-stream", "Last-Event-ID": "2"}) as stream:
        assert stream.headers["Content-Type"] == "text/event-stream"
        assert read_events(stream, last - 2) == quick.events(session, after=2)
        quick.run("send", session, "true")
        assert read_events(stream, 3) == quick.events(session, after=last)


def test_events_page_forwards_and_backwards(quick):
    session, _ = quick.start("true")
    for _ in range(2):
        quick.run("send", session, "true")

    def page(query):
        reply = quick.api("GET", f"/sessions/{session}/events?{query}")
        return [event["seq"] for event in reply["items"]], reply["next"]

    assert page("limit=3") == ([1, 2, 3], "3")
    assert page("after=9&limit=3") == ([10, 11], None)
    assert page("before=9&limit=3") == ([6, 7, 8], "6")
    assert page("before=3") == ([1, 2], None)
    assert page("after=99") == ([], None)


def test_rm_takes_the_log_the_output_and_the_machine(roost):
    session, machine = roost.start("seq 100000; sleep 1000")
    roost.await_output(session, b"100000")
    with roost.spawn("events", session, "--follow", stdout=subprocess.DEVNULL) as follower:
        roost.run("rm", session)
        assert follower.wait() == 1
    assert roost.json("ls")["items"] == roost.json("machine", "ls")["items"] == []
    assert not processes_of(machine)
    assert not [path for path in roost.home.rglob("*") if session in path.name or machine in path.name]


def test_a_message_that_cannot_run_is_refused_and_leaves_nothing(quick, folder):
    for arguments, words in [
        (["--agent", "shell", " "], "has no text"),
        (["--agent", "nobody", "true"], "no agent 'nobody'; the agents are: shell"),
        (["true"], "roost model add"),
        (["--agent", "shell", "--copy", folder / "missing", "true"], "there is no folder"),
        (["--agent", "shell", b"echo \xff"], "not valid UTF-8"),
    ]:
        result = quick.attempt("run", *arguments)
        assert result.returncode == 2
        assert words in result.stderr.decode()
    assert quick.json("ls")["items"] == quick.json("machine", "ls")["items"] == []
