"""Splines as one cubic on each knot interval, so that evaluation costs the same for any knots."""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_kernel


@compile_kernel
def compute_cubic_piece(c: Array, interval: int) -> tuple[float, float, float, float]:
    """Compute the coefficients of 1, t, t² and t³, where t = position - max(interval, 0).

    Parameters
    ----------
    c
        (knots + 2,), the B-spline coefficients.
    interval
        From -1 to knots - 1. The first and the last are the lines outside the knots.
    """
    k = max(interval, 0)
    value, slope = (c[k] + 4 * c[k + 1] + c[k + 2]) / 6, (c[k + 2] - c[k]) / 2
    if not 0 <= interval < len(c) - 3:
        return value, slope, 0.0, 0.0
    quadratic = (c[k] + c[k + 2]) / 2 - c[k + 1]
    return value, slope, quadratic, (c[k + 3] - c[k]) / 6 + (c[k + 1] - c[k + 2]) / 2


@compile_kernel
def add_splines(coefficients: Array, x: Array, low: float, gain: float, out: Array) -> None:
    """Add the values of several splines of one feature to `out`.

    Parameters
    ----------
    coefficients
        (splines, knots + 2).
    x
        (points,).
    low, gain
        (x - low) * gain runs from 0 to 1 over the knots.
    out
        (splines, points), updated in place.
    """
    last_knot = coefficients.shape[1] - 3
    # Unsigned indices need no test for negative values.
    piece_indices, offsets = np.empty(len(x), np.uint32), np.empty(len(x))
    for point in range(len(x)):
        position = last_knot * ((x[point] - low) * gain)
        # NaN fails the comparison, so it never becomes an index. It propagates by `offsets`.
        interval = np.floor(min(position, last_knot)) if position >= 0 else -1.0
        piece_indices[point] = np.int32(interval) + 1
        offsets[point] = position - max(interval, 0.0)
    pieces = np.empty((last_knot + 2, 4))
    for spline in range(len(coefficients)):
        for piece in range(len(pieces)):
            for power, value in enumerate(compute_cubic_piece(coefficients[spline], piece - 1)):
                pieces[piece, power] = value
        for point in range(len(x)):
            p, t = pieces[piece_indices[point]], offsets[point]
            out[spline, point] += p[0] + t * (p[1] + t * (p[2] + t * p[3]))


@compile_kernel
def evaluate_additive_splines(coefficients: Array, x: Array, low: Array, gain: Array) -> Array:
    """Evaluate sums of one spline for each feature, as (seeds, models, points).

    Parameters
    ----------
    coefficients
        (seeds, features, models, knots + 2).
    x
        (seeds, features, points).
    low, gain
        (seeds, features), as in `add_splines`.
    """
    out = np.zeros((len(x), coefficients.shape[2], x.shape[2]))
    for seed in range(len(x)):
        for feature in range(x.shape[1]):
            c, values = coefficients[seed, feature], x[seed, feature]
            add_splines(c, values, low[seed, feature], gain[seed, feature], out[seed])
    return out
