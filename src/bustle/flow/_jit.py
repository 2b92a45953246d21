"""How the flow kernels are compiled."""

from typing import Any

from numba import njit

from bustle.compiled import versioned


def kernel(function: Any) -> Any:
    # NumPy's error model drops the test for division by zero, which would stop loops from being vectorised.
    return njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(versioned(function))
