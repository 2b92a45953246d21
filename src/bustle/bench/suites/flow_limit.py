"""How far TV-L1 is from the processor's limit.

The floor is the time if the primal and dual steps' arithmetic ran at the core's peak rate, which is measured, and
if loads, stores, warps and medians were free.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bustle.bench.common import Row, one_core, seconds
from bustle.bench.race import timed
from bustle.flow import TVL1Settings
from bustle.flow._lanes import LANES, multiply_add, spread, total
from bustle.flow._tvl1 import solve_pair
from bustle.support.compiled import CPU_FEATURES, kernel

# To update a pixel: the primal step, and a dual step for u and for v. A fused multiply-add counts as one.
_OPERATIONS = 22 + 2 * 15
_ROUNDS, _CHAINS = 5_000_000, 7
_SETS = 2 if "avx512f" in CPU_FEATURES else 1  # Of chains. With AVX-512, one set would only wait for its own results.


@kernel
def _advanced(chains: Any, k: Any) -> Any:
    a, b, c, d, e, f, g = chains
    a, b, c, d = multiply_add(a, k, k), multiply_add(b, k, k), multiply_add(c, k, k), multiply_add(d, k, k)
    return a, b, c, d, e + k, f + k, g + k


@kernel
def _arithmetic(rounds: int, start: float) -> float:
    """Independent chains of multiply-adds and additions, in registers, which keep every arithmetic unit busy."""
    k = spread(start)
    first = k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7
    second = k - 1, k - 2, k - 3, k - 4, k - 5, k - 6, k - 7
    for _ in range(rounds):
        first, second = _advanced(first, k), _advanced(second, k) if _SETS == 2 else second
    for chain in first + second:
        k = k + chain
    return total(k)


def limit_row(pairs: Sequence[np.ndarray]) -> Row:
    """Each pair is uint8 grey (2, H, W)."""
    out = np.empty((*pairs[0].shape[1:], 2), np.float32)
    with one_core():
        peak = _ROUNDS * _SETS * _CHAINS * LANES / seconds(lambda: _arithmetic(_ROUNDS, 0.5), 7)
        updates, taken = timed(lambda: sum(solve_pair(pair, TVL1Settings(), out) for pair in pairs))
    floor = updates * _OPERATIONS / peak
    return Row(
        f"One core's limit: {updates / len(pairs) / 1e6:.1f} million pixel updates a pair, of {_OPERATIONS} operations",
        f"{1000 * taken / len(pairs):.1f} ms a pair",
        f"{1000 * floor / len(pairs):.1f} ms at the peak of {peak / 1e9:.0f} billion operations/s",
        f"{taken / floor:.1f} times the floor",
    )
