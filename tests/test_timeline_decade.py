"""With pytest's -s, it prints the growth by year."""

import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from vaults import read, repository_of, status

START = datetime(2015, 1, 1, tzinfo=UTC)
HOURS = (8, 12, 15, 19)
A_DAY = 6

# What the default retention allows. Days go a month at a time.
MOST_FILES = {"raw": 15 * A_DAY, "hourly": 32 * len(HOURS), "daily": 180 + 31, "weekly": 106, "monthly": 121}
MOST_BYTES = 2 << 20


def messages_of(day, chance, words):
    for number in range(A_DAY):
        time = day + timedelta(hours=chance.choice(HOURS), minutes=chance.randrange(60))
        text = " ".join(chance.choices(words, k=chance.randrange(10, 120)))
        yield {"source": "chat", "id": f"{day}/{number}", "time": time.isoformat(), "from": "Ann", "text": text}


def sizes(roost, folder):
    command = ["git", "--git-dir", repository_of(roost), "ls-tree", "-r", "--long", "main", folder]
    return [int(line.split()[3]) for line in subprocess.check_output(command, text=True).splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize("history", ["forever", "1y"])
def test_ten_years_of_daily_use_leave_a_timeline_of_bounded_size(quick, history):
    quick.run("memory", "set", "--time-zone", "Europe/Paris", "--keep-comms", "90d", "--keep-history", history)
    chance = random.Random(5)
    words = ["".join(chance.choices("etaoinshrdlucm", k=chance.randrange(2, 10))) for _ in range(3000)]
    repository = []
    for week in range(4, 521, 4):
        now = START + timedelta(weeks=week)
        days = [now - timedelta(days=back) for back in range(28, 0, -1)]
        quick.api("POST", "/memory/messages", {"messages": [m for d in days for m in messages_of(d, chance, words)]})
        quick.api("POST", "/memory/condense", {"now": now.isoformat()})
        if week % 52 == 0:
            assert all(len(sizes(quick, f"timeline/{level}")) <= most for level, most in MOST_FILES.items())
            timeline = sizes(quick, "timeline")
            assert sum(timeline) < MOST_BYTES
            repository.append(status(quick)["size"])
            print(f"year {week // 52}: {len(timeline)} files, {sum(timeline)} bytes; repository {repository[-1]} bytes")

    assert "Ann" in read(quick, "timeline/monthly/2015-01.md")
    if history != "forever":
        assert 5 <= status(quick)["epoch"] <= 20
        assert max(repository[5:]) < 2 * max(repository[:3])
    assert quick.api("GET", "/memory/lint")["items"] == []
