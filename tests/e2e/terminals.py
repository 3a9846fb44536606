"""An interactive shell on a pseudo-terminal."""

import os
import pty
import select

from cluster import PATIENCE, Job


class Terminal:
    def __init__(self):
        self.fd, other = pty.openpty()
        self.shell = Job("setsid", "--ctty", "bash", "--norc", "--noediting", "-ib", stdin=other, stdout=other,
                         stderr=other, env={"PS1": "PROMPT>", "HISTFILE": ""})
        os.close(other)
        self.screen = ""
        self.expect("PROMPT>").type("stty -echo\n").expect("PROMPT>")

    def type(self, keys):
        os.write(self.fd, keys.encode())
        return self

    def expect(self, text):
        """Consumes the screen up to and including the text."""
        while text not in self.screen:
            assert select.select([self.fd], [], [], PATIENCE)[0], f"no {text!r} in {self.screen!r}"
            self.screen += os.read(self.fd, 4096).decode()
        self.before, self.screen = self.screen.split(text, 1)
        return self

    def status(self, expected):
        self.expect("PROMPT>").type("echo status=$?.\n").expect(f"status={expected}.").expect("PROMPT>")
