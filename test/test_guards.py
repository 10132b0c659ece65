"""No goal runs blind, or on an old answer, whatever parent its guard has."""

import time

import pytest
from bt_test_interfaces.action import Drive
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support.domain import LATCHED
from support.driving import bindings, drive, guard, service
from support.executor import Executor
from support.program import Program
from support.responder import Responder
from support.rig import GUARDED, WAIT, heartbeat
from support.server import Server
from support.waiting import wait_until

YES, NO = Bool(data=True), Bool(data=False)
WATCH = "<KeepRunningUntilFailure><IsClear/></KeepRunningUntilFailure>"
BRIEF = guard(max_age=1)
CHECKED = "<ReactiveSequence><Check/><Drive/></ReactiveSequence>"


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def test_a_loop_whose_count_drops_cancels_its_goal(ros, server):
    node = Executor(ros, '<Repeat num_cycles="{laps}"><Drive/></Repeat>', bindings(), blackboard={"laps": 3})
    server.goal().succeed()
    second = server.goal(1)
    node.set(**{"blackboard.laps": 1})
    second.wait_cancelled()
    node.wait("SUCCESS")


@pytest.mark.parametrize("end", ["freezes", "exits"])
def test_a_latched_stream_goes_stale_when_its_publisher(ros, server, end):
    clear = ros.stream(Bool, "clear", YES, qos=LATCHED)
    node = Executor(ros, GUARDED, bindings())
    goal = server.goal()
    clear.set(None)
    if end == "exits":
        ros.node.destroy_publisher(clear.publisher)
    goal.wait_cancelled()
    node.wait("RUNNING", "`max_age: while_published`")


def test_while_published_lasts_as_long_as_the_publisher_and_never_outlasts_it(ros, server):
    publisher, lift = ros.node.create_publisher(Bool, "clear", LATCHED), Server(ros, "lift", Drive)
    publisher.publish(YES)
    leaves = bindings(IsClear=guard(max_age="while_published"), WasClear=guard(max_age="never"), Lift=drive("lift"))
    node = Executor(
        ros, f"<Parallel>{GUARDED}<ReactiveSequence><WasClear/><Lift/></ReactiveSequence></Parallel>", leaves
    )
    goal, lasting = server.goal(), lift.goal()
    node.wait_ticks(300)
    assert goal.cancels == []
    # Another publisher that has said nothing does not vouch for the first one's message.
    silent = ros.node.create_publisher(Bool, "clear", LATCHED)
    wait_until(silent.get_subscription_count)
    ros.node.destroy_publisher(publisher)
    goal.wait_cancelled()
    node.wait("RUNNING", "its publisher is gone")
    silent.publish(YES)
    server.goal(1)
    assert lasting.cancels == []


@pytest.mark.parametrize(
    "tree",
    [
        f"<Parallel>{WATCH}<Drive/></Parallel>",
        f"<ParallelAll><Drive/>{WATCH}</ParallelAll>",
        "<PipelineSequence><IsClear/><Drive/></PipelineSequence>",
    ],
    ids=["Parallel", "ParallelAll", "PipelineSequence"],
)
def test_a_blind_guard_holds_its_sibling_under(ros, server, tree):
    clear = ros.stream(Bool, "clear", None)
    node = Executor(ros, tree, bindings(IsClear=BRIEF))
    node.wait("RUNNING", "/clear")
    wait_until(clear.publisher.get_subscription_count)
    node.wait_ticks(100)
    assert server.requests == []
    clear.set(YES)
    goal = server.goal()
    clear.set(None)
    goal.wait_cancelled()
    node.wait("RUNNING", "Drive: held until its guard has data")
    clear.set(YES)
    assert server.goal(1).outcome is None


def test_a_critical_goal_runs_on_beside_a_blind_guard(ros, server):
    clear, lift = ros.stream(Bool, "clear", YES), Server(ros, "lift", Drive)
    leaves = bindings(IsClear=BRIEF, Lift=drive("lift", safety_critical=True))
    node = Executor(ros, f"<Parallel>{WATCH}<Drive/><Lift/></Parallel>", leaves)
    goal, critical = server.goal(), lift.goal()
    clear.set(None)
    goal.wait_cancelled()
    node.wait_ticks(10)
    assert critical.cancels == []


