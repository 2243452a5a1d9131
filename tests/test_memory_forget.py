"""Erasing from memory."""

import shutil
import unicodedata
from datetime import UTC, datetime, timedelta

import pytest

from harness import until, wait_for, wait_for_exit
from online import extents_of
from vaults import AWS_KEY, Clone, all_objects, await_saved, read, repository_of, status, write

WORD = "zanzibar7q"
TEXT = f"Café {WORD} plan"


def assert_gone(roost, folder, *machines):
    """From every file of the home but the root disks, and from the unpacked objects of the vault and its bundles."""
    unpacked = Clone(folder / "unpacked")
    unpacked.git("init")
    for bundle in sorted((roost.home / "objects/memory").rglob("*.bundle"), reverse=True):
        unpacked.git("bundle", "unbundle", bundle)
    haystacks = [all_objects(repository_of(roost)), all_objects(unpacked.path / ".git")]
    for file in roost.home.rglob("*"):
        if file.is_file() and file.name != "disk":
            haystacks += extents_of(file)
    for machine in machines:
        dump = "cd /memory; git cat-file --batch-all-objects --batch; cat $(find . -type f)"
        haystacks.append(roost.attempt("machine", "exec", machine, "--", "sh", "-c", dump).stdout)
        assert haystacks[-1]
    for haystack in haystacks:
        assert not [form for form in ("utf-8", "utf-16-le") if WORD.encode(form) in haystack.lower()]


@pytest.mark.slow_in_a_vm
def test_a_forgotten_text_is_nowhere_and_cannot_be_pushed_back(roost, folder):
    stale = Clone.of(roost, folder / "stale")
    stale.commit({"knowledge/old.md": f"Before\n{TEXT}\n"}, f"Note the {TEXT}")
    stale.commit({"knowledge/old.md": None, f"knowledge/{TEXT}.md": "named\n"})
    forms = {
        "plain": f"Keep this. {TEXT}. And this.\n".encode(),
        "windows": f"Keep this. {TEXT}. And this.\r\n".encode("cp1252"),
        "wide": f"Keep this. {TEXT}. And this.\r\n".encode("utf-16"),
        "mac": unicodedata.normalize("NFD", f"Keep this. {TEXT}. And this.\n").encode(),
        "wrapped": f"Keep this. café\r\n  {WORD.upper()} plan. And this.\n".encode(),
    }
    stale.commit({f"knowledge/{name}.md": content for name, content in forms.items()}).git("push")
    assert roost.json("memory", "search", WORD)["items"]
    running, paused = roost.create(), roost.create()
    spared = [roost.create("--memory-folder", "comms"), roost.create("--memory", "none")]
    roost.run("machine", "pause", paused)
    roost.sh(running, "cd /memory/knowledge; cp plain.md unsaved.md; echo other > work.md")
    roost.sh(running, f"cd /memory/knowledge; cp plain.md refused.md; echo {AWS_KEY} >> refused.md")
    await_saved(roost)

    preview = roost.attempt("memory", "forget", "--text", "-", stdin=TEXT.encode())
    assert preview.returncode == 1
    assert not [word for word in ("old.md", "unsaved.md", "refused.md", paused) if word.encode() not in preview.stderr]
    assert WORD in read(roost, "knowledge/plain.md")
    result = roost.json("memory", "forget", "--yes", "--text", TEXT)
    assert (result["epoch"], set(result["machines"])) == (1, {running, paused})
    assert [roost.state(one) for one in (running, paused, *spared)] == ["stopped", "stopped", "running", "running"]
    assert not [word for word in ("transcripts", "root disks", "paraphrases") if word not in str(result["unreachable"])]
    assert roost.json("memory", "search", WORD)["items"] == []
    assert_gone(roost, folder, running, paused)

    left = "Keep this. [forgotten]. And this."
    assert roost.sh(paused, "cd /memory/knowledge; cat plain.md work.md forgotten.md") == left + "\nother\nnamed\n"
    assert roost.request("GET", "/memory/files?path=knowledge/wide.md").body.decode("utf-16") == left + "\r\n"
    roost.sh(spared[0], "echo goes on > /memory/comms/a.md; memory sync")
    assert read(roost, "comms/a.md") == "goes on\n"
    assert "earlier epoch" in stale.refusal("--force")
    stale.git("pull", "--no-rebase", "--allow-unrelated-histories", "--no-edit", "-Xours")
    assert "earlier epoch" in stale.refusal()


def test_a_forgotten_note_goes_with_its_earlier_names_and_its_commits(quick, folder):
    clone = Clone.of(quick, folder / "clone")
    first = f"# Trip\nWe go to {WORD} in May.\nIt is a surprise.\n"
    clone.commit({"workstreams/active/trip.md": first, "a.md": "a\n"}, f"Plan {WORD}\n\nSession: s_000000000000")
    clone.commit({"workstreams/active/trip.md": first + "Booked.\n"}, f"Book {WORD}")
    clone.commit({"workstreams/active/trip.md": None, "workstreams/completed/trip.md": first + "Booked.\nDone.\n"})
    clone.commit({"workstreams/active/trip.md": "Another trip\n"}, "Begin another").git("push")

    result = quick.json("memory", "forget", "--yes", "--path", "workstreams/completed/trip.md")
    assert (result["paths"], result["past_paths"]) == (
        ["workstreams/completed/trip.md"],
        ["workstreams/active/trip.md"],
    )
    assert_gone(quick, folder)
    log = [(one["message"].split("\n")[0], one["session"]) for one in quick.json("memory", "log")["items"]]
    assert log == [("Begin another", None), ("Update memory", "s_000000000000"), ("Begin the vault", None)]
    assert read(quick, "workstreams/active/trip.md") == "Another trip\n"

    for flags in (
        ["--path", "nowhere.md"],
        ["--path", "../a"],
        ["--text", "a"],
        [],
        ["--path", "a.md", "--text", "abc"],
    ):
        assert quick.attempt("memory", "forget", "--yes", *flags).returncode != 0
    assert not quick.json("memory", "forget", "--yes", "--text", "never written")["is_done"]
    assert status(quick)["epoch"] == 1


