"""Starts viewers, and publishes an executor's topics for them with no executor running."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable
from typing import Any

import pyte
from viewer_script import Fields, Script

TIMEOUT = 30.0
EXECUTOR = "/bt_executor"


def wait_until(condition: Callable[[], Any], describe: Callable[[], str] = str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"timed out: {describe()}"
        time.sleep(0.02)


class Topics:
    """The executor's four publishers."""

    def __init__(self, ros: Any) -> None:
        from bt_executor.msg import TreeEvents, TreeState, TreeStatus, TreeStructure
        from rclpy.qos import DurabilityPolicy, QoSProfile

        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        types = {"status": TreeStatus, "tree": TreeStructure, "state": TreeState, "events": TreeEvents}
        self.env = ros.env
        self._node = ros.node
        self._publishers = {
            topic: ros.node.create_publisher(kind, f"{EXECUTOR}/{topic}", 100 if topic == "events" else latched)
            for topic, kind in types.items()
        }

    def publish(self, topic: str, fields: Fields) -> None:
        publisher = self._publishers[topic]
        publisher.publish(publisher.msg_type(**{key: to_ros(key, value) for key, value in fields.items()}))

    def listeners(self) -> int:
        return min(publisher.get_subscription_count() for publisher in self._publishers.values())

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)


def to_ros(key: str, value: Any) -> Any:
    """The value of a field, with its dictionaries made into messages."""
    from bt_executor.msg import BlackboardEntry, Entry, NodeEvent, NodeNote, TreeNode
    from builtin_interfaces.msg import Time

    if isinstance(value, list):
        return [to_ros(key, item) for item in value]
    if not isinstance(value, dict):
        return value
    types = {
        "stamp": Time,
        "nodes": TreeNode,
        "ports": Entry,
        "events": NodeEvent,
        "notes": NodeNote,
        "blackboard": BlackboardEntry,
    }
    return types[key](**{name: to_ros(name, field) for name, field in value.items()})


class Stage:
    """Publishes what a test gives it, and repeats the status as a live executor does."""

    def __init__(self, topics: Topics) -> None:
        self.topics = topics
        self._processes: list[subprocess.Popen] = []
        self._status: Fields | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._heartbeat = threading.Thread(target=self._repeat_status)
        self._heartbeat.start()

    def _repeat_status(self) -> None:
        while not self._closing.wait(0.5):
            with self._lock:
                if self._status:
                    self.topics.publish("status", self._status)

    def set_status(self, status: Fields | None) -> None:
        """Publishes this status from now on, or falls silent."""
        with self._lock:
            self._status = status
            if status:
                self.topics.publish("status", status)

    def begin(self, script: Script, message: str = "") -> None:
        self.topics.publish("tree", script.tree())
        self.send(script, message)

    def send(self, script: Script, message: str = "", **status: Any) -> None:
        """Publishes what has happened in the script since the last call."""
        self.topics.publish("events", script.events())
        self.topics.publish("state", script.state())
        self.set_status(script.status(message, **status))

    def start(self, command: str, *arguments: str, **streams: Any) -> subprocess.Popen:
        """Starts `bt COMMAND`, and waits until it has subscribed."""
        process = subprocess.Popen(
            ["bt", command, "--node", EXECUTOR, *arguments],
            env={**self.topics.env, "TERM": "xterm-256color"},
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "bufsize": 0, **streams},
        )
        self._processes.append(process)
        wait_until(lambda: self.topics.listeners() > 0, lambda: f"bt {command} did not subscribe")
        return process

    def view(self) -> "View":
        return View(self.start("view", "--port", "0", "--groot2", "0"))

    def close(self) -> None:
        self._closing.set()
        self._heartbeat.join()
        for process in self._processes:
            process.terminate()
            if process.stdout:
                process.stdout.close()
            try:
                process.wait(TIMEOUT)
            finally:
                process.kill()
        self.topics.close()


def read_until(process: subprocess.Popen, text: str) -> list[str]:
    """The lines of standard output up to the first that holds `text`."""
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

    def __init__(self, process: subprocess.Popen) -> None:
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
