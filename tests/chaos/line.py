"""A client's line to a server that comes and goes."""

import collections
import contextlib
import http.client
import json
import random
import socket
import threading
import time
from urllib.parse import urlsplit

from harness import Reply

BROKEN = (OSError, http.client.HTTPException)


class Line:
    def __init__(self, world):
        self.world, self.token = world, world.roost.token
        self.sockets = set()
        self.hang_ups = threading.Semaphore(0)
        self.refusals = collections.Counter()
        self.is_abandoned = False

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None):
        if self.is_abandoned:
            raise SystemExit
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}", "Accept": "application/json"} | (headers or {})
        with contextlib.closing(
            http.client.HTTPConnection(urlsplit(random.choice(self.world.urls())).netloc, timeout=120)
        ) as connection:
            connection.request(method, "/api/v1" + path, data, headers)
            own = connection.sock
            self.sockets.add(own)
            try:
                if method != "GET" and self.hang_ups.acquire(blocking=False):
                    raise ConnectionResetError
                yield connection.getresponse()
            finally:
                self.sockets.discard(own)

    def insist(self, method, path, body=None, key=None):
        """Sends it again and again, until the server gives an answer that trying again would not change."""
        while True:
            with (
                contextlib.suppress(*BROKEN),
                self.open(method, path, body, {"Idempotency-Key": key} if key else {}) as r,
            ):
                reply = Reply(r.status, r.headers, r.read())
                if reply.status < 500 and reply.status != 429:
                    return reply
                self.refusals[reply.status] += 1
            time.sleep(0.1)

    def api(self, method, path, body=None, key=None):
        reply = self.insist(method, path, body, key)
        assert reply.status < 300, f"{method} {path}: {reply.body.decode()}"
        return reply.json

    def all_of(self, path):
        items, joint = [], "&" if "?" in path else "?"
        page = self.api("GET", f"{path}{joint}limit=1000")
        while items.extend(page["items"]) or page["next"]:
            page = self.api("GET", f"{path}{joint}limit=1000&after={page['next']}")
        return items

    def drop(self, requests=0):
        """Cuts every connection, and hangs up on that many of the next requests once they are sent."""
        for _ in range(requests):
            self.hang_ups.release()
        for one in list(self.sockets):
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
