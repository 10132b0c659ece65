"""Stand-ins for the servers that Nav2's stock trees use. It needs `nav2_msgs`."""

from typing import Any

from geometry_msgs.msg import PoseStamped
from nav2_msgs import action, srv
from nav_msgs.msg import Path

from support.domain import Domain
from support.responder import Responder
from support.server import Goal, Server


class Nav2:
    """The planner answers at once with a new path, the controller preempts, and a recovery runs until it is ended."""

    def __init__(self, domain: Domain) -> None:
        self.planner = Server(domain, "compute_path_to_pose", action.ComputePathToPose)
        self.controller = Server(domain, "follow_path", action.FollowPath)
        self.spin = Server(domain, "spin", action.Spin)
        self.wait = Server(domain, "wait", action.Wait)
        self.backup = Server(domain, "backup", action.BackUp)
        self.clear_local = Responder(domain, "local_costmap/clear_entirely_local_costmap", srv.ClearEntireCostmap)
        self.clear_global = Responder(domain, "global_costmap/clear_entirely_global_costmap", srv.ClearEntireCostmap)
        self.validity = Responder(domain, "is_path_valid", srv.IsPathValid, is_valid=True)
        self.paths: list[Any] = []
        self.planner.on_goal = self.plan
        self.controller.on_goal = self._preempt

    def plan(self, goal: Goal) -> None:
        """Each path starts a metre further on, as if the robot had moved."""
        start = PoseStamped()
        start.pose.position.x = float(len(self.paths))
        self.paths.append(Path(poses=[start, goal.request.goal]))
        goal.succeed(path=self.paths[-1])

    def _preempt(self, goal: Goal) -> None:
        for older in self.controller.running():
            if older is not goal:
                older.abort()

    def running(self) -> list[Goal]:
        servers = (self.planner, self.controller, self.spin, self.wait, self.backup)
        return [goal for server in servers for goal in server.running()]
