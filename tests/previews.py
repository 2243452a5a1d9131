"""Starts preview_site.py in a machine, and visits a preview without a browser."""

import contextlib
import http.client
import json
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from websockets.sync.client import connect

from harness import Reply

SITE = Path(__file__).with_name("preview_site.py")


def start_site(roost, machine, *ports):
    starts = "".join(f"; setsid python3 site_.py {port} >/dev/null 2>&1" for port in ports or [8000])
    roost.sh(machine, "cat > site_.py" + starts, stdin=SITE.read_bytes())
    return machine


def requests_to(roost, machine):
    """Each is its port, method, target and headers."""
    return [json.loads(line) for line in roost.sh(machine, "touch requests; cat requests").splitlines()]


class Visitor:
    """Makes a preview and opens its link. Whatever the link's host is, it connects to loopback."""

    def __init__(self, roost, machine, *flags, port=8000):
        made = roost.json("preview", machine, str(port), *flags)
        self.id, self.link = made["id"], urlsplit(made["link"])
        self.origin = f"{self.link.scheme}://{self.link.netloc}"
        self.cookie = ""
        self.welcome = self.request(f"{self.link.path}?{self.link.query}")
        self.cookie = self.welcome.headers.get("Set-Cookie", "").split(";")[0]

    @contextlib.contextmanager
    def open(self, target, method="GET", body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.link.port, timeout=120)) as connection:
            headers = {"Host": self.link.netloc, "Cookie": self.cookie} | headers
            connection.request(method, target, body, {name.replace("_", "-"): text for name, text in headers.items()})
            yield connection.getresponse()

    def request(self, target="/", method="GET", body=None, **headers):
        with self.open(target, method, body, **headers) as response:
            return Reply(response.status, response.headers, response.read())

    def answered_with(self, text):
        """What arrives when the program answers with exactly that."""
        return self.request("/raw?" + urlencode({"bytes": text}))

    def socket(self, **options):
        url = f"ws://127.0.0.1:{self.link.port}/socket"
        return connect(url, additional_headers={"Cookie": self.cookie}, proxy=None, ping_interval=None, **options)
