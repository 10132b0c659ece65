"""Waiting for conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long.
TIMEOUT = 30.0


def wait_until(condition: Callable[[], T | None], describe: Callable[[], object] = str, timeout: float = TIMEOUT) -> T:
    """Gives the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out after {timeout} s: {describe()}")
        time.sleep(0.005)
    return value
