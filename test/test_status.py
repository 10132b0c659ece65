"""What the node reports: its four topics, its log and its diagnostics."""

import signal
import time

import pytest
from bt_executor.msg import TreeEvents, TreeState, TreeStatus, TreeStructure
from bt_test_interfaces.action import Drive
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from support.domain import LATCHED
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, WAIT, Reports, heartbeat, seconds
from support.server import Server
from support.waiting import wait_until

OPTIONAL_SCAN = """<root BTCPP_format="4"><BehaviorTree ID="Main">
<Sequence name="job">
  <ForceSuccess><Action ID="Drive" name="scan" label="scan"/></ForceSuccess>
  <Drive/>
</Sequence></BehaviorTree></root>"""


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def start(node: Executor, tree: str) -> int:
    """Swaps a tree in, and gives the number of its run."""
    before = node.status.run
    node.swap(tree)
    return node.wait_for(lambda status: status.run != before).run


def test_with_no_tree_the_status_says_so_every_second(ros):
    node = Executor(ros)
    wait_until(lambda: len(node.statuses) >= 3)
    assert {(it.status, it.tree, it.run) for it in node.statuses} == {("IDLE", "", 0)}
    assert "set the parameter `tree`" in node.status.message
    assert seconds(node.statuses[2].stamp) - seconds(node.statuses[1].stamp) > 0.5


def test_every_change_of_the_running_leaf_is_a_status(ros):
    node = Executor(ros)
    naps = "".join(f'<Sleep name="nap {n}" msec="20"/>' for n in range(4))
    heartbeat(node)
    node.swap(f"<Sequence>{naps}</Sequence>")
    node.wait("SUCCESS")
    seen = dict.fromkeys(leaf for status in node.statuses for leaf in status.running)
    assert list(seen) == [f"Sequence/nap {n} (Sleep)" for n in range(4)]


def test_a_late_subscriber_gets_the_status_the_structure_and_the_state(ros, server):
    node = Executor(ros, OPTIONAL_SCAN, BINDINGS, blackboard={"place": "dock"})
    server.goal().abort()
    server.goal(1)
    run, joined = node.wait("RUNNING").run, ros.node.get_clock().now().to_msg()
    topics = {"status": TreeStatus, "tree": TreeStructure, "state": TreeState}
    recorded = [ros.record(kind, f"/bt_executor/{topic}", LATCHED) for topic, kind in topics.items()]
    wait_until(lambda: all(recorded))
    status, tree, state = (messages[0] for messages in recorded)
    assert status.run == tree.run == state.run == run and tree.main_tree == "Main"
    assert seconds(state.stamp) >= seconds(joined), "a state was made before it had a subscriber"
    assert [(it.parent, it.id, it.name, it.kind, it.line) for it in tree.nodes] == [
        (-1, "Sequence", "job", "Control", 2),
        (0, "ForceSuccess", "", "Decorator", 3),
        (1, "Drive", "scan", "Action", 3),
        (0, "Drive", "", "Action", 4),
    ]
    assert [(port.key, port.value) for port in tree.nodes[2].ports] == [("label", "scan")]
    assert list(state.status) == [TreeState.RUNNING, TreeState.SUCCESS, TreeState.IDLE, TreeState.RUNNING]
    assert state.result[2] == TreeState.FAILURE
    assert [note.node for note in state.notes if note.hidden_failures == 1] == [2]


