"""Design matrices, and the QR factorization that reduces a sample to its R factor.

Q is orthogonal, so |X c - y| = |R [c, -1]| for the R of [X | y], and no later step depends on the
number of rows. Terms are ordered by degree, so the leading blocks of R are those of lower degrees.
"""

import numpy as np

from fitsweep.core.arrays import Array, Indices, Sample
from fitsweep.core.compiled import compile_kernel
from fitsweep.families.householder import CHUNK_ROWS, update_r_factor
from fitsweep.families.polynomial.bases import BACK, GAIN, NODE
from fitsweep.families.polynomial.terms import Terms
from fitsweep.families.vectors import Integer

# A term is dependent if a relative perturbation of this size in the data could make it so.
RANK_TOLERANCE = 1e-14
# A term that keeps this fraction of its norm after orthogonalization is always independent.
_INDEPENDENCE_THRESHOLD = 1e-6


def build_design_matrix(
    x: Array, basis: Array, terms: Terms, term_count: int | None = None
) -> Array:
    """Evaluate the terms at `x`.

    Parameters
    ----------
    x
        (seeds, features, rows).
    basis
        (3, degree, features, seeds).
    terms
        The terms of the polynomial.
    term_count
        The number of leading terms to evaluate; by default all.

    Returns
    -------
    Array
        (seeds, terms, rows).
    """
    x = np.require(x, np.float64, ["C", "W"])
    recurrence = terms.recurrence[:term_count]
    out = np.empty((len(x), len(recurrence), x.shape[2]))
    _evaluate_seeds(x, basis, recurrence, out)
    return out


def compute_r_factor(
    sample: Sample, basis: Array, terms: Terms, has_constant: bool = True
) -> Array:
    """Compute the R factor of [terms | y], with each row scaled by the square root of its weight.

    Parameters
    ----------
    sample
        The rows to factorize.
    basis
        (3, degree, features, seeds).
    terms
        The terms of the polynomial.
    has_constant
        If false, the first column is zero.

    Returns
    -------
    Array
        (terms + 1, terms + 1, seeds). The row of a linearly dependent term is exactly zero.
        It is a view of an array with seeds first, so the kernels of `triangular` need a copy.
    """
    factor = np.empty((sample.n_seeds, len(terms) + 1, len(terms) + 1))
    sqrt_weights = (
        np.empty((0, 0)) if sample.weights is None else np.sqrt(sample.weights, order="C")
    )
    _factorize_seeds(
        sample.x,
        sample.y,
        sqrt_weights,
        sample.row_counts,
        basis,
        terms.recurrence,
        has_constant,
        factor,
    )
    return factor.transpose(1, 2, 0)


@compile_kernel
def evaluate_terms(
    x: Array,
    start: Integer,
    chunk_rows: int,
    basis: Array,
    seed: int,
    recurrence: Indices,
    out: Array,
) -> None:
    """Evaluate the terms on consecutive rows of one seed.

    Parameters
    ----------
    x, basis
        As in `build_design_matrix`.
    start, chunk_rows
        The first row, and the number of rows.
    seed
        The index of the seed.
    recurrence
        As in `Terms`.
    out
        Output, (at least terms, at least chunk_rows).
    """
    for row in range(chunk_rows):
        out[0, row] = 1.0
    for term in range(1, len(recurrence)):
        feature, k = recurrence[term, 0], recurrence[term, 1]
        node, gain = basis[NODE, k, feature, seed], basis[GAIN, k, feature, seed]
        back = basis[BACK, k, feature, seed]
        values = x[seed, feature][start:]
        column, parent, grandparent = out[term], out[recurrence[term, 2]], out[recurrence[term, 3]]
        for row in range(chunk_rows):
            column[row] = (values[row] - node) * gain * parent[row] - back * grandparent[row]


@compile_kernel
def _evaluate_seeds(x: Array, basis: Array, recurrence: Indices, out: Array) -> None:
    for seed in range(len(x)):
        evaluate_terms(x, np.int64(0), x.shape[2], basis, seed, recurrence, out[seed])


@compile_kernel
def _is_dependent_within_rounding(r: Array, k: int, rounding_errors: Array) -> bool:
    """Regress term `k` on the earlier terms, and test if rounding explains the residual."""
    combination = np.zeros(k)
    bound = rounding_errors[k]
    for i in range(k - 1, -1, -1):
        if r[i, i] != 0:
            remainder = r[i, k]
            for j in range(i + 1, k):
                remainder -= r[i, j] * combination[j]
            combination[i] = remainder / r[i, i]
            bound += abs(combination[i]) * rounding_errors[i]
    return abs(r[k, k]) <= bound


@compile_kernel
def _factorize_seeds(
    x: Array,
    y: Array,
    sqrt_weights: Array,
    row_counts: Indices,
    basis: Array,
    recurrence: Indices,
    has_constant: bool,
    out: Array,
) -> None:
    n_terms = len(recurrence)
    # Rows a power of two apart would compete for the same cache lines.
    columns = np.empty((n_terms + 1, CHUNK_ROWS + 8))
    amplification, rounding_errors = np.ones(n_terms), np.empty(n_terms)
    for seed in range(len(y)):
        r, n_rows = out[seed], row_counts[seed]
        r.fill(0.0)
        for start in range(0, n_rows, CHUNK_ROWS):
            chunk_rows = min(CHUNK_ROWS, n_rows - start)
            evaluate_terms(x, start, chunk_rows, basis, seed, recurrence, columns)
            targets = y[seed][start:]
            for row in range(chunk_rows):
                columns[0, row] = has_constant
                columns[n_terms, row] = targets[row]
            if len(sqrt_weights):
                chunk_weights = sqrt_weights[seed][start:]
                for j in range(n_terms + 1):
                    for row in range(chunk_rows):
                        columns[j, row] *= chunk_weights[row]
            update_r_factor(r, columns, chunk_rows)

        squared_norms = np.zeros(n_terms + 1)
        for i in range(n_terms):
            for j in range(n_terms + 1):
                squared_norms[j] += r[i, j] * r[i, j]
        rank = 0
        for k in range(n_terms + 1):
            is_dependent = rank == n_rows
            if k < n_terms and not is_dependent:
                if k > 0:
                    # A large offset amplifies a feature's rounding error relative to its range.
                    first_step = basis[:, 0, recurrence[k, 0], seed]
                    amplification[k] = amplification[recurrence[k, 2]] + abs(
                        first_step[NODE] * first_step[GAIN]
                    )
                norm = np.sqrt(squared_norms[k])
                rounding_errors[k] = RANK_TOLERANCE * amplification[k] * norm
                is_small = abs(r[k, k]) <= _INDEPENDENCE_THRESHOLD * norm
                is_dependent = is_small and _is_dependent_within_rounding(r, k, rounding_errors)
            if is_dependent:
                # The rest of the row still constrains the later terms, so it is added back.
                for j in range(n_terms + 1):
                    columns[j, 0] = r[k, j] if j > k else 0.0
                    r[k, j] = 0.0
                if rank < n_rows:
                    update_r_factor(r, columns, np.int64(1))
            else:
                rank += 1
