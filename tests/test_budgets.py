"""At a limit, work is held, and goes on with nothing lost."""

import json
import threading
from datetime import UTC, datetime

import pytest
from e2b import Sandbox

from agents import begin, define, next_approval, of_type, serving
from harness import output_of, until, wait_for
from models import Model, Step, call
from online import SECRET
from sandboxes import machine_of
from team import add_person, refusal

# With these, a call costs a dollar.
PRICE = ["--input", "0", "--output", "50000", "--cache-read", "0", "--cache-write", "0"]
FREE = ["--cpu-hour", "0", "--ram-gib-hour", "0", "--disk-gib-month", "0", "--egress-gib", "0"]
SEARCH = {"query": "anything"}


@pytest.fixture
def robin(quick):
    quick.run("price", "set", "team-1", *PRICE)
    quick.run("price", "rates", *FREE)
    return add_person(quick, "robin")


def spent(person, period="daily"):
    return person.json("budget", "show")["used"][period]


@pytest.mark.parametrize("period", ["daily", "monthly"])
def test_the_hosted_agent_is_warned_then_held_and_goes_on_after_a_crash_and_a_yes(quick, robin, period):
    quick.run("budget", "set", "robin", f"--{period}", "5")
    model = Model([*(call("memory_search", **SEARCH) for _ in range(7)), "Done."])
    with serving(quick, model, "anthropic", "team-1", "--shared"):
        session = begin(robin, "Go")
        held = robin.await_event(session, "budget.held")
        warning = of_type(robin, session, "budget.warning")[0]
        assert (warning["seq"] < held["seq"], "has used $4.00" in warning["text"]) == (True, True)
        assert (len(model.asked), spent(robin, period), held["limit"]) == (5, 5, period)
        queued = robin.json("send", "--detach", session, "And then")["turn"]

        quick.kill()
        quick.up()
        question = next_approval(quick)
        assert question["id"] == held["approval"]
        assert f"robin has reached the {period} budget of $5.00. Allow up to $10.00" in question["text"]
        assert robin.request("POST", f"/approvals/{question['id']}/approve").status == 404
        assert (len(model.asked), spent(robin, period)) == (5, 5)
        model.then("The rest.")
        quick.run("approve", question["id"])
        assert [robin.finish(session, turn)["status"] for turn in (1, queued)] == ["completed"] * 2
    assert (len(model.asked), len(of_type(robin, session, "tool.finished"))) == (9, 7)
    assert robin.json("budget", "show")["allowed"][period] == 10


def test_the_overshoot_is_at_most_the_requests_in_flight(quick, robin):
    quick.run("budget", "set", "--default", "--daily", "0.5")
    gate = threading.Event()
    model = Model(lambda _: Step(calls=call("memory_search", **SEARCH).calls, wait=gate))
    with serving(quick, model, "anthropic", "team-1", "--shared"):
        sessions = [begin(robin, "Go") for _ in range(4)]
        wait_for(lambda: len(model.asked) == 4, "four requests in flight")
        gate.set()
        for session in [*sessions, begin(robin, "Late")]:
            robin.await_event(session, "budget.held")
        wait_for(lambda: spent(robin) == 4, "their charges")
        [question] = quick.json("approvals")["items"]
        quick.run("deny", question["id"])
        wait_for(lambda: "was denied" in of_type(robin, sessions[0], "budget.held")[-1]["text"], "the session to hear")
        assert quick.json("approvals")["items"] == []
        robin.run("cancel", sessions[0])
        assert robin.finish(sessions[0])["status"] == "cancelled"
    assert len(model.asked) == 4


def test_a_machines_call_waits_at_the_gateway_and_is_sent_once(offline):
    roost, model = offline.roost.up("--approval-hold", "10m"), Model(lambda _: "Hello.", key=SECRET)
    offline.web("api.test", model)
    offline.secret()
    roost.run("price", "set", "m", *PRICE)
    roost.run("budget", "set", "me", "--daily", "1.5")
    ask = """curl -s -o /dev/null -w %{http_code} -H "x-api-key: $TOKEN" -d '{"model": "m"}' https://api.test/v1/messages"""
    # One process makes all three, so that no pause can fall between two of them.
    session, _ = roost.start(ask + " -o /dev/null https://api.test/v1/messages" * 2)
    held = roost.await_event(session, "budget.held")
    assert len(model.asked) == 2
    roost.run("budget", "set", "me", "--daily", "none")
    assert roost.finish(session)["status"] == "completed"
    assert (output_of(roost.events(session)), len(model.asked)) == (b"200" * 3, 3)
    assert roost.json("approvals", held["approval"])["status"] == "withdrawn"


def test_a_machine_that_runs_out_of_money_is_paused_and_its_command_goes_on(roost):
    session, machine = roost.start(f"echo before; {until('go')}; echo after", "--cpus", "1")
    roost.await_output(session, b"before")
    roost.run("budget", "set", "me", "--daily", "2")
    roost.run("price", "rates", "--cpu-hour", "3600")
    assert "budget was reached" in roost.await_event(session, "machine.state", state="paused")["reason"]
    roost.run("price", "rates", *FREE)
    approval = roost.await_event(session, "budget.held")["approval"]
    assert approval in refusal(roost, "machine", "exec", machine, "--", "true")
    assert approval in refusal(roost, "machine", "create")
    assert roost.state(machine) == "paused"
    roost.run("approve", approval)
    roost.sh(machine, "touch go")
    assert roost.finish(session)["status"] == "completed"
    assert output_of(roost.events(session)) == b"before\nafter\n"


