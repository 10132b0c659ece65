"""Nav2's own trees and interfaces, through config/nav2_jazzy.yaml. Skipped where they are not installed."""

import itertools
import re
from pathlib import Path

import pytest
from action_msgs.srv import CancelGoal
from ament_index_python import PackageNotFoundError, get_package_share_path
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Path as PathMessage
from std_msgs.msg import String
from std_srvs.srv import Empty
from support.checker import check
from support.domain import LATCHED
from support.responder import Responder
from support.runner import Runner, fails
from support.server import Server
from support.waiting import wait_until

try:
    get_package_share_path("nav2_msgs")
    TREES = get_package_share_path("nav2_bt_navigator") / "behavior_trees"
except PackageNotFoundError:
    pytest.skip("nav2_msgs and nav2_bt_navigator are not both installed", allow_module_level=True)

from nav2_msgs import action, srv
from support.nav2 import Nav2

CONFIG = Path(__file__).parents[1] / "config/nav2_jazzy.yaml"
DEFAULT = "navigate_to_pose_w_replanning_and_recovery"
ON_NEW_GOAL = "navigate_w_replanning_only_if_goal_is_updated"
ON_TIME = "navigate_w_replanning_time"
ON_INVALID_PATH = [
    "nav_to_pose_with_consistent_replanning_and_if_path_becomes_invalid",
    "navigate_w_recovery_and_replanning_only_if_path_becomes_invalid",
    "navigate_w_replanning_only_if_path_becomes_invalid",
]
MISSING = {
    "follow_point": {"GoalUpdater", "TruncatePath"},
    "navigate_through_poses_w_replanning_and_recovery": {"RemovePassedGoals"},
    "navigate_to_pose_w_replanning_goal_patience_and_recovery": {"PathLongerOnApproach", "CancelControl"},
    "navigate_w_replanning_distance": {"DistanceController"},
    "navigate_w_replanning_speed": {"SpeedController"},
}


def at(x):
    return f"0;map;{x};0;0;0;0;0;1"


def pose(x):
    message = PoseStamped()
    message.header.frame_id = "map"
    message.pose.position.x = float(x)
    return message


def stock(name):
    return f"package://nav2_bt_navigator/behavior_trees/{name}.xml"


def answering(ros, name, kind, **result):
    server = Server(ros, name, kind)
    server.on_goal = lambda goal: goal.succeed(**result)
    return server


def sent(server):
    return [goal.request for goal in server.goals]


@pytest.fixture
def nav2(ros):
    return Nav2(ros)


@pytest.fixture
def node(ros):
    return Runner(ros, f"include: {CONFIG}", blackboard={"goal": at(5)})


def arrive(nav2, node):
    """Ends the navigation, whichever path is the newest by then."""
    nav2.controller.on_goal = lambda goal: goal.succeed()
    for goal in nav2.controller.running():
        goal.succeed()
    assert node.finish().status == "SUCCESS"


@pytest.mark.parametrize("with_ros", [True, False])
@pytest.mark.parametrize("name", [DEFAULT, ON_NEW_GOAL, ON_TIME, *ON_INVALID_PATH, "odometry_calibration"])
def test_a_stock_tree_passes_the_check(name, with_ros):
    assert check(TREES / f"{name}.xml", CONFIG, "--deny-warnings", with_ros=with_ros) == (0, [])


@pytest.mark.parametrize("name", MISSING)
def test_a_tree_that_needs_more_is_refused_with_the_missing_nodes(name):
    status, findings = check(stock(name), CONFIG)
    assert status == 1
    assert {re.match(r"unknown node `(\w+)`", finding["message"])[1] for finding in findings} == MISSING[name]


@pytest.mark.parametrize("name", [DEFAULT, ON_TIME])
def test_it_replans_each_second_and_sends_each_path_without_a_cancel(nav2, node, name):
    node.start(stock(name))
    nav2.controller.goal(2)
    assert not any(goal.cancels for goal in nav2.controller.goals)
    arrive(nav2, node)
    assert sent(nav2.planner)[0] == action.ComputePathToPose.Goal(goal=pose(5), planner_id="GridBased")
    expected = [action.FollowPath.Goal(path=path, controller_id="FollowPath") for path in nav2.paths[:3]]
    assert sent(nav2.controller)[:3] == expected
    # The period counts from a plan's end, so load can only make it longer.
    gaps = [later.accepted_at - earlier.ended_at for earlier, later in itertools.pairwise(nav2.planner.goals)]
    assert 0.95 < min(gaps) < 2


