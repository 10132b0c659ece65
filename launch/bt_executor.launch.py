"""Starts the executor. `ros2 launch bt_executor bt_executor.launch.py --show-args` lists the arguments."""

import json
import signal
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, TimerAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

TEXT_PARAMETERS = {
    "tree": "A path, a package:// URL, or XML text.",
    "bindings": "The bindings file: a path or a package:// URL.",
    "main_tree": "Which BehaviorTree of the file to run.",
    "on_finish": "When the tree ends: hold, restart or exit.",
}
OTHER_PARAMETERS = {"tick_rate": "Ticks a second.", "use_sim_time": "true follows /clock."}
OPTIONS = {
    "params_file": "A parameter file, for the parameters that are not given here.",
    "namespace": "The node's namespace.",
    "log_level": "debug, info, warn, error or fatal.",
    "respawn": "true starts the node again if it crashes or is killed.",
}
ARGUMENTS = TEXT_PARAMETERS | OTHER_PARAMETERS | OPTIONS
PANIC_STATUS = 101
RESPAWN_DELAY_SECONDS = 1.0


def has_died(status: int) -> bool:
    """Launch's own `respawn` would also repeat a bad tree, or a mission that has ended, for ever."""
    return status == PANIC_STATUS or (status < 0 and -status not in (signal.SIGINT, signal.SIGTERM))


def ros_arguments(given: dict[str, str]) -> list[str]:
    """Node's `parameters` would make a number of an ID such as 089, and only warn of a missing file."""
    flags = {"params_file": "--params-file", "log_level": "--log-level"}
    words = [word for name, flag in flags.items() if name in given for word in (flag, given[name])]
    for name, value in given.items():
        if name in TEXT_PARAMETERS:
            words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        elif name in OTHER_PARAMETERS:
            words += ["-p", f"{name}:={value}"]
    return words


def start(context: LaunchContext) -> list[Node]:
    given = {name: value for name in ARGUMENTS if (value := LaunchConfiguration(name).perform(context))}
    respawns = IfCondition(given.get("respawn", "false")).evaluate(context)

    def node() -> Node:
        return Node(
            package="bt_executor",
            executable="bt_executor",
            namespace=given.get("namespace"),
            ros_arguments=ros_arguments(given),
            output="screen",
            on_exit=respawn,
        )

    def respawn(event: Any, context: LaunchContext) -> list[TimerAction]:
        is_wanted = respawns and has_died(event.returncode) and not context.is_shutdown
        return [TimerAction(period=RESPAWN_DELAY_SECONDS, actions=[node()])] if is_wanted else []

    return [node()]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
