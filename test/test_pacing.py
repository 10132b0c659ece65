"""No loop floods a server, no goal comes when its server cannot take it, and nothing piles up."""

import os
import time

import pytest
from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from bt_test_interfaces.action import Drive
from bt_test_interfaces.srv import Plan
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import Path
from soak.figures import memory
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support.driving import bindings, drive, guard, service, wait_listed, wait_none_listed
from support.executor import Executor
from support.responder import Responder
from support.rig import WAIT
from support.server import Server
from support.waiting import TIMEOUT, wait_until
from support.wire_server import WireServer

RETRY = '<Retry num_attempts="-1">{}</Retry>'


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


@pytest.mark.parametrize(
    ("tree", "on_finish"),
    [
        (RETRY.format("<Drive/>"), "hold"),
        (RETRY.format("<Ask/>"), "hold"),
        ('<Repeat num_cycles="-1"><ForceSuccess><Drive/></ForceSuccess></Repeat>', "hold"),
        ('<RecoveryNode number_of_retries="-1"><Drive/><AlwaysSuccess/></RecoveryNode>', "hold"),
        ("<KeepRunningUntilFailure><Inverter><Ask/></Inverter></KeepRunningUntilFailure>", "hold"),
        ("<Drive/>", "restart"),
    ],
    ids=["Retry", "Retry of a call", "Repeat", "RecoveryNode", "KeepRunningUntilFailure", "restart"],
)
def test_at_most_one_request_goes_in_a_tick_period_under(ros, server, tree, on_finish):
    server.accepts, ask = False, Responder(ros, "ask", Trigger, success=False)
    asked = server.requests
    ask.answer = lambda request: asked.append(time.monotonic()) or {"success": False}
    Executor(ros, tree, bindings(Ask=service("ask")), tick_rate=2.0, on_finish=on_finish)
    wait_until(lambda: len(asked) >= 6)
    # Five periods, less one for a first request that was heard late.
    assert asked[5] - asked[0] >= 2.0


def test_a_counted_loop_of_goals_that_succeed_does_not_wait_for_the_grid(ros, server):
    server.on_goal = lambda goal: goal.succeed()
    Executor(ros, '<Repeat num_cycles="5"><Drive/></Repeat>', bindings(), tick_rate=0.001).wait("SUCCESS")
    assert len(server.goals) == 5


def test_a_goal_leaves_its_server_two_milliseconds_after_the_last_result(ros, server):
    server.on_goal = lambda goal: goal.succeed()
    tree = '<Repeat num_cycles="50"><Sequence><Drive/><Urgent/></Sequence></Repeat>'
    Executor(ros, tree, bindings(Urgent=drive(safety_critical=True))).wait("SUCCESS")
    assert min(asked - goal.ended_at for goal, asked in zip(server.goals, server.requests[1:], strict=False)) >= 0.002


def test_a_flapping_guard_piles_up_no_goals_and_holds_no_other_up(ros, server):
    server.stop_delay, lift = 3600, Server(ros, "lift", Drive)
    clear, go = ros.stream(Bool, "clear", Bool(data=False)), ros.stream(Bool, "go", Bool(data=False))
    flapping = (
        "<KeepRunningUntilFailure><ReactiveFallback><IsClear/><Drive/></ReactiveFallback></KeepRunningUntilFailure>"
    )
    tree = f"<Parallel>{flapping}<Sequence>{RETRY.format('<IsGo/>')}<Lift/></Sequence></Parallel>"
    leaves = bindings(
        Drive=drive(safety_critical=True), IsClear=guard(when_unknown="wait"), IsGo=guard("go"), Lift=drive("lift")
    )
    node = Executor(ros, tree, leaves)
    server.goal()
    flaps = []
    ros.node.create_timer(0.02, lambda: (flaps.append(None), clear.set(Bool(data=len(flaps) % 2 == 1))))
    wait_until(lambda: len(flaps) > 50)
    go.set(Bool(data=True))
    lift.goal()
    # A machine that stalls for a `cancel_timeout` lets one more goal through.
    assert 2 <= len(server.requests) <= 6 and len(node.status.unconfirmed_cancels) <= 6
    node.process.kill()


