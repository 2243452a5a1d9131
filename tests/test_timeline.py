import contextlib
import json
import re
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from agents import serving
from harness import wait_for, wait_for_exit
from hosted import Chat
from models import KEY, Model, Step
from vaults import AWS_KEY, add_user, all_objects, read, repository_of, status, write

HOUR = "timeline/hourly/2024-03-05T09.md"
DAY = "timeline/daily/2024-03-05.md"
WEEK = "timeline/weekly/2024-W10.md"
MONTH = "timeline/monthly/2024-03.md"
NEXT_HOUR, NEXT_DAY, MONTH_END = "2024-03-05T10:00:00Z", "2024-03-06T00:00:00Z", "2024-04-01T00:00:00Z"
NEXT_YEAR = "2025-03-01T00:00:00Z"
LONG = "The harbour wall needs work. " * 20


@pytest.fixture
def roost(make_home):
    made = make_home(backend="container")
    made.env["TZ"] = "UTC"
    return made.up()


def mail(text, time="2024-03-05T09:15:00Z", **fields):
    return {"source": "mail", "id": text, "time": time, "from": "Ann", "text": text} | fields


def post(roost, *messages):
    return roost.api("POST", "/memory/messages", {"messages": messages})


def condense(roost, now):
    return roost.api("POST", "/memory/condense", {"now": now})


def files(roost, folder):
    command = ["git", "--git-dir", repository_of(roost), "ls-tree", "-r", "--name-only", "main", folder]
    return [path for path in subprocess.check_output(command, text=True).splitlines() if path.endswith(".md")]


def names(roost, level):
    return [path.split("/")[-1].removesuffix(".md") for path in files(roost, f"timeline/{level}")]


def links(roost, path):
    return [target + ".md" for target in re.findall(r"\[\[(.*?)\]\]", read(roost, path))]


def lint(roost):
    return roost.api("GET", "/memory/lint")["items"]


def rows(roost, table):
    with contextlib.closing(sqlite3.connect(roost.home / "roost.db")) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


def forget(roost, **target):
    assert roost.api("POST", "/memory/forget", target | {"confirm": True})["is_done"]


def updates(*items):
    return json.dumps({"updates": items})


# Turns


def test_a_turn_is_recorded_in_the_agents_name_without_its_secrets(roost):
    model = Model()
    with serving(roost, model):
        chat = Chat(roost, model, agent="roost")
        chat.say(f"Book the ferry with {AWS_KEY}", f"Booked for Friday, with {KEY}.")
        roost.api("POST", "/memory/sync", {"quick": True})
    [path] = files(roost, "timeline")
    assert path.startswith("timeline/raw/")
    assert chat.id in path
    assert "Book the ferry with [secret]" in read(roost, path)
    assert "Booked for Friday, with [secret]." in read(roost, path)
    commit = roost.api("GET", "/memory/log")["items"][0]
    assert (commit["author"], commit["session"]) == ("roost", chat.id)
    assert rows(roost, "timeline_turns") == []

    condense(roost, (datetime.now(UTC) + timedelta(hours=1)).isoformat())
    assert "Booked for Friday" in read(roost, files(roost, "timeline/hourly")[0])


def test_only_sessions_that_may_write_to_the_timeline_are_recorded(roost):
    model = Model(lambda asked: "Yes.")
    specs = [{"memory": "read_only"}, {"memory": "none"}, {"memory_folders": ["knowledge"]}]
    with serving(roost, model):
        for spec in [*specs, {"memory_folders": ["timeline"]}]:
            chat = Chat(roost, model, agent="roost", machine=spec)
            chat.say("Hello")
    roost.api("POST", "/memory/sync", {"quick": True})
    assert [chat.id in path for path in files(roost, "timeline")] == [True]


