"""The launch files and the `ros2` command, where that is installed."""

import signal

import pytest
from bt_executor.msg import TreeStatus
from bt_test_interfaces.action import Drive
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from support.domain import LATCHED
from support.executor import Executor
from support.programs import Program, installed, needs_ros2
from support.rig import BINDINGS
from support.server import Server
from support.waiting import wait_until


def launch(ros, file: str = "bt_executor.launch.py", **arguments: str) -> Program:
    return Program(ros, "ros2", "launch", "bt_executor", file, *(f"{name}:={it}" for name, it in arguments.items()))


def get(ros, node: str, *names: str) -> list:
    values = ros.call(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=names)).values
    return [parameter_value_to_python(value) for value in values]


@needs_ros2
def test_launch_runs_a_tree_in_a_namespace_and_ctrl_c_cancels_its_goal(ros):
    server = Server(ros, "/robot/drive", Drive)
    ros.file("mission.xml", '<Drive label="launched"/>')
    ros.file("robot.yaml", BINDINGS)
    program = launch(ros, tree="mission.xml", bindings="robot.yaml", namespace="robot", respawn="true")
    assert server.goal().request.label == "launched"
    program.process.send_signal(signal.SIGINT)
    assert program.wait() == 0 and "finished cleanly" in program.output
    server.goal().wait_cancelled()
    assert len(server.requests) == 1


@needs_ros2
def test_xml_text_and_an_id_of_digits_stay_strings(ros):
    server, name = Server(ros, "drive", Drive), "089"
    tree = f"""<root BTCPP_format="4">
      <BehaviorTree ID="{name}"><Drive label="it's: #1, é"/></BehaviorTree>
      <BehaviorTree ID="Other"><AlwaysFailure/></BehaviorTree>
    </root>"""
    program = launch(ros, tree=tree, main_tree=name, bindings=ros.file("robot.yaml", BINDINGS))
    wait_until(lambda: server.goals, lambda: program.output)
    assert server.goal().request.label == "it's: #1, é"
    assert get(ros, "/bt_executor", "tree", "main_tree") == [tree, name]


@needs_ros2
def test_arguments_win_over_the_parameter_file_which_gives_the_rest(ros):
    values = "{tree: <AlwaysFailure/>, tick_rate: 5.0, on_finish: restart, blackboard: {x: 1}}"
    file = ros.file("parameters.yaml", f"bt_executor: {{ros__parameters: {values}}}")
    launch(ros, params_file=file, tick_rate="20", use_sim_time="True")
    names = ["tree", "tick_rate", "on_finish", "use_sim_time", "blackboard.x"]
    assert get(ros, "/bt_executor", *names) == ["<AlwaysFailure/>", 20.0, "restart", True, 1]


@needs_ros2
@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"tree": "<Drvie/>"}, "Drvie"),
        ({"params_file": "absent.yaml"}, "absent.yaml"),
        ({"tree": "<AlwaysSuccess/>", "on_finish": "exit", "log_level": "warn"}, "finished cleanly"),
    ],
    ids=["bad tree", "missing file", "finished tree"],
)
def test_respawn_does_not_repeat_a_node_that_chose_to_exit(ros, arguments, text):
    program = launch(ros, respawn="true", **arguments)
    program.wait()
    assert text in program.output and program.output.count("process started") == 1
    assert "[bt_executor]: starting" not in program.output


@needs_ros2
def test_respawn_starts_a_killed_node_again_and_it_cancels_what_was_left(ros):
    server = Server(ros, "drive", Drive)
    program = launch(ros, tree="<Drive/>", bindings=ros.file("robot.yaml", BINDINGS), respawn="true")
    for index in range(2):
        server.goal(index)
        program.kill("bt_executor")
        server.goal(index).wait_cancelled()
    assert server.goal(2).outcome is None


