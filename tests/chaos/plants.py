"""Real damage, done behind the clients' backs, to show that the checker finds it."""

import contextlib
import sqlite3
import subprocess

from harness import Process


def in_a_machine(script):
    return lambda world, clients: world.roost.sh(clients.talks[0].id, script)


def in_the_log(change, which):
    def plant(world, clients):
        with contextlib.closing(sqlite3.connect(world.roost.home / "roost.db", timeout=60)) as database, database:
            database.execute(f"{change} WHERE session_id = ? AND turn = 1 AND type = ?", [clients.talks[-1].id, which])

    return plant


def lose_a_note(world, clients):
    world.roost.api("DELETE", f"/memory/files?path={clients.notes[0]}")


def leave_a_process(world, clients):
    process = world.enter_context(Process(["sleep", "infinity"], env=world.roost.env))
    world.callback(process.kill)


def leave_a_mount(world, clients):
    (place := world.roost.home / "mount").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", place], check=True)


PLANTS = {
    "event": in_the_log("DELETE FROM events", "message"),
    "turn": in_the_log("UPDATE events SET fields = replace(fields, 'completed', 'interrupted')", "turn.finished"),
    "note": lose_a_note,
    "double": in_a_machine("printf '1\\n1\\n' >> ledger"),
    "order": in_a_machine("printf '2\\n1\\n' >> ledger"),
    "process": leave_a_process,
    "mount": leave_a_mount,
    "file": lambda world, clients: (world.roost.home / "stray").touch(),
}
