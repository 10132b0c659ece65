"""Action servers for heavy traffic."""

import random

from bt_test_interfaces.action import Drive
from support.domain import Domain
from support.server import Goal, Server


def delay() -> float:
    return random.choice([0, random.uniform(0, 0.02)])


class ErraticServer(Server):
    """Takes a random time to accept, to answer a cancel and to stop. Only one goal in ten ends by itself."""

    def __init__(self, domain: Domain, name: str) -> None:
        # rclpy lists ended goals in every status message until they expire.
        super().__init__(domain, name, Drive, result_timeout=1)
        self.on_goal = self._plan

    def _plan(self, goal: Goal) -> None:
        self.accept_delay, self.cancel_delay, self.stop_delay = delay(), delay(), delay()
        if random.random() < 0.1:
            self.domain.after(random.uniform(0.001, 0.05), goal.succeed)

    def cancelled(self) -> int:
        return sum(goal.outcome == "canceled" for goal in self.goals)
