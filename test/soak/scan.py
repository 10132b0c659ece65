"""A laser scan as a guard, for long enough to show a leak in a message's arrays, as Cyclone DDS can have."""

import time
from collections.abc import Iterator

from sensor_msgs.msg import LaserScan
from support.domain import Domain
from support.driving import bindings
from support.executor import Executor
from support.rig import WAIT

from soak.figures import Figure, memory


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    warm_up, seconds = (1, 4) if short else (30, 600)
    domain.stream(LaserScan, "scan", LaserScan(ranges=[2.0] * 1080, intensities=[1.0] * 1080), period=1 / 40)
    is_clear = {"topic": "scan", "type": "sensor_msgs/msg/LaserScan", "when": "min(msg.ranges) > 0.5"}
    node = Executor(domain, f"<ReactiveSequence><IsClear/>{WAIT}</ReactiveSequence>", bindings(IsClear=is_clear))
    node.wait("RUNNING", "sleeping")
    time.sleep(warm_up)
    before = memory(node)
    time.sleep(seconds)
    node.wait("RUNNING", "sleeping")
    yield Figure("memory after warm-up, KiB", before)
    # Keeping each scan would take 340 KiB a second.
    yield Figure("memory growth, KiB", memory(node) - before, most=1024)
