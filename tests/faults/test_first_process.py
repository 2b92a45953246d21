import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_process_that_compiles_the_kernels_rounds_as_those_that_load_them(tmp_path):
    command = [sys.executable, Path(__file__).with_name("kernel_results.py")]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    compiling, loading = (subprocess.check_output(command, env=environment, text=True).splitlines() for _ in range(2))
    assert len(compiling) == 6
    assert any((tmp_path / "kernels").rglob("*.nbc"))
    assert compiling == loading
