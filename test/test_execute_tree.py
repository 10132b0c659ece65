"""The action `~/execute_tree`."""

import pytest
from action_msgs.msg import GoalStatus
from bt_executor.action import ExecuteTree
from bt_executor.msg import Entry
from bt_test_interfaces.action import Drive
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Bool
from support.executor import Executor
from support.rig import BINDINGS, action_client, exchange, heartbeat, labels
from support.server import Server
from support.waiting import wait_until

RUN_ON_ARM = """
  RunOnArm:
    action: /arm/bt_executor/execute_tree
    type: bt_executor/action/ExecuteTree
    ports: {tree: null, speed: 0.5}
    goal: {tree: "{tree}", blackboard: [{key: speed, value: "{speed}"}]}
"""


class Mission:
    """An accepted goal."""

    def __init__(self, node: Executor, tree: str, main_tree: str = "", **entries: str) -> None:
        self.ros, self.feedback = node.domain, []
        client = action_client(self.ros, ExecuteTree, f"{node.name}/execute_tree")
        blackboard = [Entry(key=key, value=value) for key, value in entries.items()]
        goal = ExecuteTree.Goal(tree=tree, main_tree=main_tree, blackboard=blackboard)
        self.handle = self.ros.result(exchange(self.ros, lambda: client.send_goal_async(goal, self._hear)))
        assert self.handle.accepted
        self.reply = exchange(self.ros, self.handle.get_result_async)

    def _hear(self, message) -> None:
        self.feedback.append(message.feedback.status)

    def cancel(self) -> None:
        assert len(self.ros.result(exchange(self.ros, self.handle.cancel_goal_async)).goals_canceling) == 1

    def ends(self, code: int, status: str, message: str = "") -> None:
        reply = self.ros.result(self.reply)
        assert (reply.status, reply.result.status) == (code, status)
        assert message in reply.result.message


@pytest.fixture
def server(ros):
    return Server(ros, "drive", Drive)


@pytest.fixture
def node(ros):
    return Executor(ros, bindings=BINDINGS, blackboard={"place": "parameter", "mode": 1})


def test_a_goal_runs_its_tree_with_its_entries_and_reports_the_status(node, server):
    tree = """<root BTCPP_format="4"><BehaviorTree ID="A"><AlwaysFailure/></BehaviorTree>
      <BehaviorTree ID="B"><Drive label="{place}" mode="{mode}" speed="{speed}"/></BehaviorTree></root>"""
    mission = Mission(node, tree, "B", place="dock", speed="1.5")
    request = server.goal().request
    assert (request.label, request.mode, request.speed) == ("dock", 1, 1.5)
    wait_until(lambda: any((it.tree, it.running) == ("B", ["Drive"]) for it in mission.feedback))
    server.goal().succeed()
    mission.ends(GoalStatus.STATUS_SUCCEEDED, "SUCCESS")


def test_a_failed_tree_aborts_its_goal_with_the_reason(node, server):
    mission = Mission(node, "<Drive/>")
    server.goal().abort(error_msg="a wheel is stuck")
    mission.ends(GoalStatus.STATUS_ABORTED, "FAILURE", "a wheel is stuck")


@pytest.mark.parametrize("on_finish", ["exit", "restart"])
def test_on_finish_does_not_apply_to_a_goals_tree(ros, on_finish):
    node = Executor(ros, on_finish=on_finish)
    Mission(node, "<AlwaysSuccess/>").ends(GoalStatus.STATUS_SUCCEEDED, "SUCCESS")
    assert heartbeat(node).ticks == 1 and node.process.poll() is None


def test_a_bad_tree_aborts_its_goal_and_disturbs_nothing(ros, node, server):
    good = Mission(node, "<Drive/>")
    server.goal()
    Mission(node, ros.file("bad.xml", "\n<Drvie/>")).ends(GoalStatus.STATUS_ABORTED, "IDLE", "bad.xml:2")
    Mission(node, "").ends(GoalStatus.STATUS_ABORTED, "IDLE", "empty")
    server.goal().succeed()
    good.ends(GoalStatus.STATUS_SUCCEEDED, "SUCCESS")
    assert server.goal().cancels == []


def test_a_cancel_is_confirmed_only_when_the_trees_own_goal_has_ended(node, server):
    server.accepts_cancels = False
    mission = Mission(node, "<Drive/>")
    goal = server.goal()
    mission.cancel()
    wait_until(lambda: goal.cancels)
    assert heartbeat(node).unconfirmed_cancels and not mission.reply.done()
    goal.abort()
    mission.ends(GoalStatus.STATUS_CANCELED, "IDLE")


@pytest.mark.parametrize("tree", ["", "<AlwaysSuccess/>"], ids=["empty", "another"])
def test_a_swap_neither_confirms_nor_loses_a_cancel_that_is_under_way(node, server, tree):
    server.accepts_cancels = False
    mission = Mission(node, "<Drive/>")
    goal = server.goal()
    mission.cancel()
    wait_until(lambda: goal.cancels)
    node.swap(tree)
    assert heartbeat(node).unconfirmed_cancels and not mission.reply.done()
    goal.abort()
    mission.ends(GoalStatus.STATUS_CANCELED, "IDLE")


