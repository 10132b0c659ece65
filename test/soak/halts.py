"""Goals halted at random moments, against servers with random delays."""

import random
import time
from collections.abc import Iterator

from support.domain import Domain
from support.driving import bindings, drive
from support.executor import Executor

from soak.figures import Figure, Footprint, leftovers
from soak.servers import ErraticServer

LANES = 16


def lane(leaf: str) -> str:
    """A goal waits for halted ones to end, which keeps the load at what the servers can take."""
    steps = "".join(
        f'<ForceSuccess><Timeout msec="{random.randint(1, 80)}"><{leaf}/></Timeout></ForceSuccess>' for _ in range(20)
    )
    return f'<Repeat num_cycles="-1"><Sequence>{steps}</Sequence></Repeat>'


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    count, deadline = (400, time.monotonic() + 120) if short else (20_000, time.monotonic() + 1800)
    servers = [ErraticServer(domain, name) for name in ("drive", "lift")]
    lanes = "".join(lane(leaf) for leaf in ("Drive", "Lift") * (LANES // 2))
    tree = f"<ParallelAll>{lanes}</ParallelAll>"
    node = Executor(domain, tree, bindings(Lift=drive("lift")), ros_args=["--log-level", "error"])

    def cancelled() -> int:
        return sum(server.cancelled() for server in servers)

    def go_on_to(target: int) -> None:
        while cancelled() < target and time.monotonic() < deadline:
            assert node.process.poll() is None, f"the executor died: {node.log}"
            time.sleep(0.5)

    go_on_to(count // 4)
    warm = Footprint(node)
    go_on_to(count)
    yield Figure("goals cancelled by a halt", cancelled(), least=count)
    yield Figure("goals that ended by themselves", sum(it.outcome == "succeed" for s in servers for it in s.goals))
    yield from warm.growth(short)
    yield from leftovers(node, [*servers])