def test_a_hidden_failure_is_in_the_events_the_console_and_rosout(ros, server):
    rosout = ros.record(Log, "/rosout", QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    node = Executor(ros, bindings=BINDINGS)
    reports = Reports(node)
    run = start(node, OPTIONAL_SCAN)
    server.goal().abort(error_msg="no label")
    server.goal(1).succeed()
    wait_until(lambda: any((it.node, it.status) == (0, "SUCCESS") for it in reports.events(run)))
    events = reports.events(run)
    (failure,) = [event for event in events if event.status == "FAILURE"]
    (hiding,) = [event for event in events if event.hides >= 0]
    assert (failure.node, failure.id, hiding.id, hiding.hides) == (2, "Drive", "ForceSuccess", 2)
    assert "no label" in failure.reason and "no label" in hiding.reason
    assert [event.tick for event in events] == sorted(event.tick for event in events)
    assert seconds(events[0].stamp) < seconds(failure.stamp)
    (line,) = wait_until(lambda: [line for line in rosout if "hidden by ForceSuccess" in line.msg])
    assert (line.name, line.level) == ("bt_executor", Log.WARN)
    assert "scan (Drive)" in line.msg and "no label" in line.msg
    node.wait_log(line.msg)


def test_a_failure_on_every_tick_is_logged_once_a_second(ros):
    started = time.monotonic()
    tree = "<KeepRunningUntilFailure><ForceSuccess><Drive mode='{mode}'/></ForceSuccess></KeepRunningUntilFailure>"
    node = Executor(ros, tree, BINDINGS, blackboard={"mode": 300})
    node.wait_ticks(50)
    assert 1 <= node.log.count("hidden by ForceSuccess") <= time.monotonic() - started + 1


def test_events_that_are_not_sent_are_counted(ros):
    leaves = "<AlwaysSuccess/>" * 3000
    node = Executor(
        ros, f"<KeepRunningUntilFailure><Sequence>{leaves}</Sequence></KeepRunningUntilFailure>", tick_rate=2
    )
    node.wait("RUNNING")
    batches = ros.record(TreeEvents, "/bt_executor/events")
    wait_until(lambda: len(batches) >= 2)
    first, second = batches[:2]
    assert first.first > 0 and len(first.events) == 4096
    assert second.dropped == second.first - first.first - len(first.events) > 0


def test_the_log_obeys_log_level(ros, server):
    server.on_goal = lambda goal: goal.abort()
    logs = {}
    for level in ["debug", "error"]:
        arguments = ["-r", f"__node:={level}", "--log-level", f"{level}:={level}"]
        logs[level] = Executor(ros, "<Drive/>", BINDINGS, name=f"/{level}", ros_args=arguments)
    for node in logs.values():
        node.wait_log("ended in FAILURE")
    assert all(f"[{word}]" in logs["debug"].log for word in ["DEBUG", "INFO", "WARN", "ERROR"])
    assert not any(f"[{word}]" in logs["error"].log for word in ["DEBUG", "INFO", "WARN"])


def test_diagnostics_name_each_trouble_while_it_lasts(ros):
    arrays = ros.record(DiagnosticArray, "/diagnostics")

    def wait(name, level, text=""):
        def found():
            entries = [it for array in arrays[-1:] for it in array.status if it.name == f"bt_executor: {name}"]
            return any(it.level == level and text in it.message for it in entries)

        wait_until(found, lambda: arrays[-1:])

    node = Executor(ros, GUARDED, BINDINGS)
    wait("missing servers", DiagnosticStatus.WARN, "/drive")
    wait("silent topics", DiagnosticStatus.WARN, "/clear")
    server, clear = Server(ros, "drive", Drive), ros.stream(Bool, "clear", Bool(data=True))
    server.accepts_cancels = False
    server.goal()
    clear.set(Bool(data=False))
    wait("unconfirmed cancels", DiagnosticStatus.ERROR, "Drive on /drive")
    wait("missing servers", DiagnosticStatus.OK)
    wait("silent topics", DiagnosticStatus.OK)
    server.goal().abort()
    wait("unconfirmed cancels", DiagnosticStatus.OK)
    assert node.set(tree=WAIT, tick_rate=1000).successful
    node.process.send_signal(signal.SIGSTOP)
    # The stall is this test's input.
    time.sleep(0.05)
    node.process.send_signal(signal.SIGCONT)
    wait("tick overruns", DiagnosticStatus.WARN)


def test_a_run_time_error_is_an_error_in_the_diagnostics_until_the_next_tree(ros):
    arrays = ros.record(DiagnosticArray, "/diagnostics")

    def errors():
        return [it.message for array in arrays[-1:] for it in array.status if it.level == DiagnosticStatus.ERROR]

    node = Executor(ros, '<Sleep msec="{unset}"/>')
    assert "the key `unset` has no value" in wait_until(errors)[0]
    node.swap("<AlwaysFailure/>")
    wait_until(lambda: not errors())


def test_the_log_gives_the_reason_of_a_retried_failure_with_its_codes_name(ros, server):
    node = Executor(ros, '<Retry num_attempts="2"><Drive/></Retry>', BINDINGS)
    server.goal().abort(error_code=Drive.Result.STUCK)
    server.goal(1).succeed()
    node.wait_log("Drive failed: the goal was aborted by /drive, error_code 104 (STUCK)")


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        (lambda node, clear: clear.set(None), "IsClear: waiting for /clear: no message in the last 1 s"),
        (lambda node, clear: clear.set(Bool(data=False)), "IsClear: `msg.data` is false on /clear"),
        (lambda node, clear: node.trigger("pause"), "the tree is paused"),
        (lambda node, clear: node.swap(WAIT), "another tree has taken its place"),
    ],
    ids=["stale", "false", "pause", "swap"],
)
def test_the_log_gives_the_cause_of_a_cancel(ros, server, end, cause):
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS.replace("max_age: 30", "max_age: 1"))
    server.goal()
    end(node, clear)
    node.wait_log(f"cancelling the goal of Drive on /drive ({cause})")


def test_a_condition_that_is_false_is_no_warning_even_where_it_is_hidden(ros):
    ros.stream(Bool, "clear", Bool(data=False))
    node = Executor(ros, "<ForceSuccess><IsClear/></ForceSuccess>", BINDINGS)
    node.wait_log("IsClear failed (hidden by ForceSuccess)")
    assert "[WARN]" not in node.log
