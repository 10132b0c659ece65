"""Each interface on awkward shapes at two sizes. Ten times the size should take about ten times as long."""

import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from bt_test_interfaces.action import Drive
from bt_test_interfaces.srv import Plan
from geometry_msgs.msg import PoseStamped
from stage import fresh_domain
from support.executor import Executor
from support.server import Server

import trees

SIZES = (10_000, 100_000)


def sequence(children: list[str]) -> str:
    return "<Sequence>\n" + "\n".join(children) + "</Sequence>"


def tower(height: int) -> str:
    return "<Sequence>" * height + "<AlwaysSuccess/>" + "</Sequence>" * height


def many_trees(size: int) -> str:
    calls = [f'<SubTree ID="T{number + 1}"/>' for number in range(size // 2)]
    return trees.document(sequence(calls), *["<AlwaysSuccess/>"] * len(calls))


def shapes(random: Random) -> dict[str, Callable[[int], str]]:
    return {
        "random": lambda size: trees.plain(random, size),
        "one wide Sequence": lambda size: trees.document(sequence(["<AlwaysSuccess/>"] * size)),
        "250 deep": lambda size: trees.document(sequence([tower(249)] * (size // 250))),
        "a key a node": lambda size: trees.document(sequence([f'<Script code="k{n} := {n}"/>' for n in range(size)])),
        "a tree a leaf": many_trees,
        "an error a node": lambda size: trees.document(sequence([f'<Sleep mesc{n}="1"/>' for n in range(size)])),
    }


def milliseconds(action: Callable[[], object]) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        began = time.monotonic()
        action()
        times.append(1e3 * (time.monotonic() - began))
    return min(times)


def time_interfaces(tree: Path, scenario: str, node: Executor, is_sound: bool) -> list[float]:
    def tool(*arguments: str) -> None:
        done = subprocess.run(["bt", *arguments, tree], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        if done.returncode != (0 if is_sound else 1):
            raise RuntimeError(f"bt {arguments} exited with {done.returncode}")

    def swap() -> None:
        if node.set(tree=str(tree)).successful != is_sound:
            raise RuntimeError(node.log)

    return [
        milliseconds(lambda: tool("check")),
        milliseconds(lambda: tool("simulate", "--quiet", "--scenario", scenario)),
        milliseconds(lambda: tool("graph", "--format", "dot")),
        milliseconds(swap),
    ]


def long_path() -> str:
    bindings = """
    leaves:
      Plan: {service: plan, type: bt_test_interfaces/srv/Plan, outputs: {path: response.path}}
      Drive: {action: drive, type: bt_test_interfaces/action/Drive, resend_on: path}
    """
    with fresh_domain() as domain:
        response = Plan.Response(valid=True)
        response.path.poses = [PoseStamped() for _ in range(10_000)]
        domain.node.create_service(Plan, "plan", lambda *_: response)
        server = Server(domain, "drive", Drive)
        replan = '<RateController hz="1"><Plan path="{path}"/></RateController>'
        node = Executor(domain, f'<PipelineSequence>{replan}<Drive path="{{path}}"/></PipelineSequence>', bindings)
        server.goal()
        node.wait_ticks(300)
        longest = 1e3 * max(status.tick_duration_max for status in node.statuses)
        return f"With a new path of 10,000 poses each second, sent as a goal, the longest tick is {longest:.2g} ms."


def measure(random: Random, folder: Path) -> Iterator[str]:
    yield f"| ms at {SIZES[0]:,} / {SIZES[1]:,} nodes | `check` | `simulate`, 100 ticks | `graph` | a swap |"
    yield "| --- | --- | --- | --- | --- |"
    with fresh_domain() as domain:
        node, scenario, tree = Executor(domain), domain.file("scenario.yaml", "ticks: 100"), folder / "shape.xml"
        for name, make in shapes(random).items():
            times = []
            for size in SIZES:
                tree.write_text(make(size))
                times.append(time_interfaces(tree, scenario, node, is_sound="error" not in name))
            yield (
                f"| {name} | "
                + " | ".join(f"{small:.0f} / {large:.0f}" for small, large in zip(*times, strict=True))
                + " |"
            )
    yield f"\n{long_path()}"
