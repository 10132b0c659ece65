"""A `Program` that latches its arguments on `clear`, in order and with a history of 10, and then says no more."""

import sys
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool

from support.program_node import run_node


def set_up(node: Any) -> None:
    publisher = node.create_publisher(Bool, "clear", QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    for word in sys.argv[1:]:
        publisher.publish(Bool(data=word == "true"))


if __name__ == "__main__":
    run_node("latcher", set_up)
