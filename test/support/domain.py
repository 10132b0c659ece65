"""A ROS domain of one's own on loopback, with a spinning rclpy node in it."""

import fcntl
import os
import random
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import rclpy
from rclpy.action import ActionClient, ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from support.waiting import wait_until

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def claim_domain_id(cleanup: ExitStack) -> int:
    """An ID that no other test on this machine is using. Those above 101 can clash with ephemeral ports."""
    for number in random.sample(range(20, 102), 82):
        lock = os.open(Path(tempfile.gettempdir()) / f"bt_executor_domain_{number}", os.O_RDONLY | os.O_CREAT, 0o644)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            continue
        cleanup.callback(os.close, lock)
        return number
    raise RuntimeError("every ROS domain is taken")


class Domain:
    """Closing it stops all that was registered with `cleanup`, newest first."""

    def __init__(self, folder: Path) -> None:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        self.folder = folder
        self.cleanup = ExitStack()
        number = claim_domain_id(self.cleanup)
        self.env = {**os.environ, "ROS_DOMAIN_ID": str(number), "ROS_LOG_DIR": str(folder / "log")}
        self.context = rclpy.Context()
        rclpy.init(context=self.context, domain_id=number, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("peer", context=self.context, start_parameter_services=False)
        self.spinner = SingleThreadedExecutor(context=self.context)
        self.spinner.add_node(self.node)
        self._errors: list[Exception] = []
        self._closing = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        self.cleanup.callback(self._stop)

    def _spin(self) -> None:
        while not self._closing:
            try:
                self.spinner.spin_once(0.1)
            except Exception as error:
                # rclpy reports an entity that another thread has just destroyed in this way.
                if "destruction was requested" not in str(error):
                    self._errors.append(error)

    def _stop(self) -> None:
        self._closing = True
        self.spinner.wake()
        self._thread.join()
        # A node does not destroy its actions, which would haunt the next user of this domain's ID.
        for waitable in list(self.node.waitables):
            if isinstance(waitable, ActionServer | ActionClient):
                waitable.destroy()
        self.node.destroy_node()
        self.spinner.shutdown()
        rclpy.shutdown(context=self.context)
        if self._errors:
            raise self._errors[0]

    def close(self) -> None:
        self.cleanup.close()

    def file(self, name: str, text: str) -> str:
        """Writes a file in the scratch folder, and gives its path."""
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def record(self, kind: Any, topic: str, qos: Any = 1000) -> list[Any]:
        """A list that fills with a topic's messages."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def stream(self, kind: Any, topic: str, message: Any, period: float = 0.05, qos: Any = 10) -> "Stream":
        return Stream(self, self.node.create_publisher(kind, topic, qos), message, period)

    def call(self, kind: Any, service: str, request: Any) -> Any:
        """Calls a service once, and gives its response."""
        client = self.node.create_client(kind, service)
        wait_until(client.service_is_ready, lambda: f"no service {service}")
        return self.result(client.call_async(request))

    def result(self, future: Any) -> Any:
        wait_until(future.done, lambda: "no response")
        return future.result()

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Runs `action` once, on the node's thread."""

        def fire() -> None:
            timer.cancel()
            self.node.destroy_timer(timer)
            action()

        timer = self.node.create_timer(seconds, fire, autostart=False)
        timer.reset()
        self.spinner.wake()

    async def sleep(self, seconds: float) -> None:
        """Lets a callback take time without holding up the others."""
        if seconds > 0:
            future = Future()
            self.after(seconds, lambda: (future.set_result(None), self.spinner.wake()))
            await future


class Stream:
    """Publishes `message` over and over, as a sensor does. With `None` it is silent."""

    def __init__(self, domain: Domain, publisher: Any, message: Any, period: float) -> None:
        self.publisher = publisher
        self.message = message
        self._lock = threading.Lock()
        domain.node.create_timer(period, self._repeat)

    def _repeat(self) -> None:
        with self._lock:
            if self.message is not None:
                self.publisher.publish(self.message)

    def set(self, message: Any) -> None:
        """Changes the message, and sends it at once."""
        with self._lock:
            self.message = message
        self._repeat()
