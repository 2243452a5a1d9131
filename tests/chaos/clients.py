"""The people who use the server meanwhile. Each keeps what it was told, for the checker."""

import contextlib
import itertools
import json
import random
import threading
import time
import traceback

from chaos.line import BROKEN, Line

RAM_MIB = 256
SESSION = {"agent": "shell", "machine": {"ram": RAM_MIB << 20, "cpus": 1, "disk": 256 << 20}}


def numbers(first, count):
    return "".join(f"{number}\n" for number in range(first, first + count))


class Task:
    """Message `number` of a session, and all that must come of it."""

    def __init__(self, name, number):
        self.number = number
        self.file = numbers(number, 500)
        # Some outputs are too large for a row.
        lines = 20_000 if number % 7 == 0 else 3
        self.output = numbers(number, lines)
        self.note = f"knowledge/{name}/{number}.md" if number % 3 == 0 else None
        steps = [f"echo {number} >> ledger", f"seq {number} {number + 499} > file-{number}"]
        if self.note:
            steps += [f"mkdir -p /memory/knowledge/{name}", f"echo {self.note} > /memory/{self.note}"]
        if number % 4 == 0:
            host = f"{'yes' if number % 8 else 'no'}-{number}-{name}.test"
            steps.append(f"curl -m 20 http://{host}/ > /dev/null 2>&1 || true")
        self.text = "\n".join(["set -e", *steps, f"seq {number} {number + lines - 1}"])


class Talk:
    """One session: a writer who keeps up to three messages ahead, and a reader of its stream."""

    def __init__(self, line, name):
        self.line, self.name = line, name
        made = line.api("POST", "/sessions", SESSION, key=name)
        self.id, self.machine = made["id"], made["machine"]
        self.receipts = {}
        self.seen = []
        self.finished = 0

    def write(self, stop, chance):
        for number in itertools.count(1):
            while number - self.finished > 3 and not stop.is_set():
                time.sleep(0.05)
            # Now and then long enough for the machine to pause, or to stop.
            is_last = stop.wait(chance.choices([0, 3, 15], [20, 4, 1])[0])
            body = {"text": Task(self.name, number).text}
            self.receipts[number] = self.line.api(
                "POST", f"/sessions/{self.id}/messages", body, f"{self.name}-{number}"
            )
            if is_last:
                return

    def read(self, stop):
        while not stop.is_set():
            headers = {"Accept": "text/event-stream", "Last-Event-ID": str(self.seen[-1]["seq"] if self.seen else 0)}
            with contextlib.suppress(*BROKEN), self.line.open("GET", f"/sessions/{self.id}/events", None, headers) as r:
                for text in r:
                    if text.startswith(b"data:") and text.endswith(b"\n"):
                        self.seen.append(json.loads(text[5:]))
                        self.finished += self.seen[-1]["type"] == "turn.finished"
            time.sleep(0.1)

    def is_settled(self):
        return self.finished >= len(self.receipts)


class Clients:
    def __init__(self, world, sessions, seed):
        self.line = Line(world)
        self.talks = [Talk(self.line, f"s{number}") for number in range(sessions)]
        self.notes, self.answers, self.removed, self.failures = [], {}, [], []
        self.stop_writing, self.stop_reading = threading.Event(), threading.Event()
        self.writers = [self.begin(self.write_notes), self.begin(self.visit)]
        self.readers = [self.begin(self.answer)]
        for talk in self.talks:
            self.writers.append(self.begin(talk.write, self.stop_writing, random.Random(f"{seed} {talk.name}")))
            self.readers.append(self.begin(talk.read, self.stop_reading))

    def begin(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except Exception:
                self.failures.append(traceback.format_exc())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def write_notes(self):
        while not self.stop_writing.wait(1):
            path = f"knowledge/by-api/{len(self.notes)}.md"
            self.line.api("PUT", f"/memory/files?path={path}", f"{path}\n".encode())
            self.notes.append(path)

    def visit(self):
        """Makes sessions and removes them, often in mid-turn, so that those steps are cut short too."""
        while not self.stop_writing.wait(2):
            session = self.line.api("POST", "/sessions", SESSION, key=f"visit-{len(self.removed)}")["id"]
            self.line.api("POST", f"/sessions/{session}/messages", {"text": "seq 50000"}, key=session)
            self.stop_writing.wait(len(self.removed) % 4)
            reply = self.line.insist("DELETE", f"/sessions/{session}")
            assert reply.status in (200, 404), reply.body
            self.removed.append(session)

    def answer(self):
        while not self.stop_reading.wait(0.3):
            for approval in self.line.all_of("/approvals"):
                verb, status = ("approve", "approved") if approval["subject"][:3] == "yes" else ("deny", "denied")
                reply = self.line.insist("POST", f"/approvals/{approval['id']}/{verb}", {})
                assert reply.status in (200, 409), reply.body
                if reply.status == 200:
                    assert approval["id"] not in self.answers, f"{approval['id']} took two answers"
                    self.answers[approval["id"]] = status

    def are_settled(self):
        return not any(writer.is_alive() for writer in self.writers) and all(talk.is_settled() for talk in self.talks)

    def close(self):
        self.stop_writing.set()
        self.stop_reading.set()
        self.line.is_abandoned = True
        for thread in self.writers + self.readers:
            while thread.is_alive():
                self.line.drop()
                thread.join(0.1)
