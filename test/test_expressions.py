"""Expressions over messages and ports, and topics read into the blackboard."""

import math
from math import inf, nan

import pytest
from bt_test_interfaces.msg import Gauge
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState, LaserScan, NavSatFix, NavSatStatus
from support.domain import LATCHED
from support.runner import fails, shared_runner

BINDINGS = """
leaves:
  IsNear: &scan
    topic: "{topic}"
    type: sensor_msgs/msg/LaserScan
    ports: {topic: null, limit: 0.5, index: 0}
    when: min(msg.ranges) < limit
    max_age: while_published
  IsNearAt: {<<: *scan, when: "msg.ranges[index] < limit"}
  Joints:
    topic: joints
    type: sensor_msgs/msg/JointState
    when: "'elbow' in msg.name && !('knee' in msg.name)"
    outputs:
      count: len(msg.name)
      first: msg.name[0]
      most: max(msg.position)
      size: abs(msg.position[1])
      reach: hypot(msg.position[0], msg.position[1])
      capped: min(msg.position[0], 1)
  Pose:
    topic: pose
    type: geometry_msgs/msg/PoseStamped
    outputs: {yaw: msg.pose.orientation.yaw, time: msg.header.stamp.seconds, position: msg.pose.position}
  HasFix: {topic: fix, type: sensor_msgs/msg/NavSatFix, when: msg.status.status == msg.status.STATUS_GBAS_FIX}
  Gauge: &gauge
    topic: gauge
    type: bt_test_interfaces/msg/Gauge
    outputs: {serial: msg.serial, value: msg.value}
    max_age: while_published
  IsHigh: {<<: *gauge, when: msg.level == HIGH}
  Counter: {<<: *gauge, topic: counter}
  Brief: {<<: *gauge, topic: brief, max_age: 0.5}
  Selector:
    topic: choice
    type: bt_test_interfaces/msg/Gauge
    ports: {usual: 7}
    outputs: {chosen: msg.level}
    max_age: never
    when_unknown: success
    outcomes: {unknown: {outputs: {chosen: usual}}}
  IsRecoverable: {ports: {code: {if_unset: 0}}, when: "code in [104, 105]"}
  IsAmong: {ports: {code: null, codes: null}, when: code in codes}
  Distance: {ports: {point: null}, outputs: {metres: "hypot(point.x, point.y)"}}
"""
FOREVER = '<Sleep msec="600000"/>'


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with shared_runner(tmp_path_factory.mktemp("expressions"), BINDINGS) as node:
        yield node


def latch(node, topic, message):
    publisher = node.domain.node.create_publisher(type(message), topic, LATCHED)
    publisher.publish(message)
    return publisher


def test_the_nearest_reading_follows_rep_117(node):
    scans = {"near": [nan, 0.4, inf], "too_near": [3.0, -inf], "far": [nan, 0.6], "nothing": [inf, inf], "edge": [0.7]}
    for topic, ranges in scans.items():
        latch(node, topic, LaserScan(ranges=ranges))
    is_near = '<IsNear topic="{0}" _onSuccess="{0} := true" _onFailure="{0} := false" limit="{1}"/>'.format
    nodes = (f"<ForceSuccess>{is_near(topic, 0.7 if topic == 'edge' else 0.5)}</ForceSuccess>" for topic in scans)
    assert node.succeed(*nodes) == {"near": True, "too_near": True, "far": False, "nothing": False, "edge": False}


@pytest.mark.parametrize(
    ("topic", "ranges", "leaf"),
    [
        ("invalid", [nan, nan], "IsNear"),
        ("empty", [], "IsNear"),
        ("hole", [nan, 1.0], "IsNearAt"),
        ("short", [1.0], 'IsNearAt index="1"'),
    ],
)
def test_no_valid_reading_is_no_data_even_when_inverted(node, topic, ranges, leaf):
    publisher = latch(node, topic, LaserScan(ranges=ranges))
    node.start(fails(f'<{leaf} topic="{topic}"/>'))
    node.wait("RUNNING", f"usable data on /{topic}")
    publisher.publish(LaserScan(ranges=[2.0, 2.0]))
    assert node.finish().status == "SUCCESS"


