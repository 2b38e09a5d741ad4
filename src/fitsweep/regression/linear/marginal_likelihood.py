"""Hyperparameters by maximum marginal likelihood, which varies less than cross-validation.

With C the covariance of the targets over the noise variance, and that variance profiled out, the
loss is n/2 log(y'C⁻¹y) + 1/2 log det C. Weights have a mean of 1 throughout.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from fitsweep.core.arrays import Array, Indices
from fitsweep.regression.linear.newton import Expansion, Loss
from fitsweep.regression.linear.terms import (
    RadialKernel,
    compute_distances,
    differentiate_kernel,
    evaluate_radial_kernel,
)

# To bound the cost, a kernel is tuned on a few blocks of neighboring rows, treated as independent.
_MAX_BLOCK_ROWS, _MAX_BLOCKS = 125, 5


def is_dual_cheaper(row_count: int, term_count: int) -> bool:
    """Whether a ridge problem is solved faster in the space of its rows than of its terms."""
    return term_count > 2 * row_count


def build_ridge_loss(terms: Array, y: Array, weights: Array) -> Loss:
    """The hyperparameters are the prior variances of `terms`, (rows, terms), beside a constant.

    For the centered design X, C = I + X V X', and dC a is X times the changes of the coefficients.
    """
    roots = np.sqrt(weights)
    design = (terms - weights @ terms / len(y)) * roots[:, None]
    y = standardize_target(y, weights) * roots
    if is_dual_cheaper(*design.shape):
        return partial(_expand_dual_loss, design, y)
    return partial(_expand_primal_loss, design.T @ design, y @ design, y)


def _expand_primal_loss(
    gram: Array, moments: Array, y: Array, variances: Array, directions: Array
) -> Expansion:
    """By Woodbury's identity with A = G + V⁻¹: X'C⁻¹ = V⁻¹A⁻¹X', and det C = det A det V."""
    root = invert_cholesky(gram + np.diag(1 / variances))
    projection = root @ moments
    coefficients = projection @ root
    changes = coefficients[:, None] * directions
    scaled = changes / variances[:, None]
    products = np.empty((directions.shape[1] + 1,) * 2)
    products[0, 0] = y @ y - projection @ projection
    products[0, 1:] = products[1:, 0] = coefficients @ scaled
    products[1:, 1:] = (root @ (gram @ changes)).T @ (root @ scaled)
    log_det = _compute_log_determinant(root) + np.log(variances).sum()
    traces = 1 - np.einsum("ij,ij->j", root, root) / variances
    return _profile_noise(len(y) - 1, log_det, traces @ directions, products)


def _expand_dual_loss(design: Array, y: Array, variances: Array, directions: Array) -> Expansion:
    scaled = design * np.sqrt(variances)
    root = invert_cholesky(scaled @ scaled.T + np.eye(len(y)))
    scaled, whitened_y = root @ scaled, root @ y
    changes = scaled @ ((whitened_y @ scaled)[:, None] * directions)
    whitened = np.column_stack([whitened_y, changes])
    log_det, traces = _compute_log_determinant(root), np.einsum("ij,ij->j", scaled, scaled)
    return _profile_noise(len(y) - 1, log_det, traces @ directions, whitened.T @ whitened)


def _profile_noise(dof: int, log_det: float, traces: Array, products: Array) -> Expansion:
    """Expand the loss at the most likely noise variance.

    traces : tr(C⁻¹ dC) along each direction.
    products : U'C⁻¹U, where the columns of U are y, and dC a along each direction.
    """
    rss, cross = max(products[0, 0], 1e-12 * (dof + 1)), products[0, 1:]
    return Expansion(
        (dof * np.log(rss) + log_det) / 2,
        (traces - dof / rss * cross) / 2,
        dof / rss * (products[1:, 1:] - np.outer(cross, cross) / rss) / 2,
    )


