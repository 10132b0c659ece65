"""Leaves that publish."""

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from std_msgs.msg import String
from support.domain import LATCHED
from support.executor import Executor
from support.runner import Runner
from support.waiting import wait_until

BINDINGS = """
leaves:
  Say: &say
    publish: "{topic}"
    type: std_msgs/msg/String
    ports: {topic: speech, text: null}
    message: {data: "{text}"}
  Post: {<<: *say, qos: {durability: transient_local}}
  Mutter: {<<: *say, qos: {reliability: best_effort}}
"""


def heard(messages, count):
    wait_until(lambda: len(messages) >= count, lambda: messages)
    return [message.data for message in messages]


def test_a_message_sent_at_start_up_is_not_lost(ros):
    speech = ros.record(String, "speech")
    Executor(ros, '<Sequence><Say text="one"/><Say text="two"/></Sequence>', BINDINGS)
    assert heard(speech, 2) == ["one", "two"]


def test_a_message_is_heard_though_the_node_exits_at_once(ros):
    speech = ros.record(String, "speech")
    node = Executor(ros, '<Say text="goodbye"/>', BINDINGS, on_finish="exit")
    assert heard(speech, 1) == ["goodbye"]
    wait_until(lambda: node.process.poll() is not None)
    assert node.process.returncode == 0


def test_with_no_subscriber_it_waits_a_while_and_then_succeeds(ros):
    node = Executor(ros, '<Say text="anyone?"/>', BINDINGS)
    node.wait("SUCCESS")
    assert any("subscribers of /speech" in status.message for status in node.statuses)


def test_a_latched_message_reaches_a_later_subscriber(ros):
    node = Executor(ros, '<Post text="notice"/>', BINDINGS)
    node.wait("SUCCESS")
    assert heard(ros.record(String, "speech", LATCHED), 1) == ["notice"]


def test_a_publisher_is_reliable_and_volatile_unless_qos_says_otherwise(ros):
    Executor(ros, '<Sequence><Say text="a"/><Mutter topic="aside" text="b"/></Sequence>', BINDINGS)
    usual, aside = (
        wait_until(lambda name=name: ros.node.get_publishers_info_by_topic(name))[0].qos_profile
        for name in ("/speech", "/aside")
    )
    assert (usual.reliability, usual.durability) == (ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
    assert aside.reliability == ReliabilityPolicy.BEST_EFFORT


def test_a_topic_can_be_named_by_the_blackboard(ros):
    left, right = ros.record(String, "left"), ros.record(String, "right")
    say = """<Sequence><Say topic="{side}" text="{side}"/><Script code="side := 'right'"/></Sequence>"""
    Runner(ros, BINDINGS, blackboard={"side": "left"}).succeed(f'<Repeat num_cycles="3">{say}</Repeat>')
    assert (heard(left, 1), heard(right, 2)) == (["left"], ["right", "right"])
