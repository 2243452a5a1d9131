"""What machines, disks and traffic cost, and the reports of that."""

import csv
import io
import time
from datetime import datetime

import pytest
from playwright.sync_api import expect

from agents import begin, of_type, serving
from harness import wait_for
from models import Model
from team import add_end_user, add_person, add_service, refusal

# A dollar a second for a CPU and for a GiB of RAM, and a dollar a MiB of traffic.
STEEP = ["--cpu-hour", "3600", "--ram-gib-hour", "3600", "--disk-gib-month", "0", "--egress-gib", "1024"]


def costs(roost, *flags):
    return roost.json("usage", "--by", "session", *flags)


def test_a_session_is_metered_while_it_runs_and_saves_while_it_sleeps(everywhere):
    roost = everywhere.roost
    roost.run("machine", "rm", everywhere.machine)
    everywhere.web("api.test", lambda request: request.reply(bytes(3 << 20)), tls=False)
    roost.run("price", "rates", *STEEP)
    task = "head -c 50M /dev/urandom > big; head -c 1M big | curl -so /dev/null --data-binary @- http://api.test"
    session, machine = roost.start(task, "--cpus", "1", "--ram", "512M")
    roost.finish(session)
    roost.run("machine", "pause", machine)
    asleep_since = time.time()
    readings = []

    def has_slept():
        readings.append(costs(roost, "--session", session)["total"]["asleep_seconds"])
        return readings[-1] > 1

    wait_for(has_slept, "a second of sleep")
    roost.restart()
    [row] = costs(roost, "--session", session)["items"]

    began, ended = (datetime.fromisoformat(event["time"]) for event in of_type(roost, session, "machine.state"))
    running, asleep = row["running_seconds"], row["asleep_seconds"]
    assert running == pytest.approx((ended - began).total_seconds(), abs=1)
    assert (row["cpu_seconds"], 1 < asleep < time.time() - asleep_since + 5) == (running, True)
    with_ram = running + asleep * (not roost.has_vms)
    assert row["ram_gib_hours"] * 3600 == pytest.approx(with_ram / 2, abs=0.02)
    # Each reading stores what has gathered, to the nearest MiB-second.
    assert row["disk_gib_hours"] * 3600 * 1024 + len(readings) / 2 > 50 * asleep
    assert (row["sent"], row["received"]) == (1 << 20, 3 << 20)
    assert row["cost"] == pytest.approx(running + with_ram / 2 + 1, abs=0.03)
    assert row["cost"] + row["saved"] == pytest.approx((running + asleep) * 1.5 + 1, abs=0.03)
    assert row["title"].startswith("head -c 50M")

    roost.run("rm", session)
    assert costs(roost, "--session", session)["total"]["cost"] >= row["cost"]


def test_an_administrator_sees_what_each_active_user_costs_and_a_member_only_their_own(quick):
    robin, sam = add_person(quick, "robin"), add_person(quick, "sam")
    quick.run("user", "add", "idle")
    quick.run("price", "set", "team-1", "--input", "0", "--output", "50000", "--cache-read", "0", "--cache-write", "0")
    with serving(quick, Model(lambda _: "Hello."), "anthropic", "team-1", "--shared"):
        for person in (robin, robin, sam):
            person.finish(begin(person, "Private words"))
    report = quick.json("usage")["costs"]
    active = [(one["name"], one["calls"], one["model_cost"]) for one in report["items"] if one["calls"]]
    assert active == [("robin", 2, 2), ("sam", 1, 1)]
    assert (report["active_users"], report["cost_per_active_user"]) == (2, pytest.approx(1.5, abs=0.001))
    assert "$1.50 for each of 2 active users" in quick.run("usage")
    assert "Private words" not in quick.run("usage", "--by", "session", "--json")
    assert [one["name"] for one in sam.json("usage")["costs"]["items"]] == ["sam"]
    assert sum(one["output"] for one in quick.json("usage", "--by", "day")["items"]) == 60
    assert quick.json("usage", "--until", "2020-01-01")["items"] == []
    for arguments, cause in [(["--until", "2030-02-30"], "must be a date"), (["--by", "moon"], "not one of")]:
        assert cause in refusal(quick, "usage", *arguments)
    assert "only an administrator" in refusal(sam, "price", "rates", "--cpu-hour", "0")


def test_the_csv_holds_no_formula(quick):
    names = ['=HYPERLINK("http://a.test","x")', "+1", "-1", "@a", 'a;=1,"b"', "ünï"]
    shop = add_service(quick)
    with serving(quick, Model(lambda _: "Hello."), "anthropic", "team-1", "--shared"):
        for name in names:
            customer = add_end_user(shop, name)
            session = begin(customer, "Hi")
            wait_for(lambda: '"turn.finished"' in customer.run("events", session), "the turn")  # noqa: B023
        quick.finish(begin(quick, "=cmd|' /C calc'!A0"))
    text = quick.run("usage", "--csv", "--by", "session")
    assert text.startswith("\ufeffday,user,name,session,title,")
    rows = list(csv.DictReader(io.StringIO(text[1:], newline="")))
    assert {row["name"].replace("'", "") for row in rows} >= set(names)
    assert {float(row["calls"]) for row in rows if row["session"]} == {1}
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))] == []


def test_the_app_charts_the_cost_of_each_user(quick, phone):
    quick.run("price", "rates", *STEEP)
    quick.run("budget", "set", "me", "--monthly", "100000")
    for person in (quick, add_person(quick, "robin")):
        session, machine = person.start("sleep 1")
        person.finish(session)
        person.run("machine", "stop", machine)
    phone.go("/settings/usage")
    expect(phone.text("for each of 2 active users")).to_be_visible()
    expect(phone.page.locator(".rows li", has_text="robin")).to_contain_text("and sleep saved $")
    expect(phone.text("of $100000.00")).to_be_visible()
    chart = phone.page.get_by_role("img", name="Cost by day")
    heights = [float(chart.locator(f".{part}").last.get_attribute("height")) for part in ("resource_cost", "saved")]
    assert min(heights) > 0
    with phone.page.expect_download() as download:
        phone.tap("Save as CSV")
    assert '"robin"' in download.value.path().read_text()
    assert phone.violations() == []
