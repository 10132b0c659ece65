"""Loading a tree, at start-up and in place of a running one."""

import os

import pytest
from bt_test_interfaces.action import Drive
from rcl_interfaces.srv import GetParameters
from std_msgs.msg import Bool
from support.executor import Executor
from support.rig import BINDINGS, GUARDED, WAIT, labels, subscriptions
from support.server import Server
from support.waiting import TIMEOUT, wait_until

# Each is wrong on its second line, with the name that the reason must hold.
BAD_TREES = {
    "Sequense": "<Sequence>\n<Sequense><Drive/></Sequense></Sequence>",
    "Drvie": "<Sequence>\n<Drvie/></Sequence>",
    "lable": '<Sequence>\n<Drive lable="x"/></Sequence>',
    "mode": '<Sequence>\n<Drive mode="300"/></Sequence>',
    "Inverter": "<Sequence>\n<Inverter><Drive/><Drive/></Inverter></Sequence>",
    "Fallback": "<Sequence>\n<Drive/></Fallback>",
}
TWO_TREES = """<root BTCPP_format="4" main_tree_to_execute="A">
  <BehaviorTree ID="A"><Drive label="a"/></BehaviorTree><BehaviorTree ID="42"><Drive label="b"/></BehaviorTree>
</root>"""


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


def test_a_swap_ends_the_old_goal_before_the_new_one_starts(ros, server):
    server.stop_delay = 0.2
    node = Executor(ros, '<Drive label="old"/>', BINDINGS)
    old, before = server.goal(), node.wait("RUNNING")
    path = ros.file("new.xml", '<Drive label="new"/>')
    node.swap(path)
    assert server.goal(1).accepted_at > old.ended_at
    assert old.outcome == "canceled" and labels(server) == ["old", "new"]
    assert node.wait_for(lambda status: status.tree == path).run > before.run


def test_a_bad_tree_is_refused_with_its_place_and_the_running_one_never_notices(ros, server):
    good = ros.file("good.xml", "<Drive/>")
    node = Executor(ros, good, BINDINGS)
    goal, before = server.goal(), node.wait("RUNNING")
    for name, text in BAD_TREES.items():
        result = node.set(tree=ros.file("bad.xml", text))
        assert not result.successful
        assert "bad.xml:2" in result.reason and name in result.reason
    for missing in [str(ros.folder / "absent.xml"), "package://absent_package/tree.xml"]:
        result = node.set(tree=missing)
        assert not result.successful and "absent" in result.reason
    assert (
        node.call(GetParameters, "get_parameters", GetParameters.Request(names=["tree"])).values[0].string_value == good
    )
    assert node.wait_ticks(5).run == before.run
    assert goal.cancels == [] and len(server.requests) == 1


def test_a_bad_tree_at_start_up_exits_with_the_same_message(ros):
    path = ros.file("bad.xml", BAD_TREES["Drvie"])
    failed = Executor(ros, path, BINDINGS, name="/other", ros_args=["-r", "__node:=other"])
    reason = Executor(ros, bindings=BINDINGS).set(tree=path).reason
    assert failed.process.wait(TIMEOUT) == 1
    assert "Drvie" in reason and all(line in failed.log for line in reason.splitlines())


def test_setting_the_same_path_reads_the_file_again(ros, server):
    node = Executor(ros, ros.file("tree.xml", '<Drive label="first"/>'), BINDINGS)
    server.goal()
    node.swap(ros.file("tree.xml", '<Drive label="edited"/>'))
    assert server.goal(1).request.label == "edited"


