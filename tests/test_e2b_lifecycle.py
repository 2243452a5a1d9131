"""Sandboxes from their making to their end, through E2B's Python SDK."""

import concurrent.futures
import datetime
import itertools
import os

import pytest
from e2b import (
    AuthenticationException,
    RateLimitException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    Template,
    TimeoutException,
    Volume,
)

from harness import wait_for, wait_for_exit
from sandboxes import control, machine_of, use_key
from stores import use_own_store
from vaults import add_user, read, write


def state_of(sandbox):
    return sandbox.get_info().state.value


def listed(limit=None, order=None, **query):
    pages = Sandbox.list(SandboxQuery(**query), limit=limit, order=order)
    found = []
    while pages.has_next:
        found.append([one.sandbox_id for one in pages.next_items()])
    return found


def test_the_variables_are_printed_for_a_shell_and_the_key_is_for_sandboxes_alone(e2b_server, monkeypatch):
    printed = e2b_server.attempt("token", "create", "--e2b")
    assert f"export E2B_API_URL='{e2b_server.url}'\n" in printed.stdout.decode()
    assert b"your own network level, which is packages" in printed.stderr
    key = os.environ["E2B_API_KEY"]
    assert e2b_server.request("GET", "/machines", headers={"Authorization": f"Bearer {key}"}).status == 401
    assert control(e2b_server, "GET", "/v2/sandboxes", X_API_Key=e2b_server.token).status == 401
    assert b"not a level" in e2b_server.attempt("token", "create", "--e2b", "--network", "all").stderr
    for token in e2b_server.json("token", "ls")["items"]:
        if token["network"]:
            e2b_server.run("token", "revoke", token["id"])
    with pytest.raises(AuthenticationException, match="roost token create --e2b"):
        Sandbox.create()


def test_another_user_sees_nothing_of_mine(e2b_server):
    sandbox = Sandbox.create()
    snapshot = sandbox.create_snapshot("mine").snapshot_id
    theirs = e2b_server.api("POST", "/tokens", {"e2b": True}, add_user(e2b_server))["token"]
    for path in ("/v2/sandboxes", "/snapshots"):
        assert control(e2b_server, "GET", path, X_API_Key=theirs).json == []
    own = f"/sandboxes/{sandbox.sandbox_id}"
    calls = [
        ("GET", own),
        ("DELETE", own),
        ("GET", own + "/metrics"),
        ("PUT", own + "/network"),
        ("POST", "/sandboxes"),
    ]
    calls += [("POST", f"{own}/{verb}") for verb in ("pause", "connect", "resume", "timeout", "fork", "snapshots")]
    for method, path in [*calls, ("DELETE", f"/templates/{snapshot}")]:
        assert control(e2b_server, method, path, {"timeout": 1, "templateID": snapshot}, X_API_Key=theirs).status == 404


def test_a_list_has_filters_and_pages(e2b_server):
    odd = {"a key&": "100% +/=ü"}
    made = [Sandbox.create(metadata=odd | {"n": str(n)}) for n in range(3)]
    a, b, c = (one.sandbox_id for one in made)
    made[1].pause()
    assert listed(limit=2, metadata=odd) == [[c, b], [a]]
    assert listed(limit=1, order="asc") == [[a], [b], [c]]
    assert listed(metadata={"n": "0"}) == [[a]]
    assert listed(state=[SandboxState.PAUSED]) == [[b]]
    assert listed(template="other") == [[]]
    east = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    since = made[1].get_info().started_at.astimezone(east).isoformat().replace("+", "%2B")
    assert [one["sandboxID"] for one in control(e2b_server, "GET", f"/v2/sandboxes?startedAfter={since}").json] == [
        c,
        b,
    ]
    assert [one["sandboxID"] for one in control(e2b_server, "GET", "/sandboxes").json] == [c, a]


def test_a_timeout_kills_and_connecting_only_extends_it(e2b_server):
    sandbox = Sandbox.create(timeout=600)
    end = sandbox.get_info().end_at
    assert sandbox.connect(timeout=5).get_info().end_at == end
    assert sandbox.connect(timeout=900).get_info().end_at > end
    sandbox.set_timeout(1)
    wait_for(lambda: not e2b_server.json("machine", "ls")["items"], "its machine to go")
    assert (sandbox.is_running(), sandbox.kill()) == (False, False)
    with pytest.raises(SandboxNotFoundException):
        sandbox.connect()


