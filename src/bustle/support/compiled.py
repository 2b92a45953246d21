"""How Numba's kernels are compiled."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.registry import cpu_target

# None of these changes a value. Given leave to reorder or fuse, LLVM rounds each copy of a kernel in its own way,
# and the process that compiles it runs another copy than those that load it.
EXACT = ("nnan", "ninf", "nsz")
CPU_FEATURES = {name[1:] for name in cpu_target.target_context.codegen().magic_tuple()[2].split(",") if name[:1] == "+"}


@cache
def _sources_in(folder: Path) -> str:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]


def versioned(function: Any) -> Any:
    """Names it after all the source in its folder.

    Numba caches a kernel by name, and notices a change only in its own file, not in those that it calls into.
    """
    function.__qualname__ += f"_{_sources_in(Path(function.__code__.co_filename).parent)}"
    return function


def kernel(function: Any) -> Any:
    # NumPy's error model drops the test for division by zero, which would stop loops from being vectorised.
    return njit(cache=True, nogil=True, fastmath=set(EXACT), forceinline=True, error_model="numpy")(versioned(function))
