"""Starts the executor. `ros2 launch bt_executor bt_executor.launch.py --show-args` lists the arguments."""

import json
import signal
from typing import Any

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, TimerAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription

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
# An executor cancels the goals that a dead one of its name left. This one only stays up long enough for that.
CLEAN_UP = {
    "tree": '<ForceFailure name="the executor died"><Sleep name="cancelling its goals" msec="6000"/></ForceFailure>',
    "bindings": "",
    "main_tree": "",
    "on_finish": "exit",
    "use_sim_time": "false",
    "tick_rate": "10.0",
}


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

    def on_exit(event: Any, context: LaunchContext) -> list[Action]:
        if context.is_shutdown or not has_died(event.returncode):
            return []
        # By now an enclosing group's namespace, remappings and parameters are out of scope. The command still has them.
        same = {"name": "bt_executor", "env": event.env, "cwd": event.cwd, "prefix": "", "output": "screen"}
        if respawns:
            again = ExecuteProcess(cmd=event.cmd, on_exit=on_exit, **same)
            return [TimerAction(period=RESPAWN_DELAY_SECONDS, actions=[again])]
        return [ExecuteProcess(cmd=[*event.cmd, "--ros-args", *ros_arguments(CLEAN_UP)], **same)]

    node = Node(
        package="bt_executor",
        executable="bt_executor",
        namespace=given.get("namespace"),
        ros_arguments=ros_arguments(given),
        output="screen",
        on_exit=on_exit,
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
