"""Uses a machine's desktop, and reads its screenshots."""

import shlex
import struct
import zlib

from harness import Roost, wait_for


def rows_of(png: bytes, count: int) -> list[bytes]:
    """The top rows of a PNG of 8 bits a colour, each as red, green and blue."""
    width, _, depth, kind = struct.unpack(">IIBB", png[16:26])
    assert (png[:8], depth) == (b"\x89PNG\r\n\x1a\n", 8)
    packed, at = b"", 8
    while at < len(png):
        size, name = struct.unpack(">I4s", png[at : at + 8])
        packed += png[at + 8 : at + 8 + size] if name == b"IDAT" else b""
        at += size + 12
    data, step = zlib.decompress(packed), {2: 3, 6: 4}[kind]
    rows, above = [], bytearray(step * (width + 1))
    for start in range(0, count * (step * width + 1), step * width + 1):
        method, row = data[start], bytearray(step) + data[start + 1 : start + 1 + step * width]
        for at in range(step, len(row) if method else 0):
            left, up, corner = row[at - step], above[at], above[at - step]
            guess = (left, up, (left + up) // 2, left)[method - 1]
            if method == 4 and up != corner:
                guess = min((left, up, corner), key=lambda one, aim=left + up - corner: abs(aim - one))
            row[at] = (row[at] + guess) % 256
        above, plain = row, row[step:]
        if step == 4:
            del plain[3::4]
        rows.append(bytes(plain))
    return rows


def copies_of_first_line(png: bytes) -> int:
    """How often the first line of text in a terminal that fills the screen is there, pixel for pixel."""
    rows = rows_of(png, 60)
    has_ink = [row != row[:3] * (len(row) // 3) for row in rows]
    if True not in has_ink or False not in has_ink[has_ink.index(True) :]:
        return 0
    top = has_ink.index(True)
    line = rows[top : has_ink.index(False, top)]
    return sum(rows[at : at + len(line)] == line for at in range(len(rows))) if len(line) > 8 else 0


class Screen:
    def __init__(self, roost: Roost, machine: str) -> None:
        self.roost, self.machine = roost, machine
        self.path = f"/machines/{machine}/desktop"

    def do(self, verb: str, *arguments: str | int) -> str:
        return self.roost.run("desktop", verb, self.machine, *map(str, arguments))

    def sh(self, script: str) -> str:
        return self.roost.sh(self.machine, script)

    def shot(self) -> bytes:
        reply = self.roost.request("GET", self.path + "/screenshot")
        assert (reply.status, reply.headers["Content-Type"]) == (200, "image/png"), reply.body
        return reply.body

    def colour_at(self, x: int, y: int) -> str:
        return rows_of(self.shot(), y + 1)[y][3 * x : 3 * x + 3].hex()

    def await_window(self, title: str) -> None:
        """Until it has the focus."""
        wait_for(lambda: title in self.sh("xdotool getactivewindow getwindowname || true"), f"a window {title}")

    def open_terminal(self, line: str) -> None:
        """It fills the screen, shows `line`, and keeps the lines that are typed in /workspace/typed."""
        self.do("move", 1000, 700)
        program = shlex.join(["sh", "-c", r'printf "\033[?25l%s\n\n" "$0"; cat >typed', line])
        flags = "--fullscreen --hide-menubar --hide-scrollbar --title Notes"
        self.sh(f": >typed; xfce4-terminal {flags} -x {program} >/dev/null 2>&1 &")
        self.await_window("Notes")
        self.await_copies(1)

    def await_copies(self, count: int) -> None:
        wait_for(lambda: copies_of_first_line(self.shot()) == count, f"the screen to show its line {count} times")

    def await_typed(self, text: str) -> None:
        wait_for(lambda: self.sh("cat typed").count("\n") >= text.count("\n"), "the lines that were typed")
        assert self.sh("cat typed") == text
