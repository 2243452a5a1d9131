"""A web server that the tests of previews run in a machine: `python3 preview_site.py PORT`."""

import base64
import hashlib
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


def wait_for_file(name):
    while not os.path.exists(name):
        time.sleep(0.02)


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        with open("requests", "a") as log:
            print(json.dumps([self.server.server_port, self.command, self.path, self.headers.items()]), file=log)
        path, _, query = self.path.partition("?")
        if self.headers["Upgrade"]:
            self.echo_frames()
        elif path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: one\n\n")
            wait_for_file("go")
            self.wfile.write(b"data: two\n\n")
            self.close_connection = True
        elif path == "/raw":
            self.wfile.write(dict(parse_qsl(query))["bytes"].encode())
            self.close_connection = True
        elif path == "/slow":
            wait_for_file("go")
            self.reply(b"at last")
        elif path == "/echo":
            self.reply(self.read_body())
        elif path.endswith(".js"):
            self.reply(b"self.secret = 'private';", "text/javascript")
        else:
            self.reply(f"<title>Site</title><h1>Port {self.server.server_port}</h1>".encode())

    do_POST = do_PUT = do_HEAD = do_GET

    def read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
            open("began", "w").close()
        self.rfile.readline()
        return body

    def reply(self, body, kind="text/html"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def echo_frames(self):
        """Short ones, after a greeting that comes in one piece with the handshake."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        head = b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n"
        self.wfile.write(head % accept + b"\x81\x05hello")
        while start := self.rfile.read(6):
            payload = bytes(byte ^ start[2 + at % 4] for at, byte in enumerate(self.rfile.read(start[1] & 127)))
            self.wfile.write(bytes([start[0], len(payload)]) + payload)
            if start[0] == 0x88:
                break
        self.close_connection = True


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Site)
    if os.fork() == 0:
        server.serve_forever()
