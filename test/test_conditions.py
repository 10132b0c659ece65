"""Topic conditions: any publisher is heard, and no data is never a go-ahead."""

import math

import pytest
from bt_test_interfaces.action import Drive
from bt_test_interfaces.msg import Gauge
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from std_msgs.msg import Bool
from support.domain import LATCHED
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, subscriptions
from support.server import Server
from support.waiting import wait_until

AVOIDING = "<ReactiveSequence><Inverter><Condition ID='IsObstacleDetected'/></Inverter><Drive/></ReactiveSequence>"
NEAR, FAR = Gauge(value=0.1), Gauge(value=5.0)


def bindings(more: str = "") -> str:
    leaf = f"topic: range, type: bt_test_interfaces/msg/Gauge, ports: {{limit: 0.5}}, when: msg.value < limit, {more}"
    return f"{BINDINGS}  IsObstacleDetected: {{{leaf}}}"


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


@pytest.mark.parametrize("first", ["publisher", "executor"])
@pytest.mark.parametrize("kind", ["best_effort", "reliable", "latched"])
def test_any_publisher_is_heard_whichever_side_starts_first(ros, server, kind, first):
    def publish():
        if kind == "latched":
            ros.node.create_publisher(Bool, "clear", LATCHED).publish(Bool(data=True))
        else:
            ros.stream(Bool, "clear", Bool(data=True), qos=qos_profile_sensor_data if kind == "best_effort" else 10)

    if first == "publisher":
        publish()
    node = Executor(ros, GUARDED, BINDINGS)
    if first == "executor":
        node.wait("RUNNING", "waiting for a first message on /clear")
        assert server.requests == []
        publish()
    server.goal()
    wait_until(lambda: len(subscriptions(ros, "/clear")) == 1)


def test_a_qos_override_is_kept_and_a_mismatch_is_explained(ros):
    ros.stream(Gauge, "range", NEAR, qos=qos_profile_sensor_data)
    node = Executor(ros, "<IsObstacleDetected/>", bindings("qos: {reliability: reliable}"))
    node.wait("RUNNING", "does not offer the binding's `qos`")
    (subscription,) = wait_until(lambda: subscriptions(ros, "/range"))
    assert subscription.qos_profile.reliability == ReliabilityPolicy.RELIABLE


def test_a_publisher_of_another_type_is_explained(ros):
    ros.stream(Bool, "range", Bool())
    status = Executor(ros, "<IsObstacleDetected/>", bindings()).wait("RUNNING", "published as std_msgs/msg/Bool")
    assert "/range" in status.message


def test_leaves_share_one_subscription_from_load_and_see_the_newest_message(ros, server):
    publisher = ros.node.create_publisher(Gauge, "range", QoSProfile(depth=100))
    tree = """<Sequence><Drive/>
      <IsObstacleDetected limit="50"/><Inverter><IsObstacleDetected limit="49"/></Inverter></Sequence>"""
    node = Executor(ros, tree, bindings("max_age: never"))
    server.goal()
    wait_until(publisher.get_subscription_count)
    # The first messages can go out before the subscriber has matched the publisher.
    node.wait_ticks(1)
    for value in range(50):
        publisher.publish(Gauge(value=float(value)))
    publisher.wait_for_all_acked()
    server.goal().succeed()
    node.wait("SUCCESS")
    assert len(subscriptions(ros, "/range")) == 1


def test_a_blind_robot_does_not_drive(ros, server):
    sensor = ros.stream(Gauge, "range", None)
    node = Executor(ros, AVOIDING, bindings("max_age: 30"))
    (leaf,) = node.wait("RUNNING", "/range").running
    assert leaf.endswith("IsObstacleDetected")
    node.wait_ticks(10)
    assert server.requests == []
    sensor.set(FAR)
    server.goal()
    sensor.set(NEAR)
    server.goal().wait_cancelled()
    node.wait("FAILURE")


def test_a_sensor_that_falls_silent_halts_what_it_guards_until_it_speaks(ros, server):
    sensor = ros.stream(Gauge, "range", FAR)
    node = Executor(ros, AVOIDING, bindings())
    server.goal()
    sensor.set(None)
    node.wait("RUNNING", "waiting for /range: no message in the last 2 s")
    wait_until(lambda: not server.running())
    assert server.goals[-1].outcome == "canceled"
    sensor.set(FAR)
    wait_until(server.running)


def test_nan_is_no_data(ros, server):
    sensor = ros.stream(Gauge, "range", FAR)
    node = Executor(ros, AVOIDING, bindings("max_age: 30"))
    server.goal()
    sensor.set(Gauge(value=math.nan))
    server.goal().wait_cancelled()
    node.wait("RUNNING", "waiting for usable data on /range")
    sensor.set(FAR)
    assert server.goal(1).outcome is None


@pytest.mark.parametrize("answer", ["failure", "success"])
def test_when_unknown_answers_in_place_of_waiting(ros, answer):
    status = Executor(ros, "<IsObstacleDetected/>", bindings(f"when_unknown: {answer}")).wait(answer.upper())
    assert status.ticks == 1


def test_latched_and_volatile_publishers_of_one_topic_are_both_heard(ros, server):
    latched, volatile = ros.node.create_publisher(Gauge, "range", LATCHED), ros.stream(Gauge, "range", None)
    latched.publish(FAR)
    Executor(ros, f'<Retry num_attempts="-1">{AVOIDING}</Retry>', bindings("max_age: never"))
    goal = server.goal()
    wait_until(lambda: goal.cancels or volatile.publisher.publish(NEAR))
    volatile.publisher.wait_for_all_acked()
    latched.publish(FAR)
    assert server.goal(1).outcome is None
