"""A halted goal is cancelled, whatever the server and the tree do meanwhile."""

import time
from itertools import pairwise

import pytest
from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from bt_test_interfaces.action import Drive
from rclpy.action import ActionClient
from std_msgs.msg import Bool
from support.driving import bindings, drive, guard, wait_listed, wait_none_listed
from support.executor import Executor
from support.server import Server
from support.waiting import wait_until
from support.wire_server import WireServer

GUARDED = "<ReactiveSequence><IsClear/><Drive/></ReactiveSequence>"
# Once the way is not clear, it goes on ticking with no goal.
GUARDED_OR_IDLE = f'<Fallback>{GUARDED}<Sleep msec="3600000"/></Fallback>'
DRIVE_OR_LIFT = f"<Fallback>{GUARDED}<Lift/></Fallback>"
# The reactive node starts Lift before it halts Drive.
LIFT_PREEMPTS = (
    "<ReactiveFallback><Sequence><Inverter><IsClear/></Inverter><Lift/></Sequence><Drive/></ReactiveFallback>"
)
CLEAR, BLOCKED = Bool(data=True), Bool(data=False)


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


@pytest.fixture
def clear(ros):
    return ros.stream(Bool, "clear", CLEAR)


@pytest.mark.parametrize("delay", [0.3, 1.5, 12])
@pytest.mark.parametrize("afterwards", ["finished", "swapped"])
def test_a_goal_halted_before_acceptance_is_cancelled_once_accepted(ros, server, clear, afterwards, delay):
    server.accept_delay = delay
    node = Executor(ros, GUARDED, bindings())
    wait_until(lambda: server.requests, lambda: node.log)
    clear.set(BLOCKED)
    node.wait("FAILURE", "IsClear")
    if afterwards == "swapped":
        node.swap("<AlwaysSuccess/>")
        node.wait("SUCCESS")
    server.goal().wait_cancelled()
    wait_none_listed(node)
    assert any(status.unconfirmed_cancels for status in node.statuses)
    assert len(server.requests) == 1


def test_late_acceptance_fails_the_leaf_and_the_goal_is_cancelled(ros, server):
    server.accept_delay = 8
    node = Executor(ros, "<Drive/>", bindings())
    node.wait("FAILURE", "did not accept the goal within 5 s")
    assert not server.goals
    server.goal().wait_cancelled()


@pytest.mark.parametrize("sign", ["status", "feedback"])
def test_a_goal_whose_acceptance_is_lost_carries_on(ros, sign):
    server = WireServer(ros)
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(accept_timeout=2, when="result.odometer == 7")))
    goal = server.goal()

    def is_asked_for_result():
        server.status((goal, GoalStatus.STATUS_EXECUTING)) if sign == "status" else server.feedback(goal)
        return server.result_requests

    wait_until(is_asked_for_result)
    assert node.wait_ticks(300).status == "RUNNING"
    server.result_request(goal).reply(status=GoalStatus.STATUS_SUCCEEDED, result=Drive.Result(odometer=7))
    node.wait("SUCCESS")
    assert (len(server.goals), server.cancels) == (1, [])


def test_a_goal_is_cancelled_though_nothing_is_ever_heard_of_it(ros):
    server = WireServer(ros)
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(accept_timeout=0.5)))
    goal = server.goal()
    server.cancel(goal).reply(return_code=CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID)
    server.confirm(server.cancel(goal, 1))
    server.result_request(goal).reply(status=GoalStatus.STATUS_CANCELED)
    assert node.stop() == 0


def test_a_lost_result_is_asked_for_again(ros):
    server = WireServer(ros)
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(when="result.odometer == 7")))
    goal = server.goal()
    goal.reply(accepted=True)
    server.result_request(goal)
    server.status((goal, GoalStatus.STATUS_SUCCEEDED))
    server.result_request(goal, 1).reply(status=GoalStatus.STATUS_SUCCEEDED, result=Drive.Result(odometer=7))
    node.wait("SUCCESS")
    assert not server.cancels


def test_a_halt_that_meets_completion_is_harmless(ros, server, clear):
    server.cancel_delay = 3600
    node = Executor(ros, GUARDED, bindings())
    goal = server.goal()
    clear.set(BLOCKED)
    wait_until(lambda: goal.cancels)
    wait_listed(node)
    goal.succeed()
    wait_none_listed(node)
    assert (goal.outcome, node.status.status) == ("succeed", "FAILURE")
    assert node.stop() == 0


