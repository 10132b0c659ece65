"""Against Nav2's own behavior server, which only waits and so needs no robot. Skipped where it is not installed."""

from pathlib import Path

import pytest
from ament_index_python import PackageNotFoundError, get_package_prefix
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from support.executor import Executor
from support.programs import Program

try:
    SERVER = Path(get_package_prefix("nav2_behaviors")) / "lib/nav2_behaviors/behavior_server"
except PackageNotFoundError:
    pytest.skip("nav2_behaviors is not installed", allow_module_level=True)

BINDINGS = "leaves: {Wait: {action: wait, type: nav2_msgs/action/Wait, goal: {time: 0}, wait_for_server: 30}}"


def change_state(ros, transition):
    request = ChangeState.Request(transition=Transition(id=transition))
    assert ros.call(ChangeState, "behavior_server/change_state", request).success


@pytest.fixture
def configured(ros):
    Program(ros, SERVER, "--ros-args", "-p", "behavior_plugins:=[wait]", "-p", "wait.plugin:=nav2_behaviors::Wait")
    change_state(ros, Transition.TRANSITION_CONFIGURE)


def test_a_server_that_is_not_active_yet_is_waited_for(ros, configured):
    node = Executor(ros, "<Wait/>", BINDINGS)
    node.wait("RUNNING", "waiting for the lifecycle node of /wait")
    change_state(ros, Transition.TRANSITION_ACTIVATE)
    node.wait("SUCCESS")


def test_no_goal_is_stranded_by_following_the_last_result_at_once(ros, configured):
    change_state(ros, Transition.TRANSITION_ACTIVATE)
    node = Executor(ros, '<Repeat num_cycles="3000"><Wait/></Repeat>', BINDINGS)
    assert node.wait_for(lambda status: status.status in ("SUCCESS", "FAILURE"), 120).status == "SUCCESS"
