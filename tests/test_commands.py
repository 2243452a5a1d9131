"""The contract: commands."""

import base64
import json
import random
import signal
import subprocess

from harness import until, wait_for
from terminal import Terminal


def test_exec_passes_its_streams_and_exit_code(roost, machine):
    result = roost.try_sh(machine, "cat; id -un; pwd; echo $HOME; echo oops > /dev/stderr; exit 7", stdin=b"in\n")
    assert (result.stdout, result.stderr) == (b"in\nuser\n/workspace\n/home/user\n", b"oops\n")
    assert result.returncode == 7
    assert roost.try_sh(machine, "kill -USR1 $$").returncode == 128 + signal.SIGUSR1


def test_user_directory_environment_and_arguments_are_as_given(roost, machine):
    arguments = ["", "--json", "[a,b]", "a b", "$HOME", "é\n", "--"]
    options = ["--user", "root", "--directory", "/etc", "--env", "A=x=y z", "--env", "B=[1,2]"]
    script = 'printf "%s|" "$(id -u)" "$PWD" "$A" "$B" "$@"'
    printed = roost.run("machine", "exec", *options, machine, "--", "sh", "-c", script, "sh", *arguments)
    assert printed.split("|")[:-1] == ["0", "/etc", "x=y z", "[1,2]", *arguments]


def test_a_command_that_cannot_start_says_why(roost, machine):
    for arguments, code, words in [
        ([machine, "--", "no-such-program"], 127, b"no-such-program: No such file"),
        ([machine, "--", "/etc/passwd"], 126, b"Permission denied"),
        (["--directory", "/nowhere", machine, "--", "true"], 126, b"cannot enter /nowhere"),
        (["--user", "ghost", machine, "--", "true"], 126, b"no user 'ghost'"),
        (["m_000000000000", "--", "true"], 125, b"there is no machine m_000000000000"),
        ([machine], 125, b"COMMAND is required"),
    ]:
        result = roost.attempt("machine", "exec", *arguments)
        assert result.returncode == code
        assert words in result.stderr


def test_binary_data_goes_in_and_out_byte_for_byte(roost, machine):
    # The binary holds the bytes that open a handshake.
    data = random.randbytes(6 << 20) + b"\xf5roost\x01\xfe" + bytes(64)
    assert roost.try_sh(machine, "cat", stdin=data).stdout == data


def test_a_command_that_ignores_its_input_still_ends(roost, machine):
    assert roost.try_sh(machine, "head -c 3", stdin=b"x" * (8 << 20)).stdout == b"xxx"


def test_a_reader_that_leaves_ends_the_command(roost, machine):
    with roost.spawn("machine", "exec", machine, "--", "yes") as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE
    wait_for(lambda: roost.try_sh(machine, "pgrep -x yes").returncode == 1, "yes to end")


def test_a_signal_reaches_everything_that_the_command_started(roost, machine):
    script = "sleep 1001 & setsid sleep 1002 & until [ $(pgrep -cx sleep) = 2 ]; do :; done; echo ready; wait"
    with roost.spawn("machine", "exec", machine, "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    wait_for(lambda: roost.try_sh(machine, "pgrep -x sleep").returncode == 1, "both children to end")


def test_a_background_process_outlives_its_command_and_is_reaped(roost, machine):
    assert roost.sh(machine, f"({until('go')}; echo late; touch survived) & echo $!").strip().isdigit()
    roost.sh(machine, f"touch go; {until('survived')}")
    wait_for(lambda: roost.sh(machine, "exec ps -eo pid=").count("\n") == 2, "only PID 1 and ps to remain")


def test_a_shell_has_a_terminal_that_resizes_and_takes_ctrl_c(roost, machine):
    with Terminal(30, 100) as terminal, roost.spawn("machine", "shell", machine, **terminal.as_controlling()) as shell:
        terminal.expect("user@roost:/workspace$")
        terminal.type("stty size; tty; until stty size | grep ^41; do sleep 0.1; done; tr a-z A-Z\n")
        terminal.expect("30 100")
        terminal.expect("/dev/pts/0")
        terminal.resize(41, 132)
        terminal.expect("41 132")
        terminal.type("reading\n")
        terminal.expect("READING")
        terminal.screen = ""
        terminal.type("\x03")
        terminal.expect("/workspace$")
        terminal.type("exit 5\n")
        assert shell.wait() == 5


def read_output(roost, path, offset):
    return [json.loads(line) for line in roost.request("GET", f"{path}/output?offset={offset}").body.splitlines()]


def start(roost, machine, script, **fields):
    made = roost.api("POST", f"/machines/{machine}/commands", {"argv": ["sh", "-c", script], **fields})
    return f"/machines/{machine}/commands/{made['id']}"


def test_output_replays_from_any_offset_and_input_is_taken_once(roost, machine):
    path = start(roost, machine, "cat", input=True)
    for offset, data in [(0, b"abc"), (0, b"abc"), (2, b"cde")]:
        assert roost.api("POST", f"{path}/input?offset={offset}", data) == {"offset": offset + 3}
    assert roost.request("POST", f"{path}/input?offset=9", b"x").status == 400
    roost.api("POST", f"{path}/input?offset=5&last=true", b"")

    for offset in (0, 3, 5):
        *printed, end = read_output(roost, path, offset)
        assert b"".join(base64.b64decode(record["data"]) for record in printed) == b"abcde"[offset:]
        assert (end["type"], end["code"]) == ("exit", 0)


def test_unread_output_loses_its_oldest_bytes_and_reports_the_gap(roost, machine):
    path = start(roost, machine, "head -c 5000000 /dev/zero; touch done")
    roost.sh(machine, until("done"))
    records = read_output(roost, path, 0)
    assert records[0]["type"] == "gap"
    assert sum(record["lost"] or len(base64.b64decode(record["data"] or "")) for record in records) == 5_000_000


def test_exec_rides_out_a_pause_and_a_server_crash(roost, machine):
    with roost.spawn("machine", "exec", machine, "--", "cat", stdin=subprocess.PIPE, bufsize=0) as process:
        for disturb in (
            lambda: None,
            lambda: roost.run("machine", "pause", machine),
            lambda: (roost.kill(), roost.up()),
        ):
            disturb()
            process.stdin.write(b"line\n")
            assert process.stdout.readline() == b"line\n"
        process.stdin.close()
        assert (process.stdout.read(), process.wait()) == (b"", 0)


def test_exec_says_when_its_machine_stops(roost, machine):
    with roost.spawn("machine", "exec", machine, "--", "sh", "-c", "echo ready; sleep 1000") as process:
        process.stdout.readline()
        roost.run("machine", "rm", machine)
        assert process.wait() == 125
        assert b"the machine stopped" in process.stderr.read()


def test_a_command_that_ends_while_nobody_reads_it_gives_up_its_place(roost, machine):
    spec = {"argv": ["sh", "-c", "head -c 1100000 /dev/zero; touch printed"], "overflow": "block"}
    path = f"/machines/{machine}/commands/{roost.api('POST', f'/machines/{machine}/commands', spec)['id']}"
    roost.sh(machine, until("printed"))
    # Its cgroup goes once it has finished.
    wait_for(lambda: path.split("/")[-1] not in roost.sh(machine, "ls /sys/fs/cgroup"), "the command to finish")
    assert json.loads(roost.request("GET", path + "/output").body.splitlines()[-1])["offset"] == 1100000
