"""What an operator's tools read: metrics, logs, health, the man page and completions."""

import json
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandboxes import send
from team import add_person, with_token


def test_metrics_are_what_prometheus_parses_and_take_a_token_that_can_do_nothing_else(quick):
    session, _ = quick.start("curl http://new.test")
    quick.await_event(session, "approval.requested")
    assert add_person(quick, "robin").request("GET", "/metrics").status == 403
    scraper = with_token(quick, "--scope", "metrics")
    families = text_string_to_metric_families(scraper.request("GET", "/metrics").body.decode())
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    ones = [("roost_machines", "running"), ("roost_turns_open",), ("roost_approvals_open",), ("roost_sessions",)]
    assert [values[key] for key in [*ones, ("roost_http_responses_total", "403")]] == [1] * 5
    assert (values["roost_users",], values["roost_ram_used_bytes",]) == (2, 1 << 30)
    assert values["process_resident_memory_bytes",] > 1 << 20
    assert scraper.request("GET", "/users").status == 403


def test_each_line_of_a_json_log_is_one_object(make_home):
    roost = make_home(backend="container").up("--log-format", "json")
    machine = roost.create()
    roost.run("down")
    lines = [json.loads(line) for line in (roost.home / "server.log").read_text().splitlines()]
    assert {tuple(line) for line in lines} == {("time", "level", "message")}
    assert f"machine {machine} is running: it was started" in [line["message"] for line in lines]


def test_health_needs_no_token_and_readiness_follows_the_database_and_the_disk(make_home, postgres):
    roost = make_home(backend="container")
    roost.env["ROOST_DATABASE"] = postgres.make_database()

    def health():
        return [send(roost, "GET", path).status for path in ("/healthz", "/readyz")]

    roost.up()
    assert health() == [200, 200]
    postgres.stop()
    without_database = health()
    postgres.start()
    assert (without_database, health()) == ([200, 503], [200, 200])
    roost.restart("--disk-reserve", "1000T")
    assert send(roost, "GET", "/readyz").json == {"ok": False, "database": True, "disk": False}


def test_the_man_page_is_sound_and_has_every_command(make_home):
    roost = make_home()
    page = roost.run("man-page")
    lint = subprocess.run(["mandoc", "-Tlint", "-Werror"], input=page, text=True, capture_output=True)
    assert lint.returncode == 0, lint.stdout
    for words in ("roost backup restore", "roost machine exec", r"\-\-keep\-audit TIME"):
        assert words in page
    assert "man-page" not in roost.run("--help")


ASK = {
    "bash": "source <(roost completion bash); COMP_WORDS=(roost {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));"
    ' _roost; printf "%s\\n" "${{COMPREPLY[@]}}"',
    "fish": "roost completion fish | source; complete -C 'roost {}'",
    "zsh": "compdef() :; _describe() print -rl -- $offers; source <(roost completion zsh);"
    " words=(roost {}); CURRENT=$#words; _roost",
}


@pytest.mark.parametrize("shell", ASK)
def test_each_shell_completes_commands_and_options(make_home, shell):
    roost = make_home()
    env = roost.env | {"PATH": f"{roost.binary.parent}:/usr/bin"}
    for typed, offers in [
        ("bac", ["backup"]),
        ("user e", ["export"]),
        ("budget set me --m", ["--monthly", "--machines"]),
    ]:
        lines = subprocess.check_output([shell, "-c", ASK[shell].format(typed)], env=env, text=True).splitlines()
        assert sorted(line.replace(":", "\t").split("\t")[0] for line in lines) == sorted(offers)
