"""A `Drive` server of plain services and topics. It sends only what a test tells it to, when it is told."""

import time
from dataclasses import dataclass
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from bt_test_interfaces.action import Drive
from rclpy.service import Service

from support.domain import LATCHED, Domain
from support.waiting import wait_until


@dataclass
class Request:
    service: Any
    header: Any
    message: Any
    at: float

    @property
    def goal_id(self) -> Any:
        return getattr(self.message, "goal_info", self.message).goal_id

    def reply(self, **fields: Any) -> None:
        Service.send_response(self.service, self.service.srv_type.Response(**fields), self.header)


class WireServer:
    def __init__(self, domain: Domain, name: str = "drive") -> None:
        self._node, self._prefix = domain.node, f"{name}/_action"
        self.goals = self._serve(Drive.Impl.SendGoalService, "send_goal")
        self.cancels = self._serve(CancelGoal, "cancel_goal")
        self.result_requests = self._serve(Drive.Impl.GetResultService, "get_result")
        self._status = self._node.create_publisher(GoalStatusArray, f"{self._prefix}/status", LATCHED)
        self._feedback = self._node.create_publisher(Drive.Impl.FeedbackMessage, f"{self._prefix}/feedback", 10)

    def _serve(self, kind: Any, part: str) -> list[Request]:
        requests: list[Request] = []

        def keep(message: Any, _response: Any) -> Any:
            # rclpy hands what a callback returns to `send_response`, along with the header that a reply needs.
            service.send_response = lambda _, header: requests.append(
                Request(service, header, message, time.monotonic())
            )
            return message

        service = self._node.create_service(kind, f"{self._prefix}/{part}", keep)
        return requests

    def goal(self, index: int = 0) -> Request:
        return wait_until(lambda: self.goals[index:], lambda: f"only {len(self.goals)} goals came")[0]

    def cancel(self, goal: Request, index: int = 0) -> Request:
        return _nth(self.cancels, goal, index)

    def result_request(self, goal: Request, index: int = 0) -> Request:
        return _nth(self.result_requests, goal, index)

    def confirm(self, cancel: Request) -> None:
        cancel.reply(goals_canceling=[GoalInfo(goal_id=cancel.goal_id)])

    def status(self, *goals: tuple[Request, int]) -> None:
        entries = [GoalStatus(goal_info=GoalInfo(goal_id=goal.goal_id), status=code) for goal, code in goals]
        self._status.publish(GoalStatusArray(status_list=entries))

    def feedback(self, goal: Request, **fields: Any) -> None:
        self._feedback.publish(Drive.Impl.FeedbackMessage(goal_id=goal.goal_id, feedback=Drive.Feedback(**fields)))


def _nth(requests: list[Request], goal: Request, index: int) -> Request:
    def found() -> list[Request]:
        return [request for request in requests if request.goal_id == goal.goal_id][index:]

    return wait_until(found, lambda: f"request {index} for the goal never came")[0]
