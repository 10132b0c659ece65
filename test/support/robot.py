"""A `Program` that serves the action named by its argument, and says on `clear` that the way is clear.

A goal runs in silence until it is cancelled. It tells "accepted" and "cancelled", with the goal's label.
"""

import sys
from typing import Any

from bt_test_interfaces.action import Drive
from rclpy.action import ActionServer, CancelResponse
from std_msgs.msg import Bool

from support.program import tell
from support.program_node import run_node


def set_up(node: Any) -> None:
    handles = []
    clear = node.create_publisher(Bool, "clear", 1)

    def accept(handle: Any) -> None:
        handles.append(handle)
        tell("accepted", label=handle.request.label)

    def stop(handle: Any) -> Any:
        handle.canceled()
        tell("cancelled", label=handle.request.label)
        return Drive.Result()

    def cycle() -> None:
        clear.publish(Bool(data=True))
        for handle in [handle for handle in handles if handle.is_cancel_requested]:
            handles.remove(handle)
            handle.execute()

    ActionServer(
        node, Drive, sys.argv[1], stop, handle_accepted_callback=accept, cancel_callback=lambda _: CancelResponse.ACCEPT
    )
    node.create_timer(0.05, cycle)


if __name__ == "__main__":
    run_node("robot", set_up)