class Lifecycle:
    """Makes the test's node a lifecycle node, whose server rejects goals unless it is active."""

    def __init__(self, ros, server):
        self.server, self.state = server, Responder(ros, "peer/get_state", GetState)
        self.set(State.PRIMARY_STATE_INACTIVE)

    def set(self, state):
        self.server.accepts = state == State.PRIMARY_STATE_ACTIVE
        self.state.answer = lambda request: {"current_state": State(id=state)}


@pytest.mark.race
def test_a_server_that_is_not_active_yet_is_waited_for(ros, server):
    lifecycle = Lifecycle(ros, server)
    node = Executor(ros, "<Drive/>", bindings())
    node.wait("RUNNING", "waiting for the lifecycle node of /drive")
    lifecycle.set(State.PRIMARY_STATE_ACTIVE)
    server.goal().succeed()
    node.wait("SUCCESS")
    assert len(server.requests) == 2


def test_a_state_service_that_is_found_after_its_action_counts(ros, server):
    clear = ros.stream(Bool, "clear", None)
    node = Executor(ros, "<Sequence><IsClear/><Drive/></Sequence>", bindings())
    wait_until(lambda: ros.node.count_subscribers("/drive/_action/status"))
    # The delay is this test's input.
    time.sleep(0.3)
    lifecycle = Lifecycle(ros, server)
    lifecycle.state.request()
    clear.set(Bool(data=True))
    node.wait("RUNNING", "waiting for the lifecycle node of /drive")


def test_a_goal_leaves_a_lifecycle_node_ten_milliseconds_after_the_last_result(ros, server):
    lifecycle = Lifecycle(ros, server)
    server.on_goal = lambda goal: goal.succeed()
    node = Executor(ros, '<Repeat num_cycles="20"><Drive/></Repeat>', bindings())
    node.wait("RUNNING", "waiting for the lifecycle node of /drive")
    lifecycle.set(State.PRIMARY_STATE_ACTIVE)
    node.wait("SUCCESS")
    assert min(asked - goal.ended_at for goal, asked in zip(server.goals, server.requests[2:], strict=False)) >= 0.01


def test_a_server_that_stays_inactive_fails_after_wait_for_server(ros, server):
    Lifecycle(ros, server)
    Executor(ros, "<Drive/>", bindings(Drive=drive(wait_for_server=5))).wait("FAILURE", "not active after 5 s")
    assert len(server.requests) == 1


def test_an_active_servers_refusal_fails_at_once(ros, server):
    lifecycle, clear = Lifecycle(ros, server), ros.stream(Bool, "clear", None)
    lifecycle.set(State.PRIMARY_STATE_ACTIVE)
    server.accepts = False
    node = Executor(ros, "<Sequence><IsClear/><Drive/></Sequence>", bindings(Drive=drive(wait_for_server="never")))
    lifecycle.state.request()
    node.wait_ticks(1)
    clear.set(Bool(data=True))
    node.wait("FAILURE", "rejected by /drive")
    assert len(server.requests) == 1


RESENDING = """<Parallel><Drive place="{n}"/>
  <Repeat num_cycles="-1"><Sequence><Sleep msec="200"/><Script code="n += 1"/></Sequence></Repeat></Parallel>"""
RESENT = {"ports": {"place": None}, "goal": {"label": "{place}"}, "resend_on": ["place"]}


def test_resending_does_not_start_the_accept_timeout_over(ros):
    server = WireServer(ros)
    node = Executor(ros, RESENDING, bindings(Drive=drive(accept_timeout=1, **RESENT)), blackboard={"n": 0})
    server.goal().reply(accepted=True)
    node.wait("FAILURE", "did not accept the goal within 1 s")
    assert len(server.goals) <= 8
    node.process.kill()


