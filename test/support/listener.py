"""A `Program` that subscribes to `stop` and serves `brake`, and tells "stop" and "brake" as they come.

Its argument is its subscription's kind. SIGUSR1 keeps its callbacks from running for 0.7 s, while its DDS runs on.
"""

import signal
import sys
import time
from typing import Any

from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String
from std_srvs.srv import Trigger

from support.domain import LATCHED
from support.program import tell
from support.program_node import run_node

STALL = 0.7


def set_up(node: Any) -> None:
    def brake(_request: Any, response: Any) -> Any:
        tell("brake")
        response.success = True
        return response

    def stall(*_: Any) -> None:
        tell("stalled")
        time.sleep(STALL)

    signal.signal(signal.SIGUSR1, stall)
    qos = {"reliable": 10, "best_effort": qos_profile_sensor_data, "latched": LATCHED}[sys.argv[1]]
    node.create_subscription(String, "stop", lambda message: tell("stop", data=message.data), qos)
    if "brake" in sys.argv:
        node.create_service(Trigger, "brake", brake)


if __name__ == "__main__":
    run_node("listener", set_up)
