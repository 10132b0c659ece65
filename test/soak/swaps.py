"""Swaps at random moments, between trees that need different endpoints."""

import random
import time
from collections.abc import Iterator

from std_msgs.msg import Bool
from support.domain import Domain
from support.driving import bindings, drive
from support.executor import Executor

from soak.figures import Figure, Footprint, leftovers
from soak.servers import ErraticServer

TREES = ["<Drive/>", "<ReactiveSequence><IsClear/><Lift/></ReactiveSequence>", "<Parallel><Drive/><Lift/></Parallel>"]


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    count, deadline = (30, time.monotonic() + 120) if short else (1000, time.monotonic() + 900)
    servers = [ErraticServer(domain, name) for name in ("drive", "lift")]
    domain.stream(Bool, "clear", Bool(data=True))
    everything = "<ReactiveSequence><IsClear/><ParallelAll><Drive/><Lift/></ParallelAll></ReactiveSequence>"
    node = Executor(domain, everything, bindings(Lift=drive("lift")))
    began, done = time.monotonic(), 0

    def swap(times: int) -> None:
        """Ends on the tree that has the most endpoints, once they are matched, so that counts compare."""
        nonlocal done
        target = done + times
        while done < target and time.monotonic() < deadline:
            node.swap(random.choice(TREES))
            done += 1
            time.sleep(random.uniform(0, 0.1))
        node.swap(everything)
        node.wait_ticks(100)

    swap(count // 4)
    # The search for orphans holds endpoints for the first 20 s, and their release would hide growth.
    while not short and time.monotonic() < began + 23:
        swap(10)
    warm, done = Footprint(node), 0
    swap(count)
    yield Figure("swaps after warm-up", done, least=count)
    yield Figure("goals cancelled by a swap", sum(server.cancelled() for server in servers), least=1)
    yield from warm.growth(short)
    yield from leftovers(node, [*servers])
