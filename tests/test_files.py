"""The contract: files and volumes."""

import os
import random
import socket
from urllib.parse import quote, urlsplit

from harness import wait_for


def make_tree(path):
    (path / "deep/empty").mkdir(parents=True)
    (path / "deep/ä b'$x.bin").write_bytes(random.randbytes(1 << 20))
    (path / "tool").write_text("#!/bin/sh\necho ran\n")
    (path / "tool").chmod(0o700)
    (path / "link").symlink_to("tool")
    return path


def describe(root):
    return {
        path.relative_to(root): os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in root.rglob("*")
    }


def test_a_folder_is_copied_in_and_out(roost, machine, folder):
    tree = make_tree(folder / "tree")
    roost.run("machine", "cp", tree, f"{machine}:")
    assert roost.sh(machine, "tree/link; stat -c %U tree/tool") == "ran\nuser\n"
    roost.run("machine", "cp", f"{machine}:tree", folder / "back")
    assert describe(folder / "back") == describe(tree)


def test_a_file_is_copied_in_and_out_with_the_users_rights(roost, machine, folder):
    source = make_tree(folder / "tree") / "deep/ä b'$x.bin"
    roost.run("machine", "cp", source, f"{machine}:new/folder/")
    roost.run("machine", "cp", f"{machine}:new/folder/{source.name}", folder)
    assert (folder / source.name).read_bytes() == source.read_bytes()

    assert b"Permission denied" in roost.attempt("machine", "cp", source, f"{machine}:/etc/x").stderr
    assert b"Permission denied" in roost.attempt("machine", "cp", f"{machine}:/etc/shadow", folder / source.name).stderr
    assert (folder / source.name).read_bytes() == source.read_bytes()
    assert b"No such file" in roost.attempt("machine", "cp", f"{machine}:missing", folder).stderr
    roost.run("machine", "cp", "--user", "root", source, f"{machine}:/etc/x")


def test_files_are_listed_and_removed_and_odd_ones_are_refused(roost, machine):
    files = f"/machines/{machine}/files"
    roost.api("PUT", f"{files}?path={quote('d/a&b')}&mode=600", b"123")
    roost.sh(machine, "mkfifo d/pipe")
    listed = roost.api("GET", f"{files}/info?path=d")["entries"]
    assert [(entry["name"], entry["type"]) for entry in listed] == [("a&b", "file"), ("pipe", "other")]
    assert (listed[0]["size"], listed[0]["mode"]) == (3, 0o600)
    assert [roost.request("GET", f"{files}?path={path}").status for path in ("d/pipe", "d", "/dev/zero")] == [400] * 3
    roost.api("DELETE", f"{files}?path=d")
    assert roost.request("GET", f"{files}/info?path=d").status == 404


def test_an_upload_that_is_cut_short_changes_nothing(roost, machine):
    roost.sh(machine, "echo old > file")
    address = urlsplit(roost.url)
    with socket.create_connection((address.hostname, address.port)) as client:
        head = f"PUT /api/v1/machines/{machine}/files?path=file HTTP/1.1\r\nAuthorization: Bearer {roost.token}\r\n"
        client.sendall(f"{head}Content-Length: 100\r\n\r\nnew".encode())
        wait_for(lambda: ".roost-" in roost.sh(machine, "ls -A"), "the upload to begin")
    wait_for(lambda: roost.sh(machine, "ls -A") == "file\n", "its draft to go")
    assert roost.sh(machine, "cat file") == "old\n"


def test_a_volume_is_read_only_and_is_upgraded_at_the_next_start(roost, folder):
    tree = make_tree(folder / "tree")
    (tree / "version").write_text("1")
    first = roost.json("volume", "add", "tools", tree)
    assert roost.json("volume", "add", "same", tree)["digest"] == first["digest"]
    machine = roost.create("--volume", "same", "--volume", "tools")
    assert roost.sh(machine, "/opt/roost/tools/link; cat /opt/roost/tools/version") == "ran\n1"
    assert (
        roost.try_sh(machine, "sudo mount -o remount,rw /opt/roost/tools; sudo touch /opt/roost/tools/x").returncode
        == 1
    )

    (tree / "version").write_text("2")
    roost.run("volume", "add", "tools", tree)
    roost.run("machine", "pause", machine)
    assert roost.sh(machine, "cat /opt/roost/tools/version") == "1"
    roost.run("machine", "stop", machine)
    assert roost.sh(machine, "cat /opt/roost/tools/version /opt/roost/same/version") == "21"
    assert b"no volume 'other'" in roost.attempt("machine", "create", "--volume", "other").stderr
