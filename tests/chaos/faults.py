"""What goes wrong. An outage lasts through the next few faults, so they overlap."""

import collections
import contextlib
import os
import random
import signal
import time

from harness import main_process_of, proc_text

# With how often each comes.
KINDS = {"server killed": 3, "VMM killed": 3, "S3 killed": 1, "clients dropped": 2, "disk filled": 1}


def plan(seed, count, gap, weights=KINDS):
    """The seed decides this, and the clients' pauses. What each fault finds the server doing is up to the clock."""
    chance = random.Random(seed)
    kinds = [*weights, *chance.choices([*weights], weights.values(), k=count)][:count]
    chance.shuffle(kinds)
    return [(kind, chance.expovariate(1 / gap), chance.randint(1, 3), chance.random()) for kind in kinds]


class Faults:
    KINDS = KINDS

    def __init__(self, world, line):
        self.world, self.roost, self.line = world, world.roost, line
        self.done = collections.Counter()
        self.outages = {}
        self.kills = collections.Counter()
        self.deaths = 0

    def run(self, planned, progress):
        """A fault that finds nothing to break waits until it does, so each one counts."""
        for kind, gap, lasting, pick in planned:
            while True:
                time.sleep(gap)
                self.mend()
                if self.strike(kind, lasting, pick):
                    break
                gap = max(gap, 0.2)
            self.done[kind] += 1
            progress(self.done.total())
        while self.outages:
            self.mend()

    def strike(self, kind, lasting, pick):
        world = self.world
        if kind in self.outages:
            return False
        match kind:
            case "server killed":
                self.roost.kill()
                self.outages[kind] = [1, self.start_server]
            case "S3 killed":
                world.minio.close()
                self.outages[kind] = [lasting * 2, world.minio.start]
            case "disk filled":
                world.fill_disk()
                self.outages[kind] = [lasting, world.free_disk]
            case "clients dropped":
                self.line.drop(requests=lasting)
            case "VMM killed":
                return self.kill_machine(pick)
        return True

    def living_machines(self):
        for folder in sorted((self.roost.home / "machines").glob("m_*")):
            self.roost.machines.add(folder.name)
            with contextlib.suppress(StopIteration, IndexError):
                yield folder.name, main_process_of(folder.name)

    def excuses(self, machine):
        """How many of its turns the faults may have ended."""
        return self.kills[machine] + self.done["disk filled"]

    def kill_machine(self, pick):
        alive = list(self.living_machines())
        with contextlib.suppress(IndexError, ProcessLookupError):
            machine, pid = alive[int(pick * len(alive))]
            os.kill(pid, signal.SIGKILL)
            self.kills[machine] += 1
            return True
        return False

    def start_server(self):
        try:
            self.roost.up()
        except AssertionError:
            if "disk filled" not in self.outages:
                raise
            self.outages["server killed"] = [1, self.start_server]

    def notice_death(self):
        if "server killed" not in self.outages and not proc_text(self.roost.pid, "cmdline"):
            self.deaths += 1
            self.outages["server killed"] = [1, self.start_server]

    def mend(self):
        self.notice_death()
        for kind, outage in list(self.outages.items()):
            outage[0] -= 1
            if outage[0] == 0:
                del self.outages[kind]
                outage[1]()
