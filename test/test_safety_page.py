"""The recipes of docs/safety.md, as they stand there."""

import re
from pathlib import Path

import pytest
from bt_executor.action import DemoMove
from geometry_msgs.msg import Twist
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import SetBool
from support.checker import check
from support.domain import LATCHED
from support.executor import Executor
from support.responder import Responder
from support.server import Server
from support.waiting import wait_until

PAGE = (Path(__file__).parents[1] / "docs/safety.md").read_text()
(BINDINGS,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
GUARD, EMERGENCY_STOP, STOP_MESSAGE = TREES = re.findall(r"```xml\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def server(ros):
    return Server(ros, "drive", DemoMove)


@pytest.fixture
def brake(ros):
    return Responder(ros, "brake", SetBool, success=True)


def test_every_recipe_passes_the_check(ros):
    assert [check(tree, ros.file("robot.yaml", BINDINGS)) for tree in TREES] == [(0, [])] * 3


def test_the_guard_stops_the_drive_when_it_is_blind_or_false(ros, server):
    scan = ros.stream(LaserScan, "scan", LaserScan(ranges=[2.0]))
    node = Executor(ros, GUARD, BINDINGS)
    goal = server.goal()
    scan.set(None)
    goal.wait_cancelled()
    node.wait("RUNNING", "/scan")
    scan.set(LaserScan(ranges=[2.0]))
    (goal,) = wait_until(server.running)
    scan.set(LaserScan(ranges=[2.0, 0.3]))
    goal.wait_cancelled()
    node.wait("FAILURE")


@pytest.mark.parametrize("event", ["is pressed", "goes away"])
def test_the_emergency_stop_brakes_when_the_button(ros, server, brake, event):
    button = ros.node.create_publisher(Bool, "emergency_stop", LATCHED)
    button.publish(Bool(data=False))
    node = Executor(ros, EMERGENCY_STOP, BINDINGS)
    goal = server.goal()
    assert brake.requests == []
    button.publish(Bool(data=True)) if event == "is pressed" else ros.node.destroy_publisher(button)
    goal.wait_cancelled()
    assert brake.request().data
    node.wait("FAILURE")


@pytest.mark.parametrize(("event", "brakes"), [("succeeds", 0), ("fails", 1), ("is interrupted", 1)])
def test_the_stop_message_is_sent_when_the_drive(ros, server, brake, event, brakes):
    velocities = ros.record(Twist, "cmd_vel")
    node = Executor(ros, STOP_MESSAGE, BINDINGS)
    goal = server.goal()
    {"succeeds": goal.succeed, "fails": goal.abort, "is interrupted": node.stop}[event]()
    assert wait_until(lambda: velocities)[0] == Twist()
    wait_until(lambda: len(brake.requests) == brakes)
