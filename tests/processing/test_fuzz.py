import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize("rounds", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_damaged_files_give_events_or_a_clear_error(tmp_path, rounds):
    command = [sys.executable, Path(__file__).parents[1] / "fuzz_readers.py", tmp_path, str(rounds)]
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    checked.pop("HDF5_PLUGIN_PATH", None)  # importing evlib sets it, and Blosc files can then be read but not written
    run = subprocess.run(command, env=checked, capture_output=True, text=True, errors="replace")
    last = run.stdout.splitlines()[-1:]
    assert run.returncode == 0, f"{last}: {run.stderr[-3000:]}"
    assert min(map(int, last[0].split())) > rounds  # both outcomes are common
