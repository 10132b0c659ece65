"""Publishes an executor's topics for viewers, with no executor running."""

import subprocess
import threading
from typing import Any

from bt_executor.msg import BlackboardEntry, Entry, NodeEvent, NodeNote, TreeNode
from builtin_interfaces.msg import Time

from support.domain import LATCHED, Domain
from support.viewer_script import Fields, Script
from support.viewers import TOPICS, View, start_viewer
from support.waiting import wait_until

EXECUTOR = "/bt_executor"


class Topics:
    """The executor's four publishers."""

    def __init__(self, domain: Domain, latched: bool = True) -> None:
        self.domain = domain
        self.publishers = {
            topic: domain.node.create_publisher(
                kind, f"{EXECUTOR}/{topic}", LATCHED if latched and topic != "events" else 1000
            )
            for topic, kind in TOPICS.items()
        }

    def publish(self, topic: str, fields: Fields) -> None:
        self.publishers[topic].publish(TOPICS[topic](**{key: to_ros(key, value) for key, value in fields.items()}))

    def listeners(self) -> int:
        return min(int(publisher.get_subscription_count()) for publisher in self.publishers.values())


def to_ros(key: str, value: Any) -> Any:
    """The value of a field, with its dictionaries made into messages."""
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

    def start(self, command: str, *arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
        """Starts `bt COMMAND`, and waits until it has subscribed."""
        process = start_viewer(self.topics.domain, command, "--node", EXECUTOR, *arguments, **streams)
        wait_until(self.topics.listeners, lambda: f"bt {command} did not subscribe")
        return process

    def view(self) -> View:
        return View(self.start("view", *View.ARGUMENTS))

    def close(self) -> None:
        self._closing.set()
        self._heartbeat.join()
