"""An rclpy action server that records what it sees and does what it is told."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from support.domain import Domain
from support.waiting import wait_until


class Goal:
    """An accepted goal. Times are `time.monotonic()`."""

    def __init__(self, server: "Server", handle: Any) -> None:
        self.server = server
        self.handle = handle
        self.request = handle.request
        self.accepted_at = time.monotonic()
        self.cancels: list[float] = []
        self.ended_at: float | None = None
        # "succeed", "abort" or "canceled", once it has ended.
        self.outcome: str | None = None
        self.order = Future()

    def end(self, outcome: str, **result: Any) -> None:
        if not self.order.done():
            self.order.set_result((outcome, self.server.kind.Result(**result)))
            self.server.domain.spinner.wake()

    def succeed(self, **result: Any) -> None:
        self.end("succeed", **result)

    def abort(self, **result: Any) -> None:
        self.end("abort", **result)

    def feedback(self, **fields: Any) -> None:
        self.handle.publish_feedback(self.server.kind.Feedback(**fields))

    def wait_cancelled(self) -> None:
        wait_until(lambda: self.outcome == "canceled", lambda: f"outcome {self.outcome}, cancels {self.cancels}")


class Server:
    """A goal runs until it is ended or cancelled. The attributes may be changed at any time."""

    def __init__(self, domain: Domain, name: str, kind: Any, **options: Any) -> None:
        self.domain = domain
        self.kind = kind
        self.accepts = True
        self.accept_delay = 0.0
        self.accepts_cancels = True
        # How long the reply to a cancel takes, and then how long the goal takes to stop.
        self.cancel_delay = 0.0
        self.stop_delay = 0.0
        self.on_goal: Callable[[Goal], object] = lambda goal: None
        # When each goal request came, accepted or not.
        self.requests: list[float] = []
        self.goals: list[Goal] = []
        self._by_id: dict[bytes, Goal] = {}
        self.server = ActionServer(
            domain.node,
            kind,
            name,
            self._execute,
            goal_callback=self._consider,
            handle_accepted_callback=self._start,
            cancel_callback=self._cancel,
            callback_group=ReentrantCallbackGroup(),
            **options,
        )

    def goal(self, index: int = 0) -> Goal:
        """Waits for a goal to be accepted."""
        wait_until(lambda: len(self.goals) > index, lambda: f"only {len(self.goals)} goals came")
        return self.goals[index]

    def running(self) -> list[Goal]:
        return [goal for goal in self.goals if goal.outcome is None]

    async def _consider(self, _request: Any) -> GoalResponse:
        self.requests.append(time.monotonic())
        await self.domain.sleep(self.accept_delay)
        return GoalResponse.ACCEPT if self.accepts else GoalResponse.REJECT

    def _start(self, handle: Any) -> None:
        goal = self._by_id[bytes(handle.goal_id.uuid)] = Goal(self, handle)
        handle.execute()
        self.goals.append(goal)
        self.on_goal(goal)

    async def _cancel(self, handle: Any) -> CancelResponse:
        goal = self._by_id[bytes(handle.goal_id.uuid)]
        goal.cancels.append(time.monotonic())
        await self.domain.sleep(self.cancel_delay)
        if not self.accepts_cancels or not handle.is_active:
            return CancelResponse.REJECT
        goal.end("canceled")
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        goal = self._by_id[bytes(handle.goal_id.uuid)]
        outcome, result = await goal.order
        if outcome == "canceled":
            await self.domain.sleep(self.stop_delay)
        goal.ended_at = time.monotonic()
        getattr(handle, outcome)()
        goal.outcome = outcome
        return result
