"""Images from Dockerfiles."""

import signal
import subprocess

import pytest

from harness import wait_for, wait_for_exit
from registry import Image, busybox
from stores import contents_of, use_own_store


@pytest.fixture
def builder(make_home, folder):
    return with_small_base(make_home(backend="container"), folder)


def with_small_base(roost, folder):
    use_own_store(roost, folder).up()
    (folder / "small.tar").write_bytes(Image(busybox(), env=["FROM_BASE=base"]).archive())
    roost.run("image", "import", "small", folder / "small.tar")
    return roost


def context(folder, dockerfile, files=None):
    for name, text in ({"Dockerfile": dockerfile} | (files or {})).items():
        (folder / "context" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "context" / name).write_bytes(text.encode())
    return folder / "context"


DOCKERFILE = """\ufeffARG BASE=missing\r
FROM $BASE\r
ARG WHO=nobody
ENV GREETING="hello $WHO" \\
    PATH=/app/bin:$PATH
WORKDIR /app
COPY --chmod=755 greet bin/.
COPY --chown=user:user src/ *.txt ./owned/
COPY ["a b.txt", "renamed"]
COPY greet kept/
RUN test -f kept/greet
RUN echo "$(whoami) $PWD $WHO $FROM_BASE" > by-root && ln by-root linked && chmod 4750 linked && rm /bin/yes
RUN sleep 1000 & echo started
USER user
WORKDIR mine
RUN ["sh", "-c", "whoami > by-user; ! pidof sleep"]
"""


@pytest.mark.slow_in_a_vm
def test_each_instruction_means_what_it_does_in_docker(home, folder):
    roost = with_small_base(home, folder)
    files = {"greet": "#!/bin/sh\necho $GREETING\n", "a b.txt": "spaced", "src/in/deep": "", "src/in/x.key": ""}
    files |= {"src/keep.key": "", "no.txt": "", ".dockerignore": "# note\r\n**/*.key\r\n!src/keep.key\r\n/no.txt\r\n"}
    flags = ["--arg", "BASE=small", "--arg", "WHO=$(you)"]
    assert roost.json("image", "build", "mine", context(folder, DOCKERFILE, files), *flags)["name"] == "mine"
    assert roost.json("machine", "ls")["items"] == []

    machine = roost.create("--image", "mine")
    assert roost.sh(machine, 'greet; echo "[$WHO]"; whoami; pwd') == "hello $(you)\n[]\nuser\n/workspace\n"
    said = roost.sh(machine, "cd /app; cat renamed mine/by-user; stat -c '%a %h %U' by-root; ! which yes")
    assert said == "spaceduser\n4750 2 root\n"
    assert (
        roost.run("machine", "exec", "--user", "root", machine, "--", "cat", "/app/linked") == "root /app $(you) base\n"
    )
    owned = roost.sh(machine, "cd /app/owned; find . -user user | sort").split("\n")
    assert owned == [".", "./a b.txt", "./in", "./in/deep", "./keep.key", ""]


def test_dockers_own_arguments_are_set_and_home_stays_each_accounts(builder, folder):
    steps = "ARG TARGETOS TARGETARCH\nENV HOME=/root\nRUN echo $TARGETOS-$TARGETARCH $HOME > /said"
    builder.run("image", "build", "mine", context(folder, f"FROM --platform=$BUILDPLATFORM small\n{steps}"))
    assert builder.sh(builder.create("--image", "mine"), "cat /said; echo $HOME") == "linux-amd64 /root\n/home/user\n"


def test_no_ignore_file_is_passed_over(builder, folder):
    copies = context(folder, "FROM small\nCOPY . /app\nRUN test ! -e /app/.env", {".env": "KEY=private"})
    (copies / ".dockerignore").write_text(".env\r\n", encoding="utf-16")
    assert b".dockerignore is not text in UTF-8" in builder.attempt("image", "build", "mine", copies).stderr
    (copies / "Dockerfile.dockerignore").write_text(".env\n")
    builder.run("image", "build", "mine", copies)


def test_a_start_commands_running_state_is_kept_and_it_runs_again_after_a_stop(make_home, folder):
    roost = with_small_base(make_home(), folder)
    start = "cat /proc/sys/kernel/random/uuid > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"
    ask = "wget -qO- 127.0.0.1:8080"
    roost.run("image", "build", "web", context(folder, "FROM small"), "--start", start, "--ready", ask)
    (folder / "tools").mkdir()
    (folder / "tools/note").write_text("noted")
    roost.run("volume", "add", "tools", folder / "tools")

    first, second = roost.create("--image", "web"), roost.create("--image", "web", "--volume", "tools")
    answer = roost.sh(first, ask)
    assert roost.sh(second, ask) == answer
    assert roost.sh(first, "cat /etc/machine-id") != roost.sh(second, "cat /etc/machine-id")
    assert roost.sh(second, "cat /opt/roost/tools/note; grep -c ' /memory ' /proc/mounts") == "noted1\n"
    roost.run("machine", "stop", first)
    assert roost.sh(first, ask) != answer


