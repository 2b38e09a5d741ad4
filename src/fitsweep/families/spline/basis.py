"""Cubic B-splines on evenly spaced knots, with linear extrapolation.

With k knots there are k + 2 basis functions. A *position* is measured in knot intervals from the
first knot, so it runs from 0 to k - 1 over the training range.
"""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.core.compiled import compile_kernel


def evaluate_spline_basis(x: Array, low: Array | float, high: Array | float, knots: int) -> Array:
    """Evaluate all basis functions at `x`.

    Parameters
    ----------
    x
        (..., points).
    low, high
        (...), the first and the last knot.
    knots
        The number of knots.

    Returns
    -------
    Array
        (..., knots + 2, points).
    """
    positions = (knots - 1) * scale_to_unit_interval(x, low, high)
    out = np.zeros((*x.shape[:-1], knots + 2, x.shape[-1]))
    _fill_basis(positions.reshape(-1, x.shape[-1]), out.reshape(-1, *out.shape[-2:]))
    return out


def scale_to_unit_interval(x: Array, low: Array | float, high: Array | float) -> Array:
    """Map [low, high] to [0, 1], or everything to 0 if the two are equal.

    Parameters
    ----------
    x
        (..., points).
    low, high
        (...).
    """
    low, high = np.expand_dims(low, -1), np.expand_dims(high, -1)
    return np.ascontiguousarray((x - low) / np.where(high > low, high - low, np.inf))


def build_difference_matrix(knots: int) -> Array:
    """Build the second-difference matrix D of the penalty |D c|², which is 0 for a line.

    Parameters
    ----------
    knots
        The number of knots.
    """
    return np.diff(np.eye(knots + 2), 2, axis=0)


@compile_kernel
def evaluate_nonzero_splines(t: float) -> tuple[float, float, float, float]:
    """Evaluate the four basis functions that are nonzero on a knot interval.

    Parameters
    ----------
    t
        The position within the interval, from 0 to 1.
    """
    s = 1 - t
    return (
        s * s * s / 6,
        2 / 3 + t * t * (0.5 * t - 1),
        2 / 3 + s * s * (0.5 * s - 1),
        t * t * t / 6,
    )


@compile_kernel
def _fill_basis(positions: Array, out: Array) -> None:
    last_knot = out.shape[1] - 3
    for series in range(len(positions)):
        for point in range(positions.shape[1]):
            # NaN fails the comparison, so it never becomes an index. It propagates by `overshoot`.
            position = positions[series, point]
            clipped = min(position, last_knot) if position > 0 else 0.0
            interval = min(int(clipped), last_knot - 1)
            values = evaluate_nonzero_splines(clipped - interval)
            for k in range(4):
                out[series, interval + k, point] = values[k]
            # At a boundary knot, its two neighbouring basis functions have slopes -1/2 and 1/2.
            overshoot, left = position - clipped, 0 if clipped == 0 else last_knot
            out[series, left, point] -= overshoot / 2
            out[series, left + 2, point] += overshoot / 2
