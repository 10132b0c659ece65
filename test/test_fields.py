"""How ports and literals fill in the fields of a message."""

import math
import time

import pytest
from bt_test_interfaces.action import Drive
from bt_test_interfaces.srv import Plan
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from support.responder import Responder
from support.runner import shared_runner
from support.server import Server
from support.waiting import wait_until
from test_msgs.msg import Arrays, BasicTypes, BoundedSequences, Strings, WStrings

BINDINGS = """
leaves:
  Drive: &drive {action: drive, type: bt_test_interfaces/action/Drive}
  GoTo:
    <<: *drive
    ports: {x: null, y: null, frame: map, theta: {default: 0, description: Radians.}, speed: {if_unset: 1}}
    goal:
      label: "Going to {x}, {y} {{m}}"
      mode: FAST
      speed: "{speed * 2}"
      allowance: 2.5
      target.header: {frame_id: "{frame}", stamp: now}
      target.pose.position: {x: "{x}", y: "{y}"}
      target.pose.orientation.yaw: "{theta}"
  Visit:
    <<: *drive
    ports: {place: "{home}", speed: {optional: true}}
    goal:
      label: '{"kind": {"of": "visit"}}'
      speed: "{speed}"
      path.poses: ["{place}", {pose.position.x: 7}]
  Plan:
    service: plan
    type: bt_test_interfaces/srv/Plan
    outputs: {path: response.path, last: "response.path.poses[-1]"}
  Basic: {publish: basic, type: test_msgs/msg/BasicTypes}
  Arrays: {publish: arrays, type: test_msgs/msg/Arrays}
  Bounded: {publish: bounded, type: test_msgs/msg/BoundedSequences}
  Strings: {publish: strings, type: test_msgs/msg/Strings}
  Wide: {publish: wide, type: test_msgs/msg/WStrings}
  Pair: {publish: bounded, type: test_msgs/msg/BoundedSequences, ports: {x: null}, message: {int8_values: [1, "{x}"]}}
"""
TOPICS = {"basic": BasicTypes, "arrays": Arrays, "bounded": BoundedSequences, "strings": Strings, "wide": WStrings}


def pose(x=0.0, y=0.0, frame=""):
    message = PoseStamped()
    message.header.frame_id, message.pose.position.x, message.pose.position.y = frame, float(x), float(y)
    return message


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with shared_runner(tmp_path_factory.mktemp("fields"), BINDINGS) as node:
        yield node


@pytest.fixture(scope="module")
def server(node):
    server = Server(node.domain, "drive", Drive)
    server.on_goal = lambda goal: goal.succeed()
    return server


@pytest.fixture
def goals(node, server):
    """Runs nodes, and gives the goals that they sent."""

    def run(*nodes):
        before = len(server.goals)
        node.succeed(*nodes)
        return [goal.request for goal in server.goals[before:]]

    return run


@pytest.fixture(scope="module")
def published(node):
    """Runs nodes that each publish on one topic, and gives the messages."""
    records = {topic: node.domain.record(kind, topic) for topic, kind in TOPICS.items()}

    def run(topic, *nodes):
        records[topic].clear()
        node.succeed(*nodes)
        wait_until(lambda: len(records[topic]) == len(nodes), lambda: records[topic])
        return records[topic]

    return run


def test_without_a_goal_the_fields_are_the_ports_and_keep_their_defaults(goals):
    assert goals("<Drive/>", '<Drive label="007" mode="CAREFUL" speed="2"/>') == [
        Drive.Goal(speed=0.5),
        Drive.Goal(label="007", mode=Drive.Goal.CAREFUL, speed=2.0),
    ]


def test_a_goal_is_filled_from_paths_expressions_text_constants_and_times(goals):
    before = time.time()
    usual, turned = goals('<GoTo x="1" y="-2.5"/>', '<GoTo x="0" y="0" frame="odom" theta="1.0" speed="0.25"/>')
    assert before <= usual.target.header.stamp.sec + usual.target.header.stamp.nanosec / 1e9 <= time.time()
    usual.target.header.stamp = Time()
    assert usual == Drive.Goal(
        label="Going to 1, -2.5 {m}",
        mode=Drive.Goal.FAST,
        speed=2.0,
        allowance=Duration(sec=2, nanosec=500_000_000),
        target=pose(1, -2.5, "map"),
    )
    turn = turned.target.pose.orientation
    assert (turn.x, turn.y, turn.z, turn.w) == pytest.approx((0, 0, math.sin(0.5), math.cos(0.5)))
    assert (turned.target.header.frame_id, turned.speed) == ("odom", 0.5)


def test_a_default_can_be_a_key_and_an_optional_port_leaves_its_field_alone(node, goals):
    node.give(home="{pose: {position: {y: 3}}}")
    expected = Drive.Goal(label='{"kind": {"of": "visit"}}', speed=0.5, path=Path(poses=[pose(y=3), pose(x=7)]))
    assert goals("<Visit/>", '<Visit speed="{unset}"/>') == [expected, expected]


@pytest.mark.parametrize("leaf", ['<GoTo x="{nowhere}" y="0"/>', '<Drive speed="{nowhere}"/>'])
def test_any_other_input_with_an_unset_key_is_an_error_that_no_decorator_hides(node, server, leaf):
    before = len(server.requests)
    assert "`nowhere`" in node.fail(f"<ForceSuccess>{leaf}</ForceSuccess>")
    assert len(server.requests) == before


