"""Plain launches, each of which must reach a server that is already up."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from bt_test_interfaces.action import Drive
from support.domain import Domain
from support.driving import bindings
from support.server import Server
from support.waiting import TIMEOUT

from soak.figures import Figure


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    count = 3 if short else 100
    server = Server(domain, "drive", Drive, result_timeout=10)
    server.on_goal = lambda goal: goal.succeed()
    command = ["bt_executor", "--ros-args", "-p", "on_finish:=exit"]
    command += ["-p", f"tree:={domain.file('tree.xml', '<Drive/>')}"]
    command += ["-p", f"bindings:={domain.file('bindings.yaml', bindings())}"]
    waits = []
    for _ in range(count):
        began, before = time.monotonic(), len(server.goals)
        launch = subprocess.run(command, env=domain.env, capture_output=True, text=True, timeout=TIMEOUT)
        if launch.returncode == 0 and len(server.goals) == before + 1:
            waits.append(server.goals[-1].accepted_at - began)
        else:
            print(launch.stdout, launch.stderr)
    yield Figure("launches that ran one goal to SUCCESS", len(waits), least=count)
    if waits:
        yield Figure("from launch to goal, median, s", statistics.median(waits))
        yield Figure("from launch to goal, longest, s", max(waits))
