"""Which clock the executor follows: `/clock` with `use_sim_time`, and else the steady one."""

import shutil
import time

import pytest
from bt_test_interfaces.action import Drive
from std_msgs.msg import Bool
from support.driving import LEASE, bindings
from support.executor import Executor
from support.server import Server
from support.sim_clock import SimClock
from support.waiting import wait_until
from support.wall_clock import WallClock

IDLE = '<Sleep msec="36000000"/>'
GUARDED = "<ReactiveSequence><IsClear/><Drive/></ReactiveSequence>"
# Each runs for a minute, and then ends as given.
TIMERS = {
    "Timeout": (f'<Timeout msec="60000">{IDLE}</Timeout>', "FAILURE"),
    "Delay": ('<Delay delay_msec="60000"><AlwaysSuccess/></Delay>', "SUCCESS"),
    "Sleep": ('<Sleep msec="60000"/>', "SUCCESS"),
}


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def after_heartbeats(node, count=2):
    """The status once that many more have come, which takes real time when nothing changes."""
    target = len(node.statuses) + count
    wait_until(lambda: len(node.statuses) >= target, lambda: node.log)
    return node.status


def jump(clock, node, seconds):
    """Moves a paused clock forwards, and gives a status from after the tick that this causes."""
    ticks = node.status.ticks
    clock.jump(seconds)
    return node.wait_for(lambda status: status.ticks > ticks and status.stamp.sec == int(clock.now))


def test_nothing_ticks_until_the_clock_is_published(ros, server):
    clock = SimClock(ros, speed=None)
    node = Executor(ros, '<Timeout msec="5000"><Drive/></Timeout>', bindings(), use_sim_time=True)
    node.wait_for(lambda status: "/clock" in status.message)
    assert (after_heartbeats(node).ticks, server.requests) == (0, [])
    # The clock's first time, far from zero, is not time that has passed.
    clock.speed = 0
    server.goal().succeed()
    node.wait("SUCCESS")


def test_shutdown_works_before_the_clock_is_published(ros):
    node = Executor(ros, IDLE, use_sim_time=True)
    node.wait_for(lambda status: "/clock" in status.message)
    assert node.stop() == 0


def test_a_paused_clock_stops_ticks_and_timers(ros):
    SimClock(ros)
    node = Executor(ros, '<Sleep msec="100"/>', use_sim_time=True)
    node.wait("RUNNING")
    ticks = after_heartbeats(node, 1).ticks
    status = after_heartbeats(node)
    assert (status.status, status.ticks) == ("RUNNING", ticks)


@pytest.mark.parametrize("timer", TIMERS)
def test_a_timer_counts_simulated_time_and_keeps_it_over_a_jump_back(ros, timer):
    tree, ending = TIMERS[timer]
    clock = SimClock(ros)
    node = Executor(ros, tree, use_sim_time=True)
    node.wait("RUNNING")
    assert jump(clock, node, 30).status == "RUNNING"
    clock.jump(-500)
    node.wait_for(lambda status: status.stamp.sec == clock.now)
    assert jump(clock, node, 29).status == "RUNNING"
    assert jump(clock, node, 1).status == ending


def test_ticks_and_timers_follow_a_clock_at_ten_times_the_speed(ros):
    clock = SimClock(ros)
    node = Executor(ros, '<Sleep msec="40000"/>', use_sim_time=True, tick_rate=1.0)
    began = node.wait("RUNNING").stamp.sec
    clock.speed = 10
    node.wait("SUCCESS")
    end = next(status for status in node.statuses if status.status == "SUCCESS")
    assert 40 <= end.stamp.sec - began < 50
    # In real time there would be four. A busy machine skips some, and never makes them up.
    assert 25 <= end.ticks <= 43


def test_max_age_counts_simulated_time(ros, server):
    clock = SimClock(ros)
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, bindings(), use_sim_time=True)
    goal = server.goal()
    clear.set(None)
    after_heartbeats(node, 4)
    assert (jump(clock, node, 1).message, goal.cancels) == ("", [])
    clock.jump(2)
    goal.wait_cancelled()
    node.wait("RUNNING", "/clear")


@pytest.mark.parametrize("speed", [0, None], ids=["repeating", "silent"])
def test_guards_swaps_and_shutdown_cancel_while_the_clock_is_paused_and(ros, server, speed):
    clock = SimClock(ros)
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, bindings(), use_sim_time=True)
    guarded = server.goal()
    clock.speed = speed
    clear.set(Bool(data=False))
    guarded.wait_cancelled()

    node.swap("<Drive/>")
    swapped = server.goal(1)
    server.accepts_cancels = False
    node.swap("<Drive/>")
    wait_until(lambda: len(swapped.cancels) > 1)
    server.accepts_cancels = True
    swapped.wait_cancelled()

    last = server.goal(2)
    assert node.stop() == 0
    last.wait_cancelled()


@pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")
@pytest.mark.parametrize("step", [3600, -3600])
def test_a_step_of_the_wall_clock_changes_nothing(ros, server, step):
    wall = WallClock(ros)
    clear = ros.stream(Bool, "clear", Bool(data=True))
    tree = f'<Timeout msec="600000">{GUARDED}</Timeout>'
    node = Executor(ros, tree, bindings(), command=[*wall.prefix, "bt_executor"], tick_rate=2.0)
    goal = server.goal()
    before, began = node.wait_ticks(2), time.monotonic()
    wall.set_offset(step)
    node.wait_for(lambda status: abs(status.stamp.sec - time.time() - step) < 60)

    # If the step stopped the middleware's own timers, the others would drop the node after the lease.
    after = node.wait_for(lambda _: time.monotonic() > began + LEASE + 3, 2 * LEASE)
    assert (after.status, after.overruns, goal.cancels) == ("RUNNING", before.overruns, [])
    assert after.ticks - before.ticks == pytest.approx(2 * (time.monotonic() - began), abs=6)
    clear.set(Bool(data=False))
    goal.wait_cancelled()
    assert node.stop() == 0


@pytest.mark.parametrize("tick_on_event", [True, False])
def test_at_1_hz_a_goal_that_ended_inside_its_timeout_is_a_success(ros, server, tick_on_event):
    # The next tick after the goal's end comes after the limit.
    tree = '<Sequence><Drive/><Timeout msec="900"><Drive/></Timeout></Sequence>'
    server.on_goal = lambda goal: goal.succeed()
    node = Executor(ros, tree, bindings(), tick_rate=1.0, tick_on_event=tick_on_event)
    assert node.wait_for(lambda status: status.status in ("SUCCESS", "FAILURE")).status == "SUCCESS"
    assert [goal.outcome for goal in server.goals] == ["succeed", "succeed"]


def test_turning_sim_time_on_cancels_goals_until_the_clock_is_published(ros, server):
    clock = SimClock(ros, speed=None)
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    assert node.set(use_sim_time=True).successful
    goal.wait_cancelled()
    clock.speed = 1
    server.goal(1).succeed()
    node.wait("SUCCESS")
