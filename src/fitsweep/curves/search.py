"""The multistart search for each group's global minimum.

Starts are screened with the linear parameters projected out, and the best are iterated. A named
curve screens its grid. An expression, a constrained curve, or a group that its grid did not solve
screens random starts, and then redraws the parameters of one or two additive terms at a time.
"""

from itertools import combinations

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.curves.data import GroupedData
from fitsweep.curves.expression import list_names, split_terms
from fitsweep.curves.grids import FeatureRange
from fitsweep.curves.levenberg_marquardt import FIXED, LINEAR
from fitsweep.curves.problem import MAX_ITERATIONS, CurveProblem, Minima
from fitsweep.curves.projection import screen_starts
from fitsweep.curves.random_starts import constrain_starts, draw_starts

_MAX_SEARCH_POINTS = 512
_MAX_GRID_RESOLUTION = 1024
_QUICK_SEARCH_POINTS = 96
_QUICK_GRID_RESOLUTION = 24
_QUICK_ITERATIONS = 25
# By the number of nonlinear parameters: how many starts are drawn, and how many are iterated.
_DRAW_COUNTS = ((1, 1), (128, 6), (512, 16), (2048, 96))
_REDRAW_COUNTS = (192, 24)
_MAX_REDRAW_ROUNDS = 8
_TRIAL_ITERATIONS = 20
_FINALIST_COUNT = 6
_MAX_BATCH_VALUES = 1 << 20
# With up to this many groups, a named curve iterates more starts, and searches on if it diverges.
_MAX_THOROUGH_GROUPS, _EXTRA_REFINED_COUNT = 500, 2
_FINAL_TOLERANCE = 1e-9
_GRID_TOLERANCE = 1e-6
# Minima whose RSS differ by less than this share are equally low.
_RSS_TOLERANCE = 1e-8


