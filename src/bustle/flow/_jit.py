"""How the flow kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# NumPy's error model drops the test for division by zero, which would stop loops from being vectorised.
kernel: Callable[[Any], Any] = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
