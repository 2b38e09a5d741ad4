"""Linear algebra on small upper triangular matrices, with seeds as the last axis.

A factor is (terms + 1, terms + 1, seeds): the R of [X | y]. The coefficients of models with
different term counts are concatenated, as (sum of term counts, seeds).
"""

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.compiled import compile_kernel


@compile_kernel
def transform_r_factor(factor: Array, divisors: tuple[Indices, Indices], change: Array) -> Array:
    """Compute the factor for coefficients w from the factor for c = C w.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    divisors, change
        The indices, sorted by row, and the values, (divisors, seeds), of the entries of C.
    """
    size, _, n_seeds = factor.shape
    (rows, columns), out = divisors, np.zeros(factor.shape)
    for i in range(size):
        nonzero_count = 0
        for seed in range(n_seeds):
            nonzero_count += factor[i, i, seed] != 0
            out[i, size - 1, seed] = factor[i, size - 1, seed]
        # The rows of dependent terms are zero, and are skipped.
        for entry in range(len(rows) - 1 if nonzero_count else -1, -1, -1):
            k, j = rows[entry], columns[entry]
            if k < i:
                break
            for seed in range(n_seeds):
                out[i, j, seed] += factor[i, k, seed] * change[entry, seed]
    return out


@compile_kernel
def add_penalty(factor: Array, penalty: Array, sqrt_alpha: float, first_penalised: int) -> Array:
    """Compute the factor of [X | y] stacked on [sqrt_alpha * penalty | 0], by Givens rotations.

    Rotations, unlike reflections, stay accurate when the rows differ greatly in magnitude.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    penalty
        (terms, terms, seeds), upper triangular.
    sqrt_alpha
        The square root of the ridge penalty.
    first_penalised
        The first row of `penalty` to use.
    """
    n_terms, _, n_seeds = penalty.shape
    out = factor.copy()
    row = np.zeros((n_terms + 1, n_seeds))
    cos, sin = np.empty(n_seeds), np.empty(n_seeds)
    for i in range(n_terms - 1, first_penalised - 1, -1):
        for j in range(i, n_terms):
            for seed in range(n_seeds):
                row[j, seed] = sqrt_alpha * penalty[i, j, seed]
        for seed in range(n_seeds):
            row[n_terms, seed] = 0.0
        for k in range(i, n_terms + 1):
            for seed in range(n_seeds):
                a, b = out[k, k, seed], row[k, seed]
                norm = np.sqrt(a * a + b * b)
                inverse = 1 / norm
                cos[seed] = a * inverse if norm != 0 else 1.0
                sin[seed] = b * inverse if norm != 0 else 0.0
                out[k, k, seed] = norm
            if n_seeds == 1:
                # With one seed, vectorise over the terms instead.
                upper, lower = out[k].ravel()[k + 1 :], row.ravel()[k + 1 :]
                c, s = cos[0], sin[0]
                for j in range(len(upper)):
                    a, b = upper[j], lower[j]
                    upper[j] = c * a + s * b
                    lower[j] = c * b - s * a
                continue
            for j in range(k + 1, n_terms + 1):
                for seed in range(n_seeds):
                    a, b = out[k, j, seed], row[j, seed]
                    out[k, j, seed] = cos[seed] * a + sin[seed] * b
                    row[j, seed] = cos[seed] * b - sin[seed] * a
    return out


@compile_kernel
def solve_path(
    factor: Array,
    penalty: Array,
    sqrt_alphas: Array,
    alpha_indices: Indices,
    first_penalised: int,
    term_counts: Indices,
    coefficients: Array,
    rss: Array,
) -> None:
    """Solve the ridge problem for each term count and each selected alpha.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    penalty, first_penalised
        As in `add_penalty`.
    sqrt_alphas
        The square roots of all alphas.
    alpha_indices
        The alphas to solve.
    term_counts
        The number of leading terms in each model.
    coefficients
        Output, (alphas, sum of term counts, seeds).
    rss
        Output, (term counts, alphas, seeds).
    """
    for alpha_index in alpha_indices:
        system = (
            add_penalty(factor, penalty, sqrt_alphas[alpha_index], first_penalised)
            if sqrt_alphas[alpha_index]
            else factor
        )
        _solve_leading_blocks(system, term_counts, coefficients[alpha_index])
    compute_rss(factor, term_counts, coefficients, alpha_indices, rss)


