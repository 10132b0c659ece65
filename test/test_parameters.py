"""The node as a ROS citizen: parameters, names, signals and sockets."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from bt_test_interfaces.action import Drive
from rcl_interfaces.msg import ParameterEvent, ParameterType
from rcl_interfaces.srv import DescribeParameters, GetParameters, GetParameterTypes, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from std_msgs.msg import Bool
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, WAIT
from support.server import Server
from support.waiting import TIMEOUT, wait_until

DEFAULTS = {
    "tree": "",
    "bindings": "",
    "main_tree": "",
    "tick_rate": 100.0,
    "tick_on_event": True,
    "on_finish": "hold",
    "use_sim_time": False,
}


def get(node: Executor, *names: str) -> list:
    values = node.call(GetParameters, "get_parameters", GetParameters.Request(names=names)).values
    return [parameter_value_to_python(value) for value in values]


def listed(node: Executor, **request) -> set[str]:
    return set(node.call(ListParameters, "list_parameters", ListParameters.Request(**request)).result.names)


def test_every_parameter_has_its_default_a_type_and_a_description(ros):
    node, names = Executor(ros), list(DEFAULTS)
    assert listed(node) == set(names)
    assert get(node, *names) == list(DEFAULTS.values())
    types = [Parameter(name, value=value).type_.value for name, value in DEFAULTS.items()]
    request = GetParameterTypes.Request(names=[*names, "absent"])
    assert list(node.call(GetParameterTypes, "get_parameter_types", request).types) == [
        *types,
        ParameterType.PARAMETER_NOT_SET,
    ]
    described = node.call(
        DescribeParameters, "describe_parameters", DescribeParameters.Request(names=names)
    ).descriptors
    assert [(it.name, it.type) for it in described] == list(zip(names, types, strict=True))
    assert all(it.description for it in described)


def test_entries_of_every_type_read_back_and_are_listed_by_prefix_and_depth(ros):
    entries = {"a": True, "b": 3, "c": 0.5, "d": "text", "e.flags": [True], "e.n": [1], "e.f.x": [0.5], "e.f.s": ["s"]}
    node = Executor(ros, blackboard=entries)
    assert get(node, *(f"blackboard.{key}" for key in entries)) == list(entries.values())
    assert listed(node, depth=1) == set(DEFAULTS)
    assert listed(node, prefixes=["blackboard.e"], depth=1) == {"blackboard.e.flags", "blackboard.e.n"}
    assert len(listed(node, prefixes=["blackboard"])) == len(entries)


def test_a_bad_value_is_refused_with_a_reason_and_an_atomic_set_changes_nothing(ros):
    node = Executor(ros)
    for name, value, reason in [
        ("tick_rate", 0.0, "from 0.001 to 10000"),
        ("tick_rate", 10001, "from 0.001 to 10000"),
        ("tick_rate", float("nan"), "from 0.001 to 10000"),
        ("tick_rate", "fast", "must be of type"),
        ("tick_on_event", 1, "must be of type"),
        ("on_finish", "stop", "`hold`, `restart` or `exit`"),
        ("tree", None, "must be of type"),
        ("tick_rat", 1.0, "`tick_rate`"),
        ("bindings", ros.file("bad.yaml", "leaves:\n  A: {acton: a}"), "bad.yaml:2"),
    ]:
        result = node.set(**{"blackboard.x": 1, name: value})
        assert not result.successful and reason in result.reason, name
    assert get(node, *DEFAULTS, "blackboard.x") == [*DEFAULTS.values(), None]


def test_a_plain_set_answers_for_each_parameter(ros):
    node = Executor(ros)
    changes = [Parameter("on_finish", value="stop"), Parameter("tick_rate", value=20)]
    request = SetParameters.Request(parameters=[change.to_parameter_msg() for change in changes])
    assert [it.successful for it in node.call(SetParameters, "set_parameters", request).results] == [False, True]
    assert get(node, "on_finish", "tick_rate") == ["hold", 20.0]


def test_a_plain_set_of_the_tree_and_its_bindings_starts_it_once(ros):
    server = Server(ros, "drive", Drive)
    node = Executor(ros, '<Drive label="old"/>', BINDINGS)
    server.goal()

    def load(tree):
        trees = f'<BehaviorTree ID="A"><Drive/></BehaviorTree><BehaviorTree ID="B">{tree}</BehaviorTree>'
        values = {
            "bindings": ros.file("new.yaml", BINDINGS + "  Go: {action: drive, type: bt_test_interfaces/action/Drive}"),
            "main_tree": "B",
            "tree": f'<root BTCPP_format="4">{trees}</root>',
            "blackboard.place": "new",
        }
        changes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        results = node.call(SetParameters, "set_parameters", SetParameters.Request(parameters=changes)).results
        return [result.successful for result in results]

    assert load("<Og/>") == [False, False, False, True]
    assert server.goal().cancels == []
    assert load('<Go label="{place}"/>') == [True] * 4
    assert server.goal(1).request.label == "new" and node.log.count("starting") == 2


def test_a_tree_that_is_not_utf_8_is_refused(ros):
    server = Server(ros, "drive", Drive)
    node = Executor(ros, "<Drive/>", BINDINGS)
    server.goal()
    request = SetParameters.Request(parameters=[Parameter("tree", value="").to_parameter_msg()])
    # rclpy encodes what it sends, but not text that is ASCII, so the byte is changed where the text is stored.
    text = "".join(['<Drive label="caf', '?"/>'])
    request.parameters[0].value.string_value = text
    ctypes.memset(id(text) + sys.getsizeof(text) - 1 - len(text) + text.index("?"), 0xE9, 1)
    (result,) = node.call(SetParameters, "set_parameters", request).results
    assert not result.successful and "not UTF-8" in result.reason
    assert node.wait_ticks(1).running == ["Drive"] and server.goal().cancels == []


def test_parameter_events_tell_of_new_changed_and_deleted_parameters(ros):
    events = ros.record(ParameterEvent, "/parameter_events")
    node = Executor(ros)
    # The topic is not latched, so this waits until it is connected.
    wait_until(lambda: node.set(tick_rate=50) and any(it.node == node.name and it.changed_parameters for it in events))
    for value in [1, 2, None]:
        assert not node.set(**{"blackboard.x": value, "on_finish": "stop"}).successful
        assert node.set(**{"blackboard.x": value}).successful

    def told():
        lists = [
            (kind, getattr(event, f"{kind}_parameters")) for event in events for kind in ["new", "changed", "deleted"]
        ]
        return [
            (kind, parameter_value_to_python(it.value))
            for kind, its in lists
            for it in its
            if it.name == "blackboard.x"
        ]

    wait_until(lambda: told() == [("new", 1), ("changed", 2), ("deleted", None)], told)


def test_a_parameter_file_gives_only_what_is_meant_for_this_node(ros):
    file = ros.file(
        "robots.yaml",
        """
