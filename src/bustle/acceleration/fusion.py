"""Whether a network trains with fused layers, and putting them in."""

from functools import cache

from torch import nn

from bustle.acceleration.allocator import keep_freed_memory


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


def fuse(network: nn.Module, device: str) -> nn.Module:
    """The network with fused layers. Its parameters and buffers, which are shared, must be on the device already.

    On its first input it is compared with the plain network. If they differ, it says so and runs the plain one.
    """
    from bustle.acceleration.check import CheckedNetwork

    if device == "cpu":
        keep_freed_memory()
    return CheckedNetwork(network)