def test_a_stuck_controller_is_retried_and_then_each_recovery_has_its_turn(nav2, node):
    steps = []

    def follow(goal):
        # A replan may send one more goal in the same attempt.
        if steps[-1:] != ["follow"]:
            steps.append("follow")
        goal.abort(error_code=104)

    nav2.controller.on_goal = follow
    nav2.clear_local.answer = lambda _: steps.append("local") or {}
    nav2.clear_global.answer = lambda _: steps.append("global") or {}
    for name in ("spin", "wait", "backup"):
        getattr(nav2, name).on_goal = lambda goal, name=name: (steps.append(name), goal.succeed())
    ending = node.run(stock(DEFAULT))
    attempt = ["follow", "local", "follow"]
    recoveries = [["local", "global"], ["spin"], ["wait"], ["backup"], ["local", "global"], ["spin"]]
    assert steps == [step for recovery in recoveries for step in attempt + recovery] + attempt
    assert (ending.status, ending.entries["follow_path_error_code"]) == ("FAILURE", 104)
    assert sent(nav2.spin)[0].target_yaw == pytest.approx(1.57)
    assert sent(nav2.wait)[0].time == Duration(sec=5)
    assert (sent(nav2.backup)[0].target.x, sent(nav2.backup)[0].speed) == pytest.approx((0.3, 0.15))


@pytest.mark.parametrize(("server", "code"), [("controller", 103), ("planner", 206)])
def test_an_error_that_no_recovery_helps_fails_at_once(nav2, node, server, code):
    getattr(nav2, server).on_goal = lambda goal: goal.abort(error_code=code)
    ending = node.run(stock(DEFAULT))
    assert ending.status == "FAILURE"
    assert code in (ending.entries.get("follow_path_error_code"), ending.entries["compute_path_error_code"])
    assert nav2.clear_local.requests + nav2.clear_global.requests + nav2.spin.goals == []


def test_a_failed_replan_clears_the_costmap_while_the_old_path_is_followed(nav2, node):
    def plan(goal):
        goal.abort(error_code=208) if len(nav2.planner.goals) == 2 else nav2.plan(goal)

    nav2.planner.on_goal = plan
    node.start(stock(DEFAULT))
    assert nav2.controller.goal(1).request.path == nav2.paths[1]
    assert len(nav2.clear_global.requests) == 1
    assert nav2.controller.goal(0).cancels == []


def test_a_new_goal_stops_a_recovery(nav2, node):
    nav2.controller.on_goal = lambda goal: goal.abort(error_code=104)
    node.start(stock(DEFAULT))
    spin = nav2.spin.goal()
    nav2.controller.on_goal = lambda goal: goal.succeed()
    node.give(goal=at(9))
    spin.wait_cancelled()
    assert node.finish().status == "SUCCESS"
    assert sent(nav2.controller)[-1].path.poses[-1] == pose(9)
    assert nav2.wait.goals == []


def test_a_swap_leaves_no_goal_running(nav2, node):
    # Nothing ends by itself: the first path is never preempted, and the third plan never comes.
    nav2.controller.on_goal = lambda goal: None
    nav2.planner.on_goal = lambda goal: len(nav2.paths) < 2 and nav2.plan(goal)
    node.start(stock(DEFAULT))
    goals = [nav2.controller.goal(0), nav2.controller.goal(1), nav2.planner.goal(2)]
    node.succeed("<AlwaysSuccess/>")
    for goal in goals:
        goal.wait_cancelled()
    assert nav2.running() == []
    node.wait_for(lambda status: not status.unconfirmed_cancels)


def test_a_stock_tree_without_a_goal_fails_and_names_the_key(nav2, node):
    node.give(goal=None)
    ending = node.run(stock(DEFAULT))
    assert ending.status == "FAILURE" and "`goal`" in ending.message
    assert nav2.planner.requests == []


