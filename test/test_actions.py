"""Action leaves, of a type that was built after the executor, against rclpy servers."""

import json

import pytest
from action_msgs.srv import CancelGoal
from bt_test_interfaces.action import Drive
from std_msgs.msg import Bool
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, HesitantServer, Reports, action_client, labels, seconds
from support.server import Server
from support.waiting import wait_until


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def test_ports_fill_the_goal_and_its_success_is_the_leafs(ros, server):
    tree = '<Drive label="{place}" mode="FAST" target="0;map;1;2;0;0;0;0;1"/>'
    node = Executor(ros, tree, BINDINGS, blackboard={"place": "dock"})
    goal = server.goal().request
    assert (goal.label, goal.mode, goal.speed) == ("dock", Drive.Goal.FAST, 0.5)
    assert (goal.target.header.frame_id, goal.target.pose.position.y) == ("map", 2)
    assert node.wait("RUNNING").running == ["Drive"]
    server.goal().succeed()
    assert node.wait("SUCCESS").running == []
    assert len(server.requests) == 1


def test_feedback_and_results_reach_the_blackboard_and_the_next_goal(ros, server):
    node = Executor(ros, bindings=BINDINGS)
    reports = Reports(node)
    node.swap('<Sequence><Drive left="{left}" code="{code}"/><Drive speed="{left}" mode="{code}"/></Sequence>')
    goal = server.goal()
    # Feedback is not latched, and its topic can be matched after the goal's service.
    wait_until(lambda: goal.feedback(remaining=2.5) or any(it.key == "left" for it in reports.states[-1].blackboard))
    state = reports.wait_state(lambda state: any(note.feedback for note in state.notes))
    assert [json.loads(note.feedback) for note in state.notes if note.feedback] == [{"remaining": 2.5}]
    goal.succeed(error_code=7)
    assert (server.goal(1).request.speed, server.goal(1).request.mode) == (2.5, 7)


def test_an_aborted_goal_fails_with_the_servers_reason(ros, server):
    node = Executor(ros, "<Drive/>", BINDINGS)
    server.goal().abort(error_code=104, error_msg="a wheel is stuck")
    message = node.wait("FAILURE", "aborted by /drive").message
    assert "104" in message and "a wheel is stuck" in message


def test_a_rejected_goal_fails_and_is_not_sent_again(ros, server):
    server.accepts = False
    Executor(ros, "<Drive/>", BINDINGS).wait("FAILURE", "rejected by /drive")
    assert len(server.requests) == 1


def test_a_goal_that_another_client_cancels_fails(ros, server):
    node = Executor(ros, "<Drive/>", BINDINGS)
    server.goal()
    assert len(ros.call(CancelGoal, "drive/_action/cancel_goal", CancelGoal.Request()).goals_canceling) == 1
    assert "/drive" in node.wait("FAILURE", "cancelled by another client").message


@pytest.mark.parametrize(("setting", "limit"), [("", 10), (", wait_for_server: 0.3", 0.3)], ids=["default", "set"])
def test_a_missing_server_fails_after_its_limit(ros, setting, limit):
    bindings = f"leaves: {{Drive: {{action: drive, type: bt_test_interfaces/action/Drive{setting}}}}}"
    started = ros.node.get_clock().now().to_msg()
    failed = Executor(ros, "<Drive/>", bindings).wait("FAILURE", f"no server for /drive within {limit} s")
    assert seconds(failed.stamp) - seconds(started) >= limit


def test_ticks_go_on_while_the_server_is_missing_and_the_goal_goes_when_it_comes(ros):
    node = Executor(ros, '<Drive label="late"/>', BINDINGS)
    node.wait("RUNNING", "waiting for the action server /drive")
    node.wait_ticks(5)
    assert Server(ros, "drive", Drive).goal().request.label == "late"


def test_a_halt_cancels_its_own_goal_and_no_other(ros, server):
    action_client(ros, Drive, "drive").send_goal_async(Drive.Goal(label="another client's"))
    server.goal()
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS)
    server.goal(1)
    clear.set(Bool(data=False))
    server.goal(1).wait_cancelled()
    node.wait_for(lambda status: status.status == "FAILURE" and not status.unconfirmed_cancels)
    assert server.running() == [server.goal(0)] and server.goal(0).cancels == []


def test_a_halt_before_acceptance_does_not_wait_and_still_cancels(ros):
    server = HesitantServer(ros, "drive", Drive)
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS)
    wait_until(lambda: server.asked)
    clear.set(Bool(data=False))
    assert node.wait("FAILURE", "IsClear").unconfirmed_cancels
    server.is_willing = True
    server.goal().wait_cancelled()


def test_a_timeout_cancels_the_goal_before_the_next_is_sent(ros, server):
    server.stop_delay = 0.2
    server.on_goal = lambda goal: goal.request.label == "first" and goal.succeed()
    tree = """<Sequence><Drive label="first"/>
      <Fallback><Timeout msec="200"><Drive label="slow"/></Timeout><Drive label="instead"/></Fallback></Sequence>"""
    Executor(ros, tree, BINDINGS)
    assert server.goal(2).accepted_at > server.goal(1).ended_at
    assert labels(server) == ["first", "slow", "instead"] and server.goal(1).outcome == "canceled"


def test_parallel_goals_on_one_server_get_their_own_results(ros, server):
    leaves = '<Drive label="a"/><Drive label="b"/><Drive label="c"/>'
    node = Executor(ros, f'<Parallel success_count="1" failure_count="3">{leaves}</Parallel>', BINDINGS)
    server.goal(2)
    goals = {goal.request.label: goal for goal in server.goals}
    goals["a"].abort()
    node.wait_for(lambda status: len(status.running) == 2)
    goals["c"].succeed()
    node.wait("SUCCESS")
    goals["b"].wait_cancelled()
    assert goals["a"].cancels == goals["c"].cancels == []


def test_retry_sends_a_new_goal_for_each_attempt(ros, server):
    server.on_goal = lambda goal: goal.abort() if len(server.goals) < 3 else goal.succeed()
    Executor(ros, '<Retry num_attempts="5"><Drive/></Retry>', BINDINGS).wait("SUCCESS")
    assert [goal.outcome for goal in server.goals] == ["abort", "abort", "succeed"]
