"""`bt check`, as a user runs it."""

import json
import os
import subprocess
from typing import Any

from support.waiting import TIMEOUT


def check(tree: object, bindings: object, *options: str, with_ros: bool = True) -> tuple[int, list[dict[str, Any]]]:
    """Gives the exit status and the findings."""
    env = {name: value for name, value in os.environ.items() if with_ros or name != "AMENT_PREFIX_PATH"}
    command = ["bt", "check", str(tree), "--bindings", str(bindings), "--json", *options]
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT, check=False)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]
