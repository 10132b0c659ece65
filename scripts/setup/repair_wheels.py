"""Makes the ROS 2 wheels in this virtual environment usable from programs that are not Python."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy

PREFIX = Path(sys.prefix)


def link_rmw_implementation() -> None:
    """r2r links this library, and the wheels hold only the one middleware behind it."""
    link = PREFIX / "lib/librmw_implementation.so"
    link.unlink(missing_ok=True)
    link.symlink_to("librmw_fastrtps_cpp.so")


def drop_python_dependencies() -> None:
    """rcl lists the messages' Python bindings as dependencies, and those need an interpreter."""
    patchelf = PREFIX / "bin/patchelf"
    for name in ("librcl.so", "librcl_action.so", "librcl_lifecycle.so"):
        library = PREFIX / "lib" / name
        for needed in subprocess.check_output([patchelf, "--print-needed", library], text=True).split():
            if needed.endswith("__rosidl_generator_py.so"):
                subprocess.check_call([patchelf, "--remove-needed", needed, library])


def point_cmake_at_local_headers() -> None:
    """The CMake files name include folders of the machine that built the wheels."""
    builder = r"/opt/python/cp3\d+-cp3\d+"
    for file in (PREFIX / "share").rglob("*.cmake"):
        text = file.read_text()
        repaired = re.sub(builder + r"/lib/python[\d.]+/site-packages/numpy/_?core/include", numpy.get_include(), text)
        repaired = re.sub(builder + r"/include/python[\d.]+", sysconfig.get_path("include"), repaired)
        if repaired != text:
            file.write_text(repaired)


if __name__ == "__main__":
    link_rmw_implementation()
    drop_python_dependencies()
    point_cmake_at_local_headers()
