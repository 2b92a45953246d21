"""Why PyTorch cannot use an NVIDIA GPU that the machine has."""

import warnings
from functools import cache

import torch

from bustle.support.progress import say

_NO_GPU = ("Found no NVIDIA driver", "No CUDA GPUs are available", "No HIP GPUs are available")


@cache
def cuda_fault() -> str:
    """PyTorch's reason, such as a driver that is too old. Empty if CUDA works, or if there is no GPU to use."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        if torch.cuda.is_available():
            return ""
    reason = str(caught[0].message) if caught else ""
    if not reason and torch.backends.cuda.is_built():
        try:  # PyTorch warns only its first caller, which may be a library. This fails for the same reason each time.
            torch.cuda.init()
        except RuntimeError as error:
            reason = str(error)
    return "" if any(words in reason for words in _NO_GPU) else reason.partition(" (Triggered internally")[0]


@cache
def report_cuda_fault() -> None:
    """Say, once, that the CPU stands in for the GPU."""
    say(f"Running on the CPU, since PyTorch {torch.__version__} cannot use the GPU. {cuda_fault()}")
