"""A Python module in a process of its own, so that it can be stopped, killed or put on another network."""

import itertools
import json
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

from support.domain import Domain
from support.waiting import TIMEOUT, wait_until

_numbers = itertools.count()


def tell(event: str, **details: Any) -> None:
    """Reports from inside such a process. The monotonic clock is the same for all processes."""
    print(json.dumps({"event": event, "at": time.monotonic(), **details}), flush=True)


class Program:
    """Starts `python -m module`, behind `prefix` if there is one, and waits until it tells "ready"."""

    def __init__(self, domain: Domain, module: str, *arguments: str, prefix: Sequence[str] = ()) -> None:
        self._output = domain.folder / f"{module}{next(_numbers)}.jsonl"
        with self._output.open("w") as output:
            command = [*prefix, sys.executable, "-m", module, *arguments]
            self.process = subprocess.Popen(command, env=domain.env, stdout=output)
        domain.cleanup.callback(self.stop)
        self.wait("ready")

    def events(self, event: str) -> list[dict[str, Any]]:
        whole_lines = self._output.read_text().split("\n")[:-1]
        told = (json.loads(line) for line in whole_lines if line.startswith("{"))
        return [entry for entry in told if entry["event"] == event]

    def wait(self, event: str, index: int = 0, timeout: float = TIMEOUT) -> dict[str, Any]:
        return wait_until(lambda: self.events(event)[index:], self._output.read_text, timeout)[0]

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Lets it leave the graph and remove its shared memory."""
        self.thaw()
        self.process.terminate()
        try:
            self.process.wait(TIMEOUT)
        finally:
            self.kill()
