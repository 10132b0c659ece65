"""Whether ticks stay on their grid, whatever else the node is doing."""

import array
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from random import Random
from typing import Any

from bt_executor.msg import TreeEvents
from rclpy.serialization import deserialize_message, serialize_message
from reactions import GUARDED, work_server
from results import Row
from sensor_msgs.msg import Image, LaserScan
from stage import BINDINGS, OURS, cpu_percents, fresh_domain, start
from std_msgs.msg import Bool
from support.executor import Executor
from support.waiting import wait_until

import trees

MILLISECOND = 1_000_000
ENDLESS = "<KeepRunningUntilFailure>{}</KeepRunningUntilFailure>"


def lateness(times: list[int]) -> list[float]:
    """How late on a 1 kHz grid each time is, in microseconds, beyond the most punctual few."""
    late = []
    # The grid's phase is where the commonest offset is, less a margin for the punctual ones.
    phase = statistics.mode(moment % MILLISECOND // 20_000 for moment in times) * 20_000 - 100_000
    for previous, moment in zip(times, times[1:], strict=False):
        due = previous - (previous - phase) % MILLISECOND + MILLISECOND
        late.append((moment - due) / 1e3)
    floor = statistics.quantiles(late, n=100)[0]
    return [value - floor for value in late]


def tick_times(bare: str) -> tuple[list[int], list[int]]:
    """Ours, from the stamps of events, and a bare loop's over the same seconds, so that both meet the same noise."""
    with fresh_domain() as domain:
        batches: list[bytes] = []
        domain.node.create_subscription(
            TreeEvents, "/bt_executor/events", lambda raw: batches.append(raw), 100, raw=True
        )
        OURS.start(domain, ENDLESS.format("<AlwaysSuccess/>"), 1000)
        wait_until(lambda: len(batches) > 100)
        batches.clear()
        theirs = [int(line) for line in subprocess.check_output([bare, "timer"]).split()]
        events = [event for raw in list(batches) for event in deserialize_message(raw, TreeEvents).events]
        return sorted({event.stamp.sec * 10**9 + event.stamp.nanosec for event in events}), theirs


def punctuality(bare: str) -> Iterator[Row]:
    runs = [[lateness(times) for times in tick_times(bare)] for _ in range(3)]
    ours, theirs = (statistics.median(statistics.quantiles(run[side], n=100)[-1] for run in runs) for side in (0, 1))
    yield Row("lateness at 1 kHz, p99", ours, "µs", "a bare timer loop", theirs, 1 / 2)
    drift = statistics.median(abs(statistics.median(late[-500:]) - statistics.median(late[:500])) for late, _ in runs)
    yield Row("drift at 1 kHz over 5 s", drift, "µs")


def worst(node: Executor, since: int, field: str) -> float:
    """The greatest of a timing field, in milliseconds, once two more heartbeats have come."""
    node.wait_ticks(200)
    return 1e3 * max(float(getattr(status, field)) for status in node.statuses[since:])


def settle(node: Executor) -> int:
    """Waits until the start has left the status's window, and gives the index of the next status."""
    node.wait_ticks(300)
    return len(node.statuses)


def slow_cancel() -> Iterator[Row]:
    with fresh_domain() as domain:
        server, clear = work_server(domain), domain.stream(Bool, "clear", Bool(data=True))
        server.cancel_delay = 0.5
        node = Executor(domain, GUARDED, BINDINGS, on_finish="restart")
        goal, since = server.goal(), settle(node)
        clear.set(Bool(data=False))
        goal.wait_cancelled()
        yield Row("longest tick while a cancel takes 0.5 s", worst(node, since, "tick_duration_max"), "ms", limit=1)


def swap(random: Random) -> Iterator[Row]:
    kinds = ["action: work{0}, type: test_msgs/action/Fibonacci", "topic: clear{0}, type: std_msgs/msg/Bool"]
    bindings = "leaves:\n" + "".join(f"  Leaf{n}: {{{kinds[n % 2].format(n)}}}\n" for n in range(50))
    leaves = "".join(f"<Leaf{number}/>" for number in range(50))
    large = f"<Parallel>{leaves}{trees.branch(random, 949, True, trees.constant)}</Parallel>"
    with fresh_domain() as domain:
        node = Executor(domain, ENDLESS.format("<AlwaysSuccess/>"), bindings)
        since, began = settle(node), time.monotonic()
        node.swap(large)
        took = 1e3 * (time.monotonic() - began)
        yield Row(
            "latest tick in a swap to 1,000 nodes, 50 bindings", worst(node, since, "tick_lateness_max"), "ms", limit=10
        )
        yield Row("that swap, from request to reply", took, "ms")


def viewers(random: Random) -> Iterator[Row]:
    """Every node of the tree changes status in every tick, which is the most that events can cost."""
    with fresh_domain() as domain:
        node = Executor(domain, ENDLESS.format(trees.branch(random, 1000, True, trees.constant)))

        def mean_tick() -> float:
            settle(node)
            return 1e6 * float(node.status.tick_duration_mean)

        yield Row("tick of 1,000 busy nodes in the node, no viewer", mean_tick(), "µs")
        viewer = start(domain, ["bt", "view", "--port", "0", "--node", node.name])
        settle(node)
        yield Row("the same with `bt view`", mean_tick(), "µs")
        viewer.send_signal(signal.SIGSTOP)
        yield Row("the same with `bt view` frozen", mean_tick(), "µs")


def stream_costs(bare: str, leaf: str, topic: str, message: Any, rate: float) -> list[float]:
    """The CPU that a stream adds to the node and to a bare subscription, which both receive it."""
    with fresh_domain() as domain:
        stream = domain.stream(type(message), topic, None, period=1 / rate, qos=1)
        pids = [OURS.start(domain, ENDLESS.format(f"<{leaf}/>"), 100).pid, start(domain, [bare, topic]).pid]
        wait_until(lambda: stream.publisher.get_subscription_count() == 2)
        time.sleep(2)

        def cost_with(sent: bytes | None) -> list[float]:
            stream.set(sent)
            time.sleep(0.2)
            return cpu_percents(pids, 1.5)

        rounds = [(cost_with(None), cost_with(serialize_message(message))) for _ in range(5)]
        return [statistics.median(busy[side] - quiet[side] for quiet, busy in rounds) for side in (0, 1)]


def streams(random: Random, bare: str) -> Iterator[Row]:
    scan = LaserScan(ranges=[random.uniform(1, 9) for _ in range(1080)], intensities=[1.0] * 1080)
    image = Image(width=1920, height=1080, data=array.array("B", random.randbytes(1920 * 1080 * 3)))
    for name, leaf, topic, message, rate in (
        ("a 1,080-beam scan at 40 Hz", "SeesScan", "scan", scan, 40),
        ("a 6 MB image at 30 Hz", "SeesImage", "image", image, 30),
    ):
        ours, theirs = stream_costs(bare, leaf, topic, message, rate)
        yield Row(f"CPU added by {name}", ours, "%", "a bare subscription", theirs, 1 / 1.2)


def measure(random: Random, bare: str) -> Iterator[Row]:
    yield from slow_cancel()
    yield from punctuality(bare)
    yield from streams(random, bare)
    yield from swap(random)
    yield from viewers(random)
