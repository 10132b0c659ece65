"""A first message, a last one and a clean-up reach everyone who was there."""

import signal
import time

import pytest
from bt_test_interfaces.action import Drive
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from support.driving import bindings, service
from support.executor import Executor
from support.listener import STALL
from support.program import Program
from support.responder import Responder
from support.rig import WAIT, seconds
from support.server import Server
from support.waiting import TIMEOUT, wait_until

STOP = {"publish": "stop", "type": "std_msgs/msg/String"}
LEAVES = {
    "Stop": STOP,
    "Post": {**STOP, "qos": {"durability": "transient_local"}},
    "Halt": {**STOP, "safety_critical": True},
    "Brake": service("brake"),
    "HardBrake": service("brake", safety_critical=True),
    "NamedStop": {**STOP, "publish": "{topic}", "ports": {"topic": None}},
    "NamedBrake": service("{service}", ports={"service": None}),
}
CLEAN_UP = '<Sequence><Brake/><Stop data="one"/><Stop data="two"/></Sequence>'


def caught(work="<Drive/>", clean_up=CLEAN_UP):
    return f'<TryCatch catch_on_halt="true">{work}{clean_up}</TryCatch>'


def heard(listener, count):
    listener.wait("stop", count - 1)
    return [event["data"] for event in listener.events("stop")]


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


@pytest.mark.race
@pytest.mark.parametrize(
    ("leaf", "kinds"),
    [("Stop", ["reliable", "reliable", "best_effort"]), ("Post", ["latched", "reliable", "best_effort"])],
    ids=["volatile", "latched"],
)
def test_a_first_and_last_message_reaches_every_subscriber_once(ros, leaf, kinds):
    listeners = [Program(ros, "support.listener", kind) for kind in kinds]
    node = Executor(ros, f'<{leaf} data="now"/>', bindings(**LEAVES), on_finish="exit")
    assert node.process.wait(TIMEOUT) == 0
    assert [heard(listener, 1) for listener in listeners] == [["now"]] * 3
    assert "discovery to find the subscribers of /stop" in node.log


@pytest.mark.race
def test_a_critical_message_does_not_wait_and_still_reaches_every_subscriber(ros):
    listeners = [Program(ros, "support.listener", kind) for kind in ["reliable", "reliable", "best_effort"]]
    node = Executor(ros, '<Halt data="now"/>', bindings(**LEAVES))
    assert node.wait("SUCCESS").ticks == 1
    assert [set(heard(listener, 1)) for listener in listeners] == [{"now"}] * 3


def test_a_message_that_nobody_hears_does_not_delay_a_critical_leaf(ros):
    brake = Responder(ros, "brake", Trigger, success=True)
    node = Executor(ros, "<Sequence><Stop/><HardBrake/></Sequence>", bindings(**LEAVES))
    brake.request()
    node.wait_log("discovery to find the subscribers of /stop")
    node.wait("SUCCESS")
    assert not any(leaf.endswith("Stop") for status in node.statuses for leaf in status.running)


def test_once_the_robot_may_be_moving_a_message_goes_to_each_subscriber_as_it_is_found(ros, server):
    stops = ros.record(String, "stop")
    node = Executor(ros, '<Sequence><Drive/><Stop data="now"/></Sequence>', bindings(**LEAVES))
    server.goal().succeed()
    wait_until(lambda: stops)
    heard_at = ros.node.get_clock().now().nanoseconds / 1e9
    ended = node.wait("SUCCESS")
    waiting = [status for status in node.statuses if "subscribers of /stop" in status.message]
    if not waiting or seconds(ended.stamp) - seconds(waiting[0].stamp) < 2:
        pytest.skip("discovery was nearly over before the goal ended")
    assert heard_at < seconds(ended.stamp) and len(stops) == 1


def test_a_message_that_waits_for_discovery_is_taken_back_by_a_halt(ros, server):
    node = Executor(ros, '<Parallel><Drive/><Stop data="go"/></Parallel>', bindings(**LEAVES))
    node.wait("RUNNING", "subscribers of /stop")
    node.trigger("halt")
    stops = ros.record(String, "stop")
    node.swap('<Stop data="next"/>')
    assert wait_until(lambda: stops)[0].data == "next"


