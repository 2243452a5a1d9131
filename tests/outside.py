"""The world beyond the gateway, on loopback: web servers with TLS, raw TCP, Git and DNS."""

import base64
import contextlib
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

NAMES = ["api.test", "other.test", "git.test", "auth.test", "a.wild.test", "private.test"]
NAMES += ["github.com", "api.github.com"]  # Rules lead these to loopback too.


@dataclass
class Certificate:
    authority: Path
    chain: Path

    @staticmethod
    def make(folder: Path) -> "Certificate":
        """For all of NAMES, from an authority of its own."""
        new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        names = ",".join(f"DNS:{name}" for name in NAMES)
        script = f"""
            {new} -subj /CN=outside -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.pem
            {new} -subj /CN=server -CA ca.pem -CAkey ca.key -keyout chain.pem -out server.pem \
                -addext basicConstraints=CA:FALSE -addext subjectAltName={names},IP:127.0.0.1
            cat server.pem >> chain.pem"""
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
        return Certificate(folder / "ca.pem", folder / "chain.pem")

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.chain)
        return context


class TcpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 2048

    def __init__(
        self,
        serve: Callable[[socket.socket], object],
        tls: ssl.SSLContext | None = None,
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        super().__init__((host, port), socketserver.BaseRequestHandler)
        self.serve, self.tls = serve, tls
        self.connections = 0
        self.port = self.server_address[1]
        self.address = f"{host}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.connections += 1
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, True) if self.tls else request as connection:
            self.serve(connection)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "WebServer"
    body = b""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.answer

    def answer(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers:
            line = self.rfile.readline()
            if not line:
                raise ConnectionResetError
            self.body += self.rfile.read(size := int(line, 16))
            self.rfile.readline()
            if size == 0:
                break
        self.server.seen.append(Seen(self.command, self.path, self.headers, self.body))
        self.server.handler(self)

    def reply(self, body: str | bytes = b"", status: int = 200, headers: dict[str, str] | None = None) -> None:
        data = body.encode() if isinstance(body, str) else body
        self.begin(status, (headers or {}) | {"Content-Length": str(len(data))})
        if self.command != "HEAD":
            self.wfile.write(data)

    def stream(self, pieces: Iterable[bytes], headers: dict[str, str] | None = None) -> None:
        self.begin(200, (headers or {}) | {"Transfer-Encoding": "chunked"})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class WebServer(TcpServer):
    def __init__(
        self,
        handler: Callable[[Request], object],
        tls: ssl.SSLContext | None = None,
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        self.handler = handler
        self.seen: list[Seen] = []
        super().__init__(lambda connection: Request(connection, (host, 0), self), tls, host, port)


def say_hello(request: Request) -> None:
    request.reply("hello")


def echo(connection: socket.socket) -> None:
    while data := connection.recv(1 << 16):
        connection.sendall(data)


class GitHost:
    """Bare repositories behind `git http-backend`, for whoever has the token."""

    def __init__(self, folder: Path, token: str) -> None:
        self.folder, self.token = folder, token
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}

    def git(self, name: str, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
        return subprocess.check_output(command, cwd=self.folder / name, env=self.env, text=True).strip()

    def create(self, name: str) -> None:
        """With a README on main."""
        work = f"{name}.work"
        (self.folder / work).mkdir(parents=True)
        (self.folder / work / "README").write_text("read me\n")
        self.git(work, "init", "--quiet", "--initial-branch=main")
        self.git(work, "add", ".")
        self.git(work, "commit", "--quiet", "--message=First")
        self.git(".", "clone", "--quiet", "--bare", work, name)

    def refs(self, name: str) -> dict[str, str]:
        return dict(
            line.split() for line in self.git(name, "for-each-ref", "--format=%(refname) %(subject)").split("\n")
        )

    def __call__(self, request: Request) -> None:
        given = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if given.partition(":")[2] != self.token:
            return request.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = request.path.partition("?")
        env = self.env | {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "test",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], env=env, input=request.body, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        request.reply(body, int(headers.pop("Status", "200")[:3]), headers)


class NameServer(socketserver.UDPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.addresses: dict[str, str] = {}
        self.asked: list[str] = []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        query, labels, at = request[0], [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode())
            at += size + 1
        self.asked.append(name := ".".join(labels).lower())
        answer = b""
        if name in self.addresses and query[at + 1 : at + 3] == b"\0\1":
            answer = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(self.addresses[name])
        flags = 0x8180 if name in self.addresses else 0x8183
        header = query[:2] + struct.pack("!5H", flags, 1, bool(answer), 0, 0)
        self.socket.sendto(header + query[12 : at + 5] + answer, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
