"""Whether a network trains through a twin with fused layers, and making that twin."""

import ctypes
import platform
from functools import cache

import numpy as np
import psutil
from torch import nn

# Compiling the fused kernels takes seconds, and each step then saves tens of milliseconds.
STEPS_TO_PAY_BACK = 200
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@cache
def _triton_runs() -> bool:
    try:
        import triton

        return bool(triton.runtime.driver.active.get_current_target())
    except Exception:  # Not installed, or without the C compiler and Python headers that it needs.
        return False


def can_fuse(network: nn.Module, device: str, precision: str) -> bool:
    three_d = any(isinstance(module, nn.Conv3d) for module in network.modules())
    return three_d and (
        (device, precision) == ("cpu", "float32") or ((device, precision) == ("cuda", "bfloat16") and _triton_runs())
    )


def should_fuse(network: nn.Module, device: str, precision: str, steps: int) -> bool:
    return steps >= STEPS_TO_PAY_BACK and can_fuse(network, device, precision)


@cache
def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and the next step then pays a page fault for every 4 kB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, -1)
        np.empty(psutil.virtual_memory().total // 2, np.uint8)  # Never touched. NumPy marks that heap for huge pages.


def twin_of(network: nn.Module, device: str) -> nn.Module:
    """It shares the network's parameters and buffers, which must be on the device already."""
    from bustle.models.fused.rewrite import fused_twin

    if device == "cpu":
        keep_freed_memory()
    return fused_twin(network)
