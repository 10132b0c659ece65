"""How soon an executor reacts, as an rclpy server sees it, and what waiting costs it."""

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from random import Random

from results import Row
from stage import OURS, Program, cpu_percents, fresh_domain, resident_mebibytes
from std_msgs.msg import Bool
from support.domain import Domain
from support.server import Goal, Server
from support.waiting import wait_until
from test_msgs.action import Fibonacci

GUARDED = '<ReactiveSequence><IsClear/><Work order="1"/></ReactiveSequence>'


def work_server(domain: Domain) -> Server:
    # Ended goals stay in every status message until they expire.
    return Server(domain, "work", Fibonacci, result_timeout=1)


def pause(random: Random, rate: float) -> None:
    """Lets the goal be accepted, then waits for a random point between two ticks."""
    time.sleep((3 + random.random()) / rate)


def cancel_time(goal: Goal) -> float:
    return wait_until(lambda: goal.cancels)[0]


def guard_to_cancel(program: Program, rate: float, trials: int, random: Random) -> float:
    with fresh_domain() as domain:
        server, clear = work_server(domain), domain.stream(Bool, "clear", Bool(data=True), period=0.5)
        program.start(domain, GUARDED, rate)
        times = []
        for trial in range(trials):
            goal, blocked = server.goal(trial), Bool(data=False)
            pause(random, rate)
            began = time.monotonic()
            clear.set(blocked)
            times.append(cancel_time(goal) - began)
            goal.wait_cancelled()
            clear.set(Bool(data=True))
        return 1e3 * statistics.median(times)


def goal_to_goal(program: Program, rate: float, trials: int, random: Random) -> float:
    with fresh_domain() as domain:
        server = work_server(domain)
        program.start(domain, '<Sequence><Work order="1"/><Work order="2"/></Sequence>', rate)
        times = []
        for index in range(2 * trials):
            goal = server.goal(index)
            pause(random, rate)
            goal.succeed()
            server.goal(index + 1)
            if goal.request.order == 1 and goal.ended_at is not None:
                times.append(server.requests[index + 1] - goal.ended_at)
        return 1e3 * statistics.median(times)


def idle_costs(programs: list[Program]) -> list[tuple[float, float]]:
    """CPU and memory with one guard, published at 10 Hz, and one running goal.

    What a wake-up costs depends on what else the machine does, so the programs run at the same time.
    """
    with ExitStack() as stack:
        pids = []
        for program in programs:
            domain = stack.enter_context(fresh_domain())
            server = work_server(domain)
            domain.stream(Bool, "clear", Bool(data=True), period=0.1)
            pids.append(program.start(domain, GUARDED, 100).pid)
            server.goal()
        time.sleep(3)
        return list(zip(cpu_percents(pids, 15), map(resident_mebibytes, pids), strict=True))


def measure(random: Random, bare: str, others: list[tuple[Program, bool]]) -> Iterator[Row]:
    """Each of `others` comes with whether the goals apply to it."""

    def against(name: str, ours: float, unit: str, goal: float, theirs: list[float]) -> Iterator[Row]:
        for (other, is_peer), figure in zip(others, theirs, strict=True):
            yield Row(name, ours, unit, other.name, figure, goal if is_peer else None)

    programs = [OURS, *(other for other, _ in others)]
    for rate, trials, goal in ((100, 150, 3), (10, 40, 25)):
        ours, *theirs = (guard_to_cancel(program, rate, trials, random) for program in programs)
        name = f"guard to cancel, {rate} Hz"
        yield from against(name, ours, "ms", goal, theirs)
        if rate == 100:
            floor = guard_to_cancel(Program("a bare client", [bare, "client"]), rate, trials, random)
            yield Row(name, ours, "ms", "a bare client", floor, limit=floor + 0.3)
    ours, *theirs = (goal_to_goal(program, 100, 60, random) for program in programs)
    yield from against("a goal's end to the next goal, 100 Hz", ours, "ms", 5, theirs)
    (cpu, memory), *costs = idle_costs(programs)
    yield from against("CPU with a guard and a goal, 100 Hz", cpu, "%", 2, [cost[0] for cost in costs])
    yield from against("memory with a guard and a goal", memory, "MiB", 1, [cost[1] for cost in costs])
