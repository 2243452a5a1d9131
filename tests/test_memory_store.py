"""Memory's bundles, in a folder and in a real MinIO."""

import contextlib
import shutil

import botocore.exceptions
import pytest

from harness import wait_for, wait_for_exit
from minio import USER
from online import SECRET
from vaults import AWS_KEY, Clone, add_user, await_saved, read, status, write

FULL_STEPS = ["locked", "bundle_put", "head_put", "old_removed", "replaced"]


@pytest.fixture
def on_s3(make_home, minio):
    minio.client().create_bucket(Bucket="notes")
    roost = make_home(backend="container")
    roost.env |= {"ROOST_OBJECT_STORE": "s3://notes/home", "ROOST_S3_ENDPOINT": minio.url}
    roost.env |= {"ROOST_S3_KEY_ID": USER, "ROOST_S3_SECRET_KEY": SECRET, "ROOST_S3_ROLE": "arn:aws:iam::1:role/roost"}
    return roost.up()


@pytest.fixture(params=["quick", "on_s3"])
def stored(request):
    return request.getfixturevalue(request.param)


def lose_the_hosts_copy(roost):
    roost.kill()
    shutil.rmtree(roost.home / "memory")
    roost.up()


def remote_clone(roost, minio, path):
    """By git-remote-s3, with the user's own credentials."""
    granted = roost.json("memory", "credentials")
    env = {f"AWS_{name.upper()}": granted[name] for name in ("access_key_id", "secret_access_key", "session_token")}
    env |= {"AWS_ENDPOINT_URL": minio.url, "AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    clone = Clone(path, **env)
    clone.git("clone", granted["url"], ".")
    return clone


def keys_in(minio):
    return [one["Key"].split("/", 3)[3] for one in minio.client().list_objects_v2(Bucket="notes")["Contents"]]


def test_the_vault_comes_back_whole_from_its_bundle_and_increments(stored, folder):
    machine = stored.create()
    await_saved(stored)
    for count in range(3):
        write(stored, "knowledge/a.md", f"{count}\n")
        stored.sh(machine, f"echo {count} >> /memory/knowledge/b.md; memory sync")
        stored.run("memory", "sync", "--quick")
    tip = status(stored)["commit"]
    lose_the_hosts_copy(stored)
    assert status(stored)["commit"] == tip
    Clone.of(stored, folder / "clone").git("fsck", "--strict")
    stored.sh(machine, "echo 3 >> /memory/knowledge/b.md; memory sync")
    assert read(stored, "knowledge/b.md") == "0\n1\n2\n3\n"


def test_kill_9_at_each_step_of_an_upload_loses_nothing(stored):
    write(stored, "log.md", "start")
    for step in ["increment_made", "increment_put", *FULL_STEPS]:
        stored.run("memory", "sync")
        stored.restart(crash_at="store." + step)
        with contextlib.suppress(OSError):
            write(stored, f"{step}.md", step)
            stored.request("POST", "/memory/sync", {"quick": True})
            stored.request("POST", "/memory/sync")
        wait_for_exit(stored.pid)
        # Before the increment is put, only the host has it. After that, the store alone must do.
        if step != "increment_made":
            shutil.rmtree(stored.home / "memory")
        stored.up()
        assert read(stored, f"{step}.md") == step
    assert stored.json("memory", "sync")["unsaved_commits"] == 0
    assert len(stored.json("memory", "log")["items"]) == 9


def test_git_remote_s3_clones_what_roost_stored_and_roost_reads_what_it_pushed(on_s3, minio, folder):
    tip = write(on_s3, "knowledge/a.md", "from Roost\n")
    on_s3.run("memory", "sync")
    assert keys_in(minio) == ["HEAD", f"refs/heads/main/{tip}.bundle"]
    later = write(on_s3, "knowledge/b.md", "an increment\n")
    await_saved(on_s3)
    assert keys_in(minio)[1].startswith("increments/")
    assert keys_in(minio)[1].endswith(f"-{later}.bundle")

    clone = remote_clone(on_s3, minio, folder / "clone")
    assert (clone.path / "knowledge/a.md").read_text() == "from Roost\n"
    clone.commit({"knowledge/a.md": "from Roost\nand from S3\n"}).git("push")
    on_s3.run("memory", "sync")
    assert read(on_s3, "knowledge/a.md") == "from Roost\nand from S3\n"
    clone.git("pull", "--ff-only")
    assert (clone.path / "knowledge/b.md").read_text() == "an increment\n"

    clone.commit({"key.md": AWS_KEY}).git("push")
    tip = on_s3.json("memory", "sync")["commit"]
    assert (read(on_s3, "key.md"), on_s3.json("memory", "kept")["items"][0]["files"]) == (None, ["key.md"])
    assert keys_in(minio) == ["HEAD", f"refs/heads/main/{tip}.bundle"]

    clone.git("push", "origin", "main:refs/heads/draft")
    on_s3.run("memory", "forget", "--yes", "--text", "from Roost")
    assert keys_in(minio) == ["HEAD", f"refs/heads/main/{status(on_s3)['commit']}.bundle"]


def test_another_writers_lock_is_respected(on_s3, minio):
    on_s3.run("memory", "sync")
    lock = status(on_s3)["store"].removeprefix("s3://notes/") + "/refs/heads/main/LOCK#.lock"
    minio.client().put_object(Bucket="notes", Key=lock, Body=b"")
    write(on_s3, "a.md", "saved meanwhile")
    await_saved(on_s3)
    assert b"holds its lock" in on_s3.attempt("memory", "sync").stderr
    minio.client().delete_object(Bucket="notes", Key=lock)
    assert on_s3.json("memory", "sync")["store_error"] is None


def test_one_users_credentials_cannot_read_anothers_prefix(on_s3, minio):
    other = add_user(on_s3)
    clients, prefixes = [], []
    for headers in ({}, other):
        prefixes.append(on_s3.api("POST", "/memory/sync", headers=headers)["store"].removeprefix("s3://notes/"))
        granted = on_s3.api("POST", "/memory/credentials", headers=headers)
        clients.append(minio.client(granted["access_key_id"], granted["secret_access_key"], granted["session_token"]))
    for client, (own, theirs) in zip(clients, (prefixes, prefixes[::-1]), strict=True):
        assert client.get_object(Bucket="notes", Key=own + "/HEAD")["Body"].read() == b"refs/heads/main"
        for method, arguments in [
            (client.get_object, {"Key": theirs + "/HEAD"}),
            (client.put_object, {"Key": theirs + "/x"}),
            (client.list_objects_v2, {"Prefix": theirs}),
            (client.list_objects_v2, {"Prefix": "home/"}),
        ]:
            with pytest.raises(botocore.exceptions.ClientError, match="AccessDenied"):
                method(Bucket="notes", **arguments)


def test_while_s3_is_down_work_goes_on_and_the_lag_is_shown(on_s3, minio):
    on_s3.run("memory", "sync")
    minio.close()
    machine = on_s3.create()
    on_s3.sh(machine, "echo offline > /memory/knowledge/a.md; memory sync")
    on_s3.restart()
    wait_for(lambda: status(on_s3)["store_error"], "the trouble to show")
    assert "all but 1 commits" in on_s3.run("memory", "status")
    assert b"safe on this host" in on_s3.attempt("memory", "sync").stderr

    minio.start()
    await_saved(on_s3)
    minio.close()
    lose_the_hosts_copy(on_s3)
    assert b"cannot restore" in on_s3.attempt("memory", "log").stderr
    assert on_s3.try_sh(on_s3.create(), "ls /memory").returncode != 0
    minio.start()
    assert read(on_s3, "knowledge/a.md") == "offline\n"
    assert SECRET not in (on_s3.home / "server.log").read_text()


def test_the_store_can_move_and_a_wrong_setting_is_named(quick, folder):
    write(quick, "a.md", "moves")
    quick.run("down")
    for setting, reason in [("s3://", b"object_store"), ("ftp://a", b"object_store"), ("s3://a", b"s3_key_id")]:
        assert reason in quick.attempt("up", "--detach", "--backend", "container", "--object-store", setting).stderr
    quick.env["ROOST_OBJECT_STORE"] = str(folder / "share")
    quick.up()
    assert b"there is no folder" in quick.attempt("memory", "sync").stderr
    (folder / "share").mkdir()
    quick.run("memory", "sync")
    wait_for(lambda: not list((quick.home / "objects").rglob("*.bundle")), "the old copy to go")
    lose_the_hosts_copy(quick)
    assert read(quick, "a.md") == "moves"
