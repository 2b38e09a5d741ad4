"""Inverse prediction: the feature value that gives an observed target, as in calibration.

The interval inverts the prediction band: it spans every x whose interval contains the observation.
So it has the band's coverage, and for a line it is Fieller's interval.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize.elementwise import find_root

from fitsweep.core.arrays import Array, Indices

Function = Callable[[Array], Array]
_GRID_SIZE = 1025
# Distances beyond the training range, in its widths. An interval that passes the last is unbounded.
_EXTRAPOLATION_OFFSETS = np.concatenate([[0], np.geomspace(1e-6, 100, 200)])
# A curve whose range is below this fraction of its magnitude is constant up to rounding error.
_CONSTANT_TOLERANCE = 1e-13


@np.errstate(over="ignore", invalid="ignore")
def invert_curve(
    curve: Function, band: tuple[Function, Function], low: float, high: float, y: Array
) -> dict[str, NDArray[Any]]:
    """Solve curve(x) = y, and return the columns of `Model.predict_inverse`.

    Parameters
    ----------
    band : the lower and the upper bound of the curve's interval, as functions of x.
    low, high : the training range of x. `solutions` counts the roots in it, and unless that count
        is 1, the prediction and its bounds are NaN.
    """
    grid = np.linspace(low, high, _GRID_SIZE)
    grid_below = low - (high - low) * _EXTRAPOLATION_OFFSETS
    grid_above = high + (high - low) * _EXTRAPOLATION_OFFSETS
    if low > 0:  # a range that spans decades needs log spacing at its low end, and towards 0
        grid = np.union1d(grid, np.geomspace(low, high, _GRID_SIZE))
        grid_below = np.union1d(grid_below, low * np.geomspace(1e-6, 1, 100))[::-1]
    values = curve(grid)
    # A y that equals the curve's extreme value but for rounding still has a solution.
    clipped = np.clip(y, values.min(), values.max())
    y = np.where(np.abs(y - clipped) <= 1e-12 * np.ptp(values), clipped, y)
    solution_counts = _count_solutions(values, y)
    unique_y = y[solution_counts == 1]
    columns = np.full((3, len(y)), np.nan)
    columns[:, solution_counts == 1] = (
        _find_first_root(curve, grid, unique_y),
        _find_interval_bound(band, grid, grid_below, unique_y),
        _find_interval_bound(band, grid[::-1], grid_above, unique_y),
    )
    return {
        **dict(zip(("prediction", "lower", "upper"), columns, strict=True)),
        "extrapolated": (solution_counts == 0) & ~np.isnan(y),
        "solutions": solution_counts,
    }


def _find_interval_bound(
    band: tuple[Function, Function], inward_grid: Array, outward_grid: Array, y: Array
) -> Array:
    """Find the interval's bound at the edge of the training range where both grids start."""
    edge = inward_grid[:1]
    contains_edge = (band[0](edge) <= y) & (y <= band[1](edge))
    bounds = np.empty(len(y))
    for rows, grid in ((contains_edge, outward_grid), (~contains_edge, inward_grid)):
        select_first = np.fmin if grid[-1] > grid[0] else np.fmax
        bounds[rows] = select_first(*(_find_first_root(side, grid, y[rows]) for side in band))
    infinity = np.sign(outward_grid[-1] - outward_grid[0]) * np.inf
    return np.where(contains_edge & np.isnan(bounds), infinity, bounds)


def _count_solutions(values: Array, y: Array) -> Indices | Array:
    """Count the monotonic segments of `values` that span each y; inf where a constant equals y."""
    tolerance = _CONSTANT_TOLERANCE * np.abs(values).min()
    if np.ptp(values) <= tolerance:
        return np.where(np.abs(y - values[0]) <= tolerance, np.inf, 0)
    values = values[np.concatenate([[True], np.diff(values) != 0])]
    turning_points = np.flatnonzero(np.diff(np.sign(np.diff(values)))) + 1
    extrema = values[[0, *turning_points, -1]]
    minima, maxima = np.sort(np.sort([extrema[:-1], extrema[1:]], axis=0), axis=1)
    return np.searchsorted(minima, y, "right") - np.searchsorted(maxima, y, "left")


def _find_first_root(function: Function, grid: Array, y: Array) -> Array:
    """Find the first x along `grid` at which function(x) equals each y; NaN if there is none."""
    values = function(grid)
    crossings = np.maximum(
        np.searchsorted(np.fmax.accumulate(values), y),
        np.searchsorted(np.fmax.accumulate(-values), -y),
    )
    roots, has_root = np.full(len(y), np.nan), crossings < len(grid)
    if has_root.any():
        indices, y = np.maximum(crossings[has_root], 1), y[has_root]
        brackets = tuple(np.sort([grid[indices - 1], grid[indices]], axis=0))
        refined = find_root(lambda x, target: function(x) - target, brackets, args=(y,)).x
        # Rounding can put a root that lies on a grid point just outside its bracket.
        is_end_nearer = np.abs(values[indices] - y) < np.abs(values[indices - 1] - y)
        roots[has_root] = np.where(np.isnan(refined), grid[indices - 1 + is_end_nearer], refined)
    return roots
