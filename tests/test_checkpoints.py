"""Checkpoints, restores and forks."""

import json

import pytest

from agents import begin, define, next_approval
from harness import until, wait_for, wait_for_exit
from online import SECRET, extents_of
from vaults import read, write

# Answers each line that is written to a pipe, from what it holds in its RAM alone.
ORACLE = """mkfifo ask; secret=$(head -c 8 /dev/urandom | od -An -tx1 | tr -d ' ')
    while read -r line < ask; do eval "$line" > answer.new 2>&1; mv answer.new answer; done > /dev/null 2>&1 &"""


def ask(roost, machine, line):
    return roost.sh(machine, f"rm -f answer; cat > ask; {until('answer')}; cat answer", stdin=f"{line}\n".encode())


def fork(roost, machine, *flags):
    made = roost.json("machine", "fork", machine, *flags)["id"]
    roost.machines.add(made)
    return made


def checkpoint(roost, machine, *flags):
    return roost.json("machine", "checkpoint", machine, *flags)["id"]


def kept(roost):
    return sorted(folder.name for folder in (roost.home / "checkpoints").iterdir())


def test_a_restore_brings_back_the_disk_and_a_fork_has_one_of_its_own(roost, machine):
    roost.sh(machine, "echo one > file")
    first = checkpoint(roost, machine, "--name", "<b>first</b>")
    roost.sh(machine, "echo two > file; touch later")
    now, then = fork(roost, machine), fork(roost, machine, "--checkpoint", first)
    roost.sh(now, "echo three > file")
    assert [roost.sh(one, "cat file") for one in (machine, now, then)] == ["two\n", "three\n", "one\n"]
    assert len({roost.sh(one, "cat /etc/machine-id") for one in (machine, now, then)}) == 3

    for _ in range(2):
        assert first in roost.json("machine", "restore", machine, first)["reason"]
        assert roost.sh(machine, "ls; cat file; echo changed > file") == "file\none\n"
    (listed,) = roost.json("machine", "checkpoints", machine)["items"]
    assert (listed["name"], listed["has_processes"]) == ("<b>first</b>", roost.has_vms)

    assert b"has no checkpoint" in roost.attempt("machine", "restore", now, first).stderr
    assert b"has no such checkpoint" in roost.attempt("machine", "fork", now, "--checkpoint", first).stderr
    assert roost.sh(now, "cat file") == "three\n"
    roost.run("machine", "rm", machine)
    assert kept(roost) == []
    roost.run("machine", "stop", then)
    assert roost.sh(fork(roost, then), "cat file") == "one\n"


def test_a_vms_fork_has_its_parents_processes_and_stand_ins_but_its_own_randomness(online_vm):
    roost, parent = online_vm.roost, online_vm.machine
    server = online_vm.web("api.test")
    online_vm.secret()
    online_vm.sh(ORACLE)
    known = ask(roost, parent, "echo $secret")
    roost.run("machine", "pause", parent)
    twins = [fork(roost, parent), fork(roost, parent)]
    assert roost.state(parent) == "paused"
    assert len({ask(roost, one, "head -c 16 /dev/urandom | od -An -tx1") for one in twins}) == 2

    grandchild = fork(roost, twins[0])
    roost.restart()
    roost.run("machine", "pause", grandchild)
    assert [ask(roost, one, "echo $secret") for one in (twins[0], grandchild)] == [known, known]
    request = 'curl -sS -H "Authorization: $TOKEN" https://api.test/'
    assert ask(roost, grandchild, request) == "hello"
    assert [one.headers["Authorization"] for one in server.seen] == [SECRET]

    # A stand-in passes down, and neither up nor past a start from the disk.
    inherited, own = ask(roost, grandchild, "echo $TOKEN").strip(), roost.sh(grandchild, "echo $TOKEN").strip()
    assert "stale" in roost.sh(twins[0], f"TOKEN={own}; {request}")
    roost.run("machine", "stop", grandchild)
    assert "stale" in roost.sh(grandchild, f"TOKEN={inherited}; {request}")


def test_an_agents_action_goes_on_in_the_parent_alone_and_a_restore_does_not_repeat_it(online_vm):
    roost, server = online_vm.roost, online_vm.web("api.test")
    session, parent = roost.start(f"echo waiting; {until('go')}; curl -sS https://api.test/pay")
    roost.await_output(session, b"waiting")
    before = checkpoint(roost, parent)
    child = fork(roost, parent)
    acting = "touch go; pgrep -fc 'api.test/pa[y]' || true"
    assert roost.sh(child, acting) == "0\n"
    roost.sh(parent, "touch go")
    assert roost.finish(session)["status"] == "completed"
    roost.run("machine", "restore", session, before)
    assert roost.sh(parent, acting) == "0\n"
    assert [request.path for request in server.seen] == ["/pay"]
    assert roost.run("send", session, "echo again") == "again\n"
    assert child not in json.dumps(roost.events(session))


def test_a_fork_has_neither_the_harness_nor_its_open_approval(vm):
    session = begin(define(vm), 'run("echo ran >> log")', "--agent", "scripted", "--ask")
    approval = next_approval(vm)
    child = vm.json("fork", session)
    harnesses = "pgrep -c python3 || true"
    assert [vm.sh(one, harnesses) for one in (session, child["id"])] == ["1\n", "0\n"]
    assert [one["session"] for one in vm.json("approvals")["items"]] == [session]
    vm.run("approve", approval["id"])
    vm.finish(session)
    vm.run("send", child["id"], 'os.system("echo forked >> log")')
    assert [vm.sh(one, "cat log") for one in (session, child["id"])] == ["ran\n", "forked\n"]


