#!/usr/bin/env python3
"""A simulated robot that drives, does jobs and drains its battery. It writes what it does to `~/journal`."""

import math
import signal
from typing import Any

import rclpy
from bt_executor.action import DemoMove, DemoTask
from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future
from sensor_msgs.msg import BatteryState
from std_msgs.msg import String

STEP_SECONDS = 0.05
STEP_METRES = 0.08
# The battery drains by distance, not by time, so the story is the same on a slow machine.
DRAIN_PER_METRE = 0.03
FIRST_CHARGE = 0.335


class Robot(Node):
    def __init__(self) -> None:
        super().__init__("demo_robot")
        self.position = (0.0, 0.0)
        self.charge = FIRST_CHARGE
        self.next_step = Future()
        self.battery = self.create_publisher(BatteryState, "~/battery", 10)
        whole_history = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.journal = self.create_publisher(String, "~/journal", whole_history)
        self.create_timer(STEP_SECONDS, self.step)
        self.servers = [
            ActionServer(self, kind, name, execute, cancel_callback=lambda _: CancelResponse.ACCEPT)
            for kind, name, execute in [(DemoMove, "~/move", self.move), (DemoTask, "~/task", self.work)]
        ]

    def step(self) -> None:
        self.battery.publish(BatteryState(percentage=self.charge, present=True))
        finished, self.next_step = self.next_step, Future()
        finished.set_result(None)

    def note(self, text: str) -> None:
        x, y = self.position
        self.journal.publish(String(data=f"{text} | at ({x:.1f}, {y:.1f}), battery {self.charge:.1%}"))

    async def move(self, goal: Any) -> Any:
        target, travelled = (goal.request.x, goal.request.y), 0.0
        self.note(f"driving to ({target[0]:g}, {target[1]:g})")
        while (left := math.dist(self.position, target)) > 1e-6:
            goal.publish_feedback(DemoMove.Feedback(distance_remaining=round(left, 2)))
            await self.next_step
            if goal.is_cancel_requested:
                self.note("stopped: the goal was cancelled")
                goal.canceled()
                break
            stride, (x, y) = min(left, STEP_METRES), self.position
            self.position = (x + (target[0] - x) * stride / left, y + (target[1] - y) * stride / left)
            self.charge = max(0.0, self.charge - stride * DRAIN_PER_METRE)
            travelled += stride
        else:
            self.note("arrived")
            goal.succeed()
        return DemoMove.Result(travelled=travelled)

    async def work(self, goal: Any) -> Any:
        job, steps = goal.request.job, max(1, round(goal.request.seconds / STEP_SECONDS))
        self.note(f"starting to {job}")
        for step in range(steps):
            goal.publish_feedback(DemoTask.Feedback(progress=round(step / steps, 2)))
            await self.next_step
            if goal.is_cancel_requested:
                report, end = "stopped: the goal was cancelled", goal.canceled
                break
            if job == "charge":
                self.charge += (1.0 - self.charge) / (steps - step)
        else:
            report, end = ("failed: no label in view", goal.abort) if job == "scan" else ("done", goal.succeed)
        self.note(report)
        end()
        return DemoTask.Result(report=report)


def main() -> None:
    # rclpy's own handlers shut ROS down under a callback that is publishing.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    robot, executor = Robot(), rclpy.get_global_executor()
    executor.add_node(robot)
    while not signals:
        executor.spin_once()
    # Ctrl-C reaches the executor at the same moment, and it waits to hear that its goal has ended.
    for _ in range(10):
        executor.spin_until_future_complete(robot.next_step)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