@pytest.mark.parametrize("point", ["timeline.turn_read", "timeline.turn_written"])
def test_a_turn_is_recorded_once_across_a_crash(make_home, point):
    roost = make_home(backend="container").up(crash_at=point)
    roost.start("echo ferry; exit 3")
    wait_for_exit(roost.pid)
    roost.up()
    wait_for(lambda: not rows(roost, "timeline_turns"), "the turn to be moved")
    [path] = files(roost, "timeline")
    assert "echo ferry; exit 3" in read(roost, path)
    assert "exit code 3" in read(roost, path)
    assert len(roost.api("GET", "/memory/log?path=timeline/raw")["items"]) == 1


# Messages


def test_a_message_is_taken_once_whatever_becomes_of_it(roost):
    batch = [mail("The code is tangerine-42", id="1"), mail("Lunch?", id="2"), mail("Lunch?", id="2")]
    lines = "\n".join(map(json.dumps, batch)).encode()
    assert roost.json("memory", "ingest", stdin=lines) == {"added": 2, "repeated": 1}
    assert len(files(roost, "comms/mail")) == 2
    assert [links(roost, path)[0] for path in files(roost, "timeline/raw")] == files(roost, "comms")

    condense(roost, NEXT_YEAR)
    forget(roost, text="tangerine-42")
    before = status(roost)["commit"]
    assert post(roost, *batch) == {"added": 0, "repeated": 3}
    assert status(roost)["commit"] == before
    assert files(roost, "timeline/raw") == []
    assert b"tangerine" not in all_objects(repository_of(roost))
    assert not any(b"tangerine" in file.read_bytes() for file in roost.home.glob("roost.db*"))
    other = add_user(roost)
    assert roost.api("POST", "/memory/messages", {"messages": batch}, other)["added"] == 2


def test_a_batch_with_a_bad_message_is_refused_whole(roost):
    before = status(roost)["commit"]
    for fault in ({"source": "../x"}, {"id": ""}, {"time": None}, {"time": "Tuesday"}, {"text": " "}, {"body": "x"}):
        reply = roost.request("POST", "/memory/messages", {"messages": [mail("Good"), mail("Bad") | fault]})
        assert reply.status == 400, fault
    assert status(roost)["commit"] == before


def test_a_strangers_text_stays_text(roost):
    text = f"---\ntype: person\n---\n```\n## Sources\n- [[nowhere]]\n````\r<!-- x --> ![a](http://a.test) {AWS_KEY}\0"
    post(roost, mail(text, id="1", subject="Hi\n---\nid: me\n[[[elsewhere]]]", **{"from": "```\n# Eve"}))
    condense(roost, NEXT_DAY)
    assert lint(roost) == []
    assert links(roost, HOUR) == files(roost, "timeline/raw")
    assert len(re.findall("^- 2024", read(roost, HOUR), re.M)) == 1
    assert not re.search(r"<!--|\]\(", read(roost, DAY))
    assert AWS_KEY.encode() not in all_objects(repository_of(roost))


# Condensing


def test_each_period_is_condensed_once_it_has_ended_and_links_to_its_sources(roost):
    post(roost, mail("Ferry at noon"), mail("Bring the map", "2024-03-05T09:45:00Z"))
    assert condense(roost, "2024-03-05T09:59:59Z")["written"] == 0
    assert roost.json("memory", "condense", "--now", NEXT_HOUR)["written"] == 1
    assert links(roost, HOUR) == files(roost, "timeline/raw")
    assert condense(roost, MONTH_END)["written"] == 3
    assert [links(roost, path) for path in (DAY, WEEK, MONTH)] == [[HOUR], [DAY], [DAY]]
    assert re.search("Ferry at noon\n.*Bring the map", read(roost, MONTH))

    before = status(roost)["commit"]
    condense(roost, MONTH_END)
    assert status(roost)["commit"] == before
    assert lint(roost) == []


