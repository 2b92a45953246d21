"""How the kernels are compiled and called. As in Triton, a tensor arrives as its address, here counted in floats."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import torch
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from torch import Tensor

from bustle.support.compiled import versioned

serial: Callable[[Any], Any] = register_jitable(error_model="numpy")
instruction: Any = intrinsic  # Its functions lose their first argument, which mypy cannot know.

# Starting Numba's threads resets the count of the OpenMP pool that it shares with PyTorch.
_threads = torch.get_num_threads()
_MOST_THREADS = numba.get_num_threads()
torch.set_num_threads(_threads)
_last = threading.local()


def _plain(argument: Any) -> Any:
    if not isinstance(argument, Tensor):
        return 0 if argument is None else argument
    if argument.dtype != torch.float32:
        raise TypeError(f"The CPU kernels take float32, not {argument.dtype}.")
    return argument.data_ptr() // 4


def unthreaded(kernel: Any) -> Callable[..., None]:
    compiled = numba.njit(cache=True, error_model="numpy")(versioned(kernel))
    return lambda *arguments: compiled(*map(_plain, arguments))


def threaded(kernel: Any) -> Callable[..., None]:
    """For `kernel(parts, arguments)`, whose `prange` gets as many threads as PyTorch has."""
    compiled = numba.njit(cache=True, parallel=True, error_model="numpy")(versioned(kernel))

    def launch(parts: int, *arguments: Any) -> None:
        if (threads := min(torch.get_num_threads(), _MOST_THREADS)) != getattr(_last, "threads", 0):
            numba.set_num_threads(threads)
            _last.threads = threads
        compiled(parts, tuple(map(_plain, arguments)))

    return launch


@serial
def share(total: int, part: int, parts: int) -> tuple[int, int]:
    return total * part // parts, total * (part + 1) // parts


@instruction
def boxed(_: Any, value: Any) -> Any:
    """`boxed(value)[0]` is the value. A `prange` cannot take nested tuples, but it can take a pointer to them."""
    return numba.types.CPointer(value)(value), lambda _, builder, __, given: cgutils.alloca_once_value(
        builder, given[0]
    )
