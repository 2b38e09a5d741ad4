"""All alphas of a degree from one bidiagonalization, where an error bound shows it to be accurate.

It needs the penalised basis, and it mixes the columns. So unlike the error of Givens rotations,
its error grows with the largest column and with the cancellation in the change of basis.
"""

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.compiled import compile_kernel
from fitsweep.families.bidiagonal import EPSILON, MAX_RELATIVE_ERROR, solve_ridge_path
from fitsweep.families.vectors import compute_dot_product

# Up to this, the results agree with those of rotations to about 14 digits, if well conditioned.
_MAX_GROWTH = 100.0


def estimate_break_even_alphas(term_counts: Indices) -> float:
    """Estimate how many alphas Givens rotations solve in the time of the bidiagonalizations.

    Parameters
    ----------
    term_counts
        The number of terms of each degree. Rotations solve all degrees at once.
    """
    costs = 2 * term_counts**3 + 60 * term_counts**2 + 40_000
    return float(costs.sum() / term_counts[-1] ** 3)


@compile_kernel
def solve_bidiagonal_path(
    factors: Array,
    divisors: tuple[Indices, Indices],
    change: Array,
    alphas: Array,
    min_alpha_count: float,
    first_penalised: int,
    term_counts: Indices,
    coefficients: Array,
    rss: Array,
) -> Mask:
    """Solve the ridge problem for each term count and each alpha.

    Parameters
    ----------
    factors
        (seeds, terms + 1, terms + 1), the R factors of [X | y] in the Newton basis.
    divisors, change
        As in `triangular.transform_r_factor`, from the Newton basis to the penalised basis.
    alphas
        The penalties. 0 gives the minimum-norm solution.
    min_alpha_count
        If fewer alphas are accurate, it stops early and reports that none is.
    first_penalised, term_counts, coefficients, rss
        As in `triangular.solve_path`. The coefficients are those of the penalised basis.

    Returns
    -------
    Mask
        For each alpha, whether the error bounds of all its models are within `MAX_RELATIVE_ERROR`.
        The outputs of the other alphas are invalid.
    """
    is_accurate = np.ones(len(alphas), np.bool_)
    for seed, factor in enumerate(factors):
        columns, row_indices, squared_scales = _transform_factor(factor, divisors, change[:, seed])
        if _estimate_growth(columns, squared_scales, first_penalised) > _MAX_GROWTH:
            return np.zeros_like(is_accurate)
        y, start = columns[-1], 0
        for model, term_count in enumerate(term_counts):
            row_count = 0
            for index in row_indices:
                row_count += index < term_count
            # Omitting the row and the column of a free intercept centers the other columns.
            rows = slice(first_penalised, row_count)
            solutions, excess_rss, min_singular_value = solve_ridge_path(
                columns[first_penalised:term_count, rows], y[rows], alphas
            )
            minimum_rss = compute_dot_product(y[row_count:], y[row_count:])
            perturbation = EPSILON * np.sqrt(squared_scales[first_penalised:term_count].sum())
            for index, alpha in enumerate(alphas):
                w, intercept_residual = solutions[index], y[0]
                for j in range(len(w)):
                    coefficients[index, start + first_penalised + j, seed] = w[j]
                    intercept_residual -= columns[first_penalised + j, 0] * w[j]
                if first_penalised:
                    coefficients[index, start, seed] = intercept_residual / columns[0, 0]
                rss[model, index, seed] = minimum_rss + excess_rss[index]

                # The first-order bound of Wedin (1973), for X stacked on the penalty.
                norm = np.sqrt(compute_dot_product(w, w))
                inverse_norm = 1 / np.sqrt(min_singular_value**2 + alpha)
                sensitivity = inverse_norm * (norm + inverse_norm * np.sqrt(excess_rss[index]))
                error = perturbation * sensitivity
                is_accurate[index] &= error <= MAX_RELATIVE_ERROR * norm < np.inf
            start += term_count
        if is_accurate.sum() < min_alpha_count:
            return np.zeros_like(is_accurate)
    return is_accurate


@compile_kernel
def _estimate_growth(columns: Array, squared_scales: Array, first_penalised: int) -> float:
    """Estimate the relative error of the smallest nonzero column, in units of `EPSILON`.

    Rotations in the Newton basis keep it near 1, whatever the offsets and units of the features.
    """
    total, min_squared_norm = 0.0, np.inf
    for j in range(first_penalised, len(columns) - 1):
        total += squared_scales[j]
        centered = columns[j][first_penalised:]
        min_squared_norm = min(min_squared_norm, compute_dot_product(centered, centered) or np.inf)
    return np.sqrt(total / len(columns) / min_squared_norm)


@compile_kernel
def _transform_factor(
    factor: Array, divisors: tuple[Indices, Indices], change: Array
) -> tuple[Array, Indices, Array]:
    """Transform one seed's factor, transposed and without the zero rows of dependent terms.

    Also return the indices of the remaining rows, and for each column the summed squares of the
    products that form it. Its rounding error is relative to those, however much they cancel.
    """
    size = len(factor)
    row_indices, rank = np.empty(size, np.int64), 0
    for i in range(size):
        row_indices[rank] = i
        rank += factor[i, i] != 0 or i == size - 1
    newton, penalised = np.zeros((size, rank)), np.zeros((size, rank))
    for row in range(rank):
        for j in range(row_indices[row], size):
            newton[j, row] = factor[row_indices[row], j]
        penalised[size - 1, row] = newton[size - 1, row]
    squared_norms, squared_scales = np.empty(size), np.zeros(size)
    for k in range(size):
        squared_norms[k] = compute_dot_product(newton[k], newton[k])
    for entry in range(len(change)):
        k, j, value = divisors[0][entry], divisors[1][entry], change[entry]
        squared_scales[j] += value * value * squared_norms[k]
        for row in range(min(k + 1, rank)):
            penalised[j, row] += value * newton[k, row]
    return penalised, row_indices[:rank], squared_scales