@pytest.mark.parametrize(
    ("dockerfile", "flags", "said"),
    [
        ("FROM small\nEXPOSE 80", [], "line 2 of the Dockerfile: EXPOSE is not supported"),
        ("FROM small\n\nRUN echo so far; exit 3", [], "so far\n.*line 3 of the Dockerfile: the command exited with 3"),
        ("FROM small\nCOPY ../small.tar /", [], "line 2 .* outside the build's folder"),
        ("FROM small\nCOPY out /", [], "line 2 .* has no out"),
        ("FROM small\nCOPY --chown=ghost Dockerfile /", [], "'ghost' is not in /etc/passwd"),
        ("FROM small\nRUN wget http://other.test", [], "403 Roost refused other.test"),
        ("FROM small\nRUN touch /new", ["--start", "echo no port; exit 4"], "exited with 4: no port"),
        ("FROM missing", ["--registry", "127.0.0.1:9"], "cannot call 127.0.0.1"),
    ],
)
def test_a_failed_build_says_why_and_leaves_nothing(builder, folder, dockerfile, flags, said):
    before = contents_of(builder)
    (context(folder, dockerfile) / "out").symlink_to("/etc/passwd")
    with pytest.raises(AssertionError, match=f"(?s){said}"):
        builder.run("image", "build", "small", folder / "context", *flags)
    assert contents_of(builder) == before


def test_ctrl_c_cancels_a_build_and_a_client_that_goes_away_does_not(builder, folder):
    before = contents_of(builder)
    waits = context(folder, "FROM small\nRUN echo waiting; until [ -e /workspace/go ]; do sleep 0.1; done")

    def interrupt(number):
        with builder.spawn("image", "build", "mine", waits) as build:
            assert b"waiting\n" in iter(build.stderr.readline, b"")
            build.send_signal(number)
            assert build.wait() != 0

    interrupt(signal.SIGINT)
    assert contents_of(builder) == before
    interrupt(signal.SIGKILL)
    builder.attempt("machine", "exec", builder.json("machine", "ls")["items"][0]["id"], "--", "touch", "go")
    wait_for(lambda: "mine" in builder.run("image", "ls"), "the image")


@pytest.mark.parametrize("crash_at", ["", "image-made"])
def test_a_build_that_dies_with_the_server_leaves_nothing(builder, folder, crash_at):
    before = contents_of(builder)
    builder.restart(crash_at=crash_at)
    step = "touch /new" if crash_at else "sleep 1000"
    dockerfile = context(folder, f"FROM small\nRUN echo begun; {step}")
    with builder.spawn("image", "build", "mine", dockerfile, stdout=subprocess.DEVNULL) as build:
        if not crash_at:
            assert b"begun\n" in iter(build.stderr.readline, b"")
            builder.kill()
        wait_for_exit(builder.pid)
        build.kill()
    builder.up()
    wait_for(lambda: contents_of(builder) == before, "the server to clear up")


def test_an_image_stays_for_as_long_as_a_machine_or_checkpoint_of_any_home_needs_it(make_home, folder):
    first = with_small_base(make_home(backend="container"), folder)
    second = make_home()
    second.env["ROOST_IMAGES"] = first.env["ROOST_IMAGES"]
    machine = second.up().create("--image", "small")
    second.sh(machine, "echo kept > note")
    second.run("down")

    assert first.json("image", "rm", "small")["images"] == 0
    assert b"no image 'small'" in first.attempt("machine", "create", "--image", "small").stderr
    second.up().run("machine", "stop", machine)
    assert second.json("image", "prune")["images"] == 0
    assert second.sh(machine, "cat note") == "kept\n"
    second.run("machine", "rm", machine)
    freed = second.json("image", "prune")
    assert (freed["images"], freed["templates"]) == (1, 1)
    assert b"cannot be removed" in first.attempt("image", "rm", "default").stderr


def test_a_build_passes_the_gateway_and_keeps_nothing_of_its_home(offline, folder):
    roost = use_own_store(offline.roost, folder).up()
    offline.web("api.test")
    offline.secret()
    steps = 'RUN curl -fsS https://api.test > /said && test -z "$TOKEN" && update-ca-certificates'
    image = roost.json("image", "build", "mine", context(folder, f"FROM default\n{steps}"))
    assert roost.sh(roost.create("--image", "mine"), "cat /said; sudo curl -fsS https://api.test") == "hellohello"

    authority = (roost.home / "authority.pem").read_text().split("BEGIN CERTIFICATE-----\n")[1].split("\n")[2]
    blob = folder / "store/blobs" / image["root"]["sha256"]
    assert authority.encode() not in blob.read_bytes()
    subprocess.run(["fsck.erofs", "--extract", blob], check=True)
