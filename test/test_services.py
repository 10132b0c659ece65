"""Leaves that call a service."""

import pytest
from bt_test_interfaces.srv import Plan
from std_srvs.srv import SetBool, Trigger
from support.responder import Responder
from support.runner import Runner, fails

BINDINGS = """
leaves:
  Plan: &plan
    service: "{service}"
    type: bt_test_interfaces/srv/Plan
    ports: {service: plan, limit: never, patience: never}
    timeout: limit
    wait_for_server: patience
    when: response.valid
    outputs: {valid: response.valid}
  Brake: {service: /brake, type: std_srvs/srv/SetBool, request: {data: true}, outputs: {said: response.message}}
  TryBrake: {service: /brake, type: std_srvs/srv/SetBool, when: "true"}
  Ping: {service: ping, type: std_srvs/srv/Trigger}
  MaybePlan:
    <<: *plan
    outcomes: {error: {status: success, outputs: {valid: false}}}
"""


@pytest.fixture
def node(ros):
    return Runner(ros, BINDINGS)


@pytest.fixture
def planner(ros):
    planner = Responder(ros, "plan", Plan)
    planner.answer = lambda request: {"valid": request.poses > 0}
    return planner


def test_when_decides_the_status_and_outputs_are_written_either_way(node, planner):
    ending = node.run('<Sequence><Plan poses="3" valid="{first}"/><Plan poses="0" valid="{second}"/></Sequence>')
    assert ending.status == "FAILURE" and "`response.valid` is false" in ending.message
    assert ending.entries == {"first": True, "second": False}
    assert [request.poses for request in planner.requests] == [3, 0]


def test_a_response_without_success_fails_unless_when_says_otherwise(ros, node):
    brake = Responder(ros, "brake", SetBool, success=False, message="jammed")
    ping = Responder(ros, "ping", Trigger, success=True)
    ending = node.run('<Sequence><Ping/><TryBrake data="false"/><Brake said="{said}"/></Sequence>')
    assert ending.status == "FAILURE" and "jammed" in ending.message
    assert ending.entries == {"said": "jammed"}
    assert ([request.data for request in brake.requests], len(ping.requests)) == ([False, True], 1)


def test_a_call_is_made_once_and_does_not_hold_up_ticks(node, planner):
    planner.hold()
    node.start('<Plan poses="1"/>')
    planner.request()
    assert node.wait_ticks(10).status == "RUNNING"
    planner.release()
    assert (node.finish().status, len(planner.requests)) == ("SUCCESS", 1)


def test_a_call_that_times_out_fails_and_unsets_its_outputs(ros, node, planner):
    Responder(ros, "silent", Plan).hold()
    silent = 'service="silent" limit="0.1"'
    ending = node.run(
        f'<Sequence><Plan poses="1" valid="{{valid}}"/><MaybePlan {silent} valid="{{fallback}}"/>'
        f'<Plan {silent} valid="{{valid}}"/></Sequence>'
    )
    assert ending.status == "FAILURE" and "/silent" in ending.message and "0.1 s" in ending.message
    assert ending.entries == {"fallback": False}


def test_the_answer_to_a_halted_call_is_not_taken_for_the_next(node, planner):
    planner.hold()
    node.give(go=True)
    first = '<ReactiveSequence><ScriptCondition code="go"/><Plan poses="1"/></ReactiveSequence>'
    node.start(f'<Sequence>{fails(first)}<Plan poses="0" valid="{{valid}}"/></Sequence>')
    planner.request(0)
    node.give(go=False)
    planner.request(1)
    planner.release()
    ending = node.finish()
    assert (ending.status, ending.entries["valid"]) == ("FAILURE", False)


def test_a_missing_server_is_waited_for_up_to_a_limit(ros, node):
    assert "/plan" in node.fail('<Plan patience="0.1"/>')
    node.start("<Plan/>")
    node.wait("RUNNING", "/plan")
    Responder(ros, "plan", Plan, valid=True)
    assert node.finish().status == "SUCCESS"


def test_a_name_from_the_blackboard_can_change_between_calls(ros, node):
    left, right = (Responder(ros, name, Plan, valid=True) for name in ("left", "right"))
    call = """<Sequence><Plan service="{side}"/><Script code="side := 'right'"/></Sequence>"""
    node.succeed("""<Script code="side := 'left'"/>""", f'<Repeat num_cycles="3">{call}</Repeat>')
    assert (len(left.requests), len(right.requests)) == (1, 2)
    assert "not a ROS name" in node.fail("""<Script code="side := 'a b'"/>""", '<Plan service="{side}"/>')


def test_a_call_that_is_halted_in_its_first_tick_goes_out_only_as_clean_up(node, planner):
    node.succeed('<Plan poses="1"/>')
    node.fail('<Parallel><Plan poses="2"/><AlwaysFailure/></Parallel>')
    caught = '<TryCatch catch_on_halt="true"><Sleep msec="3600000"/><Plan poses="3"/></TryCatch>'
    node.fail(f'<Timeout msec="50">{caught}</Timeout>')
    planner.request(1)
    assert [request.poses for request in planner.requests] == [1, 3]