def test_halting_twice_is_harmless(ros, server):
    server.stop_delay = 1
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    assert node.trigger("halt").success and node.trigger("halt").success
    node.swap("<AlwaysSuccess/>")
    goal.wait_cancelled()
    assert node.stop() == 0
    assert len(server.requests) == 1


def test_late_and_repeated_messages_are_not_credited_to_the_next_goal(ros):
    server = WireServer(ros)
    leaf = drive(outputs={"left": "feedback.remaining"}, when="result.odometer == 2", wait_for_cancel=False)
    watch = '<ScriptCondition code="left != 13"/>'
    tree = f'<ReactiveSequence>{watch}<Drive left="{{left}}"/></ReactiveSequence>'
    node = Executor(ros, tree, bindings(Drive=leaf), blackboard={"left": 0.0})
    old = server.goal()
    old.reply(accepted=True)
    old_result = server.result_request(old)
    node.trigger("restart")
    new = server.goal(1)
    new.reply(accepted=True)

    for _ in range(2):
        old.reply(accepted=False)
        server.feedback(old, remaining=13.0)
        node.wait_ticks(1)
        server.confirm(server.cancel(old))
        old_result.reply(status=GoalStatus.STATUS_SUCCEEDED, result=Drive.Result(odometer=1))
        server.status((old, GoalStatus.STATUS_ABORTED), (new, GoalStatus.STATUS_EXECUTING))
    wait_none_listed(node)
    assert node.wait_ticks(20).status == "RUNNING"

    server.result_request(new).reply(status=GoalStatus.STATUS_SUCCEEDED, result=Drive.Result(odometer=2))
    node.wait("SUCCESS")
    assert all(cancel.goal_id == old.goal_id for cancel in server.cancels)


def test_the_goals_of_another_client_are_never_touched(ros, server):
    client = ActionClient(ros.node, Drive, "drive")
    wait_until(client.server_is_ready)
    client.send_goal_async(Drive.Goal())
    theirs = server.goal()
    node = Executor(ros, "<Drive/>", bindings())
    server.goal(1)
    node.trigger("restart")
    server.goal(2)
    assert node.stop() == 0
    wait_until(lambda: server.running() == [theirs])
    assert not theirs.cancels


def test_a_goal_that_another_client_cancels_fails_its_leaf(ros, server):
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    ros.call(CancelGoal, "drive/_action/cancel_goal", CancelGoal.Request())
    goal.wait_cancelled()
    node.wait("FAILURE", "cancelled by another client")


@pytest.mark.parametrize(
    "trouble",
    [{"cancel_delay": 3600}, {"accepts_cancels": False}, {"stop_delay": 5}],
    ids=["unanswered", "refused", "slow"],
)
def test_ticks_go_on_and_the_goal_is_listed_while_its_cancel_is(ros, server, clear, trouble):
    vars(server).update(trouble)
    node = Executor(ros, GUARDED_OR_IDLE, bindings(), tick_rate=4.0)
    goal = server.goal()
    before = node.wait("RUNNING")
    clear.set(BLOCKED)
    wait_listed(node, "refuses" if "accepts_cancels" in trouble else "Drive on /drive")
    listed_from = len(node.statuses)
    after = node.wait_ticks(8)
    assert after.overruns == before.overruns
    assert all(status.unconfirmed_cancels for status in node.statuses[listed_from:])
    assert goal.outcome is None

    server.cancel_delay, server.accepts_cancels = 0, True
    goal.wait_cancelled()
    wait_none_listed(node)


def test_an_unanswered_cancel_is_repeated_with_back_off(ros):
    server = WireServer(ros)
    node = Executor(ros, "<Drive/>", bindings())
    goal = server.goal()
    goal.reply(accepted=True)
    server.result_request(goal)
    halted = time.monotonic()
    node.trigger("halt")
    last = server.cancel(goal, 5)
    # The gaps are 0.25, 0.5, 1, 1 and 1 s, and a busy machine only lengthens them.
    assert last.at - halted >= 3.7
    assert all(later.at - earlier.at < 3 for earlier, later in pairwise(server.cancels))
    # A stamp would cancel every earlier goal too.
    assert {(it.message.goal_info.stamp.sec, it.message.goal_info.stamp.nanosec) for it in server.cancels} == {(0, 0)}
    server.status((goal, GoalStatus.STATUS_CANCELED))
    wait_none_listed(node)


