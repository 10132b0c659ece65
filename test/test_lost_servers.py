"""Servers that are late, gone or replaced."""

import time

from bt_test_interfaces.action import Drive
from support.driving import LEASE, bindings, drive
from support.executor import Executor
from support.program import Program
from support.server import Server
from support.sim_clock import SimClock
from support.waiting import wait_until


def start(ros, **parameters):
    """A robot in its own process, and an executor that knows that the robot runs its goal."""
    robot = Program(ros, "support.robot", "drive")
    node = Executor(ros, "<Drive/>", bindings(), **parameters)
    robot.wait("accepted")
    assert node.wait_ticks(2).message == ""
    return robot, node


def wait_lost(node):
    """Gives the time at which the leaf's failure was seen."""
    status = node.wait_for(lambda status: status.status != "RUNNING", 2 * LEASE)
    assert (status.status, "server lost" in status.message) == ("FAILURE", True), status
    return time.monotonic()


def test_a_server_that_starts_late_gets_the_goal(ros):
    node = Executor(ros, "<Drive/>", bindings())
    node.wait("RUNNING", "waiting for the action server /drive")
    servers = []
    ros.after(4, lambda: servers.append(Server(ros, "drive", Drive)))
    wait_until(lambda: servers)[0].goal().succeed()
    node.wait("SUCCESS")


def test_a_goal_halted_while_its_server_is_missing_is_never_sent(ros):
    node = Executor(ros, '<Drive label="old"/>', bindings())
    node.wait("RUNNING", "waiting for the action server")
    node.swap('<Drive label="new"/>')
    server = Server(ros, "drive", Drive)
    server.goal().succeed()
    node.wait("SUCCESS")
    assert [goal.request.label for goal in server.goals] == ["new"]


def test_a_server_that_exits_is_lost_within_a_second(ros):
    robot, node = start(ros)
    robot.process.terminate()
    assert wait_lost(node) - robot.wait("left")["at"] < 1


def test_a_killed_server_is_lost_within_the_lease_and_ticks_go_on(ros):
    robot, node = start(ros, tick_rate=2.0)
    overruns = node.status.overruns
    robot.kill()
    killed = time.monotonic()
    assert wait_lost(node) - killed < LEASE + 2
    assert node.status.overruns == overruns


def test_a_server_that_is_killed_and_restarts_at_once_is_lost_within_two_seconds_of_being_seen(ros):
    robot, node = start(ros)
    robot.kill()
    killed = time.monotonic()
    # A new process would make discovery part of the time. This one is known to the executor already.
    server = Server(ros, "drive", Drive)
    assert wait_lost(node) - killed < 2

    node.trigger("restart")
    server.goal().succeed()
    node.wait("SUCCESS")


def test_a_restarted_process_is_noticed_before_the_lease_ends_and_gets_the_next_goal(ros):
    robot, node = start(ros)
    robot.kill()
    killed = time.monotonic()
    robot = Program(ros, "support.robot", "drive")
    assert wait_lost(node) - killed < LEASE - 4

    node.trigger("restart")
    robot.wait("accepted")
    assert node.stop() == 0
    assert len(robot.events("cancelled")) == 1


def test_a_server_that_was_only_frozen_gets_the_cancel_when_it_wakes(ros):
    robot, node = start(ros)
    robot.freeze()
    wait_lost(node)
    # No leaf holds the action's client any more.
    node.swap("<AlwaysSuccess/>")
    robot.thaw()
    robot.wait("cancelled")


def test_a_silent_goal_outlasts_the_lease_and_hours_of_simulated_time(ros):
    server = Server(ros, "drive", Drive)
    clock = SimClock(ros, speed=400)
    node = Executor(ros, "<Drive/>", bindings(), use_sim_time=True)
    goal = server.goal()
    end = clock.now + clock.speed * (LEASE + 5)
    wait_until(lambda: clock.now > end, timeout=4 * LEASE)
    assert not goal.cancels
    goal.succeed()
    node.wait("SUCCESS")


def test_feedback_timeout_fails_and_cancels_a_goal_only_once_its_feedback_stops(ros):
    server = Server(ros, "drive", Drive)
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(feedback_timeout=2)))
    goal = server.goal()
    timer = ros.node.create_timer(0.1, goal.feedback)
    assert node.wait_ticks(300).status == "RUNNING"
    timer.cancel()
    node.wait("FAILURE", "no feedback for 2 s")
    goal.wait_cancelled()