@pytest.mark.parametrize("limit", [["--machines", "2"], ["--ram", "512M"]])
def test_at_a_quota_idle_machines_make_way_and_then_work_waits(quick, robin, limit):
    quick.run("budget", "set", "robin", *limit)
    others = quick.create("--ram", "256M")
    idle = robin.create("--ram", "256M")
    sessions = [robin.start(f"echo ready; {until('go')}", "--ram", "256M") for _ in range(4)]

    def working():
        return [one for one in sessions if output_of(robin.events(one[0]))]

    question = next_approval(quick)
    wait_for(lambda: len(working()) == 2, "two to work")
    for session, _ in set(sessions) - set(working()):
        assert "so work is held" in robin.await_event(session, "notice")["text"]
    assert (len(working()), robin.state(idle), quick.state(others)) == (2, "stopped", "running")
    quick.run("approve", question["id"])
    wait_for(lambda: len(working()) == 3, "a third to work")
    assert next_approval(quick)["id"] != question["id"]
    robin.sh(working()[0][1], "touch go")
    wait_for(lambda: len(working()) == 4, "the last to work, in the place of one that is done")


def test_at_the_disk_quota_writing_is_held_and_a_removal_lets_it_go_on(quick, robin):
    quick.run("budget", "set", "robin", "--disk", "200M")
    hoard = robin.create()
    robin.sh(hoard, "head -c 120M /dev/urandom > a; sync")
    session, machine = robin.start(f"head -c 100M /dev/urandom > b; sync; {until('go')}; stat -c %s b")
    assert robin.await_event(session, "budget.held")["limit"] == "disk"
    robin.await_state(machine, "paused")
    assert "quota of 200M of disk" in refusal(robin, "machine", "checkpoint", hoard)
    assert robin.request("POST", f"/sessions/{session}/files?name=a", b"a").status == 429
    robin.run("machine", "rm", hoard)
    robin.sh(machine, "touch go")
    assert robin.finish(session)["status"] == "completed"
    assert output_of(robin.events(session)) == b"%d\n" % (100 << 20)
    wait_for(lambda: quick.json("approvals")["items"] == [], "the question to be withdrawn")


def test_a_budget_that_cannot_be_is_refused_and_a_member_sets_none(quick, robin):
    quick.run("budget", "set", "--default", "--daily", "$5", "--ram", "4G")
    quick.run("budget", "set", "robin", "--machines", "3", "--ram", "none")
    assert robin.json("budget", "show")["budget"] == {
        "daily": 5,
        "monthly": None,
        "machines": 3,
        "ram": None,
        "disk": None,
    }
    for person, arguments, cause in [
        (robin, ["set", "me", "--daily", "100"], "only an administrator"),
        (quick, ["set", "robin", "--daily", "lots"], "takes dollars"),
        (quick, ["set", "robin", "--disk", "big"], "not a size"),
        (quick, ["set", "--daily", "1"], "name a user"),
        (quick, ["set", "robin"], "give --daily"),
    ]:
        assert cause in refusal(person, "budget", *arguments)
    quick.run("budget", "rm", "robin")
    assert robin.json("budget", "show")["is_default"]
    assert "4G of RAM" in robin.run("budget", "show")


def test_a_shared_models_call_costs_something_with_no_counts_or_no_price(quick, robin):
    define(quick, 'api.openai.env.KEY = "${model_key}"', 'api.openai.env.URL = "${model_url}"')
    with serving(quick, Model(lambda _: "Hello."), "openai", "team-1", "--shared"):
        for fields in ({"model": "team-1", "stream": True}, {"model": "unheard-of"}):
            before, body = spent(robin), json.dumps(fields | {"messages": [{"role": "user", "content": "Hi"}]})
            ask = f"curl -fsS -H \"Authorization: Bearer $KEY\" -d '{body}' $URL/chat/completions"
            assert "Hel" in robin.run("run", "--agent", "scripted", f"say(subprocess.getoutput({ask!r}))")
            assert spent(robin) > before


def test_a_hold_outlasts_a_machines_lifetime_and_a_sandboxs_timeout(e2b_server):
    roost = e2b_server
    sandbox = Sandbox.create(timeout=8)
    sandbox.files.write("file", "kept")
    machine = roost.create("--disposable", "--lifetime", "8s")
    end = datetime.fromisoformat(roost.api("GET", f"/machines/{machine}")["expires_at"])
    roost.run("budget", "set", "me", "--daily", "0")
    for one in (machine, machine_of(sandbox)):
        roost.await_state(one, "paused")
    wait_for(lambda: (datetime.now(UTC) - end).total_seconds() > 1, "both ends to pass")
    roost.run("budget", "rm", "me")
    assert Sandbox.connect(sandbox.sandbox_id).files.read("file") == "kept"
    assert roost.sh(machine, "echo alive") == "alive\n"
    wait_for(lambda: roost.request("GET", f"/machines/{machine}").status == 404, "the rest of its lifetime")


def test_the_questions_of_an_administrator_who_is_one_no_more_go_to_another(quick, robin):
    boss = add_person(quick, "boss", "--role", "administrator")
    boss.run("budget", "set", "robin", "--machines", "0")
    session, _ = robin.start("true")
    question = next_approval(boss)["id"]
    quick.run("user", "set", "boss", "--role", "member")
    assert "only an administrator" in refusal(boss, "approve", question)
    quick.run("approve", next_approval(quick)["id"])
    assert robin.finish(session)["status"] == "completed"