def build_kernel_loss(
    points: Array, linear_terms: Array, y: Array, weights: Array, kernel: RadialKernel
) -> Loss:
    """C = variance (K + 1) + trend Z Z' + W⁻¹, for the kernel K of `points` and Z `linear_terms`.

    The hyperparameters are variance, trend, and the length scale of each column of `points`.
    """
    y = standardize_target(y, weights)
    sample = np.random.default_rng(0).permutation(len(y))[: _MAX_BLOCK_ROWS * _MAX_BLOCKS]
    blocks = [
        (points[rows], linear_terms[rows] @ linear_terms[rows].T, y[rows], weights[rows])
        for rows in _partition_rows(points, sample, -(-len(sample) // _MAX_BLOCK_ROWS))
    ]

    def expand_loss(hyperparameters: Array, directions: Array) -> Expansion:
        parts = [_differentiate_block(hyperparameters, directions, kernel, *b) for b in blocks]
        log_det, traces, products = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return _profile_noise(len(sample), log_det, traces, products)

    return expand_loss


def _partition_rows(points: Array, rows: Indices, block_count: int) -> Iterator[Indices]:
    """Divide `rows` into blocks of equal size, by cutting across the widest column in turn.

    Close pairs say most about a length scale, and random blocks would separate most of them.
    """
    if block_count == 1:
        yield rows
        return
    if points.size:
        rows = rows[np.argsort(points[rows, points[rows].std(axis=0).argmax()], kind="stable")]
    left_count = block_count // 2
    left, right = np.split(rows, [len(rows) * left_count // block_count])
    yield from _partition_rows(points, left, left_count)
    yield from _partition_rows(points, right, block_count - left_count)


def _differentiate_block(
    hyperparameters: Array,
    directions: Array,
    kernel: RadialKernel,
    points: Array,
    linear_kernel: Array,
    y: Array,
    weights: Array,
) -> tuple[float, Array, Array]:
    """Return a block's log det C, and its traces and products as for `_profile_noise`.

    For a length scale, dC is `derivatives` times (p_i - p_j)², and expanding the square leaves
    matrix products.
    """
    (variance, trend), points = hyperparameters[:2], points / hyperparameters[2:]
    distances = compute_distances(points, points)
    values = evaluate_radial_kernel(distances, kernel)
    derivatives = differentiate_kernel(values, distances, kernel)
    covariance = variance * (values + 1) + trend * linear_kernel
    covariance.flat[:: len(y) + 1] += 1 / weights
    root = invert_cholesky(covariance)
    inverse, squares = root.T @ root, np.square(points)
    dual = (inverse @ y)[:, None]

    lengths = squares * (derivatives @ dual) + derivatives @ (squares * dual)
    lengths -= 2 * points * (derivatives @ (points * dual))
    changes = np.hstack([values @ dual + dual.sum(), linear_kernel @ dual, lengths])
    directions = directions * np.array([variance, trend, *[variance] * points.shape[1]])[:, None]
    whitened = root @ np.column_stack([y, changes @ directions])

    traces = [np.vdot(inverse, values) + inverse.sum(), np.vdot(inverse, linear_kernel)]
    inverse *= derivatives
    lengths = 2 * (inverse.sum(axis=1) @ squares - (inverse @ points * points).sum(axis=0))
    log_det = _compute_log_determinant(root)
    return log_det, np.concatenate([traces, lengths]) @ directions, whitened.T @ whitened


def standardize_target(y: Array, weights: Array) -> Array:
    return (y - weights @ y / len(y)) / (y.std() or 1)


def invert_cholesky(matrix: Array) -> Array:
    """Compute the lower triangular R with R'R the inverse of `matrix`, which is overwritten.

    `matrix` is positive semi-definite. A jitter on its diagonal allows exactly collinear columns.
    """
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-11
    factor = dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    return dtrtri(factor, lower=True, overwrite_c=True)[0]


def _compute_log_determinant(root: Array) -> float:
    """Compute that of the matrix whose `invert_cholesky` is `root`."""
    return -2 * np.log(np.diag(root)).sum()