def test_one_tree_replans_only_for_a_new_goal(nav2, node):
    node.start(stock(ON_NEW_GOAL))
    nav2.controller.goal()
    node.wait_ticks(20)
    node.give(**{"goal": None, "goal.header.frame_id": "map", "goal.pose.position.x": 9.0})
    assert nav2.controller.goal(1).request.path.poses[-1] == pose(9)
    arrive(nav2, node)
    assert [request.goal for request in sent(nav2.planner)] == [pose(5), pose(9)]


@pytest.mark.parametrize("name", ON_INVALID_PATH)
def test_three_trees_replan_when_the_path_becomes_invalid(nav2, node, name):
    nav2.validity.answer = lambda _: {"is_valid": len(nav2.validity.requests) != 1}
    checks_at_plan = []
    nav2.planner.on_goal = lambda goal: (checks_at_plan.append(len(nav2.validity.requests)), nav2.plan(goal))
    node.start(stock(name))
    assert nav2.controller.goal(1).request.path == nav2.paths[1]
    arrive(nav2, node)
    assert checks_at_plan[:2] == [0, 2]
    assert nav2.validity.request(1).path == nav2.paths[0]


def test_a_failed_first_plan_is_checked_as_an_empty_path(nav2, node):
    nav2.planner.on_goal = lambda goal: nav2.plan(goal) if nav2.clear_global.requests else goal.abort(error_code=208)
    nav2.validity.answer = lambda request: {"is_valid": bool(request.path.poses)}
    node.start(stock(ON_INVALID_PATH[1]))
    arrive(nav2, node)
    assert nav2.validity.request().path == PathMessage()


def test_odometry_calibration_drives_three_squares(ros, node):
    drive = answering(ros, "drive_on_heading", action.DriveOnHeading)
    spin = answering(ros, "spin", action.Spin)
    assert node.run(stock("odometry_calibration")).status == "SUCCESS"
    assert [(it.target.x, round(it.speed, 6), it.time_allowance.sec) for it in sent(drive)] == [(2, 0.2, 12)] * 12
    assert [it.target_yaw for it in sent(spin)] == pytest.approx([1.570796] * 12)