@compile_kernel
def _solve_leading_blocks(factor: Array, term_counts: Indices, out: Array) -> None:
    """Solve each leading block of `factor` into `out`. A term whose row is zero gets 0."""
    n_seeds = factor.shape[2]
    target_column = len(factor) - 1
    remainder = np.empty(n_seeds)
    start = 0
    for term_count in term_counts:
        for i in range(term_count - 1, -1, -1):
            for seed in range(n_seeds):
                remainder[seed] = factor[i, target_column, seed]
            for j in range(i + 1, term_count):
                for seed in range(n_seeds):
                    remainder[seed] -= factor[i, j, seed] * out[start + j, seed]
            for seed in range(n_seeds):
                pivot = factor[i, i, seed]
                out[start + i, seed] = remainder[seed] / pivot if pivot != 0 else 0.0
        start += term_count


@compile_kernel
def compute_rss(
    factor: Array, term_counts: Indices, coefficients: Array, alpha_indices: Indices, out: Array
) -> None:
    """Compute the residual sum of squares |X c - y|² of each model.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    term_counts, coefficients, alpha_indices
        As in `solve_path`.
    out
        Output, (term counts, alphas, seeds).
    """
    n_seeds = factor.shape[2]
    target_column = len(factor) - 1
    residual = np.empty(n_seeds)
    for alpha_index in alpha_indices:
        start = 0
        for model in range(len(term_counts)):
            term_count, total = term_counts[model], out[model, alpha_index]
            for seed in range(n_seeds):
                total[seed] = 0.0
            for i in range(target_column + 1):
                for seed in range(n_seeds):
                    residual[seed] = factor[i, target_column, seed]
                for j in range(i, term_count):
                    for seed in range(n_seeds):
                        residual[seed] -= (
                            factor[i, j, seed] * coefficients[alpha_index, start + j, seed]
                        )
                for seed in range(n_seeds):
                    total[seed] += residual[seed] * residual[seed]
            start += term_count


def compute_minimum_rss(factor: Array, term_counts: Indices) -> Array:
    """Compute the least-squares residual sum of squares, as (term counts, seeds).

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    term_counts
        The number of leading terms in each model.
    """
    return np.cumsum(np.square(factor[::-1, -1]), axis=0)[::-1][term_counts]


def get_pivots(factor: Array) -> Array:
    """Return the diagonal, (terms, seeds), which is zero for linearly dependent terms.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    """
    return np.einsum("iis->is", factor)[:-1]


@compile_kernel
def invert_r_factor(factor: Array) -> Array:
    """Invert the block of the terms, with zero rows for linearly dependent terms.

    Parameters
    ----------
    factor
        (terms + 1, terms + 1, seeds), the R factor of [X | y].
    """
    n_terms, n_seeds = len(factor) - 1, factor.shape[2]
    out = np.zeros((n_terms, n_terms, n_seeds))
    for i in range(n_terms - 1, -1, -1):
        for seed in range(n_seeds):
            if factor[i, i, seed] != 0:
                scale = 1 / factor[i, i, seed]
                out[i, i, seed] = scale
                for k in range(i + 1, n_terms):
                    weight = scale * factor[i, k, seed]
                    if n_seeds == 1:
                        target_row, solved_row = out[i].ravel()[k:], out[k].ravel()[k:]
                        for j in range(len(target_row)):
                            target_row[j] -= weight * solved_row[j]
                        continue
                    for j in range(k, n_terms):
                        out[i, j, seed] -= weight * out[k, j, seed]
    return out