def test_a_swap_keeps_the_endpoints_that_both_trees_use_and_an_empty_tree_closes_them(ros, server):
    clear = ros.stream(Bool, "clear", Bool(data=True))
    node = Executor(ros, GUARDED, BINDINGS)
    server.goal()

    def endpoints():
        topics = ["/clear", "/drive/_action/feedback"]
        return [bytes(it.endpoint_gid) for topic in topics for it in subscriptions(ros, topic)]

    before = wait_until(lambda: len(endpoints()) == 2 and endpoints())
    # The new tree can start only on the message that the old one had.
    clear.set(None)
    node.swap(GUARDED)
    server.goal(1)
    assert endpoints() == before
    node.swap("")
    server.goal(1).wait_cancelled()
    assert node.wait("IDLE", "no tree is loaded").run == 0
    wait_until(lambda: not endpoints(), endpoints)


def test_a_new_tree_starts_with_only_the_parameters(ros, server):
    tree = '<Sequence><Script code="mode := 9; extra := 9"/><Drive mode="{mode}"/></Sequence>'
    node = Executor(ros, tree, BINDINGS, blackboard={"mode": 1})
    assert server.goal().request.mode == 9
    node.swap('<Sequence><Drive mode="{mode}"/><Drive mode="{extra}"/></Sequence>')
    assert server.goal(1).request.mode == 1
    server.goal(1).succeed()
    node.wait("FAILURE", "extra")


def test_setting_main_tree_reloads_the_tree(ros, server):
    node = Executor(ros, TWO_TREES, BINDINGS)
    server.goal()
    assert "Absent" in node.set(main_tree="Absent").reason
    # The command line makes a number of an ID that is all digits.
    assert node.set(main_tree=42).successful
    server.goal(1)
    assert labels(server) == ["a", "b"]


def test_bindings_reload_the_tree_and_an_atomic_set_changes_both(ros, server):
    other = Server(ros, "other", Drive)
    node = Executor(ros, "<Drive/>", BINDINGS)
    server.goal()
    assert node.set(bindings=ros.file("moved.yaml", BINDINGS.replace("action: drive", "action: other"))).successful
    other.goal()
    server.goal().wait_cancelled()
    renamed = ros.file("renamed.yaml", BINDINGS.replace("  Drive:", "  Go:"))
    assert not node.set(bindings=renamed).successful and not node.set(tree="<Go/>").successful
    assert node.set(bindings=renamed, tree='<Go label="go"/>').successful
    assert server.goal(1).request.label == "go"


def test_a_name_changes_its_type_by_way_of_an_empty_tree(ros):
    node = Executor(ros, "<IsClear/>", BINDINGS)
    node.wait("RUNNING")
    retyped = ros.file("retyped.yaml", "leaves: {IsClear: {topic: clear, type: std_msgs/msg/Int32}}")
    reason = node.set(bindings=retyped).reason
    assert "/clear" in reason and "std_msgs/msg/Bool" in reason
    node.swap("")
    result = node.set(bindings=retyped, tree="<IsClear/>")
    assert result.successful, result.reason
    wait_until(lambda: [it.topic_type for it in subscriptions(ros, "/clear")] == ["std_msgs/msg/Int32"])


def test_a_tree_may_be_a_relative_path_a_package_url_or_text(ros):
    node = Executor(ros, os.path.relpath(ros.file("tree.xml", WAIT)))
    assert not node.wait("RUNNING").tree.startswith("/")
    url = "package://bt_executor/trees/demo_recharge.xml"
    assert node.set(tree=url, bindings="package://bt_executor/config/demo_bindings.yaml").successful
    node.wait_for(lambda status: status.tree == url)
    node.swap(f'<root BTCPP_format="4"><BehaviorTree ID="Inline">{WAIT}</BehaviorTree></root>')
    node.wait_for(lambda status: status.tree == "Inline")


def test_many_quick_swaps_leave_only_the_last_goal_running(ros, server):
    node = Executor(ros, "<Drive/>", BINDINGS)
    server.goal()
    for number in range(30):
        node.swap(f'<Drive label="{number}"/>')
    wait_until(lambda: [goal.request.label for goal in server.running()] == ["29"], lambda: node.log)
    node.wait_for(lambda status: not status.unconfirmed_cancels)
