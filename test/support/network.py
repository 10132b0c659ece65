"""Two network namespaces, joined to each other by a veth pair and to nothing else."""

import functools
import os
import shutil
import subprocess

from support.domain import Domain
from support.waiting import wait_until


def ip(*arguments: str) -> str:
    return subprocess.check_output(["ip", *arguments], text=True)


@functools.cache
def can_make_networks() -> bool:
    """It takes root, and more than a container's root has by default."""
    probe = ["unshare", "--net", "--mount", "ip", "link", "add", "type", "veth"]
    has_tools = all(map(shutil.which, ["ip", "unshare"]))
    return os.geteuid() == 0 and has_tools and subprocess.run(probe, capture_output=True).returncode == 0


class Network:
    """`base` and `robot` are prefixes that run a command on that side of the link."""

    def __init__(self, domain: Domain) -> None:
        base, robot = names = [f"bt_{side}_{os.getpid()}_{domain.env['ROS_DOMAIN_ID']}" for side in ("base", "robot")]
        for name in names:
            ip("netns", "add", name)
            domain.cleanup.callback(ip, "netns", "delete", name)
        ip("-n", base, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", robot)
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/30", "dev", "wire")
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "wire", "up")
        # Fast DDS passes over an interface that is not yet running when it starts.
        wait_until(lambda: all("state UP" in ip("-n", name, "link", "show", "wire") for name in names))
        self._robot = robot
        # Shared memory would get round the cut.
        settings = ["ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "FASTDDS_BUILTIN_TRANSPORTS=UDPv4"]
        self.base, self.robot = (["ip", "netns", "exec", name, "env", *settings] for name in names)

    def cut(self) -> None:
        ip("-n", self._robot, "link", "set", "wire", "down")

    def mend(self) -> None:
        ip("-n", self._robot, "link", "set", "wire", "up")