def test_a_message_can_be_typed_as_text(node, goals):
    node.give(**{"spot.header.frame_id": "map", "spot.pose.position.x": 1, "spot.pose.position.y": 2.0})
    forms = [
        "0;map;1;2;0;0;0;0;1",
        'json:{"header": {"frame_id": "map"}, "pose": {"position": {"x": 1, "y": 2}}}',
        "{header: {frame_id: map}, pose: {position: {x: 1, y: 2}}}",
        "{spot}",
    ]
    sent = goals(*(f"<Drive target='{form}'/>" for form in forms))
    assert [goal.target for goal in sent] == [pose(1, 2, "map")] * len(forms)


def test_in_text_a_stamp_is_nanoseconds_and_an_array_takes_what_is_left(goals):
    (goal,) = goals('<Drive path="1500000000;odom;0;a;1;0;0;0;0;0;1;now;b;2;0;0;0;0;0;1"/>')
    assert goal.path.header.stamp == Time(sec=1, nanosec=500_000_000)
    assert [(it.header.frame_id, it.pose.position.x) for it in goal.path.poses] == [("a", 1), ("b", 2)]
    assert goal.path.poses[1].header.stamp.sec > 0


def test_seconds_become_a_duration_to_the_nanosecond(goals):
    sent = goals(*(f'<Drive allowance="{seconds}"/>' for seconds in ("0.1", "-0.25", "0.9999999999")))
    assert [(goal.allowance.sec, goal.allowance.nanosec) for goal in sent] == [(0, 10**8), (-1, 75 * 10**7), (1, 0)]


def test_a_whole_message_passes_through_the_blackboard(node, goals):
    path = Path(poses=[pose(index, frame="map") for index in range(2000)])
    Responder(node.domain, "plan", Plan, path=path)
    plan = '<Plan path="{path}" last="{last}"/>'
    (goal,) = goals(plan, '<Drive path="{path}" target="{last}"/>')
    assert (goal.path, goal.target) == (path, path.poses[-1])
    reason = node.fail(plan, '<Drive target="{path}"/>')
    assert "`target`" in reason and "nav_msgs/msg/Path" in reason


def test_integers_keep_every_bit(published):
    lowest = {f"int{bits}_value": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64)}
    highest = {f"int{bits}_value": 2 ** (bits - 1) - 1 for bits in (8, 16, 32, 64)}
    highest |= {f"uint{bits}_value": 2**bits - 1 for bits in (8, 16, 32, 64)}
    others = {"bool_value": True, "float32_value": 0.25, "float64_value": -math.inf, "char_value": 65}
    cases = [lowest, highest, others]
    nodes = ["<Basic " + " ".join(f'{name}="{value}"' for name, value in case.items()) + "/>" for case in cases]
    assert published("basic", *nodes) == [BasicTypes(**case) for case in cases]


def test_arrays_come_from_lists_text_and_parameters(node, published):
    node.give(numbers=[1, 2])
    forms = [f'<Bounded int8_values="{form}"/>' for form in ("1;2", "[1, 2]", "json:[1, 2]", "{numbers}")]
    assert [list(it.int8_values) for it in published("bounded", *forms, '<Pair x="2"/>')] == [[1, 2]] * 5
    (fixed,) = published("arrays", '<Arrays string_values="a;b;c" basic_types_values="[{}, {int8_value: 4}, {}]"/>')
    assert (fixed.string_values, fixed.basic_types_values[1].int8_value) == (["a", "b", "c"], 4)


def test_bounded_and_wide_strings_arrive_whole(published):
    assert published("strings", f'<Strings bounded_string_value="{"x" * 22}"/>')[0].bounded_string_value == "x" * 22
    assert published("wide", '<Wide wstring_value="ハロー 🤖"/>')[0].wstring_value == "ハロー 🤖"


MISFITS = [
    ("Drive", "mode", "256"),
    ("Drive", "mode", "-1"),
    ("Drive", "mode", "1.5"),
    ("Drive", "mode", "FASTER"),
    ("Drive", "speed", "1e39"),
    ("Drive", "allowance", "3e9"),
    ("Drive", "target", "0;map;1;2"),
    ("Drive", "target", "0;map;1;2;0;0;0;0;1;9"),
    ("Drive", "target", "{pose: {positon: {x: 1}}}"),
    ("Drive", "target", "3000000000000000000;map;1;2;0;0;0;0;1"),
    ("Basic", "bool_value", "2"),
    ("Basic", "int64_value", str(2**63)),
    ("Basic", "uint64_value", str(2**64)),
    ("Arrays", "int8_values", "1;2"),
    ("Bounded", "int8_values", "1;2;3;4"),
    ("Bounded", "int8_values", "1;128"),
    ("Strings", "bounded_string_value", "x" * 23),
]


@pytest.mark.parametrize(("leaf", "field", "value"), MISFITS)
def test_a_misfit_is_refused_as_a_literal_and_a_failure_otherwise(node, server, leaf, field, value):
    before = len(server.requests)
    refusal = node.set(tree=f'<{leaf} {field}="{value}"/>')
    assert not refusal.successful and f"`{field}" in refusal.reason
    node.give(value=value)
    assert f"`{field}" in node.fail(f'<{leaf} {field}="{{value}}"/>')
    assert len(server.requests) == before


def test_a_tree_can_recover_from_a_misfit(node, goals):
    node.give(value=256)
    assert goals('<Fallback><Drive mode="{value}"/><Drive mode="1"/></Fallback>') == [Drive.Goal(mode=1)]
