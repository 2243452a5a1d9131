"""Commands and files in a sandbox, through E2B's Python SDK."""

import asyncio
import hashlib
import io
import os

import pytest
from e2b import (
    AsyncSandbox,
    CommandExitException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    PtySize,
    Sandbox,
    SandboxException,
    TimeoutException,
)

from harness import wait_for
from sandboxes import send, use_key


@pytest.fixture
def sandbox(e2b_server):
    return Sandbox.create(envs={"GREETING": "hello"})


def after(name):
    return f"until [ -e {name} ]; do sleep 0.05; done"


def pids(sandbox):
    return [process.pid for process in sandbox.commands.list()]


def changes(watch):
    return [f"{event.type.value} {event.name}" for event in watch.get_new_events()]


def test_commands(roost, monkeypatch):
    use_key(monkeypatch, roost)
    sandbox = Sandbox.create(envs={"GREETING": "hello"})
    run = sandbox.commands.run
    result = run("echo $GREETING $ONE $USER $PWD $E2B_SANDBOX_ID; echo ü >&2", envs={"ONE": "1"})
    assert (result.stdout, result.stderr) == (f"hello 1 user /home/user {sandbox.sandbox_id}\n", "ü\n")
    assert (
        run("echo $USER $PWD $PATH", user="root", cwd="/tmp", envs={"PATH": "/mine:/bin"}).stdout
        == "root /tmp /mine:/bin\n"
    )
    with pytest.raises(CommandExitException) as failure:
        run("exit 3")
    assert (failure.value.exit_code, failure.value.error) == (3, "exit status 3")

    cat = run("echo $$; cat", background=True, stdin=True)
    [listed] = sandbox.commands.list()
    assert (listed.pid, listed.args[-1]) == (cat.pid, "echo $$; cat")
    cat.send_stdin("one ")
    sandbox.commands.stream_input(cat.pid, ["two ", b"three"])
    cat.close_stdin()
    assert cat.wait().stdout == f"{cat.pid}\none two three"
    assert not sandbox.commands.kill(cat.pid)


def test_what_cannot_start_says_why(sandbox):
    with pytest.raises(InvalidArgumentException, match="cwd 'nowhere' does not exist"):
        sandbox.commands.run("true", cwd="nowhere")
    with pytest.raises(InvalidArgumentException, match="no user 'nobody-here'"):
        sandbox.commands.run("true", user="nobody-here")
    deaf = sandbox.commands.run("sleep 600", background=True)
    with pytest.raises(SandboxException, match="standard input is closed"):
        deaf.send_stdin("hello")


def test_a_timeout_ends_the_process_also_with_nobody_attached(sandbox):
    with pytest.raises(TimeoutException):
        sandbox.commands.run("sleep 600", timeout=0.3)
    sandbox.commands.run("sleep 600", background=True, timeout=1).disconnect()
    lasting = sandbox.commands.run("sleep 600", background=True, timeout=0)
    wait_for(lambda: pids(sandbox) == [lasting.pid], "the others to be ended")
    assert lasting.kill()
    with pytest.raises(CommandExitException, match="-1"):
        lasting.wait()


def test_an_attached_client_loses_no_output_and_an_absent_one_stops_nothing(sandbox):
    lines = sandbox.commands.run("seq 2000000").stdout
    assert lines == "".join(f"{number}\n" for number in range(1, 2000001))
    flood = sandbox.commands.run(f"{after('go')}; seq 2000000", background=True)
    flood.disconnect()
    sandbox.files.write("go", "")
    wait_for(lambda: not pids(sandbox), "it to finish with no reader")
    result = sandbox.commands.connect(flood.pid).wait()
    assert lines.endswith(result.stdout)
    assert result.stdout.endswith("2000000\n")
    assert "bytes of output were not kept" in result.stderr


@pytest.mark.parametrize(("replay", "expected"), [("unread", "missed\n"), ("all", "seen\nmissed\n")])
def test_output_made_while_nobody_was_attached_is_read_later(e2b_server, replay, expected):
    sandbox = Sandbox.create(metadata={"roost.replay": replay})
    handle = sandbox.commands.run(f"echo seen; {after('go')}; echo missed; exit 4", background=True)
    assert next(iter(handle))[0] == "seen\n"
    sandbox.files.exists("go")
    e2b_server.restart("--listen", e2b_server.url.removeprefix("http://"))
    sandbox.files.write("go", "")
    wait_for(lambda: not pids(sandbox), "it to end")
    with pytest.raises(CommandExitException) as ended:
        sandbox.commands.connect(handle.pid).wait()
    assert (ended.value.stdout, ended.value.exit_code) == (expected, 4)


