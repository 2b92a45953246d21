"""Whether a network trains with fused layers, and putting them in."""

from functools import cache
from typing import TYPE_CHECKING

from torch import nn

from bustle.acceleration.allocator import keep_freed_memory

if TYPE_CHECKING:
    from bustle.training.hardware import Machine

# Compiling the fused kernels takes seconds, and each step then saves tens of milliseconds.
_STEPS_TO_PAY_BACK = 200
_PIXELS_TO_PAY_BACK = 20_000_000  # On a CPU, where a pixel saves a microsecond or two.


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


def should_fuse(network: nn.Module, machine: "Machine", pixels: int, steps: int) -> bool:
    """Whether fusing pays back within `steps` of so many `pixels` each."""
    if machine.device == "cpu":
        # Each thread takes whole clips, so with many more threads than clips PyTorch's own kernels win.
        pays = steps * pixels >= _PIXELS_TO_PAY_BACK and machine.threads <= 2 * machine.step_batch // machine.devices
    else:
        pays = steps >= _STEPS_TO_PAY_BACK
    return pays and can_fuse(network, machine.device, machine.precision)


def fuse(network: nn.Module, device: str) -> nn.Module:
    """The network with fused layers. Its parameters and buffers, which are shared, must be on the device already.

    On its first input it is compared with the plain network. If they differ, it says so and runs the plain one.
    """
    from bustle.acceleration.check import CheckedNetwork

    if device == "cpu":
        keep_freed_memory()
    return CheckedNetwork(network)
