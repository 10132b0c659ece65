"""However the process is ended, short of a kill, its goals are cancelled first."""

import os
import signal
import subprocess
import time

import pytest
from bt_test_interfaces.action import Drive
from std_msgs.msg import Bool
from support.driving import bindings, drive, wait_listed
from support.executor import Executor
from support.server import Server
from support.waiting import TIMEOUT, wait_until

# `ros2 launch` follows SIGINT with SIGTERM after this many seconds.
LAUNCH_PATIENCE = 5


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_cancels_every_goal_and_waits_for_them(ros, server, number):
    server.stop_delay = 0.5
    # The tests themselves may be running under nohup.
    command = ["env", "--default-signal=HUP", "bt_executor"]
    node = Executor(ros, "<Parallel><Drive/><Drive/><Drive/></Parallel>", bindings(), command=command)
    server.goal(2)
    assert node.stop(number) == 0
    assert all(goal.ended_at for goal in server.goals)
    for goal in server.goals:
        goal.wait_cancelled()


def test_a_goal_that_is_accepted_during_shutdown_is_cancelled(ros, server):
    server.accept_delay = 1.5
    node = Executor(ros, "<Drive/>", bindings())
    wait_until(lambda: server.requests)
    assert node.stop() == 0
    server.goal().wait_cancelled()


@pytest.mark.parametrize("trouble", [{"accepts_cancels": False}, {"cancel_delay": 3600}], ids=["refused", "unanswered"])
def test_shutdown_fits_in_launchs_patience_and_exits_with_3_if_a_cancel_is(ros, server, trouble):
    vars(server).update(trouble)
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    began = time.monotonic()
    assert node.stop() == 3
    assert time.monotonic() - began < LAUNCH_PATIENCE
    assert len(goal.cancels) > 1
    assert "this may still be running: Drive on /drive" in node.log


def test_a_second_signal_exits_at_once(ros, server):
    server.accepts_cancels = False
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    node.process.send_signal(signal.SIGINT)
    wait_until(lambda: goal.cancels)
    began = time.monotonic()
    assert node.stop() == 3
    assert time.monotonic() - began < 1.5


def test_two_signals_in_a_row_still_let_the_cancel_out(ros, server):
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    node.process.send_signal(signal.SIGINT)
    node.stop(signal.SIGTERM)
    goal.wait_cancelled()


def test_a_panic_cancels_every_goal_and_waits_for_them(ros, server):
    server.stop_delay = 0.5
    clear = ros.stream(Bool, "clear", Bool(data=True))
    tree = "<ReactiveSequence><Fallback><IsClear/><Panic/></Fallback><Drive/></ReactiveSequence>"
    node = Executor(ros, tree, bindings(), command=["embedding_node"])
    goal = server.goal()
    clear.set(Bool(data=False))
    assert node.process.wait(TIMEOUT) == 101
    assert goal.ended_at
    goal.wait_cancelled()


def test_on_finish_exit_waits_for_a_goal_that_the_tree_halted(ros, server):
    server.accepts_cancels = False
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, "<ReactiveSequence><IsClear/><Drive/></ReactiveSequence>", bindings(), on_finish="exit")
    goal = server.goal()
    clear.set(Bool(data=False))
    wait_listed(node)
    wait_until(lambda: goal.cancels)
    server.accepts_cancels = True
    assert node.process.wait(TIMEOUT) == 1
    goal.wait_cancelled()


def test_no_goal_is_sent_during_shutdown(ros, server):
    server.stop_delay = 2
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(cancel_timeout=1.5)), on_finish="restart")
    goal = server.goal()
    # The next goal now waits for the first to end.
    node.trigger("restart")
    assert node.stop() == 0
    goal.wait_cancelled()
    assert len(server.requests) == 1


def fill(pipe):
    """Through a description of its own, so that the executor's end stays blocking."""
    end = os.open(f"/proc/self/fd/{pipe}", os.O_WRONLY | os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(end, b"x")
    os.close(end)


@pytest.mark.parametrize("level", ["info", "debug"])
@pytest.mark.parametrize("console", ["closed", "full"])
def test_shutdown_cancels_and_ends_when_the_console_is(ros, server, console, level):
    reader, writer = os.pipe()
    tree, leaves = ros.file("tree.xml", "<Drive/>"), ros.file("bindings.yaml", bindings())
    command = ["bt_executor", "--ros-args", "-p", f"tree:={tree}", "-p", f"bindings:={leaves}", "--log-level", level]
    # At the level `debug`, rcl logs from the thread that sends cancels, and fills the pipe by itself.
    process = subprocess.Popen(command, env=ros.env, stdout=writer, stderr=writer)
    ros.cleanup.callback(process.kill)
    ros.cleanup.callback(os.close, writer)
    goal = server.goal()
    if console == "closed":
        os.close(reader)
    else:
        ros.cleanup.callback(os.close, reader)
        fill(writer)
    process.send_signal(signal.SIGINT)
    goal.wait_cancelled()
    assert process.wait(LAUNCH_PATIENCE) == 0
