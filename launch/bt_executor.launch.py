"""Starts the executor. `ros2 launch bt_executor bt_executor.launch.py --show-args` lists the arguments."""

import signal
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, TimerAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

# Without a type, launch reads a value as YAML, and XML text or an ID such as 007 does not survive that.
PARAMETERS = {
    "tree": (str, "A path, a package:// URL, or XML text."),
    "bindings": (str, "The bindings file: a path or a package:// URL."),
    "main_tree": (str, "Which BehaviorTree of the file to run."),
    "tick_rate": (float, "Ticks a second."),
    "on_finish": (str, "When the tree ends: hold, restart or exit."),
    "use_sim_time": (bool, "Follow /clock."),
}
OPTIONS = {
    "params_file": ("", "A parameter file. The other arguments win over it."),
    "namespace": ("", "The node's namespace."),
    "log_level": ("", "debug, info, warn, error or fatal."),
    "respawn": ("false", "Start the node again if it crashes or is killed."),
}
PANIC_STATUS = 101
RESPAWN_DELAY_SECONDS = 1.0


def has_died(status: int) -> bool:
    """Launch's own `respawn` would also repeat a bad tree, or a mission that has ended, for ever."""
    return status == PANIC_STATUS or (status < 0 and -status not in (signal.SIGINT, signal.SIGTERM))


def start(context: LaunchContext) -> list[Node]:
    given = {name: value for name in PARAMETERS | OPTIONS if (value := LaunchConfiguration(name).perform(context))}
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind).evaluate(context)
        for name, (kind, _) in PARAMETERS.items()
        if name in given
    }
    # As one of `parameters`, a file that is missing would be only a warning.
    flags = {"params_file": "--params-file", "log_level": "--log-level"}
    ros_arguments = [word for name, flag in flags.items() if name in given for word in (flag, given[name])]
    respawns = IfCondition(LaunchConfiguration("respawn")).evaluate(context)

    def node() -> Node:
        typed = {name: ParameterValue(value, value_type=type(value)) for name, value in parameters.items()}
        return Node(
            package="bt_executor",
            executable="bt_executor",
            name="bt_executor",
            namespace=given.get("namespace"),
            parameters=[typed] if typed else None,
            ros_arguments=ros_arguments,
            output="screen",
            on_exit=respawn,
        )

    def respawn(event: Any, context: LaunchContext) -> list[TimerAction]:
        is_wanted = respawns and has_died(event.returncode) and not context.is_shutdown
        return [TimerAction(period=RESPAWN_DELAY_SECONDS, actions=[node()])] if is_wanted else []

    return [node()]


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", description) for name, (_, description) in PARAMETERS.items()} | OPTIONS
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