def test_each_action_sends_its_ports_and_defaults(ros, node):
    path, ten = PathMessage(poses=[pose(1)]), Duration(sec=10)
    path_text, poses_text = f"0;;{at(1)}", f"{at(1)};{at(2)}"
    route = {
        'start_id="3" goal_id="4" use_start="true"': dict(start_id=3, goal_id=4),
        f'use_poses="true" goal="{at(2)}" use_start="true" start="{at(1)}"': dict(
            use_poses=True, goal=pose(2), use_start=True, start=pose(1)
        ),
    }
    # By leaf: its server's name, and the goal that each set of ports gives.
    cases = {
        "NavigateToPose": (
            "navigate_to_pose",
            {
                'goal="{goal}"': dict(pose=pose(5)),
                'goal="{goal}" behavior_tree="a.xml"': dict(pose=pose(5), behavior_tree="a.xml"),
            },
        ),
        "NavigateThroughPoses": (
            "navigate_through_poses",
            {f'goals="{poses_text}" behavior_tree="a.xml"': dict(poses=[pose(1), pose(2)], behavior_tree="a.xml")},
        ),
        "ComputePathToPose": (
            "compute_path_to_pose",
            {
                'goal="{goal}" use_start="true"': dict(goal=pose(5)),
                f'goal="{{goal}}" start="{at(1)}"': dict(goal=pose(5), start=pose(1), use_start=True),
                f'goal="{{goal}}" start="{at(1)}" use_start="false"': dict(goal=pose(5), start=pose(1)),
            },
        ),
        "ComputePathThroughPoses": (
            "compute_path_through_poses",
            {
                f'goals="{poses_text}" planner_id="a"': dict(goals=[pose(1), pose(2)], planner_id="a"),
                f'goals="{at(1)}" start="{{goal}}"': dict(goals=[pose(1)], start=pose(5), use_start=True),
            },
        ),
        "SmoothPath": (
            "smooth_path",
            {
                f'unsmoothed_path="{path_text}"': dict(path=path, max_smoothing_duration=Duration(sec=3)),
                'smoother_id="a" max_smoothing_duration="10" check_for_collisions="true"': dict(
                    smoother_id="a", max_smoothing_duration=ten, check_for_collisions=True
                ),
            },
        ),
        "ComputeRoute": ("compute_route", route),
        "ComputeAndTrackRoute": ("compute_and_track_route", route),
        "FollowPath": (
            "follow_path",
            {
                f'path="{path_text}" controller_id="a" goal_checker_id="b" progress_checker_id="c"': dict(
                    path=path, controller_id="a", goal_checker_id="b", progress_checker_id="c"
                )
            },
        ),
        "Spin": ("spin", {"": dict(target_yaw=pytest.approx(1.57), time_allowance=ten)}),
        "BackUp": ("backup", {"": dict(target=Point(x=0.15), speed=pytest.approx(0.025), time_allowance=ten)}),
        "DriveOnHeading": (
            "drive_on_heading",
            {"": dict(target=Point(x=0.15), speed=pytest.approx(0.025), time_allowance=ten)},
        ),
        "AssistedTeleop": ("assisted_teleop", {"": dict(time_allowance=ten)}),
        "Wait": ("wait", {"": dict(time=Duration(sec=1)), 'wait_duration="-10"': dict(time=ten)}),
    }
    servers = {leaf: answering(ros, name, getattr(action, leaf)) for leaf, (name, _) in cases.items()}
    node.succeed(*(f"<{leaf} {ports}/>" for leaf, (_, goals) in cases.items() for ports in goals))
    for leaf, (_, goals) in cases.items():
        blank = getattr(action, leaf).Goal()
        defaults = {field: getattr(blank, field) for field in blank.get_fields_and_field_types()}
        received = [{field: getattr(request, field) for field in defaults} for request in sent(servers[leaf])]
        assert received == [defaults | fields for fields in goals.values()], leaf


def test_each_service_sends_its_ports_and_defaults(ros, node):
    entire = Responder(ros, "entire", srv.ClearEntireCostmap)
    beyond = Responder(ros, "beyond", srv.ClearCostmapExceptRegion)
    robot = Responder(ros, "robot", srv.ClearCostmapAroundRobot)
    around = Responder(ros, "around", srv.ClearCostmapAroundPose)
    localize = Responder(ros, "localize", Empty)
    node.succeed(
        '<ClearEntireCostmap service_name="entire"/>',
        '<ClearCostmapExceptRegion service_name="beyond"/>',
        '<ClearCostmapAroundRobot service_name="robot" reset_distance="2.5"/>',
        '<ClearCostmapAroundPose service_name="around" pose="{goal}"/>',
        '<ReinitializeGlobalLocalization service_name="localize"/>',
    )
    assert (len(entire.requests), len(localize.requests)) == (1, 1)
    assert [it.request().reset_distance for it in (beyond, robot, around)] == [1, 2.5, 1]
    assert around.request().pose == pose(5)


def test_server_timeout_is_milliseconds_for_the_acknowledgement_alone(ros, node):
    slow = Server(ros, "slow", action.Spin)
    slow.accept_delay = 1.0
    Responder(ros, "silent", srv.ClearEntireCostmap).hold()
    assert "0.05 s" in node.fail('<Spin server_name="slow" server_timeout="50"/>')
    slow.goal().wait_cancelled()
    node.give(server_timeout=70)
    assert "0.07 s" in node.fail('<ClearEntireCostmap service_name="silent"/>')
    slow.accept_delay = 0.0
    slow.on_goal = lambda goal: ros.after(2.1, goal.succeed)
    node.succeed('<Spin server_name="slow" server_timeout="2000"/>')


