"""Runs a command on a pseudo-terminal, and shows its output in the terminal emulator pyte."""

import fcntl
import os
import pty
import select
import struct
import termios

import pyte

from cluster import PATIENCE, Job


class Screen:
    def __init__(self, *argv, rows=24, columns=80, env=None, **how):
        env = {"MUSTER_V": None, **(env or {})}  # the tests count rows, and a timeline would add some
        self.fd, other = pty.openpty()
        fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.job = Job(*argv, env=env, **{"stdout": other, "stderr": other, **how})
        os.close(other)
        self.emulator = pyte.HistoryScreen(columns, rows, history=10000)
        self.stream = pyte.ByteStream(self.emulator)

    @property
    def lines(self):
        """All that the terminal shows, with the lines that have scrolled off its top."""
        gone = ["".join(row[x].data for x in range(self.emulator.columns)) for row in self.emulator.history.top]
        text = "".join(line.rstrip() + "\n" for line in gone + self.emulator.display)
        return text.rstrip().splitlines()

    def read(self):
        """False once the command has closed the terminal."""
        assert select.select([self.fd], [], [], PATIENCE)[0], "\n".join(self.lines)
        try:
            self.stream.feed(os.read(self.fd, 65536))
        except OSError:
            return False
        return True

    def until(self, condition):
        while not condition(self.lines):
            assert self.read(), "\n".join(self.lines)
        return self

    def finish(self, status=0):
        while self.read():
            pass
        os.close(self.fd)
        assert self.job.finish().status == status, "\n".join(self.lines)
        return self.lines
