"""An executor cancels the goals that a killed one of its name left, and no others."""

import os
import signal
import time

import pytest
from bt_test_interfaces.action import Drive
from std_msgs.msg import Bool
from support.containers import can_make_containers, contained
from support.driving import bindings, drive
from support.executor import Executor
from support.program import Program
from support.server import Server
from support.waiting import wait_until

IDLE = '<Sleep msec="3600000"/>'
# Its action is opened only when the leaf is first ticked.
LATE = bindings(Drive=drive("{server}", ports={"server": None}))


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def leave_orphan(ros, server, **options):
    index = len(server.goals)
    node = Executor(ros, "<Drive/>", bindings(), **options)
    goal = server.goal(index)
    node.stop(signal.SIGKILL)
    return goal


def test_a_restarted_executor_cancels_the_old_goal_and_keeps_its_own(ros, server):
    orphan = leave_orphan(ros, server)
    node = Executor(ros, "<Drive/>", bindings())
    orphan.wait_cancelled()
    own = server.goal(1)
    own.succeed()
    node.wait("SUCCESS")
    assert not own.cancels


def test_the_old_goal_is_cancelled_before_a_new_executor_sends_its_own(ros, server):
    old = Executor(ros, "<Drive/>", bindings())
    orphan, began = server.goal(), time.monotonic()
    start = ros.stream(Bool, "clear", None)
    new = Executor(
        ros, '<Sequence><IsClear/><Drive server="{server}"/></Sequence>', LATE, blackboard={"server": "drive"}
    )
    new.wait_log("starting")
    old.stop(signal.SIGKILL)
    start.set(Bool(data=True))
    server.goal(1)
    if server.requests[1] - began > 4:
        pytest.skip("discovery took longer than the executor waits for")
    assert orphan.cancels and orphan.cancels[0] < server.requests[1]


@pytest.mark.parametrize("tree", [IDLE, ""], ids=["another tree", "no tree"])
def test_an_orphan_on_an_unused_action_is_cancelled_with(ros, server, tree):
    orphan = leave_orphan(ros, server)
    node = Executor(ros, tree)
    orphan.wait_cancelled()
    assert node.stop() == 0


def test_an_orphan_is_cancelled_before_its_process_has_been_reaped(ros, server):
    node = Executor(ros, "<Drive/>", bindings())
    orphan = server.goal()
    os.kill(node.process.pid, signal.SIGKILL)
    os.waitid(os.P_PID, node.process.pid, os.WEXITED | os.WNOWAIT)
    Executor(ros, IDLE)
    orphan.wait_cancelled()


def test_an_orphan_that_is_accepted_after_the_restart_is_cancelled(ros, server):
    server.accept_delay = 6
    node = Executor(ros, "<Drive/>", bindings())
    wait_until(lambda: server.requests)
    node.stop(signal.SIGKILL)
    Executor(ros, IDLE)
    server.goal().wait_cancelled()


def test_an_orphan_whose_cancel_is_refused_is_listed_and_asked_for_again(ros, server):
    server.accepts_cancels = False
    orphan = leave_orphan(ros, server)
    node = Executor(ros, IDLE)
    node.wait_for(lambda status: any("a dead executor" in goal for goal in status.unconfirmed_cancels))
    wait_until(lambda: orphan.cancels)
    server.accepts_cancels = True
    orphan.wait_cancelled()
    assert node.stop() == 0


def test_an_orphan_is_cancelled_though_the_tree_that_used_its_action_is_swapped_before_discovery(ros):
    robot = Program(ros, "support.robot", "drive")
    first = Executor(ros, "<Drive/>", bindings())
    robot.wait("accepted")
    first.stop(signal.SIGKILL)
    robot.freeze()
    # The dead executor's services stay in the graph, so the new one offers its own under another name.
    rename = ["-r", "/bt_executor/set_parameters_atomically:=/new/set_parameters_atomically"]
    node = Executor(ros, "<Drive/>", bindings(), ros_args=[*rename, "-r", "~/status:=/new/status"], name="/new")
    node.wait("RUNNING", "waiting for the action server")
    node.wait_ticks(100)
    node.swap(IDLE)
    node.wait_ticks(100)
    robot.thaw()
    robot.wait("cancelled")


def test_the_goals_of_a_live_namesake_and_of_a_dead_stranger_are_left_alone(ros, server):
    namesake = Executor(ros, "<Drive/>", bindings())
    namesakes = server.goal()
    # Frozen, it is alive but cannot be the one that cancels the orphan.
    namesake.process.send_signal(signal.SIGSTOP)
    ros.cleanup.callback(namesake.process.send_signal, signal.SIGCONT)
    strangers = leave_orphan(ros, server, ros_args=["-r", "__node:=other"], name="/other")
    orphan = leave_orphan(ros, server)
    node = Executor(ros, IDLE)
    # All three are in one status message, so the orphan's end shows that the others have been judged.
    orphan.wait_cancelled()
    assert node.stop() == 0
    assert (namesakes.cancels, strangers.cancels) == ([], [])


needs_containers = pytest.mark.skipif(not can_make_containers(), reason="PID namespaces cannot be made")


@needs_containers
def test_an_orphan_is_cancelled_from_another_container_before_the_new_goal(ros, server):
    old = contained(ros, "<Drive/>")
    orphan = server.goal()
    old.stop(signal.SIGKILL)
    contained(ros, "<Drive/>")
    orphan.wait_cancelled()
    assert orphan.cancels[0] < server.goal(1).accepted_at


@needs_containers
def test_the_goal_of_a_namesake_that_can_be_heard_in_another_container_is_left_alone(ros, server):
    contained(ros, "<Drive/>")
    first = server.goal()
    contained(ros, "<Drive/>", ros_args=["-r", "~/status:=/second/status"], name="/second").wait_ticks(600)
    assert (first.cancels, server.goal(1).cancels) == ([], [])


def test_an_orphan_is_cancelled_when_its_author_dies_later(ros, server):
    namesake = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    Executor(ros, "<Drive/>", bindings())
    server.goal(1)
    namesake.stop(signal.SIGKILL)
    goal.wait_cancelled()
