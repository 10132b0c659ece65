"""The engine beside BehaviorTree.CPP: ticks, loads and memory, on new random trees."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from results import Row

import trees

PEER = "BehaviorTree.CPP"
SAMPLES = 5


def compare(make: Callable[[Random, int], str], size: int, random: Random, folder: Path) -> dict[str, list[float]]:
    """Each figure a node, ours and the peer's: the medians over several trees, each timed by both in turn."""
    commands = [["engine_bench"], [sys.executable, str(Path(__file__).with_name("peer.py"))]]
    runs = []
    for _ in range(SAMPLES):
        tree = folder / "tree.xml"
        tree.write_text(make(random, size))
        runs.append([json.loads(subprocess.check_output([*command, tree])) for command in commands])
        if any(figures["status"] != "SUCCESS" for figures in runs[-1]):
            raise RuntimeError(f"a tree did not run to its end: {runs[-1]}")
    return {
        key: [statistics.median(run[side][key] for run in runs) / size for side in (0, 1) if key in runs[0][side]]
        for key in runs[0][0]
        if key != "status"
    }


def measure(random: Random, folder: Path) -> Iterator[Row]:
    plain = {size: compare(trees.plain, size, random, folder) for size in (100, 5_000, 50_000)}

    def row(name: str, figures: list[float], unit: str, goal: float) -> Row:
        return Row(name, figures[0], unit, PEER, figures[1], goal)

    for size, figures in plain.items():
        yield row(f"tick, {size:,} nodes", figures["tick_ns"], "ns a node", 20)
    for name, make in (("script-heavy", trees.scripted), ("subtree-heavy", trees.nested)):
        yield row(f"tick, {name}", compare(make, 5_000, random, folder)["tick_ns"], "ns a node", 10)
    for size, figures in plain.items():
        yield row(f"load and check, {size:,} nodes", figures["load_ns"], "ns a node", 4)
    yield row("memory, 50,000 nodes", plain[50_000]["bytes"], "B a node", 5)
    yield Row("tick, 5,000 nodes, recording every event", plain[5_000]["recording_tick_ns"][0], "ns a node")