@pytest.mark.parametrize("cause", ["a guard", "~/halt", "a run-time error", "an error in _onHalted"])
def test_a_clean_up_is_sent_whole_and_in_order_after(ros, server, cause):
    listener, clear = Program(ros, "support.listener", "reliable", "brake"), ros.stream(Bool, "clear", Bool(data=True))
    on_false = '<ScriptCondition code="unset" _allow="unwritten-key"/>' if "run-time" in cause else "<AlwaysFailure/>"
    work = '<Drive _onHalted="x := unset"/>' if "_onHalted" in cause else "<Drive/>"
    tree = f"<ReactiveSequence><Fallback><IsClear/>{on_false}</Fallback>{caught(work)}</ReactiveSequence>"
    node = Executor(ros, f'<Sequence><Brake/><Stop data="start"/>{tree}</Sequence>', bindings(**LEAVES))
    goal = server.goal()
    node.trigger("halt") if cause == "~/halt" else clear.set(Bool(data=False))
    goal.wait_cancelled()
    assert heard(listener, 3) == ["start", "one", "two"]
    assert listener.wait("brake", 1)["at"] < listener.events("stop")[1]["at"]


def test_a_clean_up_that_is_halted_half_way_is_finished(ros, server):
    listener, brake = Program(ros, "support.listener", "reliable"), Responder(ros, "brake", Trigger, success=True)
    brake.hold()
    node = Executor(ros, caught(), bindings(**LEAVES))
    server.goal().abort()
    brake.request()
    node.trigger("halt")
    assert heard(listener, 2) == ["one", "two"]
    assert len(brake.requests) == 1
    brake.release()


def test_a_clean_up_can_take_its_names_from_the_blackboard(ros, server):
    listener = Program(ros, "support.listener", "reliable", "brake")
    clean_up = '<Sequence><NamedBrake service="{service}"/><NamedStop topic="{topic}" data="one"/></Sequence>'
    names = {"service": "brake", "topic": "stop"}
    node = Executor(ros, caught(clean_up=clean_up), bindings(**LEAVES), blackboard=names)
    server.goal()
    node.swap(WAIT)
    listener.wait("brake")
    assert heard(listener, 1) == ["one"]


def test_the_next_trees_goal_waits_for_the_clean_up(ros, server):
    listener = Program(ros, "support.listener", "reliable", "brake")
    leaves = bindings(
        **LEAVES, Lift={"action": "drive", "type": "bt_test_interfaces/action/Drive", "wait_for_cancel": False}
    )
    node = Executor(ros, f'<Sequence><Stop data="start"/>{caught()}</Sequence>', leaves)
    server.goal()
    node.swap("<Lift/>")
    assert listener.wait("brake")["at"] < server.goal(1).accepted_at


@pytest.mark.race
@pytest.mark.parametrize(("stall", "event"), [("frozen", "SIGTERM"), ("frozen", "swap"), ("busy", "SIGTERM")])
def test_a_clean_up_reaches_a_receiver_that_is_stalled(ros, server, stall, event):
    listener = Program(ros, "support.listener", "reliable", "brake")
    node = Executor(ros, f"<Sequence><Brake/>{caught()}</Sequence>", bindings(**LEAVES))
    server.goal()
    if stall == "frozen":
        listener.freeze()
    else:
        listener.process.send_signal(signal.SIGUSR1)
        listener.wait("stalled")
    node.process.terminate() if event == "SIGTERM" else node.swap("<AlwaysSuccess/>")
    # The stall is this test's input.
    time.sleep(STALL)
    listener.thaw()
    listener.wait("brake", 1)
    assert heard(listener, 2)[:2] == ["one", "two"]
    if event == "SIGTERM":
        wait_until(lambda: node.process.poll() is not None)
        assert node.process.returncode == 0
