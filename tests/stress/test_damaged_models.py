"""A model file whose checksum is right and whose parts are wrong never crashes the process."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_compiled_loops_stay_in_bounds(tmp_path):
    """Numba checks its own indexing here, and the C library the ends of each block of memory."""
    checks = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "MALLOC_CHECK_": "3"}
    command = [sys.executable, HERE / "damage.py", HERE.parent / "saved", tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | checks)
    assert done.returncode == 0, done.stderr[-2000:]
    refused, opened = map(int, done.stdout.split())
    assert refused > opened / 2 > 0
