"""Things that must happen within a stated time. The tests check that they happen; this part times them."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from bt_test_interfaces.action import Drive, Grip
from sensor_msgs.msg import Image
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support.containers import can_make_containers, contained
from support.domain import Domain
from support.driving import bindings, drive, guard, service
from support.executor import Executor
from support.programs import Program, has_ros2
from support.responder import Responder
from support.server import Server
from support.waiting import wait_until

from soak.figures import Figure


def orphan_in_a_container(domain: Domain) -> float:
    server = Server(domain, "drive", Drive)
    old = contained(domain, "<Drive/>")
    orphan = server.goal()
    old.stop(signal.SIGKILL)
    killed = time.monotonic()
    contained(domain, "<Drive/>")
    orphan.wait_cancelled()
    return orphan.cancels[0] - killed


def orphan_under_launch(domain: Domain) -> float:
    server = Server(domain, "drive", Drive)
    arguments = ["tree:=<Drive/>", f"bindings:={domain.file('bindings.yaml', bindings())}"]
    launch = Program(domain, "ros2", "launch", "bt_executor", "bt_executor.launch.py", *arguments)
    orphan = server.goal()
    killed = time.monotonic()
    launch.kill("bt_executor")
    orphan.wait_cancelled()
    return orphan.cancels[0] - killed


def brake_after_an_unheard_stop(domain: Domain) -> float:
    brake, clear = Responder(domain, "brake", Trigger, success=True), domain.stream(Bool, "clear", Bool(data=True))
    leaves = bindings(
        IsClear=guard(when_unknown="wait"),
        Stop={"publish": "stop", "type": "std_msgs/msg/Empty"},
        Brake=service("brake", safety_critical=True),
    )
    watch = '<ReactiveSequence><IsClear/><Sleep msec="3600000"/></ReactiveSequence>'
    node = Executor(domain, f"<Fallback>{watch}<Sequence><Stop/><Brake/></Sequence></Fallback>", leaves)
    node.wait("RUNNING", "sleeping")
    began = time.monotonic()
    clear.set(Bool(data=False))
    brake.request()
    return time.monotonic() - began


def goal_beside_a_flapping_guard(domain: Domain) -> float:
    slow, lift = Server(domain, "drive", Drive), Server(domain, "lift", Drive)
    slow.stop_delay = 3600
    clear, go = domain.stream(Bool, "clear", Bool(data=False)), domain.stream(Bool, "go", Bool(data=False))
    flapping = "<ReactiveFallback><IsClear/><Drive/></ReactiveFallback>"
    waiting = '<Sequence><Retry num_attempts="-1"><IsGo/></Retry><Lift/></Sequence>'
    leaves = bindings(
        Drive=drive(safety_critical=True), IsClear=guard(when_unknown="wait"), IsGo=guard("go"), Lift=drive("lift")
    )
    tree = f"<Parallel><KeepRunningUntilFailure>{flapping}</KeepRunningUntilFailure>{waiting}</Parallel>"
    domain.cleanup.callback(Executor(domain, tree, leaves).process.kill)
    slow.goal()
    flaps: list[bool] = []

    def flap() -> None:
        flaps.append(len(flaps) % 2 == 0)
        clear.set(Bool(data=flaps[-1]))

    domain.node.create_timer(0.02, flap)
    wait_until(lambda: len(flaps) > 100)
    began = time.monotonic()
    go.set(Bool(data=True))
    return lift.goal().accepted_at - began


def tick_that_copies_an_array(domain: Domain) -> float:
    server = Server(domain, "grip", Grip)
    domain.stream(Image, "image", Image(data=bytes(900_000)), period=0.2)
    leaves = bindings(
        Image={"topic": "image", "type": "sensor_msgs/msg/Image", "outputs": {"data": "msg.data"}},
        Grip={"action": "grip", "type": "bt_test_interfaces/action/Grip"},
    )
    node = Executor(domain, '<Sequence><Image data="{data}"/><Grip pattern="{data}"/></Sequence>', leaves)
    server.goal().succeed(success=True)
    node.wait("SUCCESS")
    return max(float(status.tick_duration_max) for status in node.statuses)


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    cases: list[tuple[str, Callable[[Domain], float], float, bool]] = [
        ("kill to cancel, in a new container", orphan_in_a_container, 5, can_make_containers()),
        ("kill to cancel, under the launch file", orphan_under_launch, 5, has_ros2()),
        ("guard to brake, after an unheard stop", brake_after_an_unheard_stop, 0.5, True),
        ("wait of a goal beside a flapping guard", goal_beside_a_flapping_guard, 1.2, True),
        ("a tick that copies 0.9 MB", tick_that_copies_an_array, 0.005, True),
    ]
    timed = 0
    for name, measure, limit, can_run in cases:
        if not can_run:
            print(f"  skip  {name}")
            continue
        longest = -math.inf
        for _ in range(1 if short else 10):
            with closing(Domain(domain.folder)) as fresh:
                longest = max(longest, measure(fresh))
        yield Figure(f"{name}, longest, ms", 1000 * longest, most=math.inf if short else 1000 * limit)
        timed += 1
    yield Figure("cases that happened", timed, least=3)
