"""Vector operations for compiled kernels, on vectors too short to repay a call to BLAS."""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_reduction_kernel

# Constants are passed as np.int64: numba would compile a kernel once more for a literal.
Integer = int | np.int64


@compile_reduction_kernel
def compute_dot_product(first: Array, second: Array) -> float:
    """Compute the dot product.

    Parameters
    ----------
    first, second
        The vectors. `second` may be longer.
    """
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compile_reduction_kernel
def add_linear_combination(
    vectors: Array, weights: Array, start: Integer, stop: Integer, out: Array
) -> None:
    """Add weights[start:stop] @ vectors[start:stop] to `out`.

    Parameters
    ----------
    vectors
        (vectors, at least len(out)).
    weights
        (vectors,).
    start, stop
        The range of the vectors.
    out
        The sum, which is updated in place.
    """
    first_block = start + (stop - start) % 4
    for j in range(start, first_block):
        weight = weights[j]
        for i in range(len(out)):
            out[i] += weight * vectors[j, i]
    # Four vectors share each load and store of `out`.
    for j in range(first_block, stop, 4):
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(len(out)):
            out[i] += (
                a * vectors[j, i]
                + b * vectors[j + 1, i]
                + c * vectors[j + 2, i]
                + d * vectors[j + 3, i]
            )
