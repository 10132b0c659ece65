"""The leaves that most tests of the node use, and ways to read what it reports."""

from collections.abc import Callable
from typing import Any

from bt_executor.msg import TreeEvents, TreeState
from rclpy.action import ActionClient

from support.domain import LATCHED, Domain
from support.executor import Executor
from support.server import Server
from support.waiting import wait_until

# The limits are long, so that a busy machine does not reach them.
BINDINGS = """
leaves:
  Drive:
    action: drive
    type: bt_test_interfaces/action/Drive
    outputs: {code: result.error_code, left: feedback.remaining}
    wait_for_server: 30
    accept_timeout: 30
    cancel_timeout: 30
  IsClear: {topic: clear, type: std_msgs/msg/Bool, when: msg.data, max_age: 30}
"""
GUARDED = "<ReactiveSequence><IsClear/><Drive/></ReactiveSequence>"
# A tree that runs and does nothing.
WAIT = '<Sleep msec="3600000"/>'


class HesitantServer(Server):
    """Answers no goal request until `is_willing`."""

    is_willing = False
    asked = 0

    async def _consider(self, request: Any) -> Any:
        self.asked += 1
        while not self.is_willing:
            await self.domain.sleep(0.02)
        return await super()._consider(request)


def labels(server: Server) -> list[str]:
    """The label of each goal that a `Drive` server has accepted."""
    return [goal.request.label for goal in server.goals]


def heartbeat(node: Executor) -> Any:
    """A status made after this call; for showing that something does not happen while no tree ticks."""
    now = node.domain.node.get_clock().now().to_msg()
    return node.wait_for(lambda status: (status.stamp.sec, status.stamp.nanosec) > (now.sec, now.nanosec))


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


class Reports:
    """Records a node's events and states. Once it is made, the node knows of both subscriptions."""

    def __init__(self, node: Executor) -> None:
        self.batches = node.domain.record(TreeEvents, f"{node.name}/events")
        self.states = node.domain.record(TreeState, f"{node.name}/state", LATCHED)
        node.swap("<KeepRunningUntilFailure><AlwaysSuccess/></KeepRunningUntilFailure>")
        wait_until(lambda: self.batches and self.states, lambda: node.log)

    def events(self, run: int) -> list[Any]:
        return [event for batch in self.batches if batch.run == run for event in batch.events]

    def wait_state(self, holds: Callable[[Any], object]) -> Any:
        return wait_until(lambda: next(filter(holds, self.states[-1:]), None), lambda: self.states[-1:])

    def wait_entry(self, key: str, value: str | None) -> None:
        """Waits until a blackboard entry has this JSON or, with `None`, is unset."""
        self.wait_state(lambda state: {entry.key: entry.value for entry in state.blackboard}.get(key) == value)


def action_client(domain: Domain, kind: Any, name: str) -> Any:
    client = ActionClient(domain.node, kind, name)
    wait_until(client.server_is_ready, lambda: f"no server for {name}")
    return client


def exchange(domain: Domain, send: Callable[[], Any]) -> Any:
    """Sends an action client's request from the node's thread, and gives the future of its reply.

    rclpy drops a reply that its executor takes before the sending thread has noted the request.
    """
    return domain.result(domain.spinner.create_task(lambda: [send()]))[0]


def subscriptions(domain: Domain, topic: str) -> list[Any]:
    """Those of executors."""
    return [it for it in domain.node.get_subscriptions_info_by_topic(topic) if it.node_name == "bt_executor"]