def test_only_its_timeout_puts_a_sandbox_to_sleep_also_after_a_restart(make_home, monkeypatch):
    roost = make_home(backend="container").up("--idle-pause", "300ms")
    use_key(monkeypatch, roost)
    sandbox, brief = Sandbox.create(), Sandbox.create(timeout=3, lifecycle={"on_timeout": "pause"})
    roost.restart("--idle-pause", "300ms", "--listen", roost.url.removeprefix("http://"))
    roost.await_state(roost.create(), "paused")
    wait_for(lambda: state_of(brief) == "paused", "its timeout")
    assert roost.state(machine_of(sandbox)) == "running"
    brief.set_paused_retention(1)
    wait_for(lambda: listed() == [[sandbox.sandbox_id]], "its retention to end")


def test_a_write_just_before_an_auto_pause_is_there_after_it(roost, monkeypatch):
    use_key(monkeypatch, roost)
    for keeps_ram in (True, False):
        sandbox = Sandbox.create(lifecycle={"on_timeout": {"action": "pause", "keep_memory": keeps_ram}})
        sleeper = sandbox.commands.run("sleep 600", background=True, timeout=0)
        sandbox.set_timeout(1)
        with pytest.raises(TimeoutException, match="it is paused"):  # noqa: PT012
            for last in itertools.count():
                sandbox.files.write("count", str(last))
        assert (state_of(sandbox), sandbox.is_running(), sandbox.pause()) == ("paused", False, False)
        sandbox.connect()
        assert sandbox.files.read("count") == str(last - 1)
        assert [one.pid for one in sandbox.commands.list()] == ([sleeper.pid] if keeps_ram else [])
        sandbox.kill()


def test_a_crash_in_mid_pause_leaves_it_paused_and_so_safe_from_its_timeout(e2b_server):
    sandbox = Sandbox.create()
    sandbox.files.write("kept", "whole")
    address = ["--listen", e2b_server.url.removeprefix("http://")]
    e2b_server.restart(*address, crash_at="pause.quiesced")
    with pytest.raises(ConnectionError):
        control(e2b_server, "POST", f"/sandboxes/{sandbox.sandbox_id}/pause")
    wait_for_exit(e2b_server.pid)
    e2b_server.up(*address)
    assert state_of(sandbox) == "paused"
    assert sandbox.connect().files.read("kept") == "whole"


def test_any_use_resumes_one_that_asked_for_that(e2b_server):
    sandbox = Sandbox.create(timeout=1, lifecycle={"on_timeout": "pause", "auto_resume": True})
    e2b_server.await_state(machine_of(sandbox), "paused")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert [one.stdout for one in pool.map(sandbox.commands.run, ["echo awake"] * 4)] == ["awake\n"] * 4
    info = sandbox.get_info()
    assert info.state.value == "running"
    assert info.end_at - info.started_at >= datetime.timedelta(minutes=5)


@pytest.mark.parametrize("by", ["sdk", "cli"])
def test_a_kill_in_mid_command_is_told_as_the_sdk_expects(e2b_server, by):
    sandbox = Sandbox.create()
    sleeper = sandbox.commands.run("sleep 600", background=True)
    assert sandbox.kill() if by == "sdk" else e2b_server.json("machine", "rm", machine_of(sandbox))
    with pytest.raises(TimeoutException, match="sandbox was killed or reached its end of life"):
        sleeper.wait()


@pytest.mark.slow_in_a_vm
def test_fifty_creates_at_once_succeed_or_get_a_429(home, monkeypatch):
    home.env["ROOST_RAM_LIMIT"] = "3G"
    use_key(monkeypatch, home.up())

    def create(_):
        try:
            return Sandbox.create(memory_mb=256, retries=0)
        except RateLimitException as error:
            return str(error)

    with concurrent.futures.ThreadPoolExecutor(50) as pool:
        results = list(pool.map(create, range(50)))
    made = [one for one in results if isinstance(one, Sandbox)]
    assert 4 <= len(made) == len(home.json("machine", "ls")["items"]) <= 12
    assert all("short of RAM" in one or "starting at once" in one for one in results if one not in made)
    assert [one.commands.run("echo fine").stdout for one in made] == ["fine\n"] * len(made)
    for one in made:
        one.kill()


def test_an_idempotency_key_makes_one_sandbox(e2b_server):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        made = set(pool.map(lambda _: Sandbox.create(idempotency_key="once").sandbox_id, range(4)))
    assert listed() == [list(made)]