def switch(ros, server, clear, tree, old, new):
    """Halts Drive and starts Lift. Gives both goals, and a time before the halt."""
    lift = Server(ros, "lift", Drive)
    # A first goal shows that Lift's server has been discovered.
    leaves = bindings(Drive=drive(**old), Lift=drive("lift", **new), IsClear=guard(when_unknown="wait"))
    node = Executor(ros, f"<Sequence><Lift/>{tree}</Sequence>", leaves)
    lift.goal().succeed()
    halted = server.goal()
    began = time.monotonic()
    clear.set(BLOCKED)
    started = lift.goal(1)
    wait_until(lambda: halted.cancels, lambda: node.log)
    return halted, started, began


@pytest.mark.parametrize("tree", [DRIVE_OR_LIFT, LIFT_PREEMPTS], ids=["halt first", "start first"])
def test_a_new_goal_waits_for_the_halted_one_to_end(ros, server, clear, tree):
    server.stop_delay = 1.5
    halted, started, _ = switch(ros, server, clear, tree, {"cancel_timeout": 600}, {})
    assert halted.outcome == "canceled"
    assert halted.ended_at < started.accepted_at


@pytest.mark.parametrize(("keys", "limit"), [({}, 1), ({"cancel_timeout": 3}, 3)], ids=["default", "given"])
def test_a_new_goal_waits_no_longer_than_cancel_timeout(ros, server, clear, keys, limit):
    server.accepts_cancels = False
    halted, started, began = switch(ros, server, clear, LIFT_PREEMPTS, keys, {})
    assert halted.outcome is None
    assert halted.cancels[0] < started.accepted_at
    assert limit <= started.accepted_at - began < limit + 1.5
    halted.abort()


@pytest.mark.parametrize("keys", [{"safety_critical": True}, {"wait_for_cancel": False}], ids=lambda keys: [*keys][0])
def test_a_new_goal_does_not_wait_with(ros, server, clear, keys):
    server.accepts_cancels = False
    halted, started, _ = switch(ros, server, clear, DRIVE_OR_LIFT, {"cancel_timeout": 600}, keys)
    assert (halted.outcome, started.outcome) == (None, None)
    halted.abort()


ONCE_BLOCKED = '<RetryUntilSuccessful num_attempts="-1"><Inverter><IsClear/></Inverter></RetryUntilSuccessful>'


@pytest.mark.parametrize(
    "tree",
    [
        f'<Parallel success_count="1"><Drive/>{ONCE_BLOCKED}</Parallel>',
        f'<Parallel><Drive _while="go"/><Sequence>{ONCE_BLOCKED}<Script code="go = false"/></Sequence></Parallel>',
        f'<ParallelAll><Drive/><Sequence>{ONCE_BLOCKED}<Script code="go = go.x"/></Sequence></ParallelAll>',
        "<WhileDoElse><IsClear/><Drive/><AlwaysSuccess/></WhileDoElse>",
    ],
    ids=["Parallel", "_while", "a run-time error", "WhileDoElse"],
)
def test_a_goal_is_cancelled_when_its_leaf_is_ended_by(ros, server, clear, tree):
    Executor(ros, tree, bindings(), blackboard={"go": True})
    goal = server.goal()
    clear.set(BLOCKED)
    goal.wait_cancelled()


def test_a_goal_is_cancelled_when_its_feedback_makes_an_error(ros, server):
    leaf = drive(ports={"scale": None}, goal={"label": "x"}, outputs={"left": "feedback.remaining * scale"})
    node = Executor(ros, '<Drive scale="{scale}" left="{left}"/>', bindings(Drive=leaf), blackboard={"scale": "wide"})
    goal = server.goal()
    wait_until(lambda: goal.cancels or goal.feedback(remaining=1.0))
    goal.wait_cancelled()
    node.wait("FAILURE")


def test_goals_that_a_resend_replaced_are_cancelled_with_their_leaf(ros, server):
    leaf = drive(ports={"place": None}, goal={"label": "{place}"}, resend_on=["place"])
    node = Executor(ros, '<Drive place="{place}"/>', bindings(Drive=leaf), blackboard={"place": "dock"})
    server.goal()
    node.set(**{"blackboard.place": "door"})
    server.goal(1)
    node.trigger("halt")
    for goal in server.goals:
        goal.wait_cancelled()
