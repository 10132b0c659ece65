"""Starts `bt watch` and `bt view`, and reads what they show."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from typing import Any

import pyte
from bt_executor.msg import TreeEvents, TreeState, TreeStatus, TreeStructure

from support.domain import Domain
from support.waiting import TIMEOUT, wait_until

TOPICS = {"tree": TreeStructure, "state": TreeState, "events": TreeEvents, "status": TreeStatus}


def start_viewer(domain: Domain, *arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
    """Starts `bt` until the domain closes. Its standard output is a pipe unless `streams` says otherwise."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **streams}
    env = {**domain.env, "TERM": "xterm-256color"}
    process = subprocess.Popen(["bt", *arguments], env=env, start_new_session=True, bufsize=0, **streams)

    def stop() -> None:
        process.terminate()
        for pipe in filter(None, [process.stdout, process.stderr]):
            pipe.close()
        try:
            process.wait(TIMEOUT)
        finally:
            process.kill()

    domain.cleanup.callback(stop)
    return process


def read_until(process: subprocess.Popen[bytes], text: str) -> list[str]:
    """The lines of standard output up to the first that holds `text`."""
    assert process.stdout
    lines: list[str] = []
    deadline = time.monotonic() + TIMEOUT
    while not lines or text not in lines[-1]:
        is_ready = select.select([process.stdout], [], [], max(0.0, deadline - time.monotonic()))[0]
        line = process.stdout.readline() if is_ready else b""
        assert line, f"no line with {text!r} in {lines}"
        lines.append(line.decode().rstrip("\n"))
    return lines


class View:
    """A running `bt view`."""

    ARGUMENTS = ("--port", "0", "--groot2", "0")

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.url, groot2 = read_until(process, "Groot2")[-2:]
        self.groot2_endpoint = groot2.split()[-1]
        self.groot2_port = int(groot2.rpartition(":")[2])


class Terminal:
    """A terminal of 100 columns and 24 rows, for `bt watch` to draw on."""

    def __init__(self) -> None:
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
        self.screen = pyte.Screen(100, 24)
        self.received = b""
        self._open = [self.master, self.slave]
        self._stream = pyte.ByteStream(self.screen)

    def read(self) -> str:
        """What is on the screen now."""
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 65536)
            self.received += data
            self._stream.feed(data)
        return "\n".join(self.screen.display)

    def wait_for(self, text: str) -> None:
        wait_until(lambda: text in self.read(), self.read)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def close(self) -> None:
        while self._open:
            os.close(self._open.pop())
