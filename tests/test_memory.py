"""/memory in machines: syncing, merging, refusals and access."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents import of_type
from harness import main_process_of, output_of, until, wait_for
from vaults import AWS_KEY, all_objects, read, repository_of, status, write


def shell(roost, command, *flags):
    session, machine = roost.start(command, *flags)
    assert roost.finish(session)["status"] == "completed", roost.events(session)
    return session, machine


def test_a_fact_written_in_one_disposable_machine_is_read_in_the_next(roost):
    session, machine = shell(roost, "echo 'The boat is blue.' > /memory/knowledge/boat.md", "--disposable")
    roost.run("machine", "rm", machine)
    [commit] = roost.json("memory", "log", "knowledge/boat.md")["items"]
    assert (commit["author"], commit["session"]) == ("shell", session)
    reader, _ = shell(roost, "cat /memory/knowledge/boat.md; cd /memory; git status --short; ls", "--disposable")
    folders = b"README.md\ncomms\nentities\nknowledge\ntimeline\nworkstreams\n"
    assert output_of(roost.events(reader)) == b"The boat is blue.\n" + folders


@pytest.mark.slow_in_a_vm
def test_work_is_saved_before_sleep_and_news_is_taken_in_after_a_wake(roost):
    machine = roost.create()
    for count, verb in enumerate(["pause", "stop"]):
        roost.sh(machine, f"echo {verb} >> /memory/knowledge/mine.md")
        roost.run("machine", verb, machine)
        assert read(roost, "knowledge/mine.md").endswith(verb + "\n")
        write(roost, f"knowledge/news{count}.md", "news")
        roost.sh(machine, f"until [ -e /memory/knowledge/news{count}.md ]; do sleep 0.1; done")
    roost.sh(machine, "echo rm >> /memory/knowledge/mine.md")
    roost.run("machine", "rm", machine)
    assert read(roost, "knowledge/mine.md") == "pause\nstop\nrm\n"
    assert roost.json("memory", "kept")["items"] == []


def test_a_machine_that_is_asleep_with_all_saved_is_removed_without_a_wake(roost):
    machine = roost.create()
    roost.sh(machine, "echo saved > /memory/knowledge/a.md")
    roost.run("machine", "pause", machine)
    roost.run("machine", "rm", machine)
    assert (roost.home / "server.log").read_text().count(f"{machine} is running") == 1


def test_a_wake_does_not_wait_for_a_sync(quick):
    machine = quick.create()
    quick.sh(machine, "(flock /memory -c 'touch /workspace/held; sleep 600' >/dev/null 2>&1 &); " + until("held"))
    quick.run("machine", "pause", machine)
    write(quick, "knowledge/news.md", "news")
    assert quick.sh(machine, "ls /memory/knowledge; pkill sleep") == ""
    quick.sh(machine, "until [ -e /memory/knowledge/news.md ]; do sleep 0.1; done")
    quick.run("machine", "rm", machine)


def test_eight_machines_commit_at_once_and_no_line_is_lost(quick):
    write(quick, "knowledge/shared.md", "# Shared\nfirst, with no line break")
    machines = [quick.create("--ram", "256M") for _ in range(8)]

    def work(number):
        script = f"""cd /memory; for round in 1 2 3 4 5; do
          for file in shared new own{number}; do printf '\\nline {number}.%s\\n' $round >> knowledge/$file.md; done
          git add -A; git commit -qm "Round $round"; git push -q; [ $((round % 2)) = 1 ] || git pull -q --no-edit
        done"""
        quick.run("machine", "exec", machines[number], "--", "sh", "-ec", script)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    wanted = {f"line {number}.{turn}" for number in range(8) for turn in range(1, 6)}
    for names in (["shared"], ["new"], [f"own{number}" for number in range(8)]):
        lines = [line for name in names for line in read(quick, f"knowledge/{name}.md").split("\n")]
        assert sorted(line for line in lines if line.startswith("line")) == sorted(wanted)
    quick.run("memory", "sync")
    assert {quick.sh(one, "git -C /memory rev-parse HEAD").strip() for one in machines} == {status(quick)["commit"]}
    subprocess.run(["git", "--git-dir", repository_of(quick), "fsck", "--strict"], check=True, capture_output=True)


def test_a_true_conflict_keeps_both_sides_and_is_reported(quick):
    for name, text in {"car.md": "a\nThe car is red.\nz\n", "gone.md": "old\n", "photo.png": "\0old"}.items():
        write(quick, "knowledge/" + name, text)
    edits = r"sed -i s/red/green/ car.md; echo new > gone.md; printf '\0mine' > photo.png; echo file > clash"
    session, machine = quick.start(f"cd /memory/knowledge; {edits}; echo edited; {until('go')}")
    quick.await_output(session, b"edited")
    write(quick, "knowledge/car.md", "a\nThe car is blue.\nz\n")
    write(quick, "knowledge/photo.png", "\0theirs")
    write(quick, "knowledge/clash/inside.md", "folder\n")
    quick.api("DELETE", "/memory/files?path=knowledge/gone.md")
    quick.sh(machine, "touch go")
    assert quick.finish(session)["status"] == "completed"

    [conflict] = of_type(quick, session, "memory.conflict")
    kept = {path: read(quick, path) for path in conflict["paths"]}
    lines = kept.pop("knowledge/car.md").splitlines()
    assert [line for line in lines if "conflict" not in line] == ["a", "The car is blue.", "The car is green.", "z"]
    assert sorted(kept.values()) == ["\0mine", "file\n", "new\n"]
    assert (read(quick, "knowledge/photo.png"), read(quick, "knowledge/clash/inside.md")) == ("\0theirs", "folder\n")
    assert quick.sh(machine, "cd /memory; git status --short; grep -c car knowledge/car.md") == "2\n"


def test_a_guest_cannot_rewrite_history(quick):
    tip = write(quick, "knowledge/a.md", "kept\n")
    machine = quick.create()
    for script, reason in [
        ("git reset -q --hard HEAD~; git push -f origin HEAD:refs/heads/main", "cannot be rewritten"),
        ("git commit -q --amend --allow-empty -m x; git push -f origin HEAD:refs/heads/main", "did not begin"),
        ("git push origin :refs/heads/main", "cannot be deleted"),
        ("git push origin origin/main:refs/heads/other", "one branch"),
    ]:
        result = quick.try_sh(machine, "cd /memory; " + script)
        assert (result.returncode, reason in result.stderr.decode()) == (1, True), result.stderr
    assert status(quick)["commit"] == tip
    quick.sh(machine, "cd /memory; git reset -q --hard origin/main~; git push -qf; memory sync")
    assert quick.sh(machine, "cat /memory/knowledge/a.md") == "kept\n"


def test_a_secret_is_refused_and_kept_while_other_work_gets_in(quick, folder):
    machine = quick.create()
    script = f"cd /memory; printf 'a\\nkey {AWS_KEY}\\n' > knowledge/k.md; git add -A; git commit -qm k; git push"
    said = quick.try_sh(machine, script).stderr.decode()
    assert "knowledge/k.md, line 2, holds what looks like a secret: an AWS access key" in said
    assert AWS_KEY not in said
    quick.sh(machine, "cd /memory; echo clean > knowledge/k.md; memory sync")
    assert read(quick, "knowledge/k.md") == "clean\n"

    script = f"cd /memory/knowledge; echo {AWS_KEY} > bad.md; ln -s /etc/passwd link.md; echo fine > good.md"
    session, machine = shell(quick, script)
    assert "bad.md, line 1" in of_type(quick, session, "memory.refused")[0]["text"]
    assert [read(quick, f"knowledge/{name}.md") for name in ("bad", "link", "good")] == [None, None, "fine\n"]
    quick.run("rm", session)
    quick.run("memory", "kept", machine, folder / "kept")
    assert (folder / "kept/knowledge/bad.md").read_text() == AWS_KEY + "\n"
    assert not (folder / "kept/knowledge/link.md").is_symlink()
    quick.run("memory", "kept", machine, "--rm")
    assert machine not in quick.run("memory", "kept")
    quick.run("memory", "sync")
    assert AWS_KEY.encode() not in all_objects(repository_of(quick)) + (quick.home / "server.log").read_bytes()


@pytest.mark.slow_in_a_vm
def test_work_that_a_crash_left_unsaved_is_saved_before_its_disk_goes(roost):
    machine = roost.create()
    roost.sh(machine, "echo late > /memory/knowledge/late.md; touch /memory/.git/index.lock; sync /memory; sync")
    os.kill(main_process_of(machine), signal.SIGKILL)
    roost.await_state(machine, "stopped")
    roost.run("machine", "rm", machine)
    assert read(roost, "knowledge/late.md") == "late\n"


def test_a_commit_that_a_crash_follows_leaves_the_clone_whole(vm):
    machine = vm.create()
    # To flush one file commits the journal, with the names of all others but not their bytes.
    vm.sh(machine, "cd /memory && echo tea > tea.md && git add . && git commit -qm Tea && sync tea.md")
    os.kill(main_process_of(machine), signal.SIGKILL)
    vm.await_state(machine, "stopped")
    vm.sh(machine, "memory sync")
    assert read(vm, "tea.md") == "tea\n"


def test_what_a_crash_in_mid_merge_leaves_is_not_taken_for_an_edit(quick):
    machine = quick.create()
    damage = "truncate -s 3 cut.md; rm gone.md; head -c 15 /dev/zero > zeroed.md; echo mine > edited.md"
    damage += "; rm $0; pkill -KILL -f memory-syn[c]"
    hook = "/memory/.git/hooks/post-merge"
    quick.sh(machine, f"mkdir -p /memory/.git/hooks; printf '#!/bin/sh\\n%s\\n' '{damage}' > {hook}; chmod +x {hook}")
    for name in ("cut", "gone", "zeroed", "edited"):
        write(quick, f"{name}.md", "from elsewhere\n")
    assert quick.attempt("machine", "exec", machine, "--", "memory", "sync").returncode != 0
    quick.sh(machine, "memory sync")
    assert {read(quick, f"{name}.md") for name in ("cut", "gone", "zeroed")} == {"from elsewhere\n"}
    assert read(quick, "edited.md") == "mine\n"


def test_a_disk_that_cannot_be_saved_is_kept(quick):
    session, machine = shell(quick, "echo precious > /memory/knowledge/a.md; rm -rf /memory/.git")
    assert "could not be saved" in of_type(quick, session, "notice")[0]["text"]
    quick.run("rm", session)
    [kept] = quick.json("memory", "kept")["items"]
    shown = subprocess.run(["/sbin/debugfs", "-R", "cat clone/knowledge/a.md", kept["disk"]], capture_output=True)
    assert (kept["id"], shown.stdout) == (machine, b"precious\n")


def test_memory_can_be_read_only_or_absent(quick):
    write(quick, "knowledge/a.md", "seen\n")
    reader, blind = quick.create("--memory", "read-only"), quick.create("--memory", "none")
    assert quick.sh(reader, "cat /memory/knowledge/a.md") == "seen\n"
    assert b"Permission denied" in quick.try_sh(reader, "echo x > /memory/knowledge/b.md").stderr
    tip = write(quick, "knowledge/c.md", "later\n")
    quick.run("memory", "sync")
    assert quick.sh(reader, "cat /memory/knowledge/c.md") == "later\n"
    forced = "cd /memory; chmod -R u+w .; echo x > knowledge/b.md; git add -A; git commit -qm x; git push"
    assert b"read-only" in quick.try_sh(reader, forced).stderr
    assert quick.try_sh(blind, "ls /memory").returncode != 0
    assert b"has no memory" in quick.try_sh(blind, "git clone http://memory.roost.internal/memory.git").stderr
    for machine in (reader, blind):
        quick.run("machine", "rm", machine)
    assert status(quick)["commit"] == tip
    for flags in (["--memory", "2G"], ["--memory-folder", "../x"], ["--memory", "none", "--memory-folder", "a"]):
        assert quick.attempt("machine", "create", *flags).returncode != 0


def test_a_machine_that_is_limited_to_folders_gets_nothing_else_and_its_commits_are_replayed(quick):
    write(quick, "entities/projects/boat.md", "one\n")
    hidden = write(quick, "entities/people/ann.md", "confidential\n")
    session, machine = shell(quick, "true", "--memory-folder", "entities/projects/", "--memory-folder", "notes")
    dump = quick.sh(machine, "cd /memory; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'; git ls-files")
    assert "boat.md" in dump
    assert not [word for word in ("confidential", "ann.md", "README") if word in dump]
    assert quick.try_sh(machine, f"git -C /memory fetch origin {hidden}").returncode != 0

    write(quick, "entities/projects/boat.md", "zero\none\n")
    script = """cd /memory; echo new > notes/n.md; git add -A; git commit -qm 'Add a note'
      echo two >> entities/projects/boat.md; git commit -qam 'Extend the boat'; git push -q"""
    quick.sh(machine, script)
    assert read(quick, "entities/projects/boat.md") == "zero\none\ntwo\n"
    assert read(quick, "entities/people/ann.md") == "confidential\n"
    log = [(one["message"].split("\n")[0], one["session"]) for one in quick.json("memory", "log")["items"][:2]]
    assert log == [("Extend the boat", session), ("Add a note", session)]

    script = "cd /memory; mkdir entities/people; echo x > entities/people/ann.md; rm notes/n.md; memory sync"
    assert b"outside the folders" in quick.try_sh(machine, script).stderr
    assert (read(quick, "entities/people/ann.md"), read(quick, "notes/n.md")) == ("confidential\n", None)
    assert quick.sh(machine, "cat /memory/entities/projects/boat.md") == "zero\none\ntwo\n"


@pytest.mark.parametrize("flags", [[], ["--memory-folder", "knowledge"]])
def test_a_push_that_a_crash_cut_short_is_made_once(quick, flags):
    machine = quick.create(*flags)
    quick.restart(crash_at="push.admitted")
    with quick.spawn("machine", "exec", machine, "--", "sh", "-c", "echo once >> /memory/knowledge/a.md; memory sync"):
        wait_for(lambda: quick.attempt("memory", "status").returncode != 0, "the crash")
        quick.up()
    quick.run("memory", "sync")
    assert read(quick, "knowledge/a.md") == "once\n"


def test_a_stash_a_side_branch_and_a_nested_repository_are_kept(quick, folder):
    script = """cd /memory; git switch -qc draft; echo drafted > d.md; git add -A; git commit -qm d; git switch -q main
      echo stashed >> README.md; echo untracked > u.md; git stash -qu"""
    session, machine = shell(quick, script)
    quick.run("rm", session)
    quick.run("memory", "kept", machine, folder / "kept")
    kept = {file.name: file.read_text().split()[-1] for file in (folder / "kept").rglob("*.md")}
    assert (kept, read(quick, "d.md")) == ({"d.md": "drafted", "README.md": "stashed", "u.md": "untracked"}, None)

    nested = "git init -q p; cd p; echo in > a; git add a; git -c user.name=a -c user.email=a@a commit -qm a"
    session, machine = shell(quick, f"cd /memory; echo fine > good.md; {nested}")
    quick.run("rm", session)
    assert read(quick, "good.md") == "fine\n"
    assert quick.json("memory", "kept")["items"][0]["disk"]


def test_plain_git_doubles_no_line_and_hides_no_conflict(quick):
    quick.api("PUT", "/memory/files?path=key.md&allow_secrets=true", AWS_KEY.encode())
    write(quick, "time.txt", "at 9\n")
    write(quick, "work.md", "open\n")
    machine = quick.create()
    quick.sh(machine, "cd /memory; echo blue > boat.md; git add -A; git commit -qm boat; git push -q")
    quick.sh(machine, "cd /memory; echo red > boat.md; git commit -qa --amend --no-edit; git push -q")
    assert read(quick, "boat.md") == "red\n"

    write(quick, "work.md", "open\nedited\n")
    quick.sh(machine, "cd /memory; git mv work.md done.md; git mv key.md moved.md; memory sync")
    assert [read(quick, name + ".md") for name in ("work", "done", "moved")] == [None, "open\nedited\n", AWS_KEY]

    write(quick, "time.txt", "at 10\n")
    quick.sh(machine, "cd /memory; echo at 11 > time.txt; git commit -qam late; git pull -q --rebase; memory sync")
    lines = read(quick, "time.txt").splitlines()
    assert (lines[::2], "conflict: another writer" in lines[1]) == (["at 10", "at 11"], True)


def test_a_limited_machine_is_held_to_the_quota_of_history(make_home):
    roost = make_home(backend="container").up("--memory-quota", "300K")
    script = (
        "cd /memory/a; for n in $(seq 6); do head -c 200K /dev/urandom > f; git add f; git commit -qm f; git push; done"
    )
    assert b"memory_quota" in roost.try_sh(roost.create("--memory-folder", "a"), script).stderr
    assert status(roost)["size"] < 600 << 10
