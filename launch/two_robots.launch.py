"""One tree for two simulated robots, each in its own namespace. It runs until Ctrl-C."""

from launch.actions import GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription


def robot(namespace: str) -> GroupAction:
    share = FindPackageShare("bt_executor")
    executor = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(PathJoinSubstitution([share, "launch", "bt_executor.launch.py"])),
        launch_arguments=[
            ("namespace", namespace),
            ("params_file", PathJoinSubstitution([share, "config", "two_robots.yaml"])),
        ],
    )
    return GroupAction([Node(package="bt_executor", executable="demo_robot.py", namespace=namespace), executor])


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([robot("robot1"), robot("robot2")])
