"""A running server with one machine, and what a test puts beyond its gateway."""

import contextlib
import os

from outside import NameServer, TcpServer, WebServer, say_hello

SECRET = "sk-live/4f9a+Zq7=Xw2mPd8Lr6Tn"


class Online(contextlib.ExitStack):
    def __init__(self, roost, certificate):
        super().__init__()
        self.roost, self.certificate = roost, certificate
        self.dns = self.keep(NameServer())
        roost.env |= {"ROOST_DNS_SERVER": self.dns.address, "ROOST_EXTRA_CA": str(certificate.authority)}
        self.machine = None

    def up(self, *flags):
        self.roost.up(*flags)
        self.machine = self.roost.create()
        return self

    def keep(self, server):
        self.callback(server.close)
        return server

    def web(self, host=None, handler=say_hello, *rule, tls=True):
        """With a host, machines are allowed to reach it under that name."""
        return self.allow(host, self.keep(WebServer(handler, self.certificate.context() if tls else None)), *rule)

    def tcp(self, host, serve):
        return self.allow(host, self.keep(TcpServer(serve)))

    def allow(self, host, server, *rule):
        if host:
            self.roost.run("egress", "allow", host, "--to", server.address, *rule)
        return server

    def secret(self, *flags, name="TOKEN", host="api.test", value=SECRET):
        return self.roost.json("secret", "set", name, "--host", host, *flags, stdin=value.encode())

    def sh(self, script):
        return self.roost.run("machine", "exec", self.machine, "--", "bash", "-ec", script)

    def python(self, script):
        return self.roost.run("machine", "exec", self.machine, "--", "python3", "-", stdin=script.encode())

    def spawn(self, *argv, **options):
        return self.roost.spawn("machine", "exec", self.machine, "--", *argv, **options)

    def curl(self, arguments):
        """The status and the body."""
        body, _, status = self.sh(f"curl -sS -w '%{{http_code}}' {arguments} | sed '$s/...$/|&/'").rpartition("|")
        return int(status), body

    def log(self):
        return self.roost.json("egress", "log", "--limit", "1000")["items"]

    def requests(self):
        """The log without the records of connections, which a client that is slow to send its request leaves too."""
        return [record for record in self.log() if record["method"]]

    def assert_no_trace_of(self, *secrets):
        """In the machine's disk and RAM, the logs, the database, and all else in the home."""
        self.roost.run("machine", "pause", self.machine)
        files = [file for file in self.roost.home.rglob("*") if file.is_file()]
        assert {"disk", "server.log"} <= {file.name for file in files}
        for file in files:
            for extent in extents_of(file):
                for secret in secrets:
                    assert secret.encode() not in extent, f"{file} holds a secret"


def extents_of(path):
    """The parts of a sparse file that are not holes."""
    with path.open("rb", buffering=0) as file, contextlib.suppress(OSError):
        end = 0
        while True:
            start = file.seek(end, os.SEEK_DATA)
            end = file.seek(start, os.SEEK_HOLE)
            file.seek(start)
            yield file.read(end - start)