@pytest.mark.slow_in_a_vm
def test_snapshots_and_forks(roost, monkeypatch):
    use_key(monkeypatch, roost)
    sandbox = Sandbox.create(envs={"GREETING": "hello"}, memory_mb=512)
    sleeper = sandbox.commands.run("sleep 600", background=True, timeout=0)
    sandbox.files.write("state", "first")
    sandbox.create_snapshot("ready")
    sandbox.files.write("state", "second")
    snapshot = sandbox.create_snapshot("ready")
    assert [one.snapshot_id for one in sandbox.list_snapshots().next_items()] == [snapshot.snapshot_id]
    copies = sandbox.fork(count=2)
    assert roost.json("machine", "checkpoints", machine_of(sandbox))["items"] == []
    sandbox.kill()
    copies.append(Sandbox.create("ready"))
    assert [Sandbox.delete_snapshot(snapshot.snapshot_id) for _ in range(2)] == [True, False]
    for copy in copies:
        assert [one.pid for one in copy.commands.list()] == ([sleeper.pid] if roost.has_vms else [])
        assert (
            copy.commands.run("cat state; echo $GREETING $E2B_SANDBOX_ID").stdout == f"secondhello {copy.sandbox_id}\n"
        )
        copy.kill()
    assert list((roost.home / "checkpoints").iterdir()) == []


@pytest.mark.slow_in_a_vm
def test_metrics_follow_the_load(roost, monkeypatch):
    use_key(monkeypatch, roost)
    sandbox = Sandbox.create(cpu_count=1, memory_mb=512)
    sandbox.commands.run("python3 -c 'held = b\"x\" * (64 << 20)\nwhile True: pass'", background=True)
    [sample, *_] = wait_for(lambda: [one for one in sandbox.get_metrics() if one.mem_used > 64 << 20], "a sample")
    assert (sample.cpu_count, sample.mem_total) == (1, 512 << 20)
    assert sample.cpu_used_pct > 0
    assert 0 < sample.disk_used < sample.disk_total
    assert sandbox.get_metrics(end=sample.timestamp - datetime.timedelta(hours=1)) == []
    sandbox.kill()


def test_memory_is_there_only_for_a_sandbox_that_asks(e2b_server):
    write(e2b_server, "note.md", "Tea, no milk.\n")
    probe = "cat /memory/note.md; git ls-remote http://memory.roost.internal/memory.git; true"
    assert Sandbox.create().commands.run(probe).stdout == ""
    sandbox = Sandbox.create(metadata={"roost.memory": "read_write"})
    sandbox.commands.run("echo 'And a biscuit.' >> /memory/note.md")
    sandbox.kill()
    assert "no milk.\nAnd a biscuit." in str(read(e2b_server, "note.md")).replace("\\n", "\n")


def test_what_is_wrong_or_not_supported_says_so_and_leaves_nothing(e2b_server):
    for options, words in [
        ({"template": "missing"}, "no template 'missing'"),
        ({"template": "../../etc"}, "no template"),
        ({"memory_mb": 1}, "ram must be from"),
        ({"envs": {"A=B": "c"}}, "cannot name an environment variable"),
        ({"metadata": {"roost.memroy": "read_only"}}, "roost.memory"),
        ({"metadata": {"roost.memory": "yes"}}, "not one of read_write, read_only, none"),
        ({"metadata": {"roost.memory": "read_only", "roost.memory_folders": ""}}, "names no folder"),
        ({"metadata": {"roost.secrets": "MISSING"}}, "no secret 'MISSING'"),
        ({"volume_mounts": {"/data": "mine"}}, "does not support E2B's volumes"),
        ({"network": {"deny_out": ["example.test"]}}, "only addresses and networks"),
        ({"network": {"rules": {"a.test": [{"transform": {"headers": {"A": "b"}}}]}}}, "roost secret set"),
    ]:
        with pytest.raises(SandboxException, match=words):
            Sandbox.create(**options)
    with pytest.raises(Exception, match="does not support E2B's volumes"):
        Volume.create("mine")
    with pytest.raises(Exception, match="roost image build"):
        Template.build(Template().from_base_image(), "mine")
    assert [Template.exists(name) for name in ("base", "missing")] == [True, False]
    assert e2b_server.json("machine", "ls")["items"] == []


@pytest.mark.slow
def test_a_template_is_an_image_with_its_start_command_running(home, folder, monkeypatch):
    roost = use_own_store(home, folder).up()
    (folder / "app").mkdir()
    (folder / "app/Dockerfile").write_text(
        "FROM default\nENV PATH=/app/bin:$PATH\nWORKDIR /app\nRUN echo served > page\n"
    )
    ask = "curl -fsS localhost:8000/page"
    roost.run(
        "image", "build", "mine", folder / "app", "--ram", "768M", "--start", "python3 -m http.server", "--ready", ask
    )
    use_key(monkeypatch, roost)
    sandbox = Sandbox.create("mine")
    assert sandbox.commands.run(f"{ask}; echo $PWD ${{PATH%%:*}}").stdout == "served\n/app /app/bin\n"
    assert sandbox.get_info().memory_mb == (768 if roost.has_vms else 1024)
