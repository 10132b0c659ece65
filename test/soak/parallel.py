"""Many goals at once on one server: each gets its own result, and a halt cancels them all."""

import time
from collections.abc import Iterator

from bt_test_interfaces.action import Drive
from support.domain import Domain
from support.driving import bindings, drive
from support.executor import Executor
from support.server import Server
from support.waiting import wait_until

from soak.figures import Figure, leftovers


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    count = 40 if short else 200
    server = Server(domain, "drive", Drive)
    leaf = drive(ports={"number": None}, goal={"label": "{number}"}, when="result.odometer == number")
    tree = "<Parallel>" + "".join(f'<Drive number="{number}"/>' for number in range(count)) + "</Parallel>"
    node = Executor(domain, tree, bindings(Drive=leaf))

    server.goal(count - 1)
    yield Figure("goals running at once", len(server.running()), least=count)
    for goal in server.goals:
        goal.succeed(odometer=int(goal.request.label))
    ended = node.wait_for(lambda status: status.status in ("SUCCESS", "FAILURE"))
    assert ended.status == "SUCCESS", ended.message

    node.trigger("restart")
    server.goal(2 * count - 1)
    began = time.monotonic()
    node.trigger("halt")
    wait_until(lambda: not server.running(), lambda: f"{len(server.running())} goals run", 120)
    yield Figure("from a halt until the last has stopped, s", time.monotonic() - began)
    yield from leftovers(node, [server])
