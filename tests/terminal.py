"""A terminal, for tests that type."""

import fcntl
import os
import re
import select
import struct
import termios

from harness import wait_for


class Terminal:
    def __init__(self, rows=24, columns=80):
        self.master, self.slave = os.openpty()
        self.screen = ""
        self.resize(rows, columns)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def as_controlling(self):
        """Options for Popen."""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        return streams | {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        def shows():
            while select.select([self.master], [], [], 0)[0]:
                self.screen += os.read(self.master, 65536).decode(errors="replace")
            return text in re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", self.screen)

        wait_for(shows, f"the terminal to show {text!r}")