@needs_ros2
def test_without_respawn_a_killed_nodes_goal_is_cancelled_and_the_tree_does_not_start_again(ros):
    server = Server(ros, "drive", Drive)
    program = launch(ros, tree="<Drive/>", bindings=ros.file("robot.yaml", BINDINGS), use_sim_time="false")
    server.goal()
    program.kill("bt_executor")
    server.goal().wait_cancelled()
    program.wait()
    assert len(server.requests) == 1


GROUP = """<launch><group>
  <push_ros_namespace namespace="robot"/>
  <set_remap from="drive" to="wheels"/>
  <set_parameter name="blackboard.place" value="dock"/>
  <include file="$(find-pkg-share bt_executor)/launch/bt_executor.launch.py">
    <arg name="tree" value="mission.xml"/><arg name="bindings" value="robot.yaml"/><arg name="respawn" value="true"/>
  </include>
</group></launch>"""


@needs_ros2
def test_respawn_keeps_the_namespace_remappings_and_parameters_of_its_group(ros):
    server = Server(ros, "/robot/wheels", Drive)
    ros.file("mission.xml", '<Drive label="{place}"/>')
    ros.file("robot.yaml", BINDINGS)
    program = Program(ros, "ros2", "launch", ros.file("group.launch.xml", GROUP))
    server.goal()
    program.kill("bt_executor")
    server.goal().wait_cancelled()
    assert server.goal(1).request.label == "dock"


@needs_ros2
def test_the_ros2_command_swaps_the_tree_and_reads_the_status(ros):
    server = Server(ros, "drive", Drive)
    Executor(ros, "<Drive/>", BINDINGS)
    server.goal()

    def ros2(noun: str, verb: str, *arguments: str) -> str:
        program = Program(ros, "ros2", noun, verb, "--no-daemon", "--spin-time", "3", *arguments)
        program.wait()
        return program.output

    refusal = ros2("param", "set", "/bt_executor", "tree", ros.file("bad.xml", "<Drvie/>"))
    assert "bad.xml:1" in refusal and server.goal().cancels == []
    assert "successful" in ros2("param", "set", "/bt_executor", "tree", ros.file("next.xml", '<Drive name="next"/>'))
    server.goal().wait_cancelled()
    echo = ros2("topic", "echo", "--once", "/bt_executor/status", "bt_executor/msg/TreeStatus")
    assert "status: RUNNING" in echo and "next (Drive)" in echo


@pytest.mark.parametrize("way", [pytest.param("launch", marks=needs_ros2), "direct"])
def test_two_robots_run_one_tree_without_crosstalk(ros, way):
    routes = {"robot1": ["(1, 0)", "(1, 1)"], "robot2": ["(-1, 0)", "(-1, -2)"]}
    history = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    journals = {name: ros.record(String, f"/{name}/demo_robot/journal", history) for name in routes}
    statuses = {name: ros.record(TreeStatus, f"/{name}/bt_executor/status", LATCHED) for name in routes}
    if way == "launch":
        launch(ros, "two_robots.launch.py")
    else:
        parameters = ["--params-file", installed("share/bt_executor/config/two_robots.yaml")]
        for name in routes:
            for program in ["demo_robot.py", "bt_executor"]:
                Program(ros, installed(f"lib/bt_executor/{program}"), "--ros-args", "-r", f"__ns:=/{name}", *parameters)
    wait_until(
        lambda: all(any(it.status == "SUCCESS" for it in heard) for heard in statuses.values()), lambda: journals
    )
    wait_until(lambda: all(len(journal) >= 6 for journal in journals.values()), lambda: journals)
    for name, (shelf, depot) in routes.items():
        assert [line.data.partition(" | ")[0] for line in journals[name]] == [
            f"driving to {shelf}",
            "arrived",
            "starting to scan",
            "failed: no label in view",
            f"driving to {depot}",
            "arrived",
        ]
    assert statuses["robot1"][-1].tree == statuses["robot2"][-1].tree
