"""The executor's process, driven through its ROS interfaces."""

import itertools
import signal
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

import yaml
from bt_executor.msg import TreeStatus
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

from support.domain import Domain
from support.waiting import TIMEOUT, wait_until

_numbers = itertools.count()


class Executor:
    """Starts the node. `tree` is its parameter as it is; `bindings` is YAML text; `name` is where it will appear."""

    def __init__(
        self,
        domain: Domain,
        tree: str = "",
        bindings: str = "",
        *,
        blackboard: dict[str, Any] | None = None,
        ros_args: Sequence[str] = (),
        name: str = "/bt_executor",
        command: Sequence[str] = ("bt_executor",),
        **parameters: Any,
    ) -> None:
        self.domain = domain
        self.name = name
        number = next(_numbers)
        if tree:
            parameters["tree"] = domain.file(f"tree{number}.xml", tree) if tree.lstrip().startswith("<") else tree
        if bindings:
            parameters["bindings"] = domain.file(f"bindings{number}.yaml", bindings)
        parameters.update({f"blackboard.{key}": value for key, value in (blackboard or {}).items()})
        file = domain.file(f"parameters{number}.yaml", yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        arguments = ["--params-file", file] if parameters else []
        qos = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.statuses = domain.record(TreeStatus, f"{name}/status", qos)
        self._clients: dict[str, Any] = {}
        self._log = domain.folder / f"executor{number}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--ros-args", *arguments, *ros_args], env=domain.env, stdout=log, stderr=subprocess.STDOUT
            )
        domain.cleanup.callback(self._end)

    def _end(self) -> None:
        try:
            self.stop()
        finally:
            self.process.kill()

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def status(self) -> Any:
        """The newest status."""
        return self.wait_for(lambda status: True)

    def wait_for(self, holds: Callable[[Any], object], timeout: float = TIMEOUT) -> Any:
        """Waits until the newest status is as wanted, and gives it."""

        def newest() -> Any:
            return next((status for status in self.statuses[-1:] if holds(status)), None)

        return wait_until(newest, lambda: f"{self.statuses[-1:]}\n{self.log}", timeout)

    def wait(self, status: str, message: str = "") -> Any:
        """Waits for a status whose message holds some text."""
        return self.wait_for(lambda newest: newest.status == status and message in newest.message)

    def wait_ticks(self, count: int) -> Any:
        """Waits for that many more ticks; for showing that something does not happen."""
        target = self.status.ticks + count
        return self.wait_for(lambda status: status.ticks >= target)

    def wait_log(self, text: str) -> None:
        wait_until(lambda: text in self.log, lambda: self.log)

    def call(self, kind: Any, service: str, request: Any) -> Any:
        if service not in self._clients:
            self._clients[service] = self.domain.node.create_client(kind, f"{self.name}/{service}")
        client = self._clients[service]
        wait_until(client.service_is_ready, lambda: f"no {service}\n{self.log}")
        return self.domain.result(client.call_async(request))

    def set(self, **values: Any) -> Any:
        """Sets parameters atomically, and gives the `SetParametersResult`."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        return self.call(SetParametersAtomically, "set_parameters_atomically", request).result

    def swap(self, tree: str) -> None:
        result = self.set(tree=tree)
        if not result.successful:
            raise AssertionError(result.reason)

    def trigger(self, service: str) -> Any:
        return self.call(Trigger, service, Trigger.Request())

    def stop(self, number: signal.Signals = signal.SIGINT) -> int:
        """Sends a signal, and gives the exit status."""
        self.process.send_signal(number)
        return self.process.wait(TIMEOUT)
