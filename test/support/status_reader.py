"""A `Program` that subscribes to all that the executor reports, and tells each "status"."""

from typing import Any

from bt_executor.msg import TreeEvents, TreeState, TreeStatus
from rclpy.qos import DurabilityPolicy, QoSProfile

from support.program import tell
from support.program_node import run_node


def set_up(node: Any) -> None:
    def hear(status: Any) -> None:
        tell("status", status=status.status, message=status.message, unconfirmed=status.unconfirmed_cancels)

    latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(TreeStatus, "/bt_executor/status", hear, latched)
    node.create_subscription(TreeState, "/bt_executor/state", lambda _: None, latched)
    node.create_subscription(TreeEvents, "/bt_executor/events", lambda _: None, 100)


if __name__ == "__main__":
    run_node("status_reader", set_up)