def test_functions_indexes_and_membership_work_on_arrays(node):
    latch(node, "joints", JointState(name=["wrist", "elbow"], position=[3.0, -4.0]))
    expected = {"count": 2, "first": "wrist", "most": 3, "size": 4, "reach": 5, "capped": 1}
    ports = " ".join(f'{port}="{{{port}}}"' for port in expected)
    assert node.succeed(f"<Joints {ports}/>") == expected


def test_a_quaternion_has_a_yaw_and_a_time_has_seconds(node):
    pose = PoseStamped()
    pose.header.stamp.sec, pose.header.stamp.nanosec = 12, 500_000_000
    pose.pose.position.x, pose.pose.position.y = 6.0, 8.0
    pose.pose.orientation.z, pose.pose.orientation.w = math.sin(-1.0), math.cos(-1.0)
    latch(node, "pose", pose)
    entries = node.succeed(
        '<Pose yaw="{yaw}" time="{time}" position="{at}"/>', '<Distance point="{at}" metres="{far}"/>'
    )
    assert entries == {"yaw": pytest.approx(-2), "time": 12.5, "at": {"x": 6, "y": 8, "z": 0}, "far": 10}


def test_constants_are_known_by_name_and_numbers_are_read_exactly(node):
    latch(node, "fix", NavSatFix(status=NavSatStatus(status=NavSatStatus.STATUS_GBAS_FIX)))
    latch(node, "gauge", Gauge(level=Gauge.HIGH, value=0.7, serial=2**64 - 1))
    entries = node.succeed("<HasFix/>", '<IsHigh serial="{serial}" value="{value}"/>')
    assert entries == {"serial": 2**64 - 1, "value": 0.7}


def test_outputs_are_written_once_for_each_message(node):
    publisher = latch(node, "counter", Gauge(serial=1))
    count = '<WasEntryUpdated entry="serial" _onSuccess="writes += 1"/>'
    watch = f'<Counter serial="{{serial}}"/><ForceSuccess>{count}</ForceSuccess>{FOREVER}'
    node.start(f'<Sequence><Script code="writes := 0"/><ReactiveSequence>{watch}</ReactiveSequence></Sequence>')
    node.wait_entries(serial=1, writes=1)
    node.wait_ticks(10)
    publisher.publish(Gauge(serial=2))
    node.wait_entries(serial=2, writes=2)


def test_outputs_keep_their_values_while_there_is_no_data(node):
    stream = node.domain.stream(Gauge, "brief", Gauge(serial=3))
    watch = f'<ReactiveSequence><Brief serial="{{serial}}"/>{FOREVER}</ReactiveSequence>'
    node.give(done=False)
    node.start(f'<ReactiveFallback><ScriptCondition code="done"/>{watch}</ReactiveFallback>')
    node.wait_entries(serial=3)
    stream.set(None)
    node.wait("RUNNING", "no message in the last")
    node.give(done=True)
    serial = node.finish().entries["serial"]
    node.give(done=None)
    assert serial == 3


def test_a_selector_gives_its_default_until_a_message_comes(node):
    node.start(f'<ReactiveSequence><Selector chosen="{{chosen}}"/>{FOREVER}</ReactiveSequence>')
    node.wait_entries(chosen=7)
    latch(node, "choice", Gauge(level=2))
    node.wait_entries(chosen=2)


def test_a_predicate_tests_its_ports(node):
    leaf = '<IsRecoverable code="{}"/>'.format
    nodes = ['<Script code="code := 105"/>', leaf(104), leaf("{code}"), fails(leaf(103)), fails(leaf("{unwritten}"))]
    assert node.succeed(*nodes) == {"code": 105}


def test_membership_in_a_list_typed_as_text(node):
    leaf = '<IsAmong code="{}" codes="{}"/>'.format
    found = [leaf("{code}", codes) for codes in ("100;104", "104", "[100, 104]")]
    absent = [fails(leaf("{code}", "100;1040")), fails(leaf(10, "100;104"))]
    assert node.succeed('<Script code="code := 104"/>', *found, *absent) == {"code": 104}
