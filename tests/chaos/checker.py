"""Compares what the clients were told with what the server has. Each check yields its findings."""

import collections
import io
import itertools
import os
import re
import shutil
import tarfile
from pathlib import Path

from chaos.clients import Task
from chaos.line import Line
from harness import output_of, proc_text, wait_for

# All that a home with no session may hold.
LASTING = re.compile(
    r"roost\.db(-wal|-shm)?|secret\.key|authority\.pem|token|server\.(lock|log)|machines/ballast|memory/u_\w+/.*"
)


def differences(what, found, due, allowed):
    """`found` must have all of `due`, nothing but `allowed`, each once, in ascending order."""
    counts = collections.Counter(found)
    for problem, numbers in [
        ("lost", sorted(set(due) - set(found))),
        ("doubled", [number for number, count in counts.items() if count > 1]),
        ("invented", sorted(set(found) - set(allowed))),
        ("reordered", [later for earlier, later in itertools.pairwise(found) if later < earlier]),
    ]:
        if numbers:
            yield f"{problem}: {what} {numbers[:10]}"


class Checker:
    def __init__(self, world, clients, faults):
        self.faults = faults
        self.world, self.roost, self.clients = world, world.roost, clients
        self.line = Line(world)
        self.turns = collections.Counter()
        self.failures = collections.Counter()
        self.notes = list(clients.notes)
        self.resolutions = collections.Counter()

    def check_work(self):
        # First, while no machine has been woken to push anything again.
        yield from self.check_notes("the vault")
        for talk in self.clients.talks:
            events = self.line.all_of(f"/sessions/{talk.id}/events")
            yield from self.check_log(talk, events)
            yield from self.check_ends(talk, events)
            completed = self.completed(events)
            yield from self.check_effects(talk, events, [Task(talk.name, number) for number in completed])
            self.resolutions.update(event["approval"] for event in events if event["type"] == "approval.resolved")
        listed = {session["id"] for session in self.line.all_of("/sessions")}
        if strays := listed - {talk.id for talk in self.clients.talks}:
            yield f"doubled: sessions that were removed, or made twice: {sorted(strays)}"
        yield from self.check_approvals()
        for talk in self.clients.talks:
            synced = self.roost.attempt("machine", "exec", talk.id, "--", "memory", "sync")
            if synced.returncode != 0 or synced.stderr:
                yield f"stuck: /memory of {talk.name}: {synced.stderr.decode()[:500]}"
        yield from self.check_notes("the vault, after a sync")

    def completed(self, events):
        ends = [event for event in events if event["type"] == "turn.finished"]
        self.turns.update(event["status"] for event in ends)
        self.failures.update(str(event["error"] or event["exit_code"]) for event in ends if event["status"] == "failed")
        return [event["turn"] for event in ends if event["status"] == "completed"]

    def check_log(self, talk, events):
        whole = range(1, len(events) + 1)
        yield from differences(f"events of {talk.name}", [event["seq"] for event in events], whole, whole)
        if talk.seen != events[: len(talk.seen)]:
            yield f"changed: the stream of {talk.name} differs from its log"
        messages = [event for event in events if event["type"] == "message" and event["role"] == "user"]
        numbers = [int(event["key"].rpartition("-")[2]) for event in messages]
        yield from differences(f"messages of {talk.name}", numbers, talk.receipts, talk.receipts)
        for number, event in zip(numbers, messages, strict=True):
            stored = ({"seq": event["seq"], "turn": event["turn"]}, event["turn"], event["text"])
            if stored != (talk.receipts.get(number), number, Task(talk.name, number).text):
                yield f"changed: message {number} of {talk.name} is not as its receipt said"
        ends = [event["turn"] for event in events if event["type"] == "turn.finished"]
        yield from differences(f"ends of turns of {talk.name}", ends, talk.receipts, talk.receipts)

    def check_ends(self, talk, events):
        """Only what ends a machine may end a turn: a killed VMM, a full disk, or a crash in mid-pause or mid-wake."""
        statuses = [event["status"] for event in events if event["type"] == "turn.finished"]
        stops = [event["reason"] for event in events if event.get("state") == "stopped"]
        excused = self.faults.excuses(talk.machine)
        excused += sum(bool(re.search("middle of|no seal", reason)) for reason in stops)
        if (broken := len(statuses) - statuses.count("completed")) > excused:
            yield f"lost: {broken} turns of {talk.name}, where faults account for {excused}"
        if statuses[-1:] != ["completed"]:
            yield f"lost: the turn of {talk.name} that came after the last fault"

    def check_effects(self, talk, events, completed):
        """A turn that did not complete may have done any part of its work, but none of it twice."""
        packed = self.roost.attempt("machine", "exec", talk.id, "--", "sh", "-c", "touch ledger && tar -c .")
        if packed.returncode != 0:
            yield f"lost: the disk of {talk.name}: {packed.stderr.decode()}"
            return
        with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as tar:
            files = {Path(one.name).name: tar.extractfile(one).read().decode() for one in tar if one.isfile()}
        ledger = [int(number) for number in re.findall(r"\d+", files["ledger"])]
        yield from differences(f"runs in {talk.name}", ledger, [task.number for task in completed], talk.receipts)
        for task in completed:
            if files.get(f"file-{task.number}") != task.file:
                yield f"lost: file {task.number} of {talk.name}"
            if output_of([event for event in events if event["turn"] == task.number]).decode() != task.output:
                yield f"changed: the output of turn {task.number} of {talk.name}"
        self.notes += [task.note for task in completed if task.note]

    def check_approvals(self):
        approvals = {one["id"]: one for one in self.line.all_of("/approvals?status=all")}
        for approval, status in self.clients.answers.items():
            if approvals.get(approval, {}).get("status") != status or not self.resolutions[approval]:
                yield f"lost: the answer to {approval}"
        yield from (f"doubled: the answer to {approval}" for approval, count in self.resolutions.items() if count > 1)
        approved = {one["subject"] for one in approvals.values() if one["status"] == "approved"}
        for host, count in collections.Counter(self.world.hosts_reached()).items():
            if count > (f"{host}:80" in approved):
                yield f"escaped: {host} was reached {count} times"

    def check_notes(self, where):
        bodies = {path: self.line.insist("GET", f"/memory/files?path={path}").body for path in self.notes}
        lost = [path for path, body in bodies.items() if body != f"{path}\n".encode()]
        yield from (f"lost: {path}, from {where}: {bodies[path][:100]}" for path in lost[:10])
        if lost[10:]:
            yield f"lost: {len(lost) - 10} more notes, from {where}"

    def restart_without_vaults(self):
        # An orderly end would write it all anew.
        self.roost.kill()
        for vault in self.roost.home.glob("memory/*/vault.git"):
            shutil.rmtree(vault)
        self.roost.up()

    def check_store(self):
        """With the host's copy of the vault gone, all of it must come back from S3."""
        wait_for(lambda: self.roost.api("GET", "/memory")["unsaved_commits"] == 0, "the store to have all")
        self.restart_without_vaults()
        yield from self.check_notes("S3")
        if not self.roost.json("audit", "verify")["intact"]:
            yield "changed: the audit log"

    def check_leaks(self):
        """Once every session is removed and the server is down."""
        marks = {*self.roost.machines, str(self.roost.home)}
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            about = proc_text(pid, "cmdline") and "".join(
                proc_text(pid, part) for part in ("cmdline", "cgroup", "environ")
            )
            if any(mark in about for mark in marks):
                yield f"leaked: process {pid}, {proc_text(pid, 'comm').strip()}"
        for _, names, _ in os.walk("/sys/fs/cgroup"):
            yield from (f"leaked: cgroup {name}" for name in names if any(mark in name for mark in marks))
        for mount in Path("/proc/self/mounts").read_text().splitlines():
            if str(self.roost.home) in mount:
                yield f"leaked: mount {mount.split()[1]}"
        for file in Path("/sys/block").glob("loop*/loop/backing_file"):
            if self.roost.is_mine(file):
                yield f"leaked: loop device {file.parts[3]}"
        for path in sorted(self.roost.home.rglob("*")):
            name = str(path.relative_to(self.roost.home))
            if (not path.is_dir() or path.parent.name == "machines") and not LASTING.fullmatch(name):
                yield f"leaked: file {name}"
