"""Ticks under a 1 kHz topic and a 6 MB image at 30 Hz as conditions, with a subscriber that has stopped reading."""

import time
from collections.abc import Iterator
from pathlib import Path

from geometry_msgs.msg import Point
from support.domain import Domain
from support.executor import Executor
from support.program import Program
from support.waiting import wait_until

from soak.figures import Figure

BINDINGS = """
leaves:
  IsFast: {topic: fast, type: std_msgs/msg/Int32, when: msg.data > 0, outputs: {number: msg.data}, max_age: never}
  IsBright:
    topic: image
    type: sensor_msgs/msg/Image
    when: msg.data[6000000] > 0
    outputs: {number: msg.header.stamp.sec}
    max_age: never
  Report: {publish: seen, type: geometry_msgs/msg/Point}
"""
TREE = """
<Sequence>
  <Script code="last := 0"/>
  <ReactiveSequence>
    <IsFast number="{reading}"/>
    <IsBright number="{frame}"/>
    <Report x="{reading}" y="{frame}" _skipIf="frame == last" _onSuccess="last = frame"/>
    <Sleep msec="3600000"/>
  </ReactiveSequence>
</Sequence>
"""


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    seconds, rate = (5, 10.0) if short else (60, 100.0)
    seen = domain.record(Point, "seen")
    node = Executor(domain, TREE, BINDINGS, tick_rate=rate)
    reader = Program(domain, "support.status_reader")
    reader.wait("status", 1)
    reader.freeze()
    Program(domain, "soak.sensors", "fast")
    profile = Path(__file__).with_name("large_messages.xml")
    Program(domain, "soak.sensors", "image", prefix=["env", f"FASTRTPS_DEFAULT_PROFILES_FILE={profile}"])
    wait_until(lambda: seen, lambda: f"the sensors were not heard: {node.status}")

    first, began, skipped, earlier = node.wait_ticks(1), time.monotonic(), len(node.statuses), len(seen)
    time.sleep(seconds)
    last, took = node.wait_ticks(1), time.monotonic() - began
    statuses = node.statuses[skipped:]

    yield Figure("tick rate, Hz", rate)
    yield Figure("readings published, Hz", (seen[-1].x - seen[earlier - 1].x) / took, least=1 if short else 900)
    yield Figure("images that reached the tree, Hz", (len(seen) - earlier) / took, least=0 if short else 25)
    yield Figure("ticks missed, %", 100 * (last.overruns - first.overruns) / (rate * took), most=20 if short else 1)
    yield Figure("latest tick, ms", 1000 * max(status.tick_lateness_max for status in statuses))
    yield Figure("longest tick, ms", 1000 * max(status.tick_duration_max for status in statuses))
    yield Figure("exit status", node.stop(), least=0, most=0)