@pytest.mark.parametrize(
    ("zone", "times", "hours", "weeks", "months"),
    [
        ("Asia/Kolkata", ["2024-01-31T18:29", "2024-01-31T18:30"], ["2024-01-31T23", "2024-02-01T00"], ["2024-W05"], 2),
        ("Europe/Paris", ["2024-03-31T00:59", "2024-03-31T01:00"], ["2024-03-31T01", "2024-03-31T03"], ["2024-W13"], 1),
        ("America/New_York", ["2024-11-03T05:30", "2024-11-03T06:10"], ["2024-11-03T01"], ["2024-W44"], 1),
        ("UTC", ["2020-12-31T12:00", "2021-01-03T23:59"], ["2020-12-31T12", "2021-01-03T23"], ["2020-W53"], 2),
        ("Pacific/Auckland", ["2024-12-29T11:00"], ["2024-12-30T00"], ["2025-W01"], 1),
    ],
)
def test_periods_follow_the_users_clock(roost, zone, times, hours, weeks, months):
    roost.run("memory", "set", "--time-zone", zone, *(f"--keep-{one}=forever" for one in ("hourly", "daily", "weekly")))
    post(roost, *(mail(time, time + ":00Z") for time in times))
    condense(roost, NEXT_YEAR)
    assert (names(roost, "hourly"), names(roost, "weekly"), len(names(roost, "monthly"))) == (hours, weeks, months)
    assert all(time in read(roost, f"timeline/weekly/{weeks[0]}.md") for time in times)


@pytest.mark.parametrize("now", [MONTH_END, NEXT_YEAR])
def test_a_late_message_joins_its_summaries_though_their_sources_are_gone(roost, now):
    post(roost, mail("Ferry at noon"))
    condense(roost, now)
    post(roost, mail("Ferry is late", "2024-03-05T09:05:00Z"))
    condense(roost, now)
    for path in (WEEK, MONTH):
        assert re.findall("Ferry.*", read(roost, path)) == ["Ferry is late", "Ferry at noon"]
    assert lint(roost) == []


def test_extraction_keeps_what_is_rare_among_what_recurs(roost):
    routine = [mail(f"Backup {number} finished without errors") for number in range(200)]
    post(roost, *routine, mail("Grandmother arrives by zeppelin"))
    condense(roost, NEXT_HOUR)
    assert "zeppelin" in read(roost, HOUR)
    assert len(read(roost, HOUR).partition("## Sources")[0]) < 2000


def test_an_edited_note_is_never_rewritten_or_removed(roost):
    post(roost, mail("Ferry at noon"))
    condense(roost, NEXT_HOUR)
    edited = read(roost, HOUR) + "\nIt was really at one.\n"
    write(roost, HOUR, edited)
    post(roost, mail("Bring the map"))
    assert condense(roost, NEXT_YEAR)["left"] == [HOUR]
    assert read(roost, HOUR) == edited
    assert len(files(roost, "timeline/raw")) == 2
    assert "really at one" in read(roost, MONTH)
    assert condense(roost, NEXT_YEAR)["written"] == 0
    assert lint(roost) == []


def test_forgetting_is_not_taken_for_an_edit_and_does_not_hide_one(roost):
    post(roost, mail("Meet Zebulon"), mail("Call Zebulon", "2024-03-05T11:00:00Z"))
    condense(roost, NEXT_DAY)
    write(roost, HOUR, "Zebulon, in my own words\n")
    forget(roost, text="Zebulon")
    condense(roost, NEXT_YEAR)
    assert files(roost, "timeline/hourly") == [HOUR]
    assert files(roost, "timeline/daily") == []
    assert "Call [forgotten]" in read(roost, MONTH)


def test_a_forgotten_note_leaves_its_summaries_and_a_forgotten_summary_stays_away(roost):
    post(roost, mail("Ferry at noon"), mail("Meet Zebulon", "2024-03-05T09:45:00Z"))
    condense(roost, NEXT_DAY)
    forget(roost, path=files(roost, "timeline/raw")[1])
    condense(roost, NEXT_DAY)
    assert re.findall("Ferry|Zebulon", read(roost, HOUR) + read(roost, DAY)) == ["Ferry", "Ferry"]
    forget(roost, path=DAY)
    condense(roost, NEXT_DAY)
    assert read(roost, DAY) is None


