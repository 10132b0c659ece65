"""A wall clock that can be stepped for one process, without touching the machine's."""

import struct
import subprocess
from pathlib import Path

from support.domain import Domain


class WallClock:
    """`prefix` runs a command under this clock. It needs `cc`."""

    def __init__(self, domain: Domain) -> None:
        library, self._offset = domain.folder / "wall_clock.so", domain.folder / "wall_clock_offset"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
        self._offset.write_bytes(bytes(8))
        self.prefix = ["env", f"LD_PRELOAD={library}", f"WALL_CLOCK_OFFSET={self._offset}"]

    def set_offset(self, seconds: int) -> None:
        with self._offset.open("r+b") as file:
            file.write(struct.pack("q", seconds))
