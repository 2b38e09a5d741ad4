"""The limit alpha -> 0 of an underdetermined problem: the minimum-norm solution."""

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.compiled import compile_reduction_kernel


@compile_reduction_kernel
def solve_minimum_norm(
    factor: Array, first_penalised: int, term_count: int, seeds: Indices
) -> Array:
    """Solve for the least-squares coefficients whose penalised entries have minimum norm.

    The nonzero rows of the factor are equations A w = z. With A = L Q, the solution is Q' L⁻¹ z.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    first_penalised
        The index of the first penalised term: 1 with a free intercept, otherwise 0.
    term_count
        The number of leading terms in the model.
    seeds
        The indices of the seeds to solve.

    Returns
    -------
    Array
        (term_count, len(seeds)).
    """
    target_column = len(factor) - 1
    penalised_count = term_count - first_penalised
    out = np.zeros((term_count, len(seeds)))
    rows, w = np.empty((penalised_count, penalised_count)), np.empty(penalised_count)
    swaps, scales = np.empty(penalised_count, np.int64), np.empty(penalised_count)
    for column in range(len(seeds)):
        seed = seeds[column]
        w.fill(0.0)
        rank = 0
        for i in range(first_penalised, term_count):
            largest = 0.0
            for j in range(penalised_count):
                rows[rank, j] = factor[i, first_penalised + j, seed]
                largest = max(largest, abs(rows[rank, j]))
            if largest > 0:
                for j in range(penalised_count):
                    rows[rank, j] /= largest
                w[rank] = factor[i, target_column, seed] / largest
                rank += 1

        for k in range(rank):
            # Column pivoting keeps small coefficients accurate when the scales differ widely.
            reflector = rows[k][k:]
            pivot, squared_norm = 0, 0.0
            for j in range(penalised_count - k):
                squared_norm += reflector[j] * reflector[j]
                if abs(reflector[j]) > abs(reflector[pivot]):
                    pivot = j
            swaps[k] = k + pivot
            for i in range(k, rank):
                rows[i, k], rows[i, k + pivot] = rows[i, k + pivot], rows[i, k]
            norm = np.copysign(np.sqrt(squared_norm), reflector[0])
            reflector[0] += norm
            scales[k] = 1 / (norm * reflector[0]) if norm != 0 else 0.0
            w[k] = -w[k] / norm if norm != 0 else 0.0
            for i in range(k + 1, rank):
                _apply_householder(reflector, scales[k], rows[i][k:])
                w[i] -= rows[i, k] * w[k]

        for k in range(rank - 1, -1, -1):
            _apply_householder(rows[k][k:], scales[k], w[k:])
            w[k], w[swaps[k]] = w[swaps[k]], w[k]
        intercept_residual = factor[0, target_column, seed]
        for j in range(penalised_count):
            out[first_penalised + j, column] = w[j]
            intercept_residual -= factor[0, first_penalised + j, seed] * w[j]
        if first_penalised:
            out[0, column] = intercept_residual / factor[0, 0, seed]
    return out


@compile_reduction_kernel
def _apply_householder(reflector: Array, scale: float, vector: Array) -> None:
    dot_product = 0.0
    for j in range(len(vector)):
        dot_product += reflector[j] * vector[j]
    for j in range(len(vector)):
        vector[j] -= scale * dot_product * reflector[j]