def test_a_planner_leaves_no_path_or_code_from_an_earlier_run(ros, nav2, node):
    plan = '<ComputePathToPose goal="{goal}" path="{path}" error_code_id="{code}"/>'
    nav2.planner.on_goal = lambda goal: None
    path = PathMessage(poses=[pose(1)])
    endings = [
        (lambda goal: goal.abort(error_code=208, path=path), "FAILURE", 208),
        (
            lambda goal: ros.call(CancelGoal, "compute_path_to_pose/_action/cancel_goal", CancelGoal.Request()),
            "SUCCESS",
            0,
        ),
        (lambda goal: node.give(go=False), "FAILURE", 0),
    ]
    for index, (end, status, code) in enumerate(endings):
        node.give(go=True)
        node.start(f'<ReactiveSequence><ScriptCondition code="go"/><Sequence>{plan * 2}</Sequence></ReactiveSequence>')
        nav2.planner.goal(2 * index).succeed(path=path)
        end(nav2.planner.goal(2 * index + 1))
        ending = node.finish()
        assert (ending.status, ending.entries["code"], ending.entries.get("path")) == (status, code, None)


@pytest.mark.parametrize(
    ("leaf", "name", "kind"),
    [
        ('<NavigateToPose goal="{goal}"/>', "navigate_to_pose", action.NavigateToPose),
        ('<NavigateThroughPoses goals="{goal}"/>', "navigate_through_poses", action.NavigateThroughPoses),
    ],
    ids=["NavigateToPose", "NavigateThroughPoses"],
)
def test_a_mission_ends_when_an_operator_cancels_its_drive(ros, node, leaf, name, kind):
    server = Server(ros, name, kind)
    node.start(f"<Sequence>{leaf * 2}</Sequence>")
    server.goal()
    ros.call(CancelGoal, f"{name}/_action/cancel_goal", CancelGoal.Request())
    assert (node.finish().status, len(server.requests)) == ("FAILURE", 1)


def test_a_path_check_before_the_controller_sends_one_goal(nav2, node):
    follow = '<ReactiveSequence><IsPathValid path="{path}"/><FollowPath path="{path}"/></ReactiveSequence>'
    node.start(f'<Sequence><ComputePathToPose goal="{{goal}}" path="{{path}}"/>{follow}</Sequence>')
    nav2.validity.request(50)
    assert (len(nav2.controller.requests), nav2.controller.goal().cancels) == (1, [])


def test_follow_path_resends_for_a_new_controller_but_not_for_an_empty_path(ros, nav2, node):
    selector = ros.node.create_publisher(String, "controller_selector", LATCHED)
    paths = [PathMessage(poses=[pose(1)]), PathMessage(), PathMessage(poses=[pose(2)])]
    nav2.planner.on_goal = lambda goal: goal.succeed(path=paths[min(len(nav2.planner.goals) - 1, 2)])
    node.start(stock(ON_TIME))
    nav2.controller.goal(1)
    selector.publish(String(data="Careful"))
    nav2.controller.goal(2)
    expected = [(paths[0], "FollowPath"), (paths[2], "FollowPath"), (paths[2], "Careful")]
    assert [(request.path, request.controller_id) for request in sent(nav2.controller)] == expected


def test_a_smoother_that_fails_leaves_the_path_alone(ros, nav2, node):
    smoother = answering(ros, "smooth_path", action.SmoothPath, smoothing_duration=Duration(nanosec=250_000_000))
    plan = '<ComputePathToPose goal="{goal}" path="{path}"/>'
    smooth = '<SmoothPath unsmoothed_path="{path}" smoothed_path="{path}" smoothing_duration="{took}" '
    smooth += 'was_completed="{whole}" error_code_id="{code}"/>'
    entries = node.succeed(plan, smooth)
    assert (entries["path"]["poses"], entries["took"], entries["whole"]) == ([], 0.25, False)
    smoother.on_goal = lambda goal: goal.abort(error_code=503)
    entries = node.succeed(plan, fails(smooth), '<WouldASmootherRecoveryHelp error_code="{code}"/>')
    assert len(entries["path"]["poses"]) == 2


