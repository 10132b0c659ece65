"""A leaf gives no result that its data does not bear out, and a type error is found at load."""

from math import nan

import pytest
from bt_test_interfaces.action import Grip
from bt_test_interfaces.srv import Plan
from sensor_msgs.msg import Image, LaserScan
from support.checker import check
from support.responder import Responder
from support.runner import Runner
from support.server import Server

BINDINGS = """
leaves:
  Grip: &grip {action: grip, type: bt_test_interfaces/action/Grip, outputs: {force: "result.forces[0]"}}
  TryGrip: {<<: *grip, when: "true"}
  Plan: {service: plan, type: bt_test_interfaces/srv/Plan, outputs: {first: "response.path.poses[0]"}}
  Scan: &scan {topic: scan, type: sensor_msgs/msg/LaserScan, outputs: {nearest: min(msg.ranges)}}
  HasBeams: {<<: *scan, when: len(msg.ranges) > 5}
  Image: {topic: image, type: sensor_msgs/msg/Image, outputs: {data: msg.data}}
  IsLow: {topic: battery, type: sensor_msgs/msg/BatteryState, ports: [level], when: msg.percentage < level}
"""


@pytest.fixture
def node(ros):
    return Runner(ros, BINDINGS)


def test_a_result_without_success_fails_unless_when_says_otherwise(ros, node):
    Server(ros, "grip", Grip).on_goal = lambda goal: goal.succeed(success=False)
    assert "`result.success` is false" in node.fail("<Grip/>")
    node.succeed("<TryGrip/>")


def test_an_output_that_has_no_value_fails_a_goal_or_a_call(ros, node):
    Server(ros, "grip", Grip).on_goal = lambda goal: goal.succeed(success=True)
    Responder(ros, "plan", Plan)
    assert "the output `force` has no value" in node.fail('<Grip force="{force}"/>')
    assert "the output `first` has no value" in node.fail('<Plan first="{first}"/>')
    node.succeed("<Grip/><Plan/>")


def test_an_output_that_has_no_value_is_no_data_on_a_topic(ros, node):
    scan = ros.stream(LaserScan, "scan", LaserScan(ranges=[nan, nan]))
    assert "is false" in node.fail('<HasBeams nearest="{nearest}"/>')
    node.start('<Scan nearest="{nearest}"/>')
    node.wait("RUNNING", "the output `nearest` has no value")
    scan.set(LaserScan(ranges=[nan, 2.0]))
    assert node.finish().entries == {"nearest": 2}


def test_an_array_is_copied_from_one_message_into_another(ros, node):
    pattern, server = bytes(range(251)) * 1000, Server(ros, "grip", Grip)
    ros.stream(Image, "image", Image(data=pattern), period=0.2)
    node.start('<Sequence><Image data="{data}"/><Grip pattern="{data}"/></Sequence>')
    assert bytes(server.goal().request.pattern) == pattern


@pytest.mark.parametrize(
    ("leaf", "code", "words"),
    [
        ("when: msg.linear > 3", "bad-script", "Vector3 is not a number"),
        ("when: msg.linear", "bad-script", "not true or false"),
        ("when: msg.linear.x > 1 && msg.angular * 2 > 1", "bad-script", "Vector3 is not a number"),
        ("outputs: {speed: min(msg.linear.x)}", "bad-script", "not a list"),
        ("ports: {limit: fast}, when: msg.linear.x > limit", "bad-port-value", "`fast` is not a number"),
    ],
)
def test_an_expression_that_no_message_can_satisfy_is_refused(ros, leaf, code, words):
    file = ros.file("robot.yaml", f"leaves: {{IsFast: {{topic: cmd_vel, type: geometry_msgs/msg/Twist, {leaf}}}}}")
    status, (finding,) = check("<IsFast/>", file)
    assert (status, finding["code"]) == (1, code) and words in finding["message"]


def test_a_literal_that_a_message_cannot_be_compared_with_is_refused(ros):
    file = ros.file("robot.yaml", BINDINGS)
    status, (finding,) = check('<IsLow level="20%"/>', file)
    assert status == 1 and "`20%` is not a number" in finding["message"]
    assert check('<IsLow level="0.2"/>', file) == (0, [])