def test_nothing_starts_on_an_answer_from_before_a_wait(ros, server):
    ok, clear = ros.stream(Bool, "ok", YES), ros.stream(Bool, "clear", None)
    node = Executor(ros, "<Sequence><IsOk/><IsClear/><Drive/></Sequence>", bindings(IsOk=guard("ok")))
    node.wait("RUNNING", "/clear")
    ok.set(NO)
    clear.set(YES)
    node.wait("FAILURE", "IsOk failed")
    assert server.requests == []


def test_a_timeout_over_a_blind_guard_starts_the_fallback_once(ros, server):
    clear = ros.stream(Bool, "clear", None)
    tree = '<ReactiveFallback><Timeout msec="200"><IsClear/></Timeout><Drive/></ReactiveFallback>'
    node = Executor(ros, tree, bindings())
    goal = server.goal()
    node.wait_ticks(100)
    assert (len(server.requests), goal.cancels) == (1, [])
    clear.set(YES)
    goal.wait_cancelled()


def test_a_guard_before_a_brake_must_choose_and_then_brakes_on_silence(ros):
    clear, brake = ros.stream(Bool, "clear", YES), Responder(ros, "brake", Trigger, success=True)
    tree = f"""<Sequence><Retry num_attempts="-1"><IsClear/></Retry>
      <ReactiveSequence><ReactiveFallback><IsClear/><ForceFailure><Brake/></ForceFailure></ReactiveFallback>
      {WAIT}</ReactiveSequence></Sequence>"""
    critical = service("brake", safety_critical=True)
    node = Executor(ros, bindings=bindings(Brake=critical))
    refusal = node.set(tree=tree)
    assert not refusal.successful and "`when_unknown: failure`" in refusal.reason
    chosen = ros.file("chosen.yaml", bindings(Brake=critical, IsClear=guard(max_age=1, when_unknown="failure")))
    assert node.set(tree=tree, bindings=chosen).successful
    node.wait("RUNNING", "sleeping")
    assert brake.requests == []
    clear.set(None)
    brake.request()


@pytest.mark.race
@pytest.mark.parametrize("histories", [[["true"] * 9 + ["false"]], [["true"], ["false"]]], ids=["one", "two"])
def test_latched_histories_count_as_their_newest_sample(ros, server, histories):
    for history in histories:
        Program(ros, "support.latcher", *history)
    node = Executor(ros, "<Sequence><IsClear/><Drive/></Sequence>", bindings())
    node.wait("FAILURE", "IsClear failed")
    assert server.requests == []


@pytest.mark.race
def test_a_new_latched_publishers_no_is_seen_beside_another_that_streams(ros, server):
    ros.stream(Bool, "clear", YES, period=0.02, qos=LATCHED)
    Executor(ros, GUARDED, bindings())
    goal = server.goal()
    ros.node.create_publisher(Bool, "clear", LATCHED).publish(NO)
    wait_until(lambda: goal.cancels)


def test_a_selector_reads_a_history_that_a_guard_still_waits_for(ros, server):
    # A latched publisher that has said nothing keeps the other's history back for as long as discovery takes.
    silent = ros.node.create_publisher(Bool, "clear", LATCHED)
    selector = {"topic": "clear", "type": "std_msgs/msg/Bool", "when_unknown": "success"}
    selector |= {"outputs": {"chosen": "msg.data"}, "max_age": "never"}
    chosen = '<Sequence><Select chosen="{chosen}"/><ScriptCondition code="is_set(chosen)"/></Sequence>'
    tree = f'<Sequence><Retry num_attempts="-1">{chosen}</Retry><IsClear/><Drive/></Sequence>'
    node = Executor(ros, tree, bindings(Select=selector))
    wait_until(silent.get_subscription_count)
    ros.node.create_publisher(Bool, "clear", LATCHED).publish(YES)
    server.goal()
    assert any("every latched publisher" in status.message for status in node.statuses)


def test_a_history_counts_as_its_newest_sample_after_a_swap_too(ros, server):
    node = Executor(ros, "<Drive/>", bindings())
    server.goal()
    node.wait_ticks(400)
    publisher = ros.node.create_publisher(
        Bool, "clear", QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    )
    for message in [YES] * 9 + [NO]:
        publisher.publish(message)
    node.swap("<Sequence><IsClear/><Drive/></Sequence>")
    node.wait("FAILURE", "IsClear failed")
    assert len(server.requests) == 1