def test_a_route_is_written_on_success_and_unset_on_failure(ros, node):
    server = answering(ros, "compute_route", action.ComputeRoute, planning_time=Duration(sec=2))
    leaf = '<ComputeRoute goal_id="4" route="{route}" path="{path}" planning_time="{took}" error_code_id="{code}"/>'
    entries = node.succeed(leaf)
    assert (entries["route"]["nodes"], entries["path"]["poses"], entries["took"]["sec"]) == ([], [], 2)
    server.on_goal = lambda goal: goal.abort(error_code=405) if len(server.goals) == 3 else goal.succeed()
    assert node.succeed(leaf, fails(leaf)) == {"goal": at(5), "code": 405}


def test_a_tracked_route_reports_progress_and_takes_a_new_destination(ros, node):
    server = Server(ros, "compute_and_track_route", action.ComputeAndTrackRoute)
    node.give(to=4)
    node.start('<ComputeAndTrackRoute start_id="1" goal_id="{to}" next_node_id="{next}" error_code_id="{code}"/>')
    first = server.goal()
    ros.node.create_timer(0.05, lambda: first.outcome or first.feedback(next_node_id=2))
    node.wait_entries(next=2)
    node.give(to=7)
    assert (server.goal(1).request.goal_id, first.cancels) == (7, [])
    server.goal(1).abort(error_code=405)
    entries = node.finish().entries
    assert (entries["next"], entries["code"]) == (0, 405)


def test_an_aborted_teleop_fails_only_as_a_recovery(ros, node):
    Server(ros, "assisted_teleop", action.AssistedTeleop).on_goal = lambda goal: goal.abort(error_code=731)
    entries = node.succeed(fails('<AssistedTeleop is_recovery="true"/>'), '<AssistedTeleop error_code_id="{code}"/>')
    assert entries["code"] == 731


def test_each_selector_gives_its_default_until_a_name_is_published(ros, node):
    kinds = ["planner", "controller", "smoother", "goal_checker", "progress_checker"]
    selectors = "".join(
        f'<{kind.title().replace("_", "")}Selector default_{kind}="usual" selected_{kind}="{{{kind}}}"/>'
        for kind in kinds
    )
    node.start(f'<ReactiveSequence>{selectors}<Sleep msec="600000"/></ReactiveSequence>')
    node.wait_entries(**dict.fromkeys(kinds, "usual"))
    publishers = {kind: ros.node.create_publisher(String, f"{kind}_selector", LATCHED) for kind in kinds}
    for kind, publisher in publishers.items():
        publisher.publish(String(data=f"my_{kind}"))
    node.wait_entries(**{kind: f"my_{kind}" for kind in kinds})
    ros.node.destroy_publisher(publishers["smoother"])
    wait_until(lambda: ros.node.count_publishers("/smoother_selector") == 0)
    node.wait_ticks(20)
    publishers["planner"].publish(String())
    node.wait_entries(planner="usual", smoother="my_smoother")


def test_recoveries_help_with_the_codes_that_nav2_names(node):
    follow, smooth = action.FollowPath.Result, action.SmoothPath.Result
    planners = [action.ComputePathToPose.Result, action.ComputePathThroughPoses.Result]
    helped = {
        "Controller": [
            follow.UNKNOWN,
            follow.PATIENCE_EXCEEDED,
            follow.FAILED_TO_MAKE_PROGRESS,
            follow.NO_VALID_CONTROL,
        ],
        "Planner": [code for it in planners for code in (it.UNKNOWN, it.TIMEOUT, it.NO_VALID_PATH)],
        "Smoother": [smooth.UNKNOWN, smooth.TIMEOUT, smooth.FAILED_TO_SMOOTH_PATH, smooth.SMOOTHED_PATH_IN_COLLISION],
    }
    for kind, codes in helped.items():
        leaf = f'<WouldA{kind}RecoveryHelp error_code="{{}}"/>'
        others = [first + offset for first in (100, 200, 300, 500) for offset in range(10)]
        node.succeed(*(leaf.format(it) if it in codes else fails(leaf.format(it)) for it in [*others, "{unwritten}"]))


def test_error_codes_are_found_in_a_list(node):
    node.give(code=104)
    leaf = '<AreErrorCodesPresent error_code="{}" error_codes_to_check="{}"/>'.format
    node.succeed(
        leaf("{code}", "100;104"), leaf("{code}", 104), fails(leaf("{code}", "100;1040")), fails(leaf(10, 104))
    )
