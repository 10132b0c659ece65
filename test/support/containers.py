"""Executors in PID namespaces of their own, as a container's is."""

import shutil
import subprocess
from typing import Any

from support.domain import Domain
from support.driving import bindings
from support.executor import Executor

UNSHARE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def can_make_containers() -> bool:
    return bool(shutil.which("unshare")) and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def contained(domain: Domain, tree: str, **options: Any) -> Executor:
    node = Executor(domain, tree, bindings(), command=[*UNSHARE, "bt_executor"], **options)
    # `unshare` passes on no signal but SIGKILL.
    domain.cleanup.callback(node.process.kill)
    return node
