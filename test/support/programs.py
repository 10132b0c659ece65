"""Programs that start others: `ros2` and the demo."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.domain import Domain
from support.waiting import TIMEOUT, wait_until


def has_ros2() -> bool:
    return shutil.which("ros2") is not None


needs_ros2 = pytest.mark.skipif(not has_ros2(), reason="ros2 is not on PATH")


def installed(path: str) -> Path:
    """A path in the prefix that holds the package."""
    prefixes = map(Path, os.environ["AMENT_PREFIX_PATH"].split(os.pathsep))
    return next(prefix for prefix in prefixes if (prefix / "share/bt_executor").is_dir()) / path


class Program:
    """Runs a command in a session of its own, by which all that it starts can be found."""

    def __init__(self, domain: Domain, *command: str | Path, **env: str) -> None:
        self._output = domain.folder / f"program{id(self)}.log"
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                command,
                env={**domain.env, "PYTHONUNBUFFERED": "1", **env},
                cwd=domain.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        domain.cleanup.callback(self._end)

    def _end(self) -> None:
        try:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(TIMEOUT)
        finally:
            for pid in self.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    @property
    def output(self) -> str:
        return self._output.read_text()

    def wait_output(self, text: str) -> None:
        wait_until(lambda: text in self.output, lambda: self.output)

    def wait(self, timeout: float = TIMEOUT) -> int:
        """Waits for the exit status."""
        wait_until(lambda: self.process.poll() is not None, lambda: self.output, timeout)
        return self.process.returncode

    def processes(self) -> dict[int, str]:
        """The live processes of its session, with their names."""
        found = {}
        for file in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                head, _, tail = file.read_text().rpartition(")")
                state, _, _, session = tail.split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    found[int(file.parent.name)] = head.partition("(")[2]
        return found

    def kill(self, name: str) -> None:
        """Kills the one process of that name in its session."""
        (pid,) = [pid for pid, found in self.processes().items() if found == name]
        os.kill(pid, signal.SIGKILL)