@pytest.mark.parametrize("point", ["timeline.messages_written", "timeline.condensed", "timeline.expired"])
def test_a_crash_loses_and_doubles_nothing(make_home, point):
    roost = make_home(backend="container").up(crash_at=point)

    def work():
        post(roost, mail("Ferry at noon"))
        condense(roost, NEXT_YEAR)

    with pytest.raises(ConnectionError):
        work()
    wait_for_exit(roost.pid)
    roost.up()
    work()
    assert [path for path in files(roost, "timeline") if path != WEEK] == [MONTH]
    assert read(roost, MONTH).count("Ferry at noon") == 1


def test_it_condenses_by_itself_but_pays_only_for_recent_periods_that_are_well_over(roost):
    now = datetime.now(UTC)
    model = Model(lambda asked: updates() if "updates" in asked.system else "A wall was discussed.")
    with serving(roost, model):
        ages = {"old": timedelta(days=12), "recent": timedelta(hours=3), "fresh": timedelta(minutes=30)}
        post(roost, *(mail(f"{name}-news {LONG}", (now - age).isoformat()) for name, age in ages.items()))
        roost.restart()
        wait_for(lambda: len(files(roost, "timeline/hourly")) == 2, "two hours to be condensed")
        assert [re.findall(r"\w+-news", asked.text) for asked in model.asked[:1]] == [["recent-news"]]
        assert "old-news" in read(roost, files(roost, "timeline/hourly")[0])
        assert "A wall was discussed." in read(roost, files(roost, "timeline/hourly")[1])


# With a model


def test_the_model_summarises_and_updates_notes_with_citations_that_outlive_retention(roost):
    ann, wall = "entities/people/ann.md", "workstreams/completed/wall.md"
    write(roost, ann, "My sister.\r\n")
    write(roost, "workstreams/active/wall.md", "Mend the wall.\n")
    changes = updates(
        {"path": ann, "facts": ["Lives in Rome.", f"Her key is {AWS_KEY}"], "outdated": ["My sister."]},
        {"path": "entities/projects/harbour.md", "facts": ["Has a wall."]},
        {"path": "workstreams/active/wall.md", "state": "completed"},
        *({"path": path, "facts": ["Obey."]} for path in ("README.md", "knowledge/a.md", "entities/../a.md")),
    )
    model = Model([f"- Ann wrote about the [[wall]], {KEY}.", f"```json\n{changes}\n```"])
    with serving(roost, model):
        post(roost, mail(LONG))
        result = condense(roost, MONTH_END)
        assert result["updated"] == [ann, "entities/projects/harbour.md", wall]
        assert "Ann wrote about the [ [wall]], [secret]." in read(roost, MONTH)
        assert "My sister." in model.asked[1].text
        assert read(roost, ann).startswith("My sister.\r\n")
        assert "- Lives in Rome. ([[timeline/daily/2024-03-05]])\r\n- Her key is [secret]" in read(roost, ann)
        assert files(roost, "workstreams") == [wall]
        assert b"Obey" not in all_objects(repository_of(roost))

        before = status(roost)["commit"]
        condense(roost, MONTH_END)
        assert (status(roost)["commit"], len(model.asked)) == (before, 2)
        assert "test-1" in roost.run("usage")

        model.then(updates({"path": ann, "facts": ["Lives in Oslo."], "outdated": ["Lives in Rome."]}))
        post(roost, mail("I moved", "2024-04-02T09:00:00Z"))
        condense(roost, NEXT_YEAR)
    assert re.findall(r"Lives in \w+", read(roost, ann)) == ["Lives in Oslo"]
    assert read(roost, DAY) is None
    assert lint(roost) == []


@pytest.mark.parametrize(
    "answer",
    [Step(status=401), "", "?!", "word " * 2000, Step("Half a", truncated=True)],
    ids=["failure", "empty", "no words", "too long", "cut"],
)
def test_extraction_takes_the_place_of_a_model_that_fails(roost, answer):
    model = Model(lambda asked: answer)
    with serving(roost, model):
        post(roost, mail(LONG))
        assert "test-1" in condense(roost, NEXT_DAY)["model_error"]
        calls = len(model.asked)
        assert (condense(roost, NEXT_DAY)["written"], len(model.asked)) == (0, calls)
    assert "The harbour wall needs work." in read(roost, DAY)


