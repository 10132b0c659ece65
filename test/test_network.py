"""The link between the executor and the robot is cut, and comes back."""

import time

import pytest
from support.driving import LEASE, bindings
from support.executor import Executor
from support.network import Network, can_make_networks
from support.program import Program
from support.waiting import wait_until

pytestmark = pytest.mark.skipif(not can_make_networks(), reason="it needs root, and `ip`, to make network namespaces")

GUARDED = "<ReactiveSequence><IsClear/><Drive/></ReactiveSequence>"


class Mission:
    """A goal that runs across the link."""

    def __init__(self, ros, tree):
        self.network = Network(ros)
        self.robot = Program(ros, "support.robot", "drive", prefix=self.network.robot)
        self.reader = Program(ros, "support.status_reader", prefix=self.network.base)
        self.node = Executor(ros, tree, bindings(), command=[*self.network.base, "bt_executor"])
        accepted = self.robot.wait("accepted")["at"]
        self.wait_status(lambda status: status["at"] > accepted + 1 and not status["message"])

    def wait_status(self, holds):
        def newest():
            return self.reader.events("status")[-1:]

        return wait_until(lambda: [*filter(holds, newest())], lambda: f"{newest()}\n{self.node.log}", 2 * LEASE)[0]

    def mend_and_wait_cancelled(self):
        assert not self.robot.events("cancelled")
        self.network.mend()
        self.robot.wait("cancelled")
        self.wait_status(lambda status: not status["unconfirmed"])

    def replace_executor_and_wait_cancelled(self):
        Executor(self.node.domain, command=[*self.network.base, "bt_executor"])
        self.network.mend()
        self.robot.wait("cancelled")


def test_after_a_short_cut_the_cancel_arrives_and_then_the_tree_goes_on(ros):
    mission = Mission(ros, GUARDED)
    mission.network.cut()
    status = mission.wait_status(lambda status: status["unconfirmed"])
    assert (status["status"], "/clear" in status["message"]) == ("RUNNING", True)
    mission.mend_and_wait_cancelled()
    mission.robot.wait("accepted", 1)
    assert mission.node.stop() == 0
    assert len(mission.robot.events("cancelled")) == len(mission.robot.events("accepted"))


def test_after_a_cut_longer_than_the_lease_the_cancel_arrives_and_then_the_tree_goes_on(ros):
    mission = Mission(ros, GUARDED)
    mission.network.cut()
    cut = time.monotonic()
    mission.wait_status(lambda status: status["unconfirmed"])
    # By then each side has forgotten the other.
    mission.wait_status(lambda status: status["at"] > cut + LEASE + 3)
    assert "/drive is lost" in mission.node.log
    mission.mend_and_wait_cancelled()
    mission.robot.wait("accepted", 1)
    assert mission.node.stop() == 0
    assert len(mission.robot.events("cancelled")) == len(mission.robot.events("accepted"))


def test_a_long_cut_fails_an_unguarded_leaf_and_its_goal_is_cancelled_afterwards(ros):
    mission = Mission(ros, "<Drive/>")
    mission.network.cut()
    lost = mission.wait_status(lambda status: status["status"] == "FAILURE")
    assert "server lost" in lost["message"]
    mission.mend_and_wait_cancelled()


def test_shutdown_during_a_cut_exits_with_3_and_the_next_executor_cancels_the_goal(ros):
    mission = Mission(ros, "<Drive/>")
    mission.network.cut()
    assert mission.node.stop() == 3
    mission.replace_executor_and_wait_cancelled()


def test_a_goal_that_is_presumed_dead_at_shutdown_is_logged_and_left_to_the_next_executor(ros):
    mission = Mission(ros, "<Drive/>")
    mission.network.cut()
    mission.wait_status(lambda status: status["status"] == "FAILURE")
    # A long cut cannot be told from a server's exit, so the exit status does not count this goal.
    assert mission.node.stop() == 0
    assert "server lost" in mission.node.log
    mission.replace_executor_and_wait_cancelled()