def test_a_lost_request_does_not_fail_a_leaf_whose_later_goal_is_accepted(ros):
    server = WireServer(ros)
    node = Executor(ros, RESENDING, bindings(Drive=drive(accept_timeout=2, **RESENT)), blackboard={"n": 0})
    for index in range(1, 15):
        server.goal(index).reply(accepted=True)
    assert node.status.status == "RUNNING"
    node.process.kill()


def test_resending_does_not_start_the_wait_for_a_server_over(ros):
    node = Executor(ros, RESENDING, bindings(Drive=drive(wait_for_server=1, **RESENT)), blackboard={"n": 0})
    node.wait("FAILURE", "no server for /drive within 1 s")


def test_a_goal_that_waited_for_its_server_goes_with_its_newest_inputs(ros):
    node = Executor(ros, '<Drive place="{n}"/>', bindings(Drive=drive(**RESENT)), blackboard={"n": 0})
    node.wait("RUNNING", "waiting for the action server")
    node.set(**{"blackboard.n": 1})
    assert Server(ros, "drive", Drive).goal().request.label == "1"


def test_a_goal_that_the_server_dropped_does_not_stay_listed(ros):
    server = WireServer(ros)
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(accept_timeout=0.5)))
    goal = server.goal()
    wait_listed(node)
    for index in range(4):
        server.cancel(goal, index).reply(return_code=CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID)
    wait_none_listed(node)
    # Should the server run it after all, it is still cancelled.
    asked = len(server.cancels)
    server.status((goal, GoalStatus.STATUS_EXECUTING))
    server.confirm(server.cancel(goal, asked))
    server.status((goal, GoalStatus.STATUS_CANCELED))
    assert node.stop() == 0


def test_a_server_that_comes_late_is_given_time_to_match_the_client(ros):
    node = Executor(ros, "<Drive/>", bindings(Drive=drive(wait_for_server="never")))
    node.wait_ticks(450)
    began = time.monotonic()
    server = Server(ros, "drive", Drive)
    server.goal()
    assert server.requests[0] - began >= 0.2


@pytest.mark.parametrize("first", ["", "<Plan/>"], ids=["never ticked", "once ticked"])
def test_another_clients_replies_do_not_pile_up(ros, first):
    Responder(ros, "plan", Plan, path=Path(poses=[PoseStamped()] * 4000))
    leaves = bindings(Plan={"service": "plan", "type": "bt_test_interfaces/srv/Plan"})
    node = Executor(ros, f"<Sequence>{first}{WAIT}<Plan/></Sequence>", leaves)
    node.wait("RUNNING", "sleeping")
    wait_until(lambda: ros.node.count_clients("/plan"))
    client, before = ros.node.create_client(Plan, "plan"), memory(node)
    wait_until(client.service_is_ready)
    for _ in range(60):
        ros.result(client.call_async(Plan.Request()))
    # The replies come to 17 MiB.
    assert memory(node) - before < 6 * 1024


def test_names_from_the_blackboard_cannot_pile_up_threads(ros):
    rename = """<Sequence><Script code="n += 1; name := 'robot' .. n"/><Sleep msec="1"/></Sequence>"""
    attempt = '<ForceSuccess><Timeout msec="2"><Drive server="{name}"/></Timeout></ForceSuccess>'
    tree = f'<Repeat num_cycles="400"><Sequence>{rename}{attempt}</Sequence></Repeat>'
    leaves = bindings(Drive=drive("{server}", ports={"server": None}))
    node, threads = Executor(ros, tree, leaves, blackboard={"n": 0}, ros_args=["--log-level", "error"]), []

    def is_done():
        threads.append(len(os.listdir(f"/proc/{node.process.pid}/task")))
        return node.statuses and node.statuses[-1].status == "SUCCESS"

    wait_until(is_done, lambda: node.log, TIMEOUT)
    assert max(threads) < 30
