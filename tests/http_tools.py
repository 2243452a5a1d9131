"""An MCP server over streamable HTTP on loopback, made with the official SDK."""

import socket
import threading

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.message import ServerMessageMetadata
from mcp.types import EmptyResult, PingRequest

from harness import wait_for

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(32)


class HttpTools:
    def __init__(self, certificate, **options):
        self.notes = []
        self.may_finish = threading.Event()
        self.tools = MCPServer("notes", log_level="ERROR")
        for tool in (self.note, self.slow, self.whoami, self.ping, self.picture):
            self.tools.add_tool(tool)

        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        hosts = TransportSecuritySettings(allowed_hosts=["api.test"])
        app = self.tools.streamable_http_app(transport_security=hosts, **options)
        config = uvicorn.Config(app, ssl_certfile=certificate.chain, log_level="error", timeout_graceful_shutdown=1)
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()
        wait_for(lambda: self.server.started, "the MCP server")

    def close(self):
        self.may_finish.set()
        self.server.should_exit = True
        self.thread.join()

    def note(self, text: str) -> str:
        """Keeps a note."""
        self.notes.append(text)
        return f"kept {text}"

    def slow(self) -> str:
        self.notes.append("slow")
        self.may_finish.wait(300)
        return "at last"

    def whoami(self, context: Context) -> str:
        self.notes.append(context.request_context.request.headers["Authorization"])
        return self.notes[-1]

    async def ping(self, context: Context) -> str:
        on_this_stream = ServerMessageMetadata(related_request_id=context.request_context.request_id)
        await context.session.send_request(PingRequest(), EmptyResult, metadata=on_this_stream)
        return "answered"

    def picture(self) -> Image:
        return Image(data=PICTURE, format="png")
