"""Bindings and waits that the tests of goals share."""

from typing import Any

import yaml

from support.executor import Executor

# Fast DDS takes this many seconds of silence to mean that a process is gone.
LEASE = 20.0


def drive(action: str = "drive", **keys: Any) -> dict[str, Any]:
    """The binding of a `Drive` action."""
    return {"action": action, "type": "bt_test_interfaces/action/Drive", **keys}


def guard(topic: str = "clear", **keys: Any) -> dict[str, Any]:
    """The binding of a guard on a `Bool` topic."""
    return {"topic": topic, "type": "std_msgs/msg/Bool", "when": "msg.data", **keys}


def service(name: str, **keys: Any) -> dict[str, Any]:
    """The binding of a `Trigger` service."""
    return {"service": name, "type": "std_srvs/srv/Trigger", **keys}


def bindings(**leaves: dict[str, Any]) -> str:
    """`Drive` and the guard `IsClear`, with `leaves` added or in their place."""
    return str(yaml.safe_dump({"leaves": {"Drive": drive(), "IsClear": guard(), **leaves}}))


def wait_listed(node: Executor, text: str = "") -> None:
    """Waits until the status lists a halted goal."""
    node.wait_for(lambda status: any(text in goal for goal in status.unconfirmed_cancels))


def wait_none_listed(node: Executor) -> None:
    node.wait_for(lambda status: not status.unconfirmed_cancels)
