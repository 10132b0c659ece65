"""Measurements and their limits."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from support.executor import Executor
from support.server import Server
from support.waiting import wait_until


@dataclass
class Figure:
    name: str
    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def is_met(self) -> bool:
        return self.least <= self.value <= self.most

    def __str__(self) -> str:
        bounds = (("at least", self.least), ("at most", self.most))
        limits = ", ".join(f"{word} {bound:g}" for word, bound in bounds if math.isfinite(bound))
        verdict = "" if not limits else "ok" if self.is_met else "MISS"
        return f"  {verdict:4}  {self.name:52} {round(self.value, 2):>8g}  {limits}".rstrip()


def memory(node: Executor) -> int:
    """Resident KiB, without mapped files and the middleware's fixed segments of shared memory."""
    return int(Path(f"/proc/{node.process.pid}/status").read_text().split("RssAnon:")[1].split()[0])


def entities(node: Executor) -> int:
    """How many DDS readers and writers the graph shows for it."""
    peer = node.domain.node
    return sum(
        endpoint.node_name == node.name.lstrip("/")
        for topic, _ in peer.get_topic_names_and_types(no_demangle=True)
        for find in (peer.get_publishers_info_by_topic, peer.get_subscriptions_info_by_topic)
        for endpoint in find(topic, no_mangle=True)
    )


class Footprint:
    """What the executor holds after warm-up, to compare with what it holds later."""

    def __init__(self, node: Executor) -> None:
        self.node = node
        self.memory = memory(node)
        self.entities = entities(node)

    def growth(self, short: bool) -> Iterator[Figure]:
        yield Figure("memory after warm-up, KiB", self.memory)
        # A short run ends before the allocator's and the middleware's pools are full.
        yield Figure("memory growth, KiB", memory(self.node) - self.memory, most=8192 if short else 1024)
        # Endpoints are destroyed in the background.
        with suppress(AssertionError):
            wait_until(lambda: entities(self.node) <= self.entities)
        yield Figure("DDS entities after warm-up", self.entities, least=1)
        yield Figure("DDS entity growth", entities(self.node) - self.entities, most=0)


def leftovers(node: Executor, servers: list[Server]) -> Iterator[Figure]:
    """Halts the tree and counts what still runs; then stops the node."""

    def running() -> int:
        return sum(len(server.running()) for server in servers)

    node.trigger("halt")
    with suppress(AssertionError):
        # A goal whose request an overloaded server dropped stays listed for a minute.
        node.wait_for(lambda status: status.status != "RUNNING" and not status.unconfirmed_cancels, 90)
        wait_until(lambda: not running())
    yield Figure("goals left running", running(), most=0)
    yield Figure("exit status", node.stop(), least=0, most=0)