@pytest.mark.parametrize("point", ["epoch.written", "epoch.recorded", "epoch.removed", "forget.rewritten"])
def test_a_crash_leaves_a_forget_undone_or_finishes_it(quick, folder, point):
    write(quick, "a.md", f"Kept. {TEXT}")
    machine = quick.create()
    quick.run("memory", "search", WORD)
    quick.restart(crash_at=point)
    quick.attempt("memory", "forget", "--yes", "--text", TEXT)
    wait_for_exit(quick.pid)
    quick.up()
    if point == "epoch.written":
        assert read(quick, "a.md") == f"Kept. {TEXT}"
        quick.run("memory", "forget", "--yes", "--text", TEXT)
    assert read(quick, "a.md") == "Kept. [forgotten]"
    quick.run("memory", "sync", "--quick")
    assert_gone(quick, folder, machine)


def test_a_store_that_was_away_is_purged_when_it_is_back(make_home, folder):
    share = folder / "share"
    share.mkdir()
    roost = make_home(backend="container").up("--object-store", str(share))
    write(roost, "a.md", f"Kept. {TEXT}")
    old = roost.json("memory", "sync")["commit"]
    shutil.move(share, folder / "away")
    assert "object store" in roost.json("memory", "forget", "--yes", "--text", TEXT)["unreachable"][0]
    shutil.move(folder / "away", share)
    wait_for(lambda: not list(share.rglob(f"*{old}*")), "the old bundle to go")
    roost.run("memory", "sync")
    assert [file.stem for file in share.rglob("*.bundle")] == [status(roost)["commit"]]
    assert read(roost, "a.md") == "Kept. [forgotten]"


def test_other_notes_survive_and_a_note_that_was_moved_and_extended_does_not(quick, folder):
    head = "---\ntype: person\ntags: [friend, neighbour, colleague]\n---\n"
    clone = Clone.of(quick, folder / "clone")
    clone.commit({"p/annabel.md": "one\n", "p/roberto.md": "two\n", "cy.md": head + "Cy\n", "old.md": f"At {WORD}.\n"})
    clone.commit({"cy.md": None, "di.md": head + "Di\n"})
    clone.commit({"old.md": None, "new.md": f"At {WORD}.\n" + "Much more is known by now.\n" * 9}).git("push")
    limited = quick.create("--memory-folder", "knowledge")
    assert quick.json("memory", "forget", "--yes", "--path", "di.md")["past_paths"] == []
    quick.run("memory", "forget", "--yes", "--path", "new.md")
    assert_gone(quick, folder)
    for name in ("annabel", "roberto"):
        quick.run("memory", "forget", "--yes", "--text", name)
    assert (read(quick, "p/forgotten.md"), read(quick, "p/forgotten 2.md")) == ("one\n", "two\n")
    assert quick.state(limited) == "running"


def test_a_text_goes_from_the_summaries_that_cut_it_short_and_from_a_turn_that_spans_its_erasure(quick):
    text = f"Meet at {WORD} " + " ".join(f"word{number}" for number in range(50))
    message = {"source": "mail", "id": "1", "time": "2024-03-05T09:15:00Z", "text": text}
    quick.api("POST", "/memory/messages", {"messages": [message]})
    quick.api("POST", "/memory/condense", {"now": "2024-03-07T00:00:00Z"})
    session, machine = quick.start(f"echo waits; {until('go')} # {text}", "--memory-folder", "timeline/raw")
    quick.await_output(session, b"waits")
    quick.run("memory", "forget", "--yes", "--text", text)
    quick.sh(machine, "touch go")
    quick.finish(session)
    quick.run("memory", "sync")
    objects = all_objects(repository_of(quick))
    assert (WORD.encode() in objects, session.encode() in objects) == (False, True)


def test_what_a_machine_had_pushed_is_not_pushed_again_after_history_is_dropped(quick):
    machine = quick.create()
    quick.sh(machine, "cd /memory; echo at 9 > a.md; echo x > gone.md; git add -A; git commit -qm a; git push -q")
    write(quick, "a.md", "at 10\n")
    quick.api("DELETE", "/memory/files?path=gone.md")
    quick.run("memory", "set", "--keep-history", "30d")
    later = (datetime.now(UTC) + timedelta(days=100)).isoformat()
    assert quick.api("POST", "/memory/condense", {"now": later})["dropped_history"]
    quick.sh(machine, "echo new > /memory/new.md; memory sync")
    assert [read(quick, name) for name in ("a.md", "gone.md", "new.md")] == ["at 10\n", None, "new\n"]
