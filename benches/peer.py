"""Times BehaviorTree.CPP on one tree file, as `engine.rs` times ours, and prints the figures as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import behaviortreepy


def median(sample: Callable[[], float]) -> float:
    start, samples = time.monotonic(), []
    while True:
        samples.append(sample())
        if len(samples) >= 5 and time.monotonic() - start > 0.3:
            return statistics.median(samples)


def resident_kilobytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))


def main() -> None:
    text = Path(sys.argv[1]).read_text()
    factory, before = behaviortreepy.BehaviorTreeFactory(), resident_kilobytes()
    tree = factory.create_tree_from_text(text)
    status = tree.tick_exactly_once()
    size = (resident_kilobytes() - before) * 1024

    def tick() -> int:
        start = time.perf_counter_ns()
        tree.tick_exactly_once()
        return time.perf_counter_ns() - start

    def load() -> int:
        fresh = behaviortreepy.BehaviorTreeFactory()
        start = time.perf_counter_ns()
        _tree = fresh.create_tree_from_text(text)
        return time.perf_counter_ns() - start

    print(json.dumps({"status": status.name, "bytes": size, "tick_ns": median(tick), "load_ns": median(load)}))


if __name__ == "__main__":
    main()