def find_minima(problem: CurveProblem, data: GroupedData, is_quick: bool = False) -> Minima:
    """Find the least-squares estimates of each group.

    Parameters
    ----------
    problem : CurveProblem
        Its starting values add to the search, and decide between equally low minima.
    data : GroupedData
    is_quick : bool
        For a named curve: screen only a coarse grid, and stop iterating early.
    """
    sample = data.subsample_points(_QUICK_SEARCH_POINTS if is_quick else _MAX_SEARCH_POINTS)
    max_iterations = _QUICK_ITERATIONS if is_quick else MAX_ITERATIONS
    has_start = bool(np.isfinite(problem.values[problem.is_searched]).any())
    pending = np.arange(data.group_count)
    if problem.model.named:
        starts = _build_grid_starts(problem, data, is_quick)
        is_thorough = not is_quick and data.group_count <= _MAX_THOROUGH_GROUPS
        count = problem.model.named.refined_count + _EXTRA_REFINED_COUNT * is_thorough
        best = _refine_starts(problem, sample, starts, count, data.design_offsets, max_iterations)
        if is_quick or not (problem.is_constrained or has_start):
            pending = pending[
                (~best.converged & is_thorough) | (np.isinf(best.rss) & (not is_quick))
            ]
    else:
        estimates = np.tile(np.nan_to_num(problem.values), (data.group_count, 1))
        best = Minima(estimates, np.full(len(pending), np.inf), np.zeros(len(pending), bool))

    draw_count = _get_draw_counts(problem)[0]
    batch_size = max(1, _MAX_BATCH_VALUES // (draw_count * len(problem.values)))
    for first in range(0, len(pending), batch_size):
        groups = pending[first : first + batch_size]
        batch = sample.select_groups(groups)
        best.assign_results(
            groups, _search_randomly(problem, batch, best.select_results(groups), has_start)
        )

    if sample is not data:
        best = problem.minimize_starts(
            data, best.estimates, None, None, max_iterations, _GRID_TOLERANCE
        )
    if len(pending):
        starts = best.estimates[pending]
        best.assign_results(
            pending, problem.minimize_starts(data, starts, pending, tolerance=_FINAL_TOLERANCE)
        )
    canonicalize_estimates(problem, best.estimates)
    return best


def canonicalize_estimates(problem: CurveProblem, estimates: Array) -> None:
    """Rewrite a named curve's `estimates` in its conventional form, where `problem` allows it."""
    model = problem.model
    if model.named and model.named.canonicalize:
        values = dict(zip(model.parameters, estimates.T, strict=True))
        canonical = np.column_stack(
            list((values | dict(model.named.canonicalize(values))).values())
        )
        is_allowed = (problem.bounds[0] <= canonical) & (canonical <= problem.bounds[1])
        is_allowed &= ~problem.is_fixed | (canonical == estimates)
        np.copyto(estimates, canonical, where=is_allowed.all(axis=1, keepdims=True))


def _get_draw_counts(problem: CurveProblem) -> tuple[int, int]:
    return _DRAW_COUNTS[min(int(problem.is_searched.sum()), len(_DRAW_COUNTS) - 1)]


@np.errstate(all="ignore")
def _build_grid_starts(problem: CurveProblem, data: GroupedData, is_quick: bool) -> Array:
    """Build the product of the named curve's grids, as (design_count, count, parameter_count)."""
    model = problem.model
    assert model.named
    resolution = _QUICK_GRID_RESOLUTION if is_quick else _MAX_GRID_RESOLUTION
    feature = FeatureRange.from_data(data, resolution)
    grids = {name: grid(feature) for name, grid in model.named.start_grids.items()}
    indices = np.indices([grid.shape[1] for grid in grids.values()]).reshape(len(grids), -1)
    starts = np.zeros((len(feature.low), indices.shape[1], len(model.parameters)))
    for (name, grid), index in zip(grids.items(), indices, strict=True):
        starts[:, :, model.parameters.index(name)] = grid[:, index]
    if problem.is_constrained:  # a constraint can break a symmetry that the grids rely on
        starts = np.hstack([starts, np.where(problem.is_positive, starts, -starts)])
    return constrain_starts(problem, starts)


def _refine_starts(
    problem: CurveProblem,
    data: GroupedData,
    starts: Array,
    count: int,
    design_offsets: Indices | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Minima:
    """Screen `starts`, iterate each group's best `count`, and return its lowest minimum."""
    if design_offsets is None:
        design_offsets = np.arange(data.group_count + 1)
    designs = np.repeat(np.arange(len(starts)), np.diff(design_offsets))
    is_linear = problem.model.is_linear & ~problem.is_fixed
    rss = screen_starts(
        problem.model.program, data.rows, design_offsets, starts, np.flatnonzero(is_linear)
    )
    count = min(count, starts.shape[1])
    groups = np.repeat(np.arange(data.group_count), count)
    starts = starts[designs[groups], _find_lowest(rss, count).ravel()]
    if (is_linear & problem.is_bounded).any():
        unbounded = problem.minimize_starts(
            data, starts, groups, np.where(is_linear, LINEAR, FIXED), 0
        )
        starts = np.clip(unbounded.estimates, *problem.bounds)
    if count > _FINALIST_COUNT:
        trials = problem.minimize_starts(data, starts, groups, max_iterations=_TRIAL_ITERATIONS)
        starts = _select_lowest(problem, trials, count, _FINALIST_COUNT).estimates
        count = _FINALIST_COUNT
        groups = np.repeat(np.arange(data.group_count), count)
    minima = problem.minimize_starts(data, starts, groups, None, max_iterations, _GRID_TOLERANCE)
    return _select_lowest(problem, minima, count, 1)


def _find_lowest(rss: Array, count: int) -> Indices:
    if count == 1:
        # The first of equally low minima has the best start, and so is the least likely alias.
        return (rss <= rss.min(axis=1, keepdims=True) * (1 + _RSS_TOLERANCE)).argmax(1)[:, None]
    return np.argsort(rss, axis=1)[:, :count]


def _select_lowest(problem: CurveProblem, minima: Minima, group_size: int, count: int) -> Minima:
    """Select the lowest `count` of each run of `group_size` minima."""
    model = problem.model
    if model.named and model.named.ordered:
        greater, lesser = map(model.parameters.index, model.named.ordered)
        if problem.is_bounded[[greater, lesser]].any():  # exchanging them would evade the bound
            minima.rss[minima.estimates[:, greater] < minima.estimates[:, lesser]] = np.inf
    if group_size == count:
        return minima
    lowest = _find_lowest(minima.rss.reshape(-1, group_size), count)
    return minima.select_results((lowest + group_size * np.arange(len(lowest))[:, None]).ravel())


def _search_randomly(
    problem: CurveProblem, data: GroupedData, best: Minima, has_start: bool
) -> Minima:
    """Improve on `best`, which has one minimum for each group of `data`."""
    rounding = 1e-26 * data.reduce_groups(np.add, np.square(data.y * data.root_weights))

    def is_lower(first: Minima, second: Minima) -> Mask:
        return first.rss * (1 + _RSS_TOLERANCE) + rounding < second.rss

    def accept_minima(other: Minima, mask: Mask) -> bool:
        best.assign_results(mask, other.select_results(mask))
        return bool(mask.any())

    draw_count, refined_count = _get_draw_counts(problem)
    starts = draw_starts(problem, data, draw_count, 0)
    found = _refine_starts(problem, data, starts, refined_count)
    accept_minima(found, is_lower(found, best))

    terms = _list_term_parameters(problem)
    blocks = terms + [term + terms[index - 1] for index, term in enumerate(terms) if len(terms) > 2]
    for round_index in range(_MAX_REDRAW_ROUNDS if len(terms) > 1 else 0):
        is_improved = False
        for block_index, block in enumerate(blocks):
            seed = 1 + round_index * len(blocks) + block_index
            redrawn = np.repeat(best.estimates[:, None], _REDRAW_COUNTS[0], axis=1)
            redrawn[..., block] = draw_starts(problem, data, _REDRAW_COUNTS[0], seed)[..., block]
            found = _refine_starts(problem, data, redrawn, _REDRAW_COUNTS[1])
            is_improved |= accept_minima(found, is_lower(found, best))
        if not is_improved:
            break

    def accept_equivalent(starts: Array, is_preferred: Mask) -> None:
        is_preferred &= ((problem.bounds[0] <= starts) & (starts <= problem.bounds[1])).all(axis=1)
        found = problem.minimize_starts(data, starts, max_iterations=0)
        accept_minima(found, is_preferred & ~is_lower(best, found))

    # Of equivalent minima, prefer positive parameters, and exchangeable terms in rising order.
    if not problem.model.named:
        for index in np.flatnonzero(problem.is_searched):
            flipped = best.estimates.copy()
            flipped[:, index] *= -1
            accept_equivalent(flipped, flipped[:, index] > 0)
        for first, second in combinations(terms, 2):
            if len(first) == len(second):
                swapped = best.estimates.copy()
                swapped[:, first + second] = swapped[:, second + first]
                accept_equivalent(swapped, swapped[:, first[0]] < swapped[:, second[0]])
    if has_start:
        starts = np.where(np.isfinite(problem.values), problem.values, starts)
        found = _refine_starts(problem, data, starts, refined_count)
        accept_minima(found, ~is_lower(best, found))
    return best


def _list_term_parameters(problem: CurveProblem) -> list[list[int]]:
    """List the distinct sets of searched parameters of the curve's additive terms."""
    model = problem.model
    masks = [model.mask_names(list_names(term)) for term in split_terms(model.tree)]
    terms = dict.fromkeys(tuple(np.flatnonzero(mask & problem.is_searched)) for mask in masks)
    return [list(map(int, term)) for term in terms if term]
