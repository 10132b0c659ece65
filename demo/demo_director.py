#!/usr/bin/env python3
"""Narrates the demo and swaps in its second tree. Exits with 0 only if the robot did all that the story says."""

import signal
import sys
import time
from collections import deque
from collections.abc import Callable

import rclpy
from bt_executor.msg import TreeStatus
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.parameter_client import AsyncParameterClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

FIRST_TREE = "package://bt_executor/trees/demo_mission.xml"
SECOND_TREE = "package://bt_executor/trees/demo_recharge.xml"
PATIENCE_SECONDS = 30


class OffScript(Exception):
    """The demo has not gone as told."""


class Director(Node):
    def __init__(self) -> None:
        super().__init__("demo_director")
        self.status = TreeStatus()
        self.journal: deque[str] = deque()
        self.is_interrupted = False
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(String, "demo_robot/journal", lambda line: self.journal.append(line.data), latched)
        self.create_subscription(TreeStatus, "bt_executor/status", lambda it: setattr(self, "status", it), latched)
        self.parameters = AsyncParameterClient(self, "bt_executor")

    def wait_for(self, what: str, has_happened: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not has_happened():
            if self.is_interrupted:
                raise OffScript("it was interrupted")
            if self.status.status == "FAILURE":
                raise OffScript(f"the tree failed: {self.status.message}")
            if time.monotonic() > deadline:
                raise OffScript(f"it waited {PATIENCE_SECONDS} s for {what}. {self.status.message}")
            rclpy.spin_once(self, timeout_sec=0.1)

    def expect(self, *deeds: str) -> None:
        """Shows the robot's next lines, which must be these."""
        for deed in deeds:
            self.wait_for(f"the robot to say '{deed}'", lambda: self.journal)
            done, _, state = self.journal.popleft().partition(" | ")
            print(f"   robot: {done:32} {state}", flush=True)
            if done != deed:
                raise OffScript(f"the robot should have said '{deed}'")

    def expect_success(self, tree: str) -> None:
        self.wait_for("the tree to succeed", lambda: (self.status.tree, self.status.status) == (tree, "SUCCESS"))

    def swap(self, tree: str) -> None:
        self.wait_for("the executor's parameters", self.parameters.services_are_ready)
        reply = self.parameters.set_parameters([Parameter("tree", value=tree)])
        self.wait_for("the swap", reply.done)
        (result,) = reply.result().results
        if not result.successful:
            raise OffScript(f"the swap was refused: {result.reason}")

    def direct(self) -> None:
        say("1. The robot drives to a shelf.")
        self.expect("driving to (3, 0)", "arrived")
        say("2. It tries to scan a label. That fails under ForceSuccess, so the mission goes on.")
        self.expect("starting to scan", "failed: no label in view", "driving to (3, 4)")
        say("3. On the way the battery falls below 20%. The guard cancels the goal, and sends the robot home.")
        self.expect("stopped: the goal was cancelled", "driving to (0, 0)", "arrived")
        self.expect_success(FIRST_TREE)
        say("4. Setting the parameter `tree` swaps in a second tree, which recharges and ends the delivery.")
        self.swap(SECOND_TREE)
        self.expect("starting to charge", "done", "driving to (3, 4)", "arrived")
        self.expect_success(SECOND_TREE)
        say("The mission went as told.")


def say(text: str) -> None:
    print(f"\n{text}", flush=True)


def main() -> int:
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    director = Director()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(director, "is_interrupted", True))
    try:
        director.direct()
    except OffScript as why:
        say(f"The demo did not finish: {why}")
        return 1
    finally:
        rclpy.shutdown()
    return 0


if __name__ == "__main__":
    sys.exit(main())
