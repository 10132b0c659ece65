"""The operator's services: pause, resume, step, halt and restart."""

import pytest
from bt_test_interfaces.action import Drive
from rclpy.callback_groups import ReentrantCallbackGroup
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, WAIT, HesitantServer, heartbeat, labels
from support.server import Server
from support.waiting import wait_until

ROUTE = '<Sequence><Drive label="a"/><Drive label="b"/><Drive label="c"/></Sequence>'


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def do(node: Executor, *services: str) -> None:
    for service in services:
        response = node.trigger(service)
        assert response.success, response.message


def wait_paused(node: Executor):
    return node.wait_for(lambda status: status.paused and not status.unconfirmed_cancels)


def test_pause_cancels_the_goal_and_resume_sends_it_again_from_the_same_place(ros, server):
    node = Executor(ros, ROUTE, BINDINGS)
    server.goal(0).succeed()
    server.goal(1)
    do(node, "pause")
    server.goal(1).wait_cancelled()
    paused = wait_paused(node)
    assert "~/resume" in paused.message
    assert heartbeat(node).ticks == paused.ticks and labels(server) == ["a", "b"]
    do(node, "resume")
    server.goal(2).succeed()
    server.goal(3).succeed()
    assert node.wait("SUCCESS").run == paused.run
    assert labels(server) == ["a", "b", "b", "c"]


def test_pause_cancels_every_goal_even_one_not_yet_accepted(ros):
    server = HesitantServer(ros, "drive", Drive)
    node = Executor(ros, "<Parallel><Drive/><Drive/></Parallel>", BINDINGS)
    wait_until(lambda: server.asked == 2)
    do(node, "pause")
    server.is_willing = True
    for index in range(2):
        server.goal(index).wait_cancelled()
    do(node, "resume")
    server.goal(3)
    assert len(server.running()) == 2


def test_a_goal_that_waits_for_its_server_is_not_sent_in_a_pause(ros):
    node = Executor(ros, "<Drive/>", BINDINGS)
    node.wait("RUNNING", "waiting for the action server")
    do(node, "pause")
    server = Server(ros, "drive", Drive)
    wait_until(lambda: ros.node.count_clients("/drive/_action/send_goal"))
    heartbeat(node)
    assert server.requests == []
    do(node, "resume")
    server.goal()


def test_resume_checks_the_guards_before_it_sends_a_goal(ros, server):
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS)
    server.goal()
    do(node, "pause")
    clear.set(Bool(data=False))
    clear.publisher.wait_for_all_acked()
    do(node, "resume")
    node.wait("FAILURE", "IsClear")
    assert len(server.requests) == 1


def test_timers_stand_still_in_a_pause(ros):
    node = Executor(ros)
    do(node, "pause")
    node.swap('<Sleep msec="800"/>')
    do(node, "step")
    node.wait_for(lambda status: status.paused and status.ticks == 1)
    # Two heartbeats span more than the sleep.
    heartbeat(node)
    heartbeat(node)
    do(node, "step")
    assert node.wait_for(lambda status: status.paused and status.ticks == 2).status == "RUNNING"
    do(node, "resume")
    node.wait("SUCCESS")


def test_a_service_call_under_way_is_not_repeated_by_resume(ros):
    calls, answers = [], []

    async def answer(_request, response):
        calls.append(response)
        while not answers:
            await ros.sleep(0.02)
        response.success = True
        return response

    ros.node.create_service(Trigger, "grip", answer, callback_group=ReentrantCallbackGroup())
    node = Executor(ros, "<Grip/>", "leaves: {Grip: {service: grip, type: std_srvs/srv/Trigger, timeout: 30}}")
    wait_until(lambda: calls)
    do(node, "pause", "resume")
    answers.append(True)
    node.wait("SUCCESS")
    assert len(calls) == 1


def test_a_step_runs_one_goal_to_its_end_and_pauses(ros, server):
    node = Executor(ros, bindings=BINDINGS)
    do(node, "pause")
    node.swap(ROUTE)
    assert node.wait_for(lambda status: status.run and status.paused).ticks == 0
    for index in range(2):
        do(node, "step")
        goal = server.goal(index)
        node.wait_for(lambda status: not status.paused)
        assert "has not ended" in node.trigger("step").message
        goal.succeed()
        wait_paused(node)
    heartbeat(node)
    assert labels(server) == ["a", "b"] and [goal.cancels for goal in server.goals] == [[], []]


def test_guards_are_watched_during_a_step(ros, server):
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS)
    server.goal()
    do(node, "pause", "step")
    server.goal(1)
    clear.set(Bool(data=False))
    server.goal(1).wait_cancelled()
    node.wait("FAILURE", "IsClear")


def test_the_end_of_a_step_leaves_no_parallel_goal_running(ros, server):
    node = Executor(ros, bindings=BINDINGS)
    do(node, "pause")
    node.swap('<Parallel><Drive label="a"/><Drive label="b"/></Parallel>')
    do(node, "step")
    server.goal(1).succeed()
    server.goal(0).wait_cancelled()
    wait_paused(node)
    do(node, "resume")
    server.goal(2).succeed()
    node.wait("SUCCESS")
    assert labels(server)[2:] == labels(server)[:1]


def test_halt_cancels_the_goal_and_the_tree_stays_idle_until_a_swap(ros, server):
    node = Executor(ros, ROUTE, BINDINGS, on_finish="restart")
    server.goal()
    do(node, "halt")
    server.goal().wait_cancelled()
    assert node.wait("IDLE", "~/restart").running == []
    assert not node.trigger("resume").success
    assert heartbeat(node).status == "IDLE" and len(server.requests) == 1
    node.swap('<Drive label="next"/>')
    assert server.goal(1).request.label == "next"


def test_restart_begins_from_nothing_without_reading_the_file_and_ends_a_pause(ros, server):
    tree = """<Sequence><Script code="laps += 1"/>
      <RunOnce><Drive label="once" mode="{laps}"/></RunOnce><Drive label="then"/></Sequence>"""
    node = Executor(ros, ros.file("tree.xml", tree), BINDINGS, blackboard={"laps": 0})
    server.goal(0).succeed()
    server.goal(1)
    ros.file("tree.xml", "not a tree")
    do(node, "pause")
    before = wait_paused(node)
    do(node, "restart")
    assert (server.goal(2).request.label, server.goal(2).request.mode) == ("once", 1)
    assert not node.wait_for(lambda status: status.run > before.run).paused


def test_a_request_that_cannot_be_met_says_what_to_do(ros):
    node = Executor(ros)
    for service in ["resume", "step", "restart"]:
        response = node.trigger(service)
        assert not response.success and "`tree`" in response.message
    node.swap(WAIT)
    response = node.trigger("step")
    assert not response.success and "~/pause" in response.message
    do(node, "resume", "pause", "pause", "halt", "halt")
