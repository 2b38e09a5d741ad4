"""The general spline solver, for any number of features and for underdetermined problems.

A feature's coefficients are a linear part plus P u, where P is the pseudo-inverse of the
second-difference matrix. The penalty is then |u|². After the linear parts are projected out this is
ordinary ridge regression, and one bidiagonalization solves every alpha. Only where the numerical
rank matters is a singular value decomposition needed.
"""

from functools import cache

import numpy as np
from scipy.linalg import qr

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.compiled import compile_kernel
from fitsweep.families.bidiagonal import EPSILON, MAX_RELATIVE_ERROR, solve_ridge_path
from fitsweep.families.householder import CHUNK_ROWS, update_r_factor
from fitsweep.families.spline.basis import build_difference_matrix
from fitsweep.families.spline.piecewise import add_splines


def solve_additive(
    scaled_x: Array, y: Array, sqrt_weights: Array, knots: int, alphas: Array
) -> tuple[Array, bool]:
    """Fit one seed's additive splines for every alpha.

    Parameters
    ----------
    scaled_x
        (features, rows), each feature scaled to [0, 1].
    y, sqrt_weights
        (rows,).
    knots
        The number of knots.
    alphas
        The penalties.

    Returns
    -------
    tuple[Array, bool]
        The coefficients, (features, alphas, knots + 2), and whether alpha 0 is underdetermined.
    """
    linear_count, inverse_differences = len(scaled_x) + 1, _invert_difference_matrix(knots)
    is_nonlinear = np.logical_or.reduce((scaled_x > 0) & (scaled_x < 1), axis=1)
    columns = _build_columns(scaled_x, y, sqrt_weights, is_nonlinear, inverse_differences)
    factor = _compute_r_factor(columns)
    linear_rows, remaining_rows = factor[:linear_count], factor[linear_count:, linear_count:]

    # Projecting with U keeps its accuracy when the linear terms are nearly collinear.
    linear_u, linear_singular, linear_vt = np.linalg.svd(linear_rows[:, :linear_count])
    rank = np.count_nonzero(linear_singular > 1e-12 * linear_singular[0])
    rotated = linear_u.T @ linear_rows[:, linear_count:]
    linear_coefficients = linear_vt[:rank].T / linear_singular[:rank] @ rotated[:rank]
    error_growth = 1 + np.abs(linear_coefficients[:, :-1]).max(initial=0)
    perturbation = EPSILON * np.linalg.norm(factor[:, :-1]) * error_growth
    ridge_coefficients, is_underdetermined = _solve_ridge(
        np.vstack([rotated[rank:], remaining_rows]),
        alphas,
        perturbation,
        len(columns) * perturbation,
    )
    slopes = linear_coefficients[:, -1] - ridge_coefficients @ linear_coefficients[:, :-1].T

    # B-splines reproduce x when each coefficient is the position of its knot.
    coefficients = slopes.T[1:, :, None] * (np.arange(-1, knots + 1) / (knots - 1))
    coefficients[0] += slopes[:, :1]
    by_feature = ridge_coefficients.reshape(len(alphas), -1, knots).swapaxes(0, 1)
    coefficients[is_nonlinear] += by_feature @ inverse_differences
    return coefficients, is_underdetermined


@compile_kernel
def _build_columns(
    scaled_x: Array, y: Array, sqrt_weights: Array, is_nonlinear: Mask, inverse_differences: Array
) -> Array:
    """Build the transpose of [1 | x | penalised terms | y], with weighted rows."""
    knots, start = len(inverse_differences), len(scaled_x) + 1
    columns = np.zeros((start + is_nonlinear.sum() * knots + 1, len(y)))
    for row in range(len(y)):
        columns[0, row], columns[-1, row] = 1.0, y[row]
    for feature, values in enumerate(scaled_x):
        for row in range(len(y)):
            columns[feature + 1, row] = values[row]
        if is_nonlinear[feature]:
            add_splines(inverse_differences, values, 0.0, 1.0, columns[start : start + knots])
            start += knots
    for j in range(len(columns)):
        for row in range(len(y)):
            columns[j, row] *= sqrt_weights[row]
    return columns


def _compute_r_factor(columns: Array) -> Array:
    """Compute the R factor of a transposed matrix. It has no more rows than the matrix."""
    column_count, row_count = columns.shape
    if row_count < column_count:
        return qr(columns.T, overwrite_a=True, mode="raw", check_finite=False)[1]
    factor = np.zeros((column_count, column_count))
    for start in range(0, row_count, CHUNK_ROWS):
        chunk = np.ascontiguousarray(columns[:, start : start + CHUNK_ROWS])
        update_r_factor(factor, chunk, chunk.shape[1])
    return factor


def _solve_ridge(
    system: Array, alphas: Array, perturbation: float, rank_tolerance: float
) -> tuple[Array, bool]:
    """Solve [X | y] for every alpha, treating singular values up to `rank_tolerance` as 0.

    `perturbation` is the norm of the rounding error in X. Returns the coefficients, (alphas,
    terms), and whether alpha 0, if it is among them, is underdetermined.
    """
    x, y = system[:, :-1], system[:, -1]
    coefficients, rss, min_singular_value = solve_ridge_path(x.T, y, alphas)
    if min_singular_value > rank_tolerance:
        return coefficients, len(x) < x.shape[1]
    # The solution is X' r / alpha, so spurious singular values add at most |error| |r| / alpha.
    max_errors = MAX_RELATIVE_ERROR * np.linalg.norm(coefficients, axis=1)
    if (perturbation * np.sqrt(rss) < alphas * max_errors).all():
        return coefficients, False
    u, singular, vt = np.linalg.svd(x, full_matrices=False)
    rank = np.count_nonzero(singular > rank_tolerance)
    filter_factors = singular[:rank] / (np.square(singular[:rank]) + alphas[:, None])
    return (filter_factors * (y @ u[:, :rank])) @ vt[:rank], bool(rank < x.shape[1])


@cache
def _invert_difference_matrix(knots: int) -> Array:
    """Return P', (knots, knots + 2)."""
    return np.linalg.pinv(build_difference_matrix(knots)).T.astype(float, order="C")
