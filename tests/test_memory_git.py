"""The owner's ways into memory: git over HTTP, import and export."""

import os

import pytest

from harness import proc_status
from vaults import AWS_KEY, Clone, add_user, read, status, url_of, write

ODD_NOTES = {
    "Daily/2024-01-05.md": b"\xef\xbb\xbf---\r\ntags: [a\r\n---\r\nWindows\r\n",
    "Notes/café 日本.md": "UTF-16\r\n".encode("utf-16"),
    "Notes/-rf *.md": b"caf\xe9, with no end",
    os.fsdecode(b"Notes/caf\xe9.md"): b"",
    ".obsidian/app.json": b"{}",
    ".gitattributes": b"* text eol=crlf\n",
    ".gitignore": b"Daily/\n",
    "Attachments/a.png": bytes(range(256)),
}


def test_the_owner_clones_pulls_and_pushes_with_a_token(quick, folder):
    clone = Clone.of(quick, folder / "clone")
    clone.commit({"knowledge/a.md": "from Obsidian\n", "big.bin": os.urandom(3 << 20)}).git("push")
    assert read(quick, "knowledge/a.md") == "from Obsidian\n"

    write(quick, "knowledge/b.md", "from elsewhere\n")
    assert "fetch first" in clone.commit({"knowledge/c.md": "late\n"}).refusal()
    clone.git("-c", "protocol.version=0", "pull", "--rebase")
    clone.git("push")
    assert status(quick)["commit"] == clone.git("rev-parse", "HEAD").strip()
    assert "cannot be rewritten" in clone.refusal("--force", "origin", "HEAD~:main")

    other = add_user(quick)
    assert quick.request("GET", "/memory/files?path=knowledge/a.md", headers=other).status == 404
    assert "Authentication failed" in clone.refusal(url_of(quick).replace(quick.token, "wrong"), "main")


def test_each_push_is_checked(quick, folder):
    quick.run("secret", "set", "PIN", "--host", "a.test", stdin=b"correct horse")
    clone = Clone.of(quick, folder / "clone")
    tip = status(quick)["commit"]

    def refusal_of(mode, name, content=b"x"):
        blob = clone.git("hash-object", "-w", "--stdin", stdin=content).strip()
        tree = clone.git("mktree", "-z", "--missing", stdin=f"{mode} blob {blob}\t{name}\0".encode()).strip()
        return clone.refusal("origin", clone.git("commit-tree", "-p", tip, "-m", "x", tree).strip() + ":main")

    key = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3Bl\n"
    for arguments, reason in [
        (("120000", "link.md"), "link.md is a symbolic link"),
        (("100644", ".GIT"), "hasDotgit"),
        (("100644", ".."), "hasDotdot"),
        (("100644", "a\nb"), "control character"),
        (("100644", "big", bytes(33 << 20)), "big is over 32M"),
        (("100644", "k.md", f"a\r\n\r\n{AWS_KEY}".encode("utf-16")), "k.md, line 3"),
        (("100644", "k.md", key.encode()), "a private key"),
        (("100644", "k.md", b"say correct horse"), "one of your stored secrets"),
    ]:
        assert reason in refusal_of(*arguments)
    clone.commit({"k.md": AWS_KEY}).commit({"k.md": "gone again"})
    assert "k.md, line 1" in clone.refusal()
    assert status(quick)["commit"] == tip
    assert quick.request("PUT", "/memory/files?path=k.md", AWS_KEY.encode()).status == 400
    for path in ("../a", ".git/config", "a//b", "knowledge", "README.md/a"):
        assert quick.request("PUT", "/memory/files?path=" + path, b"x").status in (400, 409)

    clone.commit({"k.md": AWS_KEY}).git("push", "-o", "allow-secrets")
    prose = "sk-learn-is-a-library-for-machine-learning-in-python, ghp_" + "x" * 36 + ", https://user:password@host/"
    clone.commit({"k.md": f"{AWS_KEY}\n{prose}\n"}).git("push")