@pytest.mark.race
@pytest.mark.parametrize("pace", [{}, {"tick_on_event": False, "tick_rate": 5.0}], ids=["events", "grid"])
def test_an_answer_that_changes_back_is_seen(ros, server, pace):
    clear = ros.stream(Bool, "clear", YES)
    node = Executor(ros, GUARDED, bindings(), **pace)
    goal = server.goal()
    for message in [YES, NO, YES, YES]:
        clear.publisher.publish(message)
    goal.wait_cancelled()
    node.wait("FAILURE", "IsClear failed")


def test_no_goal_starts_on_an_answer_that_has_already_changed_back(ros, server):
    clear = ros.stream(Bool, "clear", NO)
    tree = f'<Sequence><Drive/><Retry num_attempts="-1">{GUARDED}</Retry></Sequence>'
    node = Executor(ros, tree, bindings(), tick_on_event=False, tick_rate=1.0)
    server.goal().succeed()
    before = node.wait_for(lambda status: status.status == "RUNNING" and not status.running)
    clear.publisher.publish(YES)
    clear.publisher.publish(NO)
    node.wait_for(lambda status: status.ticks >= before.ticks + 3)
    assert any(status.running for status in node.statuses if status.ticks > before.ticks), "no tick saw the answer"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "tree",
    [
        CHECKED,
        "<ReactiveSequence><Sequence><Check/><Check/></Sequence><Check/><Drive/></ReactiveSequence>",
        "<ReactiveFallback><Inverter><Check/></Inverter><Drive/></ReactiveFallback>",
        "<WhileDoElse><Check/><Drive/></WhileDoElse>",
    ],
    ids=["plain", "several", "inverted", "WhileDoElse"],
)
def test_a_service_that_is_asked_again_keeps_its_answer_until_it_says_no(ros, server, tree):
    check = Responder(ros, "check", Trigger, success=True)
    node = Executor(ros, tree, bindings(Check=service("check")))
    goal = server.goal()
    check.request(len(check.requests) + 50)
    assert (len(server.requests), goal.cancels) == (1, [])
    check.answer = lambda request: {"success": False}
    goal.wait_cancelled()
    node.wait_for(lambda status: status.status != "RUNNING")
    assert "[WARN]" not in node.log


@pytest.mark.parametrize("trouble", ["is silent", "exits"])
def test_a_service_guard_is_blind_after_its_timeout_when_it(ros, server, trouble):
    check = Responder(ros, "check", Trigger, success=True)
    node = Executor(ros, CHECKED, bindings(Check=service("check", timeout=1)))
    goal = server.goal()
    began = time.monotonic()
    check.hold() if trouble == "is silent" else ros.node.destroy_service(check.service)
    goal.wait_cancelled()
    assert goal.cancels[0] - began > 0.9
    node.wait("RUNNING", "no response from /check within 1 s")
    check.release() if trouble == "is silent" else Responder(ros, "check", Trigger, success=True)
    assert server.goal(1).outcome is None


def test_a_service_that_never_answers_is_no_go_ahead(ros, server):
    check = Responder(ros, "check", Trigger, success=True)
    check.hold()
    tree = "<ReactiveSequence><Inverter><Check/></Inverter><Drive/></ReactiveSequence>"
    node = Executor(ros, tree, bindings(Check=service("check", timeout=0.2)))
    check.request(3)
    node.wait("RUNNING", "no response from /check")
    assert server.requests == []


def test_a_timeout_over_a_silent_service_starts_the_fallback_once(ros, server):
    check = Responder(ros, "check", Trigger, success=True)
    check.hold()
    tree = '<ReactiveFallback><Timeout msec="200"><Check/></Timeout><Drive/></ReactiveFallback>'
    node = Executor(ros, tree, bindings(Check=service("check", timeout="never", outcomes={"error": "failure"})))
    goal = server.goal()
    node.wait_ticks(100)
    assert (len(server.requests), goal.cancels) == (1, [])
    check.release()
    goal.wait_cancelled()
    node.wait("SUCCESS")


def test_a_resumed_goal_waits_for_its_service_guard_to_answer_anew(ros, server):
    check = Responder(ros, "check", Trigger, success=True)
    node = Executor(ros, CHECKED, bindings(Check=service("check", timeout=30)))
    goal = server.goal()
    node.trigger("pause")
    goal.wait_cancelled()
    heartbeat(node)
    check.hold()
    asked = len(check.requests)
    node.trigger("resume")
    check.request(asked)
    node.wait_ticks(20)
    assert len(server.requests) == 1
    check.release()
    server.goal(1)