def test_a_cancel_does_not_wait_for_an_earlier_trees_goal(node, server):
    server.stop_delay = 3600
    Mission(node, '<Drive label="stubborn"/>')
    stubborn = server.goal()
    mission = Mission(node, "<Sleep msec='3600000'/>")
    wait_until(lambda: stubborn.cancels)
    mission.cancel()
    mission.ends(GoalStatus.STATUS_CANCELED, "IDLE")
    assert node.status.unconfirmed_cancels
    node.process.kill()


# It takes long enough to load that a request sent after it arrives first.
SLOW = "<Sequence><Drive/>" + "".join(f'<Script code="key{n} := {n}"/>' for n in range(300_000)) + "</Sequence>"


def test_a_halt_while_the_tree_loads_aborts_its_goal(ros, node, server):
    node.trigger("halt")
    mission = Mission(node, ros.file("slow.xml", SLOW))
    node.trigger("halt")
    mission.ends(GoalStatus.STATUS_ABORTED, "IDLE", "~/halt")
    node.swap('<Drive label="next"/>')
    assert server.goal().request.label == "next"


def test_a_halt_while_a_swap_loads_keeps_the_new_tree_from_starting(ros, node, server):
    node.trigger("halt")
    client = ros.node.create_client(SetParameters, f"{node.name}/set_parameters")
    wait_until(client.service_is_ready)
    tree = Parameter("tree", value=ros.file("slow.xml", SLOW)).to_parameter_msg()
    swapped = client.call_async(SetParameters.Request(parameters=[tree]))
    node.trigger("halt")
    assert ros.result(swapped).results[0].successful
    node.swap('<Drive label="next"/>')
    assert server.goal().request.label == "next"


def test_an_entry_typed_as_a_list_gives_a_loop_its_rounds(node, server):
    server.on_goal = lambda goal: goal.succeed()
    tree = '<LoopString queue="{shelves}" value="{shelf}"><Drive label="{shelf}"/></LoopString>'
    Mission(node, tree, shelves="[A1, B2]").ends(GoalStatus.STATUS_SUCCEEDED, "SUCCESS")
    assert labels(server) == ["A1", "B2"]


ENDINGS = {
    "goal": (lambda node: Mission(node, "<AlwaysSuccess/>"), "another tree"),
    "swap": (lambda node: node.swap("<AlwaysSuccess/>"), "another tree"),
    "empty": (lambda node: node.swap(""), "another tree"),
    "halt": (lambda node: node.trigger("halt"), "~/halt"),
    "restart": (lambda node: node.trigger("restart"), "another tree"),
    "signal": (lambda node: node.stop(), "shut down"),
}


@pytest.mark.parametrize("cause", ENDINGS)
def test_whatever_ends_the_tree_aborts_its_goal(node, server, cause):
    end, reason = ENDINGS[cause]
    mission = Mission(node, "<Drive/>")
    server.goal()
    end(node)
    mission.ends(GoalStatus.STATUS_ABORTED, "IDLE", reason)
    server.goal().wait_cancelled()


def test_a_goal_lasts_through_a_pause(node, server):
    mission = Mission(node, "<Drive/>")
    server.goal()
    assert node.trigger("pause").success
    wait_until(lambda: any(status.paused for status in mission.feedback))
    assert node.trigger("resume").success
    server.goal(1).succeed()
    mission.ends(GoalStatus.STATUS_SUCCEEDED, "SUCCESS")


def test_one_executor_runs_anothers_tree_and_a_halt_reaches_the_robot_through_both(ros):
    robot, clear = Server(ros, "/arm/drive", Drive), ros.stream(Bool, "clear", Bool(data=True))
    robot.accepts_cancels = False
    arm = Executor(ros, bindings=BINDINGS, name="/arm/bt_executor", ros_args=["-r", "__ns:=/arm"])
    reach = ros.file("reach.xml", '<Drive label="reach" speed="{speed}"/>')
    twice = f'<Sequence><RunOnArm tree="{reach}"/><RunOnArm tree="{reach}" speed="2"/></Sequence>'
    boss = Executor(ros, f"<ReactiveSequence><IsClear/>{twice}</ReactiveSequence>", BINDINGS + RUN_ON_ARM)
    robot.goal(0).succeed()
    robot.goal(1)
    assert [goal.request.speed for goal in robot.goals] == [0.5, 2]
    clear.set(Bool(data=False))
    wait_until(lambda: robot.goal(1).cancels)
    assert heartbeat(boss).unconfirmed_cancels, "the robot still moves"
    robot.accepts_cancels = True
    robot.goal(1).wait_cancelled()
    boss.wait_for(lambda status: status.status == "FAILURE" and not status.unconfirmed_cancels)
    arm.wait("IDLE", "cancelled")
    assert labels(robot) == ["reach", "reach"]
