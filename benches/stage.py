"""What the benchmarks of the node share: the programs under test, and ways to observe a process."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.domain import Domain

BINDINGS = """
leaves:
  IsClear: {topic: clear, type: std_msgs/msg/Bool, when: msg.data}
  Work: {action: work, type: test_msgs/action/Fibonacci}
  SeesScan: {topic: scan, type: sensor_msgs/msg/LaserScan, when: min(msg.ranges) > 0.5}
  SeesImage: {topic: image, type: sensor_msgs/msg/Image, when: msg.width > 0}
"""


@dataclass
class Program:
    """An executor, or a bare program that stands in for one."""

    name: str
    command: Sequence[str]

    def start(self, domain: Domain, tree: str, rate: float) -> "subprocess.Popen[bytes]":
        document = f'<root BTCPP_format="4"><BehaviorTree ID="Main">{tree}</BehaviorTree></root>'
        files = {"tree": domain.file("tree.xml", document), "bindings": domain.file("bindings.yaml", BINDINGS)}
        settings = {**files, "tick_rate": float(rate), "on_finish": "restart"}
        arguments = [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]
        return start(domain, [*self.command, "--ros-args", *arguments])


OURS = Program("bt_executor", ["bt_executor"])
POLLING = Program(
    "bt_executor with tick_on_event off", ["bt_executor", "--ros-args", "-p", "tick_on_event:=false", "--"]
)


def start(domain: Domain, command: Sequence[str]) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(command, env=domain.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def stop() -> None:
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()

    domain.cleanup.callback(stop)
    return process


@contextmanager
def fresh_domain() -> Iterator[Domain]:
    with tempfile.TemporaryDirectory() as folder:
        domain = Domain(Path(folder))
        try:
            yield domain
        finally:
            domain.close()


def build_bare(folder: Path) -> str:
    """Compiles bare.c against the sourced ROS."""
    prefixes = [Path(prefix) for prefix in os.environ["AMENT_PREFIX_PATH"].split(":")]
    flags = [f"-I{package}" for prefix in prefixes for package in prefix.glob("include/*")]
    flags += [f"-L{prefix}/lib" for prefix in prefixes]
    packages = ["sensor_msgs", "std_msgs", "test_msgs"]
    libraries = [f"{package}__rosidl_{part}_c" for package in packages for part in ("typesupport", "generator")]
    linked = [f"-l{name}" for name in ["rcl", "rcl_action", "rcutils", *libraries]]
    source, program = Path(__file__).with_name("bare.c"), folder / "bare"
    subprocess.run(["cc", "-O2", source, "-o", program, *flags, *linked], check=True)
    return str(program)


def cpu_percents(pids: list[int], seconds: float) -> list[float]:
    """Of one core, over all of each process's threads."""
    # This is the clock that clock_getcpuclockid(3) gives on Linux.
    clocks = [(~pid << 3) | 2 for pid in pids]
    before, began = [time.clock_gettime(clock) for clock in clocks], time.monotonic()
    time.sleep(seconds)
    spent = [time.clock_gettime(clock) - earlier for clock, earlier in zip(clocks, before, strict=True)]
    return [100 * seconds / (time.monotonic() - began) for seconds in spent]


def resident_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
