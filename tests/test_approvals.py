from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import output_of, wait_for
from outside import WebServer, say_hello


def open_approvals(roost, count=1):
    return wait_for(lambda: len(found := roost.json("approvals")["items"]) == count and found, f"{count} approvals")


@pytest.fixture
def world(offline):
    """No approval opens a loopback address, so the hosts are behind a proxy, which answers for them."""
    offline.roost.env["ROOST_PROXY"] = "http://" + offline.keep(WebServer(say_hello)).address
    return offline


def test_connections_wait_for_one_approval_that_is_answered_once(world):
    roost = world.roost.up()
    session, machine = roost.start("curl -sS --parallel --parallel-immediate http://new.test/[1-5] 2>/dev/null")
    (approval,) = open_approvals(roost)
    assert (approval["subject"], approval["session"], approval["machine"]) == ("new.test:80", session, machine)
    assert roost.await_event(session, "approval.requested", turn=1)["approval"] == approval["id"]
    assert world.dns.asked == []

    with ThreadPoolExecutor(8) as pool:
        path = f"/approvals/{approval['id']}/approve"
        replies = list(pool.map(lambda _: roost.request("POST", path, {"scope": "machine"}).status, range(8)))
    assert sorted(replies) == [200] + [409] * 7
    assert b"already approved" in roost.attempt("deny", approval["id"]).stderr
    assert roost.finish(session)["status"] == "completed"
    events = roost.events(session)
    assert output_of(events) == b"hello" * 5
    assert [event["status"] for event in events if event["type"] == "approval.resolved"] == ["approved"]


@pytest.mark.parametrize(("scope", "again", "elsewhere"), [("once", 0, 0), ("machine", 1, 0), ("always", 1, 1)])
def test_a_yes_reaches_as_far_as_its_scope(world, scope, again, elsewhere):
    roost = world.roost.up()
    session, machine = roost.start("curl -sS http://new.test/")
    roost.run("approve", open_approvals(roost)[0]["id"], "--scope", scope)
    roost.await_output(session, b"hello")
    roost.restart("--approval-hold", "0")
    assert roost.sh(machine, "curl -sS http://new.test/").count("hello") == again
    assert roost.sh(roost.create(), "curl -sS http://new.test/").count("hello") == elsewhere


def test_several_are_open_at_once_and_a_no_is_explained(world):
    roost = world.roost.up()
    task = "curl -sS http://yes.test/ & curl -sS http://no.test/{1,2} & curl -sS http://rule.test/; wait"
    with roost.spawn("run", "--agent", "shell", task) as process:
        ids = {approval["subject"]: approval["id"] for approval in open_approvals(roost, 3)}
        roost.run("deny", ids["no.test:80"])
        roost.run("approve", ids["yes.test:80"])
        roost.run("egress", "allow", "rule.test")
        out, err = (stream.decode() for stream in process.communicate())
    assert out.count("hello") == 2
    assert out.count(f"approval {ids['no.test:80']} was denied") == 2
    assert f"approve {ids['yes.test:80']} [--scope once|machine|always]" in err
    assert err.count("Roost refused no.test:80") == 1
    assert sorted(one["status"] for one in roost.json("approvals", "--all")["items"]) == [
        "approved",
        "denied",
        "withdrawn",
    ]


def test_an_open_approval_survives_a_crash_and_a_late_answer_is_told(world):
    roost = world.roost.up("--approval-hold", "1s")
    session, _ = roost.start("curl -sS http://new.test/")
    roost.finish(session)
    (approval,) = open_approvals(roost)
    assert f"roost approve {approval['id']}".encode() in output_of(roost.events(session))

    roost.kill()
    roost.up("--approval-hold", "1s")
    assert roost.json("approve", approval["id"])["late"]
    told = roost.await_event(session, "message", role="system")
    assert "new.test:80" in told["text"]
    assert "Try again" in told["text"]
    retries = roost.run("send", session, "curl -sS http://new.test/; echo; curl -sS http://new.test/").split("\n")
    assert retries[0] == "hello"
    assert "no answer yet" in retries[1]


def test_an_approval_never_opens_a_private_address(offline):
    roost, server = offline.roost.up(), offline.web(tls=False)
    offline.dns.addresses["private.test"] = "127.0.0.1"
    session, _ = roost.start(f"curl -sS http://private.test:{server.port}/")
    roost.run("approve", open_approvals(roost)[0]["id"], "--scope", "always")
    roost.await_output(session, b"loopback address")
    assert server.connections == 0


def test_a_machine_cannot_flood_its_user_and_takes_its_questions_with_it(world):
    roost = world.roost.up("--approval-hold", "0")
    session, _ = roost.start("curl -sS http://host[1-30].test/")
    roost.finish(session)
    events = roost.events(session)
    assert len(roost.json("approvals")["items"]) == 20
    assert output_of(events).count(b"already wait for an answer") == 10
    assert sum(event["type"] == "egress.refused" for event in events) == 10
    roost.run("rm", session)
    assert {approval["status"] for approval in roost.json("approvals", "--all")["items"]} == {"withdrawn"}


def test_a_session_at_level_none_asks_nobody_also_on_its_next_machine(world):
    roost = world.roost.up()
    roost.run("egress", "level", "public")
    session, machine = roost.start("curl -sS http://new.test/", "--egress", "none")
    roost.await_output(session, b"level none")
    roost.run("machine", "rm", machine)
    assert "level none" in roost.run("send", session, "curl -sS http://new.test/")
    assert roost.json("approvals", "--all")["items"] == []
