"""Keeping freed memory between training steps.

glibc hands each large tensor back to the system, and the next step then pays a page fault for every 4 kB of it.
"""

import ctypes
import platform
from contextlib import suppress

import numpy as np

from bustle.support.parallel import available_memory

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)
        with suppress(MemoryError):  # Never touched, but NumPy marks that much of the heap for huge pages.
            np.empty(available_memory() // 2, np.uint8)


def release_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
