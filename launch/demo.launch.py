"""The demo: a simulated robot, the executor, and a director that narrates. It ends with the mission."""

from typing import Any

from launch.actions import SetEnvironmentVariable, Shutdown
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription


def finish(event: Any, context: LaunchContext) -> list[Shutdown]:
    if event.returncode != 0 and not context.is_shutdown:
        # Only an exception makes `ros2 launch` exit with a failure.
        raise RuntimeError("the mission did not go as told")
    return [Shutdown(reason="the demo is over")]


def generate_launch_description() -> LaunchDescription:
    parameters = PathJoinSubstitution([FindPackageShare("bt_executor"), "config", "demo_parameters.yaml"])
    common = {"package": "bt_executor", "output": "screen", "output_format": "{line}"}
    return LaunchDescription(
        [
            SetEnvironmentVariable("RCUTILS_CONSOLE_OUTPUT_FORMAT", "   {name}: {message}"),
            Node(executable="demo_robot.py", **common),
            Node(executable="bt_executor", parameters=[parameters], **common),
            Node(executable="demo_director.py", on_exit=finish, **common),
        ]
    )
