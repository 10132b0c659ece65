"""A simulator's `/clock`."""

import threading

from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from support.domain import Domain

PERIOD = 0.01


class SimClock:
    """Runs `speed` times as fast as real time. At 0 it repeats its time, and with `None` it is silent."""

    def __init__(self, domain: Domain, speed: float | None = 0, now: float = 1000) -> None:
        self.speed = speed
        self.now = now
        self._lock = threading.Lock()
        self._publisher = domain.node.create_publisher(Clock, "/clock", 10)
        domain.node.create_timer(PERIOD, self._run)

    def _run(self) -> None:
        if (speed := self.speed) is not None:
            self.jump(speed * PERIOD)

    def jump(self, seconds: float) -> None:
        with self._lock:
            self.now += seconds
            self._publisher.publish(Clock(clock=Time(nanoseconds=round(self.now * 1e9)).to_msg()))
