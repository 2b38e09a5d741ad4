"""The fast spline solver for one feature, where each row has only four nonzero basis functions.

With the rows sorted by x, the R factor of [splines | y] is banded: row k has entries for splines k
to k + 3. It is stored as (splines, 5), with the column of y last.
"""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_kernel, compile_reduction_kernel
from fitsweep.families.spline.basis import evaluate_nonzero_splines
from fitsweep.families.spline.piecewise import compute_cubic_piece

_CHUNK_ROWS = 256


@compile_reduction_kernel
def compute_banded_r_factor(scaled_x: Array, y: Array, sqrt_weights: Array, knots: int) -> Array:
    """Compute the banded R factors by Householder reflections, one knot interval at a time.

    Parameters
    ----------
    scaled_x
        (seeds, rows), ascending from 0 to 1.
    y, sqrt_weights
        (seeds, rows).
    knots
        The number of knots.

    Returns
    -------
    Array
        (splines, 5, seeds).
    """
    out = np.zeros((knots + 2, 5, len(y)))
    columns = np.empty((5, _CHUNK_ROWS + 8))
    for seed in range(len(y)):
        start = 0
        while start < y.shape[1]:
            interval = min(int((knots - 1) * scaled_x[seed, start]), knots - 2)
            x_rest = scaled_x[seed][start:]
            y_rest = y[seed][start:]
            weights = sqrt_weights[seed][start:]
            row_count = _count_values_below(
                x_rest[:_CHUNK_ROWS], knots, interval + 1 if interval < knots - 2 else np.inf
            )
            for row in range(row_count):
                values = evaluate_nonzero_splines((knots - 1) * x_rest[row] - interval)
                for k in range(4):
                    columns[k, row] = weights[row] * values[k]
                columns[4, row] = weights[row] * y_rest[row]
            for k in range(4):
                squared_norm, pivot = 0.0, out[interval + k, 0, seed]
                for row in range(row_count):
                    squared_norm += columns[k, row] * columns[k, row]
                if squared_norm < 1e-290:
                    continue
                norm = np.copysign(np.sqrt(pivot * pivot + squared_norm), pivot)
                reflector_head = pivot + norm
                scale = 1 / (norm * reflector_head)
                out[interval + k, 0, seed] = -norm
                for j in range(k + 1, 5):
                    entry = j - k if j < 4 else 4
                    dot_product = reflector_head * out[interval + k, entry, seed]
                    for row in range(row_count):
                        dot_product += columns[k, row] * columns[j, row]
                    out[interval + k, entry, seed] -= dot_product * scale * reflector_head
                    for row in range(row_count):
                        columns[j, row] -= dot_product * scale * columns[k, row]
            start += row_count
    return out


@compile_kernel
def _count_values_below(scaled_x: Array, knots: int, position: float) -> int:
    """Count the values of the sorted `scaled_x` below `position`, by binary search."""
    low, high = 0, len(scaled_x)
    while low < high:
        middle = (low + high) // 2
        if (knots - 1) * scaled_x[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


@compile_kernel
def solve_banded(factor: Array, alphas: Array) -> tuple[Array, Array]:
    """Add each penalty to the banded factor, and back-substitute.

    Rows of the data and of the penalty are rotated in alternately, so no fill-in leaves the band.

    Parameters
    ----------
    factor
        (splines, 5, seeds).
    alphas
        The penalties.

    Returns
    -------
    tuple[Array, Array]
        The coefficients, (alphas, splines, seeds), and each seed's smallest pivot.
    """
    spline_count, _, n_seeds = factor.shape
    coefficients = np.zeros((len(alphas), spline_count + 3, n_seeds))
    min_pivots = np.full(n_seeds, np.inf)
    system, row = np.empty((spline_count + 3, 5, n_seeds)), np.empty((5, n_seeds))
    for alpha_index in range(len(alphas)):
        system.fill(0.0)
        for k in range(spline_count):
            for j in range(5):
                for seed in range(n_seeds):
                    row[j, seed] = factor[k, j, seed]
            _apply_givens_rotations(system, row, k)
            if k < spline_count - 2 and alphas[alpha_index] > 0:
                for j, difference in enumerate((1.0, -2.0, 1.0, 0.0, 0.0)):
                    row[j].fill(np.sqrt(alphas[alpha_index]) * difference)
                _apply_givens_rotations(system, row, k)
        c = coefficients[alpha_index]
        for k in range(spline_count - 1, -1, -1):
            for seed in range(n_seeds):
                remainder = system[k, 4, seed]
                for j in range(1, 4):
                    remainder -= system[k, j, seed] * c[k + j, seed]
                c[k, seed] = remainder / system[k, 0, seed]
                min_pivots[seed] = min(min_pivots[seed], system[k, 0, seed])
    return coefficients[:, :spline_count], min_pivots


@compile_kernel
def _apply_givens_rotations(system: Array, row: Array, first_column: int) -> None:
    """Add a row that starts at `first_column`. No row of `system` may extend past its end."""
    n_seeds = row.shape[1]
    cos, sin = np.empty(n_seeds), np.empty(n_seeds)
    for k in range(4):
        pivots, heads = system[first_column + k, 0], row[k]
        for seed in range(n_seeds):
            a, b = pivots[seed], heads[seed]
            norm = np.sqrt(a * a + b * b)
            inverse = 1 / norm
            cos[seed] = a * inverse if norm != 0 else 1.0
            sin[seed] = b * inverse if norm != 0 else 0.0
            pivots[seed] = norm
        for j in range(k + 1, 5):
            factor_row, new_row = system[first_column + k, j - k if j < 4 else 4], row[j]
            for seed in range(n_seeds):
                a, b = factor_row[seed], new_row[seed]
                factor_row[seed] = cos[seed] * a + sin[seed] * b
                new_row[seed] = cos[seed] * b - sin[seed] * a


@compile_reduction_kernel
def compute_sorted_mse(
    coefficients: Array, x: Array, y: Array, normalized_weights: Array, low: Array, gain: Array
) -> Array:
    """Compute the MSE of each fit on rows that are sorted by x.

    A fit is evaluated as one cubic on each knot interval, and as a line outside the knots.

    Parameters
    ----------
    coefficients
        (seeds, alphas, splines).
    x, y, normalized_weights
        (seeds, rows).
    low, gain
        (seeds,). (x - low) * gain runs from 0 to 1 over the knots.

    Returns
    -------
    Array
        (alphas, seeds).
    """
    n_seeds, n_alphas, spline_count = coefficients.shape
    knots, out = spline_count - 2, np.zeros((n_alphas, n_seeds))
    scaled_x = np.empty(x.shape[1])
    for seed in range(n_seeds):
        for row in range(len(scaled_x)):
            scaled_x[row] = (x[seed, row] - low[seed]) * gain[seed]
        start = 0
        for interval in range(-1, knots):
            x_rest = scaled_x[start:]
            y_rest = y[seed][start:]
            weights = normalized_weights[seed][start:]
            row_count = _count_values_below(
                x_rest, knots, interval + 1 if interval < knots - 1 else np.inf
            )
            k = max(interval, 0)
            for alpha_index in range(n_alphas if row_count else 0):
                p0, p1, p2, p3 = compute_cubic_piece(coefficients[seed, alpha_index], interval)
                total = 0.0
                for row in range(row_count):
                    t = (knots - 1) * x_rest[row] - k
                    residual = p0 + t * (p1 + t * (p2 + t * p3)) - y_rest[row]
                    total += weights[row] * residual * residual
                out[alpha_index, seed] += total
            start += row_count
    return out