def test_a_checkpoint_leaves_the_parents_connections_open_unless_the_backend_says_otherwise(online_vm):
    def echo(connection):
        while data := connection.recv(100):
            connection.sendall(data)

    roost, parent = online_vm.roost, online_vm.machine
    online_vm.tcp("echo.test:7000", echo)
    online_vm.sh(f"exec 5<>/dev/tcp/echo.test/7000; {ORACLE}")
    talk = "(trap '' PIPE; echo ping >&5 && head -n 1 <&5) 2>/dev/null || echo closed"
    assert ask(roost, parent, talk) == "ping\n"
    child = fork(roost, parent)
    resets = roost.api("GET", f"/machines/{parent}")["capabilities"]["checkpoint_resets_connections"]
    assert resets == (roost.backend == "firecracker")
    assert [ask(roost, one, talk) for one in (parent, child)] == ["closed\n" if resets else "ping\n", "closed\n"]


def test_a_fork_keeps_its_parents_restrictions_and_none_of_its_permissions(offline):
    online = offline.up("--approval-hold", "0")
    roost, parent = online.roost, online.machine
    online.web("other.test")
    server = online.web()
    roost.run("egress", "allow", "api.test", "--to", server.address, "--machine", parent)
    roost.run("egress", "block", "other.test", "--machine", parent)
    roost.run("egress", "level", "none", "--machine", parent)
    assert online.curl("https://api.test/")[0] == 200
    online.machine = fork(roost, parent)
    assert [online.curl(f"https://{host}/")[0] for host in ("api.test", "other.test")] == [403, 403]
    assert roost.api("GET", f"/egress?machine={online.machine}")["level"] == "none"


def test_a_sessions_fork_has_the_work_on_a_branch_of_its_own(offline, github):
    roost = offline.roost
    task = "git commit -q --allow-empty -m Shared; echo draft >> README"
    session, _ = roost.start(task, "--repo", "https://git.test/team/project.git")
    roost.finish(session)
    key = {"Idempotency-Key": "once"}
    made = roost.api("POST", f"/sessions/{session}/fork", {}, key)
    assert roost.api("POST", f"/sessions/{session}/fork", {}, key) == made
    assert roost.run("send", made["id"], "tail -n 1 README; git commit -qam Forked; git push -q") == "draft\n"
    assert github.refs("team/project.git") == {"refs/heads/main": "First", f"refs/heads/roost/{made['id']}": "Forked"}
    assert "Shared" not in json.dumps(roost.events(made["id"]))
    assert roost.run("send", session, "git log -1 --format=%s") == "Shared\n"


@pytest.mark.parametrize("flags", [(), pytest.param(("--memory-folder", "knowledge"), marks=pytest.mark.slow)])
def test_memory_goes_forward_through_a_restore_and_a_fork_writes_as_itself(vm, flags):
    session, machine = vm.start("echo old > /memory/knowledge/a.md", *flags)
    vm.finish(session)
    before = checkpoint(vm, machine)
    vm.sh(machine, "echo new > /memory/knowledge/a.md")
    vm.run("machine", "restore", machine, before)
    assert read(vm, "knowledge/a.md") == "new\n"
    # Git removes a file before it writes the next version.
    wait_for(lambda: vm.sh(machine, "cat /memory/knowledge/a.md || true") == "new\n", "the restored clone to catch up")

    child = vm.json("fork", session, "--checkpoint", before)
    assert "without" not in vm.api("GET", f"/machines/{child['machine']}")["reason"]
    vm.run("send", child["id"], "echo forked > /memory/knowledge/b.md")
    assert (read(vm, "knowledge/a.md"), read(vm, "knowledge/b.md")) == ("new\n", "forked\n")
    assert vm.api("GET", "/memory/log?path=knowledge/b.md")["items"][0]["session"] == child["id"]


def test_a_checkpoint_cannot_bring_back_what_was_forgotten(vm):
    word = "zanzibar7q"
    write(vm, "knowledge/plan.md", f"Keep this.\n{word}\n")
    machine = vm.create()
    vm.sh(machine, "cat /memory/knowledge/plan.md > /dev/null; echo kept > file")
    before = checkpoint(vm, machine)
    vm.run("memory", "forget", "--yes", "--text", word)
    files = [file for file in (vm.home / "checkpoints").rglob("*") if file.is_file()]
    assert not [file for file in files for extent in extents_of(file) if word.encode() in extent]

    vm.run("machine", "restore", machine, before)
    for one in (machine, fork(vm, machine, "--checkpoint", before)):
        seen = vm.sh(
            one, "cat file; cd /memory; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'; memory sync"
        )
        assert seen.startswith("kept\n")
        assert "Keep this." in seen
        assert word not in seen
    assert word not in read(vm, "knowledge/plan.md")


def test_a_damaged_checkpoint_still_gives_its_disk(vm):
    machine = vm.create()
    vm.sh(machine, "echo kept > file")
    before = checkpoint(vm, machine)
    (vm.home / "checkpoints" / before / "state").write_bytes(b"damaged")
    assert "without the processes" in vm.json("machine", "restore", machine, before)["reason"]
    assert vm.sh(machine, "cat file") == "kept\n"


@pytest.mark.slow_in_a_vm
def test_a_crash_in_the_middle_of_a_checkpoint_leaves_the_machine_whole_and_no_files(home):
    roost = home.up(crash_at="checkpoint.quiesced")
    machine = roost.create()
    roost.sh(machine, "echo kept > file")
    assert roost.attempt("machine", "checkpoint", machine).returncode != 0
    wait_for_exit(roost.pid)
    roost.up()
    assert (roost.sh(machine, "cat file"), kept(roost)) == ("kept\n", [])
    made = checkpoint(roost, machine)
    assert kept(roost) == [made]
    roost.run("machine", "checkpoints", machine, "--rm", made)
    assert kept(roost) == []
