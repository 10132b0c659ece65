"""The inside of a `Program` that is a ROS node."""

import signal
import threading
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from support.program import tell


def run_node(name: str, set_up: Callable[[Any], object]) -> None:
    """Spins until SIGTERM, and then leaves the graph cleanly."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(name, start_parameter_services=False)
    spinner = SingleThreadedExecutor()
    spinner.add_node(node)
    set_up(node)
    tell("ready")
    while not stopping.is_set():
        spinner.spin_once(0.05)
    for waitable in list(node.waitables):
        waitable.destroy()
    node.destroy_node()
    rclpy.shutdown()
    tell("left")
