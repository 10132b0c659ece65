"""The tools for writing bindings: `bt bind`, `bt check` with ROS's types, and `bt palette`."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from bt_test_interfaces.action import Drive
from bt_test_interfaces.msg import Gauge
from bt_test_interfaces.srv import Plan
from support.checker import check
from support.responder import Responder
from support.runner import Runner
from support.server import Server
from support.waiting import TIMEOUT, wait_until

ROOT = Path(__file__).parents[1]
NAV2 = ROOT / "config/nav2_jazzy.yaml"
DRIVE = "leaves:\n  Drive:\n    action: drive\n    type: bt_test_interfaces/action/Drive\n"


def bt(*arguments, env=None):
    return subprocess.run(["bt", *arguments], env=env, capture_output=True, text=True, timeout=TIMEOUT)


def bind_and_run(ros, name, leaf):
    """Runs a leaf with the binding that `bt bind` prints, and gives the blackboard."""
    bound = bt("bind", name, env=ros.env)
    assert bound.returncode == 0, bound.stderr
    assert check(leaf, ros.file("bound.yaml", bound.stdout), "--deny-warnings") == (0, [])
    return Runner(ros, bound.stdout).succeed(leaf)


def test_bind_writes_a_working_action_leaf(ros):
    server = Server(ros, "/base/drive_home", Drive)
    server.on_goal = lambda goal: goal.succeed(odometer=12)
    ports = 'label="a" mode="FAST" speed="1" target="0;map;1;2;0;0;0;0;1" allowance="3" path="0;map"'
    assert bind_and_run(ros, "/base/drive_home", f'<DriveHome {ports} odometer="{{far}}"/>') == {"far": 12}
    assert (server.goal().request.mode, server.goal().request.target.pose.position.y) == (2, 2)


def test_bind_writes_a_working_service_leaf(ros):
    planner = Responder(ros, "plan", Plan, valid=True)
    assert bind_and_run(ros, "plan", '<Plan poses="3" valid="{valid}"/>') == {"valid": True}
    assert planner.request().poses == 3


def test_bind_reads_a_topic_that_is_published(ros):
    ros.stream(Gauge, "gauge", Gauge(level=2))
    assert bind_and_run(ros, "/gauge", '<Gauge level="{level}"/>') == {"level": 2}


def test_bind_publishes_on_a_topic_that_is_only_listened_to(ros):
    messages = ros.record(Gauge, "gauge")
    bind_and_run(ros, "/gauge", '<Gauge level="LOW" value="0.5" serial="3"/>')
    assert wait_until(lambda: messages) == [Gauge(level=1, value=0.5, serial=3)]


def test_bind_suggests_the_nearest_name(ros):
    Responder(ros, "make_plan", Plan)
    bound = bt("bind", "/make_plam", env=ros.env)
    assert (bound.returncode, bound.stdout) == (1, "")
    assert "`/make_plan`" in bound.stderr


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("goal: {target.pose.positon.x: 1}", "unknown-field", "`position`"),
        ("outputs: {code: result.eror_code}", "unknown-field", "`error_code`"),
        ("when: result.error_code == STUK", "bad-script", "`STUCK`"),
        ("when: result.error_code = 1", "bad-script", "=="),
        ("outputs: {sum: result.odometer + feedback.remaining}", "bad-script", "both"),
        ("goal: {mode: 256}", "bad-value", "`mode`"),
        ("goal: {mode: FASTT}", "bad-value", "`FAST`"),
        ('goal: {label: "{nme}"}', "bad-script", "`nme`"),
        ("resend_on: [sped]", "unknown-port", "`speed`"),
        ("accept_timout: 1", "unknown-key", "`accept_timeout`"),
        ("outcomes: {abort: success}", "unknown-key", "`aborted`"),
        ("accept_timeout: -1", "bad-value", "seconds"),
    ],
)
def test_check_points_at_a_mistake_in_a_binding(tmp_path, line, code, words):
    bindings = tmp_path / "robot.yaml"
    bindings.write_text(f"{DRIVE}    {line}\n")
    status, (finding,) = check("<Drive/>", bindings)
    assert (status, finding["code"], finding["file"], finding["line"]) == (1, code, str(bindings), 5)
    assert words in finding["message"]


def test_check_points_at_each_mistake_in_a_tree(tmp_path):
    tree, bindings = tmp_path / "tree.xml", tmp_path / "robot.yaml"
    tree.write_text('<Sequence>\n<Drive mode="256"/>\n<Drive sped="1"/>\n<Drive\ntarget="1;2"/>\n</Sequence>')
    bindings.write_text(DRIVE)
    status, findings = check(tree, bindings)
    assert (status, {finding["file"] for finding in findings}) == (1, {str(tree)})
    expected = [(2, "bad-port-value"), (3, "unknown-port"), (5, "bad-port-value")]
    assert [(finding["line"], finding["code"]) for finding in findings] == expected


@pytest.mark.parametrize(
    ("package", "tree", "severity"),
    [
        ("bt_test_interfaces", "<AlwaysSuccess/>", "error"),
        ("absent_msgs", "<Drive/>", "error"),
        ("absent_msgs", "<AlwaysSuccess/>", "warning"),
    ],
)
def test_an_unknown_type_is_an_error_unless_it_is_unused_and_its_package_absent(tmp_path, package, tree, severity):
    bindings = tmp_path / "robot.yaml"
    bindings.write_text(DRIVE.replace("bt_test_interfaces/action/Drive", f"{package}/action/Drives"))
    status, (finding,) = check(tree, bindings)
    assert (finding["severity"], finding["code"], finding["line"]) == (severity, "unknown-type", 4)
    assert (status, finding["file"]) == (severity == "error", str(bindings))


def test_includes_are_relative_and_a_later_leaf_replaces_an_earlier_one(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/base.yaml").write_text("include: drive.yaml\ngiven: [pace]\nleaves: {IsSet: {when: 'true'}}")
    (tmp_path / "parts/drive.yaml").write_text(DRIVE)
    (tmp_path / "robot.yaml").write_text("include: [parts/base.yaml]\nleaves: {IsSet: {ports: [flag], when: flag}}")
    tree = '<Sequence><IsSet flag="true"/><Drive speed="{pace}"/></Sequence>'
    assert check(tree, tmp_path / "robot.yaml", "--deny-warnings") == (0, [])


def test_the_nav2_bindings_pass_the_check_without_ros():
    tree = '<Sequence><ComputePathToPose goal="{goal}" path="{path}"/><FollowPath path="{path}"/></Sequence>'
    assert check(tree, NAV2, "--deny-warnings", with_ros=False) == (0, [])


def test_the_first_sample_of_the_manual_loads(tmp_path):
    sample = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/bindings.md").read_text(), re.DOTALL)[1]
    (tmp_path / "robot.yaml").write_text(sample)
    tree = '<Sequence><IsBatteryLow/><IsRecoverable/><Announce text="low"/><ActivateSafetyBrake/></Sequence>'
    status, findings = check(tree, tmp_path / "robot.yaml")
    assert status == 0 and all("nav2_msgs" in finding["message"] for finding in findings)


def test_hiding_the_failure_of_a_safety_critical_leaf_is_an_error(tmp_path):
    (tmp_path / "robot.yaml").write_text(f"{DRIVE}    safety_critical: true\n")
    assert check("<Drive/>", tmp_path / "robot.yaml") == (0, [])
    status, (finding,) = check("<ForceSuccess><Drive/></ForceSuccess>", tmp_path / "robot.yaml")
    assert status == 1 and "`Drive`" in finding["message"]


def test_the_palette_has_each_leaf_with_its_ports(tmp_path):
    bindings = tmp_path / "robot.yaml"
    bindings.write_text(
        f"{DRIVE}    description: Drives <fast>.\n    outputs: {{code: result.error_code}}\n"
        "  IsLow: {ports: {limit: {default: 0.2, description: A fraction.}}, when: limit > 0}\n"
    )
    model = ElementTree.fromstring(bt("palette", "--bindings", bindings).stdout)
    drive = model.find(".//Action[@ID='Drive']")
    assert [port.get("name") for port in drive.findall("input_port")] == list(Drive.Goal.get_fields_and_field_types())
    assert [port.get("name") for port in drive.findall("output_port")] == ["code"]
    assert drive.find(".//Metadata").get("description") == "Drives <fast>."
    limit = model.find(".//Condition[@ID='IsLow']/input_port")
    assert (limit.attrib, limit.text) == ({"name": "limit", "default": "0.2"}, "A fraction.")


def test_the_palette_has_every_nav2_leaf_and_control_node():
    model = ElementTree.fromstring(bt("palette", NAV2).stdout)
    names = {node.get("ID") for node in model.find("TreeNodesModel")}
    assert names >= {*yaml.safe_load(NAV2.read_text())["leaves"], "PipelineSequence", "RecoveryNode"}


def test_the_middlewares_complaints_stay_out_of_the_output(ros):
    ros.node.create_publisher(Gauge, "gauge", 1)
    env = {**ros.env, "FASTRTPS_DEFAULT_PROFILES_FILE": ros.file("broken.xml", "not XML")}
    bound = subprocess.run(["bt", "bind", "gauge"], env=env, capture_output=True, text=True, check=True)
    assert bound.stdout.startswith("leaves:") and "Error" not in bound.stdout
