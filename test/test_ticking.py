"""When the tree is ticked, and what happens when it ends."""

import os
import signal
import time
from pathlib import Path

import pytest
from bt_test_interfaces.action import Drive
from std_msgs.msg import Bool
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, WAIT, heartbeat, seconds
from support.server import Server
from support.waiting import TIMEOUT, wait_until

# The grid's second tick comes long after any test has ended.
NEVER = 0.001


def slots(earlier, later) -> int:
    """The grid's ticks between two statuses, made or missed."""
    return later.ticks + later.overruns - earlier.ticks - earlier.overruns


def cpu_seconds(node: Executor) -> float:
    user, system = Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def test_the_grid_does_not_drift(ros):
    # At this rate, a loop that slept for a period after each tick would lose more than the margin.
    node = Executor(ros, WAIT, tick_rate=2000)
    first = node.wait_ticks(1)

    def is_on_the_grid(status) -> bool:
        # A stamp that is late on a busy machine counts for less as time goes on, and a drift does not.
        due = (seconds(status.stamp) - seconds(first.stamp)) * 2000
        return due > 1500 and slots(first, status) == pytest.approx(due, rel=0.01)

    last = node.wait_for(is_on_the_grid)
    assert last.tick_rate == 2000 and 0 < last.tick_duration_mean <= last.tick_duration_max


def test_missed_ticks_are_counted_and_not_made_up(ros):
    node = Executor(ros, WAIT)
    before = node.wait("RUNNING")
    node.process.send_signal(signal.SIGSTOP)
    # The stall is this test's input.
    time.sleep(0.6)
    node.process.send_signal(signal.SIGCONT)
    after = node.wait_for(lambda status: status.overruns >= before.overruns + 50)
    assert after.ticks - before.ticks <= (seconds(after.stamp) - seconds(before.stamp)) * 100 - 45


def test_a_new_tick_rate_applies_to_the_running_tree(ros):
    node = Executor(ros, WAIT, tick_rate=NEVER)
    before = node.wait("RUNNING")
    assert node.set(tick_rate=200).successful
    after = node.wait_ticks(20)
    assert (after.run, after.tick_rate) == (before.run, 200)


def test_a_message_a_result_and_a_deadline_each_bring_a_tick(ros):
    server, clear = Server(ros, "drive", Drive), ros.stream(Bool, "clear", None)
    tree = '<ReactiveSequence><IsClear/><Sequence><Drive/><Sleep msec="50"/><Drive/></Sequence></ReactiveSequence>'
    node = Executor(ros, tree, BINDINGS, tick_rate=NEVER)
    node.wait("RUNNING", "/clear")
    clear.set(Bool(data=True))
    server.goal().succeed()
    server.goal(1)
    clear.set(Bool(data=False))
    server.goal(1).wait_cancelled()
    assert node.wait("FAILURE").ticks < 20


def test_a_message_that_changes_no_answer_brings_no_tick(ros):
    ros.stream(Bool, "clear", Bool(data=True), period=0.01)
    node = Executor(ros, f"<ReactiveSequence><IsClear/>{WAIT}</ReactiveSequence>", BINDINGS, tick_rate=NEVER)
    ticks = node.wait_for(lambda status: any("Sleep" in leaf for leaf in status.running)).ticks
    assert heartbeat(node).ticks == ticks


def test_without_tick_on_event_only_the_grid_ticks(ros):
    server, clear = Server(ros, "drive", Drive), ros.stream(Bool, "clear", None)
    node = Executor(ros, GUARDED, BINDINGS, tick_rate=NEVER, tick_on_event=False)
    node.wait("RUNNING", "/clear")
    wait_until(clear.publisher.get_subscription_count)
    clear.set(Bool(data=True))
    assert heartbeat(node).ticks == 1 and server.requests == []
    assert node.set(tick_rate=100).successful
    server.goal()


def test_a_rust_async_leaf_wakes_the_tree(ros):
    node = Executor(ros, "<Sequence><Nap/><Nap/></Sequence>", command=["embedding_node"], tick_rate=NEVER)
    assert node.wait("SUCCESS").ticks == 3


def test_a_finite_loop_over_an_instant_child_does_not_wait_for_the_grid(ros):
    node = Executor(ros, '<Repeat num_cycles="200"><AlwaysSuccess/></Repeat>', tick_rate=NEVER)
    assert node.wait("SUCCESS").overruns == 0


@pytest.mark.parametrize(
    "tree",
    ['<Repeat num_cycles="-1"><AlwaysSuccess/></Repeat>', '<Retry num_attempts="-1"><AlwaysFailure/></Retry>'],
    ids=["Repeat", "Retry"],
)
def test_an_endless_loop_goes_at_the_tick_rate_and_leaves_the_node_responsive(ros, tree):
    node = Executor(ros, tree)
    first, cpu, start = node.wait("RUNNING"), cpu_seconds(node), time.monotonic()
    last = node.wait_ticks(50)
    assert cpu_seconds(node) - cpu < 0.3 * (time.monotonic() - start)
    assert last.ticks - first.ticks < (seconds(last.stamp) - seconds(first.stamp)) * 150
    node.swap("<AlwaysSuccess/>")
    node.wait("SUCCESS")


def test_a_finished_tree_is_held_and_not_ticked(ros):
    node = Executor(ros, "<AlwaysFailure/>")
    node.wait("FAILURE")
    later = heartbeat(node)
    assert (later.status, later.ticks) == ("FAILURE", 1)


def test_on_finish_restart_ticks_again_and_keeps_the_blackboard(ros):
    server = Server(ros, "drive", Drive)
    tree = '<Sequence><Script code="laps += 1"/><Drive mode="{laps}"/></Sequence>'
    Executor(ros, tree, BINDINGS, on_finish="restart", blackboard={"laps": 0})
    server.goal(0).succeed()
    server.goal(1).abort()
    server.goal(2)
    assert [goal.request.mode for goal in server.goals] == [1, 2, 3]


@pytest.mark.parametrize(("ending", "word", "code"), [("succeed", "SUCCESS", 0), ("abort", "FAILURE", 1)])
def test_on_finish_exit_reports_and_exits_with_the_result(ros, ending, word, code):
    server = Server(ros, "drive", Drive)
    node = Executor(ros, "<Drive/>", BINDINGS, on_finish="exit")
    node.wait("RUNNING")
    server.goal().end(ending)
    assert node.process.wait(TIMEOUT) == code
    node.wait(word)


def test_a_long_loop_over_an_instant_child_does_not_wait_for_the_grid(ros):
    node = Executor(ros, '<Repeat num_cycles="1000"><AlwaysSuccess/></Repeat>', tick_rate=NEVER)
    assert node.wait("SUCCESS").ticks == 1000


def test_retrying_a_missing_server_does_not_spin(ros):
    bindings = "leaves: {Drive: {action: drive, type: bt_test_interfaces/action/Drive, wait_for_server: 0}}"
    node = Executor(ros, '<Retry num_attempts="-1"><Drive/></Retry>', bindings, tick_rate=NEVER)
    first = node.wait_ticks(1)
    last = node.wait_for(lambda status: seconds(status.stamp) > seconds(first.stamp) + 1)
    assert 0 < (last.ticks - first.ticks) / (seconds(last.stamp) - seconds(first.stamp)) < 1000
