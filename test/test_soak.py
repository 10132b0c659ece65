"""The short form of scripts/soak."""

import subprocess
import sys

import pytest
from soak.__main__ import PARTS


@pytest.mark.parametrize("part", PARTS)
def test_a_short_soak_meets_its_limits(part):
    soak = subprocess.run([sys.executable, "-m", "soak", "--short", part], capture_output=True, text=True, timeout=400)
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert "  ok  " in soak.stdout
