"""Under valgrind, the node reads and writes every type of `test_msgs`, and calls its services and an action."""

import json
import shutil
import signal
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
import yaml
from rclpy.duration import Duration
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Int32
from support.domain import LATCHED
from support.executor import Executor
from support.server import Server
from support.waiting import wait_until
from test_msgs import action, msg, srv
from test_msgs.message_fixtures import get_test_msg
from test_msgs.service_fixtures import get_test_srv

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="it needs valgrind")

VALGRIND = [
    "valgrind",
    "--error-exitcode=99",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
    "--num-callers=40",
    "--fair-sched=yes",
    f"--suppressions={Path(__file__).parent / 'support/valgrind.supp'}",
]
PATIENCE = 300
MESSAGES = sorted(name for name in dir(msg) if name[0].isupper())
SERVICES = ["Arrays", "BasicTypes", "Empty"]
# A whole message is copied by its generated code, and fields and literals are converted by ours.
ROUTES = ["whole", "fields", "literal"]
LATCHED_QOS = {"durability": "transient_local"}


def fields(message):
    return list(message.get_fields_and_field_types())


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in fields(value)}
    if isinstance(value, bytes):
        return value[0]
    if hasattr(value, "tolist"):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def literals(message):
    """Its fields as XML attributes."""

    def text(value):
        is_composite = isinstance(value, dict | list)
        return "json:" + json.dumps(value) if is_composite else value if isinstance(value, str) else json.dumps(value)

    return " ".join(f"{name}={quoteattr(text(value))}" for name, value in plain(message).items())


def as_received(message):
    """A `float32` is rounded on its way."""
    return plain(deserialize_message(serialize_message(message), type(message)))


def message_leaves(name):
    kind, names = {"type": f"test_msgs/msg/{name}", "qos": LATCHED_QOS}, fields(getattr(msg, name))
    by_field = {field: f"{{value.{field}}}" for field in names}
    return {
        f"Read{name}": {"topic": f"in/{name}", **kind, "outputs": {"value": "msg"}},
        f"Whole{name}": {"publish": f"whole/{name}", **kind, "ports": {"value": None}, "message": "{value}"},
        f"Fields{name}": {"publish": f"fields/{name}", **kind, "ports": {"value": None}, "message": by_field},
        f"Literal{name}": {"publish": f"literal/{name}", **kind},
    }


def echo(name, sample):
    through_blackboard = "".join(f'<{leaf}{name} value="{{{name}}}"/>' for leaf in ("Read", "Whole", "Fields"))
    return f"{through_blackboard}<Literal{name} {literals(sample)}/>"


def start(ros, tree, leaves):
    return Executor(ros, tree, yaml.safe_dump({"leaves": leaves}), command=[*VALGRIND, "bt_executor"], tick_rate=5.0)


def wait(node, condition):
    def has_failed():
        return node.process.poll() is not None or any(status.status == "FAILURE" for status in node.statuses[-1:])

    wait_until(lambda: condition() or has_failed(), lambda: node.log, PATIENCE)
    assert condition(), node.log


def assert_exits_clean(node):
    node.process.send_signal(signal.SIGINT)
    assert node.process.wait(PATIENCE) == 0, node.log
    assert "ERROR SUMMARY: 0 errors" in node.log


def test_every_message_type_comes_back_unchanged_with_no_memory_error(ros):
    samples = {name: get_test_msg(name) for name in MESSAGES}
    # Going back to the first sample makes sequences shrink as well as grow in a buffer that is used again.
    count = max(map(len, samples.values())) + 1
    rounds = [{name: each[number % len(each)] for name, each in samples.items()} for number in range(count)]
    gate = {"topic": "round", "type": "std_msgs/msg/Int32", "ports": {"number": None}, "when": "msg.data == number"}
    leaves = {"IsRound": gate} | {leaf: keys for name in MESSAGES for leaf, keys in message_leaves(name).items()}
    tree = "".join(
        f'<RetryUntilSuccessful num_attempts="-1"><IsRound number="{number}"/></RetryUntilSuccessful>'
        + "".join(echo(name, sample) for name, sample in sent.items())
        for number, sent in enumerate(rounds)
    )
    go = ros.node.create_publisher(Int32, "round", LATCHED)
    inputs = {name: ros.node.create_publisher(getattr(msg, name), f"in/{name}", LATCHED) for name in MESSAGES}
    heard = {(way, name): ros.record(getattr(msg, name), f"{way}/{name}", LATCHED) for way in ROUTES for name in inputs}
    node = start(ros, f"<Sequence>{tree}</Sequence>", leaves)

    wait(node, lambda: all(publisher.get_subscription_count() for publisher in inputs.values()))
    for number, sent in enumerate(rounds):
        for name, sample in sent.items():
            inputs[name].publish(sample)
        assert all(publisher.wait_for_all_acked(Duration(seconds=PATIENCE)) for publisher in inputs.values())
        go.publish(Int32(data=number))
        wait(node, lambda number=number: all(len(echoes) > number for echoes in heard.values()))
        for (way, name), echoes in heard.items():
            assert plain(echoes[number]) == as_received(sent[name]), (way, name, number)
    assert_exits_clean(node)


def test_calls_goals_and_values_that_do_not_fit_make_no_memory_error(ros):
    leaves, tree, requests, expected = {}, "", [], []
    for name in SERVICES:
        request, response = get_test_srv(name)[0]
        ros.node.create_service(getattr(srv, name), name, lambda it, _, reply=response: requests.append(it) or reply)
        leaves[name] = {"service": name, "type": f"test_msgs/srv/{name}", "timeout": PATIENCE}
        tree += f"<{name} {literals(request)}/>"
        expected.append(as_received(request))
    leaves["Arrays"]["when"] = "max(response.int8_values) >= min(response.int8_values)"
    server = Server(ros, "nested", action.NestedMessage)
    leaves["Nested"] = {"action": "nested", "type": "test_msgs/action/NestedMessage", "accept_timeout": PATIENCE}
    leaves["Nested"]["outputs"] = {"progress": "feedback", "answer": "result"}
    for keys in leaves.values():
        keys["wait_for_server"] = PATIENCE
    leaves |= {f"Write{name}": {"publish": name, "type": f"test_msgs/msg/{name}"} for name in MESSAGES}
    # Each fails part of the way through a message.
    misfits = [
        ("BoundedSequences", "string_values", "a;b;c;d"),
        ("Arrays", "string_values", "a;b"),
        ("UnboundedSequences", "int8_values", "1;2;300"),
        ("Strings", "bounded_string_value", "x" * 23),
        ("WStrings", "bounded_sequence_of_wstrings", "ハ;ロ;ー;ワ"),
    ]
    for name, field, text in misfits:
        tree += f'<SetBlackboard output_key="bad" value="{text}"/>'
        tree += f'<Inverter><Write{name} {field}="{{bad}}"/></Inverter>'
    node = start(ros, f'<Sequence>{tree}<Nested progress="{{a}}" answer="{{b}}"/><Nested/></Sequence>', leaves)

    wait(node, lambda: server.goals)
    assert [plain(request) for request in requests] == expected
    server.goal().feedback()
    server.goal().succeed()
    wait(node, lambda: server.goals[1:])
    assert_exits_clean(node)
    server.goal(1).wait_cancelled()