@pytest.mark.measures_memory
def test_a_small_push_that_unfolds_without_end_is_refused(quick, folder):
    clone = Clone.of(quick, folder / "clone")
    kind, entry = "100644 blob", clone.git("hash-object", "-w", "--stdin").strip()
    for names in [range(70), range(70), *[["n" * 4000]] * 14]:
        lines = "".join(f"{kind} {entry}\t{name}\n" for name in names)
        kind, entry = "040000 tree", clone.git("mktree", stdin=lines.encode()).strip()
    assert "too long" in clone.refusal(
        "origin", clone.git("commit-tree", "-p", "HEAD", "-m", "x", entry).strip() + ":main"
    )
    assert int(proc_status(quick.pid, "VmHWM").split()[0]) < 400_000


def test_a_vault_cannot_outgrow_its_quota(make_home, folder):
    roost = make_home(backend="container").up("--memory-quota", "1M")
    clone = Clone.of(roost, folder / "clone")
    assert "memory_quota" in clone.commit({f"{name}.md": "same\n" * 100_000 for name in "abc"}).refusal()
    assert roost.request("PUT", "/memory/files?path=a.md", bytes(2 << 20)).status == 413


def test_import_and_export_keep_each_path_and_byte(quick, folder):
    source = folder / "source"
    for name, content in ODD_NOTES.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(content)
    (source / "link.md").symlink_to("/etc/passwd")
    Clone(source).git("init")
    result = quick.json("memory", "import", source)
    assert (result["files"], result["skipped"]) == (len(ODD_NOTES), ["link.md"])
    tip = status(quick)["commit"]
    quick.run("memory", "import", source)

    machine = quick.create()
    assert quick.sh(machine, "cd /memory; touch */*; memory sync; cat .gitignore") == "Daily/\n"
    assert quick.json("memory", "export", folder / "out")["commit"] == tip
    assert {name: (folder / "out" / name).read_bytes() for name in ODD_NOTES} == ODD_NOTES
    assert Clone(folder / "out").git("status", "--short") == ""
    assert b"not an empty folder" in quick.attempt("memory", "export", source).stderr

    (source / "new.md").write_text("new")
    (source / "key.md").write_text(AWS_KEY)
    assert b"nothing was imported: key.md, line 1" in quick.attempt("memory", "import", source).stderr
    assert b"neither a folder nor a git bundle" in quick.attempt("memory", "import", source / "new.md").stderr
    assert status(quick)["commit"] == tip
    quick.run("memory", "import", "--allow-secrets", source)
    assert read(quick, "key.md") == AWS_KEY


def test_a_bundle_is_imported_with_its_history(quick, folder):
    theirs = Clone(folder / "theirs")
    theirs.git("init", "--initial-branch", "master")
    theirs.commit({"README.md": "Mine\n", "a.md": "one\n"}, "First").commit({"a.md": "two\n"}, "Second")
    assert "did not begin" in theirs.refusal("--force", url_of(quick), "master:main")
    theirs.git("bundle", "create", folder / "notes.bundle", "--all")
    assert quick.json("memory", "import", folder / "notes.bundle")["replaced"] == ["README.md"]
    assert (read(quick, "README.md"), read(quick, "knowledge/.gitkeep")) == ("Mine\n", "")

    page = quick.json("memory", "log", "a.md", "--limit", "1")
    [first] = quick.json("memory", "log", "a.md", "--after", page["next"])["items"]
    assert (page["items"][0]["message"], first["message"]) == ("Second", "First")
    assert quick.request("GET", f"/memory/files?path=a.md&commit={first['commit'][:7]}").body == b"one\n"
    (folder / "cut.bundle").write_bytes((folder / "notes.bundle").read_bytes()[:-30])
    assert b"nothing was imported" in quick.attempt("memory", "import", folder / "cut.bundle").stderr
