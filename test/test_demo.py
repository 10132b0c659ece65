"""The installed demo, which `scripts/demo` runs once it has built it, and the trees that ship with it."""

import os
import signal
import subprocess

import pytest
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from support.programs import Program, installed, needs_ros2
from support.waiting import TIMEOUT

SHARE = installed("share/bt_executor")


@pytest.fixture(params=[pytest.param("launch", marks=needs_ros2), "direct"])
def demo(request, ros):
    path = os.environ["PATH"]
    if request.param == "direct":
        os.chmod(ros.file("ros2", "#!/bin/sh\nexit 1\n"), 0o755)
        path = f"{ros.folder}{os.pathsep}{path}"
    program = Program(ros, installed("lib/bt_executor/run_demo"), PATH=path)
    yield program
    assert ("[launch]" in program.output) == (request.param == "launch")


def bt(*arguments) -> subprocess.CompletedProcess:
    return subprocess.run(["bt", *arguments], capture_output=True, text=True, timeout=TIMEOUT)


def test_the_demo_tells_its_story_and_leaves_nothing_running(demo):
    assert demo.wait(3 * TIMEOUT) == 0, demo.output
    assert demo.processes() == {}
    story = ["no label in view", "the goal was cancelled", "driving to (0, 0)", "starting to charge", "went as told"]
    places = [demo.output.index(text) for text in story]
    assert places == sorted(places)
    assert "hidden by ForceSuccess" in demo.output
    assert "Traceback" not in demo.output and "ERROR" not in demo.output


def test_ctrl_c_cancels_the_goal_and_leaves_nothing_running(demo):
    demo.wait_output("driving to (3, 0)")
    os.killpg(demo.process.pid, signal.SIGINT)
    assert demo.wait() == 130
    assert demo.processes() == {}
    assert "Traceback" not in demo.output and "may still be running" not in demo.output


def test_the_demo_fails_if_the_robot_does_something_else(ros, demo):
    demo.wait_output("driving to (3, 0)")
    elsewhere = Parameter("tree", value='<MoveToTarget x="9" y="9"/>').to_parameter_msg()
    ros.call(SetParameters, "/bt_executor/set_parameters", SetParameters.Request(parameters=[elsewhere]))
    assert demo.wait() == 1
    assert "The demo did not finish" in demo.output and demo.processes() == {}


@pytest.mark.parametrize("tree", ["demo_mission.xml", "demo_recharge.xml"])
def test_the_shipped_trees_have_no_warnings(tree):
    done = bt("check", "--deny-warnings", SHARE / "trees" / tree, "--bindings", SHARE / "config/demo_bindings.yaml")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_sample_scenario_passes_and_notices_a_guard_that_is_not_reactive(tmp_path):
    tree, scenario = SHARE / "trees/demo_mission.xml", SHARE / "trees/demo_mission.scenario.yaml"
    assert bt("simulate", tree, "--scenario", scenario).returncode == 0
    careless = tmp_path / "careless.xml"
    careless.write_text(tree.read_text().replace("ReactiveFallback", "Fallback"))
    done = bt("simulate", careless, "--scenario", scenario)
    assert done.returncode == 1 and "at tick" in done.stdout + done.stderr