def test_a_terminal_can_be_left_and_joined(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    terminal.disconnect()
    again = sandbox.pty.connect(terminal.pid)
    sandbox.pty.resize(terminal.pid, PtySize(rows=45, cols=123))
    sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    seen = []
    again.wait(on_pty=seen.append)
    assert b"45 123" in b"".join(seen)


def test_files(roost, monkeypatch):
    use_key(monkeypatch, roost)
    sandbox = Sandbox.create()
    files = sandbox.files
    written = files.write("/srv/app/a b.txt", "one", metadata={"Author": "me"})
    assert (written.path, written.metadata) == ("/srv/app/a b.txt", {"author": "me"})
    sandbox.commands.run("ln -s 'a b.txt' /srv/app/link")
    assert [files.make_dir("/srv/app/deep/er") for _ in range(2)] == [True, False]
    listed = [(entry.path, entry.type, entry.owner, entry.symlink_target) for entry in files.list("/srv/app", depth=2)]
    assert listed == [
        ("/srv/app/a b.txt", FileType.FILE, "user", None),
        ("/srv/app/deep", FileType.DIR, "user", None),
        ("/srv/app/deep/er", FileType.DIR, "user", None),
        ("/srv/app/link", FileType.SYMLINK, "user", "/srv/app/a b.txt"),
    ]
    moved = files.rename("/srv/app/a b.txt", "~/new/b.txt")
    assert (moved.path, moved.size, moved.permissions) == ("/home/user/new/b.txt", 3, "-rw-r--r--")
    assert moved.metadata == {"author": "me"}
    assert files.read("new/b.txt") == "one"
    assert files.write("mine", "", user="root").path == "/root/mine"
    for _ in range(2):
        files.remove("new")
    assert not files.exists("new/b.txt")
    with pytest.raises(FileNotFoundException):
        files.read("new/b.txt")
    with pytest.raises(InvalidArgumentException, match="not a plain file"):
        files.write("/srv/app", "")


def test_every_way_to_upload_keeps_names_and_bytes(sandbox):
    data = os.urandom(3 << 20) + b"\r\n--"
    names = ['quo"te', "back\\slash", "ü 100%25;x=y", "a/b/c"]
    sandbox.files.write_files([{"path": name, "data": data} for name in names])
    sandbox.files.write("packed", data, gzip=True)
    sandbox.files.write("streamed", io.BytesIO(data))
    for name in [*names, "packed", "streamed"]:
        assert hashlib.md5(sandbox.files.read(name, format="bytes")).digest() == hashlib.md5(data).digest(), name


def test_an_upload_that_breaks_off_changes_nothing(sandbox):
    def pieces():
        yield b"half"
        raise OSError("the source broke")

    sandbox.files.write("folder/kept", "whole")
    with pytest.raises(Exception, match=r"(?i)broke|error"):
        sandbox.files.write("folder/kept", pieces())
    wait_for(lambda: sandbox.commands.run("ls -A folder").stdout == "kept\n", "the draft to go")
    assert sandbox.files.read("folder/kept") == "whole"


@pytest.mark.slow_in_a_vm
def test_a_watch_has_each_change_at_once_and_outlasts_a_pause(roost, monkeypatch):
    use_key(monkeypatch, roost)
    sandbox = Sandbox.create()
    sandbox.files.write("top/old", "")
    watch = sandbox.files.watch_dir("top", recursive=True)
    sandbox.files.write("top/old", "again")
    sandbox.files.write("top/new", "")
    assert changes(watch) == ["write old", "create new", "write new"]
    sandbox.files.make_dir("top/a")
    assert changes(watch) == ["create a", "chmod a"]
    sandbox.commands.run("mv top/a top/b; chmod 600 top/new; rm top/old")
    sandbox.pause()
    sandbox.connect()
    sandbox.files.write("top/b/inner", "")
    assert changes(watch) == ["rename a", "create b", "chmod new", "remove old", "create b/inner", "write b/inner"]
    watch.stop()
    with pytest.raises(FileNotFoundException):
        sandbox.files.watch_dir("missing")


def test_the_server_keeps_only_so_much_for_a_watcher(sandbox):
    deep = "/".join(["top", *["d" * 250] * 14])
    sandbox.files.make_dir(deep)
    watch = sandbox.files.watch_dir("top", recursive=True)
    sandbox.commands.run("seq 5000 | xargs mkfifo", cwd=deep)
    with pytest.raises(SandboxException, match="faster than the changes were read"):
        watch.get_new_events()
    assert changes(watch) == []


def test_a_write_goes_through_a_link_whose_target_is_not_there_yet(sandbox):
    sandbox.commands.run("mkdir app; ln -s ../shared/env app/.env")
    sandbox.files.write("app/.env", "A=1")
    assert sandbox.commands.run("readlink app/.env; cat shared/env").stdout == "../shared/env\nA=1"


def test_the_asynchronous_sdk_streams_a_watch(e2b_server):
    async def scenario():
        sandbox = await AsyncSandbox.create()
        events = asyncio.Queue()
        watch = await sandbox.files.watch_dir("~", events.put_nowait, include_entry=True)
        await sandbox.commands.run("mkdir made")
        event = await events.get()
        await watch.stop()
        return event.name, event.entry.type

    assert asyncio.run(scenario()) == ("made", FileType.DIR)


def test_a_signed_url_is_good_for_one_file_one_way_and_a_while(e2b_server, sandbox):
    other = Sandbox.create()
    for one in (sandbox, other):
        assert send(e2b_server, "POST", one.upload_url("page.html"), one.sandbox_id.encode()).status == 200
    url = sandbox.download_url("page.html", use_signature_expiration=600)
    reply = send(e2b_server, "GET", url)
    assert (reply.body.decode(), reply.headers["Content-Type"]) == (sandbox.sandbox_id, "application/octet-stream")
    for method, wrong in (("POST", url), ("GET", url.replace("page.html", ".bashrc")), ("GET", url + "&username=root")):
        assert send(e2b_server, method, wrong).status == 401
    expired = send(e2b_server, "GET", sandbox.download_url("page.html", use_signature_expiration=-10))
    assert expired.json == {"code": 401, "message": "signature is already expired"}


def test_the_guest_api_needs_that_sandboxs_token(e2b_server, sandbox):
    theirs = Sandbox.create()._envd_access_token
    for method, path in (("GET", "/files?path=.bashrc"), ("GET", "/health"), ("POST", "/process.Process/List")):
        for token in ("", theirs, os.environ["E2B_API_KEY"]):
            headers = {
                "E2b_Sandbox_Id": sandbox.sandbox_id,
                "X_Access_Token": token,
                "Content_Type": "application/json",
            }
            assert send(e2b_server, method, path, **headers).status == 401
