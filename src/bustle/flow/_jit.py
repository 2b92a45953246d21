"""How the flow kernels are compiled."""

import hashlib
from pathlib import Path
from typing import Any

from numba import njit

_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:8]


def versioned(function: Any) -> Any:
    """Numba caches by name, and notices a change only in a kernel's own file, not in those that it calls into."""
    function.__qualname__ += f"_{_SOURCES}"
    return function


def kernel(function: Any) -> Any:
    # NumPy's error model drops the test for division by zero, which would stop loops from being vectorised.
    return njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(versioned(function))