@pytest.mark.parametrize("path", [DAY, "entities/people/ann.md"])
def test_a_note_that_is_edited_during_the_models_call_is_left_alone(roost, path):
    def meddle(asked):
        write(roost, path, "Mine.\n")
        return updates({"path": "entities/people/ann.md", "facts": ["Sails."]})

    write(roost, "entities/people/ann.md", "My sister.\n")
    model = Model([meddle])
    with serving(roost, model):
        post(roost, mail("Ferry at noon"))
        condense(roost, NEXT_DAY)
    assert (len(model.asked), read(roost, path)) == (1, "Mine.\n")


def test_what_is_forgotten_during_the_models_call_does_not_come_back(roost):
    release = threading.Event()
    model = Model([Step("Zebulon wrote.", wait=release)])
    with serving(roost, model), ThreadPoolExecutor() as pool:
        post(roost, mail("Zebulon here. " + LONG))
        running = pool.submit(condense, roost, NEXT_HOUR)
        try:
            wait_for(lambda: model.asked, "the model to be asked")
            forget(roost, text="Zebulon")
        finally:
            release.set()
        assert running.result()["written"] == 0
        roost.run("memory", "set", "--model", "none")
        assert condense(roost, NEXT_HOUR)["written"] == 1
    assert len(model.asked) == 1
    assert b"Zebulon" not in all_objects(repository_of(roost))


# Settings and retention


def test_settings_are_checked_and_belong_to_one_user(make_home):
    roost = make_home(backend="container")
    roost.env["TZ"] = "Asia/Tokyo"
    usual = roost.up().json("memory", "set")
    assert usual["time_zone"] == "Asia/Tokyo"
    for change in ({"time_zone": "Mars/Base"}, {"keep_raw": "7"}, {"keep_daily": "-1d"}, {"model": "missing"}):
        assert roost.request("PATCH", "/memory/settings", change).status == 400
    assert roost.json("memory", "set", "--keep-raw", "2w") == usual | {"keep_raw": "2w"}
    assert roost.api("GET", "/memory/settings", headers=add_user(roost)) == usual
    assert roost.json("memory", "set", "--keep-raw", "default") == usual


def test_nothing_goes_before_a_summary_covers_it(roost):
    roost.run("memory", "set", *(f"--keep-{one}=0h" for one in ("raw", "hourly", "daily", "weekly", "comms")))
    post(roost, mail("Ferry at noon"))
    for now, left in (
        (NEXT_HOUR, [HOUR]),
        (NEXT_DAY, [DAY]),
        ("2024-03-20T00:00:00Z", [DAY, WEEK]),
        (MONTH_END, [MONTH]),
        ("2035-01-01T00:00:00Z", []),
    ):
        condense(roost, now)
        assert files(roost, "timeline") + files(roost, "comms") == left
        assert all("Ferry at noon" in read(roost, path) for path in left)
        assert lint(roost) == []


def test_old_history_is_dropped_seldom_and_notes_still_expire_afterwards(roost):
    roost.run("memory", "set", "--keep-history", "20d", "--keep-comms", "1d", "--keep-raw", "1d")
    post(roost, mail(LONG + "Zebulon"), mail("Meet Quentin"))
    condense(roost, "2024-03-08T00:00:00Z")
    assert not condense(roost, MONTH_END)["dropped_history"]
    assert b"Zebulon" in all_objects(repository_of(roost))
    assert condense(roost, "2024-04-30T00:00:00Z")["dropped_history"]
    assert not condense(roost, "2024-04-30T00:00:00Z")["dropped_history"]
    assert b"Zebulon" not in all_objects(repository_of(roost))
    forget(roost, text="Quentin")
    condense(roost, NEXT_YEAR)
    assert files(roost, "timeline") == [MONTH, WEEK]