/**: {ros__parameters: {tick_rate: 20, robot_radius: 0.3, on_finnish: exit}}
/left/*: {ros__parameters: {blackboard: {side: left}}}
/**/bt_executor: {ros__parameters: {blackboard.role: boss, blackboard.rank: 1}}
/right/bt_executor: {ros__parameters: {blackboard: {side: right}, tick_rate: 5}}
bt_executor: {ros__parameters: {tick_rate: 6}}
""",
    )
    arguments = ["--params-file", file, "-r", "__ns:=/left", "-p", "blackboard.extra:=7", "-p", "blackboard.role:=last"]
    node = Executor(ros, name="/left/bt_executor", ros_args=arguments)
    assert get(node, "tick_rate", "blackboard.side", "blackboard.role", "blackboard.extra") == [20.0, "left", "last", 7]
    assert get(node, "blackboard.rank") == [1]
    node.wait_log("`on_finnish` is ignored")
    assert "robot_radius" not in node.log


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--ros-args", "-p", "tick_rate:=-1"], "tick_rate"),
        (["--ros-args", "--params-file", "absent.yaml"], "absent.yaml"),
        (["mission.xml"], "-p tree:="),
        (["--ros-args", "-p", b"tree:=caf\xe9.xml"], "not UTF-8"),
    ],
    ids=["value", "file", "argument", "encoding"],
)
def test_a_bad_setting_at_start_up_exits_with_1(ros, arguments, reason):
    done = subprocess.run(["bt_executor", *arguments], env=ros.env, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 1 and reason in done.stderr


def test_a_blackboard_parameter_takes_effect_while_the_tree_runs(ros):
    server = Server(ros, "drive", Drive)
    tree = """<ReactiveFallback>
      <Sequence><ScriptCondition code="is_recalled"/><Drive label="{home}"/></Sequence><Drive/></ReactiveFallback>"""
    node = Executor(ros, tree, BINDINGS, blackboard={"is_recalled": False, "home": "old"}, tick_rate=0.001)
    server.goal()
    run = node.wait("RUNNING").run
    assert node.set(**{"blackboard.is_recalled": True, "blackboard.home": "dock"}).successful
    assert server.goal(1).request.label == "dock" and server.goal(0).outcome == "canceled"
    assert node.status.run == run


def test_dotted_parameters_fill_a_message(ros):
    server = Server(ros, "drive", Drive)
    entries = {"goal.header.frame_id": "map", "goal.pose.position.x": 1.5}
    node = Executor(ros, '<Repeat num_cycles="2"><Drive target="{goal}"/></Repeat>', BINDINGS, blackboard=entries)
    server.goal()
    assert node.set(**{"blackboard.goal.pose.position.x": 4}).successful
    server.goal().succeed()
    targets = [server.goal(index).request.target for index in range(2)]
    assert [(it.header.frame_id, it.pose.position.x) for it in targets] == [("map", 1.5), ("map", 4)]


def test_relative_names_follow_the_namespace(ros):
    outside, inside = Server(ros, "/drive", Drive), Server(ros, "/robot/drive", Drive)
    ros.stream(Bool, "/robot/clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS, name="/robot/boss", ros_args=["-r", "__ns:=/robot", "-r", "__node:=boss"])
    inside.goal()
    assert node.trigger("halt").success
    inside.goal().wait_cancelled()
    assert outside.requests == []


def test_topics_actions_and_the_nodes_own_names_can_be_remapped(ros):
    unmapped, mapped = Server(ros, "/drive", Drive), Server(ros, "/other", Drive)
    ros.stream(Bool, "/lidar/clear", Bool(data=True))
    rules = ["drive:=/other", "clear:=/lidar/clear", "~/status:=/elsewhere/status"]
    node = Executor(
        ros, GUARDED, BINDINGS, name="/elsewhere", ros_args=[word for rule in rules for word in ("-r", rule)]
    )
    mapped.goal().abort()
    node.wait("FAILURE", "aborted by /other")
    assert unmapped.requests == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_cancels_the_goal_publishes_a_last_status_and_exits_with_0(ros, number):
    server = Server(ros, "drive", Drive)
    node = Executor(ros, "<Drive/>", BINDINGS)
    server.goal()
    node.wait("RUNNING")
    assert node.stop(number) == 0
    server.goal().wait_cancelled()
    node.wait_for(lambda it: it.status == "IDLE" and "shut down" in it.message and not it.unconfirmed_cancels)


def test_the_node_listens_on_no_port_besides_those_of_dds(ros):
    node = Executor(ros, WAIT)
    node.wait("RUNNING")
    process = Path(f"/proc/{node.process.pid}")
    owned = {os.path.realpath(link).rpartition("/")[2] for link in (process / "fd").iterdir()}

    def ports(protocol: str) -> list[int]:
        rows = [
            line.split() for table in process.glob(f"net/{protocol}") for line in table.read_text().splitlines()[1:]
        ]
        return [int(row[1].rpartition(":")[2], 16) for row in rows if f"socket:[{row[9]}]" in owned]

    assert ports("udp"), "DDS's own sockets were not found, so no other would be"
    assert ports("tcp") == ports("tcp6") == []
