"""The status and outputs that a binding gives each end of a goal, and goals that are sent again."""

import pytest
from action_msgs.srv import CancelGoal
from bt_test_interfaces.action import Drive
from support.runner import Runner, fails
from support.server import Server

BINDINGS = """
leaves:
  Drive: &drive
    action: "{server}"
    type: bt_test_interfaces/action/Drive
    ports: {server: drive}
    outputs: {code: result.error_code, odometer: result.odometer, left: feedback.remaining}
  Checked: {<<: *drive, when: result.error_code != STUCK}
  Mapped:
    <<: *drive
    outcomes:
      succeeded: {status: failure, outputs: {how: "'succeeded'"}}
      aborted: {status: success, outputs: {how: result.error_msg, odometer: null}}
      rejected: {status: success, outputs: {how: "'rejected'"}}
      cancelled: success
      error: {status: success, outputs: {how: "'error'"}}
      halted: {outputs: {how: "'halted'", code: 0}}
  Follow: {<<: *drive, resend_on: [speed, mode], resend_when: speed > 0}
"""
OUTPUTS = 'code="{code}" odometer="{odometer}"'
STALE = '<Script code="code := 1; odometer := 1"/>'


@pytest.fixture
def node(ros):
    return Runner(ros, BINDINGS)


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def guarded(leaf):
    """The leaf, which is halted when `stop` is set."""
    return f'<ReactiveSequence><ScriptCondition code="!stop"/>{leaf}</ReactiveSequence>'


def test_feedback_and_the_result_of_an_aborted_goal_reach_the_blackboard(ros, node, server):
    node.start(f'<Drive {OUTPUTS} left="{{left}}"/>')
    goal = server.goal()
    ros.node.create_timer(0.05, lambda: goal.outcome or goal.feedback(remaining=2.5))
    node.wait_entries(left=2.5)
    goal.abort(error_code=104, odometer=9)
    ending = node.finish()
    assert (ending.status, ending.entries) == ("FAILURE", {"code": 104, "odometer": 9, "left": 2.5})


def test_when_can_fail_a_goal_that_succeeded(node, server):
    server.on_goal = lambda goal: goal.succeed(error_code=104 if goal.request.mode else 0)
    assert "`result.error_code != STUCK` is false" in node.fail("<Checked/>", '<Checked mode="1"/>')
    assert len(server.goals) == 2


def test_no_output_survives_an_end_without_a_result(node, server):
    server.accepts = False
    assert node.succeed(STALE, fails(f"<Drive {OUTPUTS}/>")) == {}
    server.accepts = True
    node.give(stop=False)
    node.start(f"<Sequence>{STALE}{guarded(f'<Drive {OUTPUTS}/>')}</Sequence>")
    server.goal()
    node.give(stop=True)
    assert node.finish().entries == {"stop": True}


def test_each_outcome_has_its_own_status_and_outputs(ros, node, server):
    leaf = f'<Mapped {OUTPUTS} how="{{how}}"/>'
    server.on_goal = lambda goal: goal.succeed(odometer=9)
    assert node.succeed(fails(leaf)) == {"how": "succeeded", "code": 0, "odometer": 9}
    server.on_goal = lambda goal: goal.abort(error_code=104, error_msg="stuck", odometer=9)
    assert node.succeed(leaf) == {"how": "stuck", "code": 104}
    assert node.succeed('<Script code="mode := 300"/>', '<Mapped mode="{mode}" how="{how}"/>')["how"] == "error"
    server.accepts = False
    assert node.succeed(leaf) == {"how": "rejected"}

    server.accepts, server.on_goal = True, lambda goal: None
    node.start(leaf)
    server.goal(2)
    ros.call(CancelGoal, "drive/_action/cancel_goal", CancelGoal.Request())
    assert node.finish().status == "SUCCESS"
    node.give(stop=False)
    node.start(guarded(leaf))
    server.goal(3)
    node.give(stop=True)
    assert node.finish().entries == {"how": "halted", "code": 0, "stop": True}


def test_an_outcome_can_have_a_condition(ros, server):
    bindings = """
    leaves:
      Try:
        action: drive
        type: bt_test_interfaces/action/Drive
        ports: {harmless: 0, is_optional: false}
        outcomes: {aborted: {when: result.error_code == harmless}, rejected: {when: is_optional}}
    """
    node = Runner(ros, bindings)
    server.on_goal = lambda goal: goal.abort(error_code=104)
    assert "104" in node.fail('<Try harmless="104"/>', '<Try harmless="105"/>')
    server.accepts = False
    assert "rejected" in node.fail('<Try is_optional="true"/>', "<Try/>")
    assert len(server.requests) == 4


def test_a_changed_input_sends_a_new_goal_and_only_that_one_counts(node, server):
    node.give(speed=1.0, label="a")
    node.start('<Follow speed="{speed}" label="{label}" code="{code}"/>')
    first = server.goal()
    # The same value, a port that is not watched, a value that `resend_when` refuses, and no value.
    for change in ({"speed": 1.0}, {"label": "b"}, {"speed": 0.0}, {"speed": None}):
        node.give(**change)
        node.wait_ticks(2)
    node.give(speed=2.0)
    second = server.goal(1)
    assert (second.request.speed, second.request.label) == (2.0, "b")
    first.abort(error_code=104)
    assert node.wait_ticks(10).status == "RUNNING"
    second.succeed()
    ending = node.finish()
    assert (ending.status, ending.entries["code"], first.cancels, len(server.goals)) == ("SUCCESS", 0, [], 2)


def test_a_halt_cancels_a_replaced_goal_too(node, server):
    node.give(speed=1.0, stop=False)
    node.start(guarded('<Follow speed="{speed}"/>'))
    server.goal(0)
    node.give(speed=2.0)
    server.goal(1)
    node.give(stop=True)
    for goal in server.goals:
        goal.wait_cancelled()
    assert node.finish().status == "FAILURE"


def test_without_resend_on_a_change_waits_for_the_next_goal(ros, node, server):
    other = Server(ros, "other", Drive)
    node.give(speed=1.0, server="drive")
    node.start('<Repeat num_cycles="2"><Drive server="{server}" speed="{speed}"/></Repeat>')
    goal = server.goal()
    node.give(speed=2.0, server="other")
    node.wait_ticks(10)
    assert (len(server.requests), other.requests) == (1, [])
    goal.succeed()
    assert other.goal().request.speed == 2.0
