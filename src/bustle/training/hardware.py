"""Fitting the work to the machine: device, precision, memory format, and how many clips go in a step."""

import copy
import platform
from dataclasses import dataclass, replace
from importlib.metadata import version

import psutil
import torch
from torch import Tensor, nn

from bustle.acceleration.allocator import release_freed_memory
from bustle.acceleration.driver import cuda_fault, report_cuda_fault
from bustle.acceleration.fusion import can_fuse
from bustle.support.errors import BustleError
from bustle.support.parallel import all_cores, available_memory, cores
from bustle.training.settings import MachineSettings

# Gradients and the libraries' workspaces need room beside the activations.
_MEMORY_MARGIN = 2.0
# Compiling the fused kernels takes seconds, and each step then saves tens of milliseconds.
_STEPS_TO_PAY_BACK = 200
_PIXELS_TO_PAY_BACK = 20_000_000  # On a CPU, where a pixel saves a microsecond or two.


@dataclass(frozen=True)
class Machine:
    device: str
    precision: str
    threads: int
    workers: int
    step_batch: int  # Clips in one forward pass. A larger batch is accumulated.
    compile: bool = False  # The fused network where there is one, and else torch.compile.
    devices: int = 1  # A process each. The threads and the workers above are those of one process.

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "float32"
        # A CUDA graph would go on using the weights that the cache held when it was recorded.
        return torch.autocast(
            self.device, getattr(torch, self.precision) if mixed else None, mixed, cache_enabled=False
        )


def _make_cuda_exact() -> None:
    # By default, convolutions round float32 to TF32's ten bits, which can change a label.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.deterministic = True  # So that a resumed run equals an undisturbed one.


def choose_device(wished: str | None = None, count: int = 1) -> str:
    fault = cuda_fault()  # First, so that PyTorch's own warning is not shown as well.
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wished and not present[wished]:
        cause = f" {fault}" if fault and wished == "cuda" else ""
        raise BustleError(f"machine.device is {wished}, but PyTorch finds no such device here.{cause}")
    if fault and not wished:
        report_cuda_fault()
    if torch.get_num_threads() > all_cores():  # PyTorch counts the machine's cores, whatever a container's quota.
        torch.set_num_threads(all_cores())
    if present["cuda"]:
        _make_cuda_exact()
    device = wished or next(device for device, found in present.items() if found)
    if count > 1 and count > (found := {"cuda": torch.cuda.device_count(), "mps": 1, "cpu": count}[device]):
        raise BustleError(f"machine.devices is {count}, but PyTorch finds {found} of kind {device} here.")
    return device


def choose_threads(requested: MachineSettings) -> int:
    return requested.threads or max(min(cores(), psutil.cpu_count(logical=False) or cores()) // requested.devices, 1)


def _choose_precision(wished: str | None, device: str, network: nn.Module) -> str:
    layers = list(network.modules())
    # With AVX-512, oneDNN's bfloat16 weight gradient is garbage for some volumes of few frames.
    if device == "cpu" and wished not in (None, "float32") and any(isinstance(one, nn.Conv3d) for one in layers):
        raise BustleError(
            f"machine.precision is {wished}, in which PyTorch's 3D convolutions on a CPU can give wrong gradients. "
            "Use float32."
        )
    if wished is None and device == "cuda" and any(isinstance(one, nn.Conv3d | nn.Conv2d) for one in layers):
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return wished or "float32"


def place(network: nn.Module, device: str) -> nn.Module:
    """Move to the device, with 3D kernels channels-last where the device has that layout."""
    if device == "cuda":
        _make_cuda_exact()
    for parameter in network.to(device).parameters():
        if parameter.ndim == 5 and device != "mps":
            parameter.data = parameter.data.to(memory_format=torch.channels_last_3d)
    return network


def free_memory(device: str) -> int:
    if device != "cuda":
        release_freed_memory()
        return available_memory() * cores() // all_cores()  # Other cells may have the rest.
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0]


def _activation_bytes(network: nn.Module, inputs: Tensor, machine: Machine) -> float:
    """What a forward pass keeps for the backward pass, for each clip."""
    probe = place(copy.deepcopy(network), machine.device).train()
    weights = {parameter.untyped_storage().data_ptr() for parameter in probe.parameters()}
    kept = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor), machine.autocast():
        probe(inputs.to(machine.device))
    return sum(size for address, size in kept.items() if address not in weights) / len(inputs)


def should_fuse(network: nn.Module, machine: Machine, pixels: int, steps: int) -> bool:
    """Whether fusing pays back within `steps` of so many `pixels` each."""
    if machine.device == "cpu":
        # Each thread takes whole clips, so with many more threads than clips PyTorch's own kernels win.
        pays = steps * pixels >= _PIXELS_TO_PAY_BACK and machine.threads <= 2 * machine.step_batch // machine.devices
    else:
        pays = steps >= _STEPS_TO_PAY_BACK
    return pays and can_fuse(network, machine.device, machine.precision)


def suit(requested: MachineSettings, network: nn.Module, two_inputs: Tensor, batch: int, steps: int = 0) -> Machine:
    """Fill in what the user left open, for a run of so many `steps`."""
    device = choose_device(requested.device, requested.devices)
    # On a CPU, loading is a small share of a step and the cores are better spent on the network.
    spare = 0 if device == "cpu" else min(max(cores() // requested.devices - 1, 0), 12)
    workers = spare if requested.workers is None else requested.workers
    precision = _choose_precision(requested.precision, device, network)
    machine = Machine(device, precision, choose_threads(requested), workers, batch, devices=requested.devices)
    fits = requested.step_batch
    if fits is None:
        free = free_memory(device) // (requested.devices if device == "cpu" else 1)
        fits = int(free / (_MEMORY_MARGIN * _activation_bytes(network, two_inputs, machine) + 1))
    machine, pixels = replace(machine, step_batch=min(max(fits, 2), batch)), batch * two_inputs.shape[2:].numel()
    compiled = should_fuse(network, machine, pixels, steps) if requested.compile is None else requested.compile
    return replace(machine, compile=compiled)


def describe(device: str) -> dict[str, str]:
    """Hardware and versions, to store beside a result."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    cpu = f"{capabilities.get('cpu_name') or platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
    return {
        "hardware": torch.cuda.get_device_name() if device == "cuda" else cpu,
        "python": platform.python_version(),
        **{name: version(name) for name in ("torch", "pytorch-lightning", "numba")},
    }
