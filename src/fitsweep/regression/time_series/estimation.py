"""Selecting the components of a structural model, and their variances, by penalized likelihood."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.time_series.seasonality import Period
from fitsweep.regression.time_series.structural_model import Hyperparameters, StructuralModel


def _build_grid(low: int, high: int) -> list[float]:
    """List the half decades from 10^low to 10^high."""
    return [10 ** (exponent / 2) for exponent in range(2 * low, 2 * high + 1)]


_SEASON_GRID = [0.0, *_build_grid(-2, 6)]
# Only ratios of variances matter. `noise_variance` moves all of them at once.
_GRIDS = {
    "level_variance": [0.0, *_build_grid(-4, 2)],
    "noise_variance": _build_grid(-3, 1),
    "season_drift": [0.0, *_build_grid(-4, -1)],
    "slope_variance": _build_grid(-7, 2),
    "decay_rate": [0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.35, 0.6, 1.0, 1.5],
}
# A slope forgets its value this many times over the span of the series.
_SLOPE_DECAYS_PER_SPAN = 2.5


def estimate_hyperparameters(
    model: StructuralModel, periods: tuple[Period, ...], step: float
) -> Hyperparameters:
    """Select any subset of `periods`, together with the kind of level.

    step : the usual interval between times, to which the grids of the variances refer.
    """
    start = Hyperparameters(step, periods, (0.0,) * len(periods))
    return estimate_level(model, start, selects_seasons=True)


def estimate_level(
    model: StructuralModel, start: Hyperparameters, selects_seasons: bool = False
) -> Hyperparameters:
    """Select among no level, a random walk and a level that decays.

    A level can absorb a smooth season and the reverse, so the search starts from each kind.
    """
    criterion = cache(partial(compute_criterion, model))
    starts = [replace(start, level_variance=value, decay_rate=0.0) for value in (0.0, 1.0)]
    best = min(
        (_minimize_criterion(criterion, start, selects_seasons) for start in starts), key=criterion
    )
    decaying = replace(best, decay_rate=0.2, level_variance=best.level_variance or 1.0)
    return min(best, _minimize_criterion(criterion, decaying, selects_seasons), key=criterion)


def estimate_with_slope(model: StructuralModel, start: Hyperparameters) -> Hyperparameters:
    """Estimate a local linear trend with a damped slope, from the estimate for a random walk."""
    decay_rate = _SLOPE_DECAYS_PER_SPAN * start.step / np.ptp(model.times)
    start = replace(start, slope_variance=1e-3, slope_decay_rate=float(decay_rate))
    return _minimize_criterion(
        cache(partial(compute_criterion, model)), start, selects_seasons=False
    )


def compute_criterion(model: StructuralModel, parameters: Hyperparameters) -> float:
    """Compute the deviance, plus the deviance that each component must explain to be included."""
    season_cost = THRESHOLDS.season_deviance + 2 * np.log(len(parameters.periods) or 1)
    return float(
        model.compute_deviance(parameters)
        + THRESHOLDS.level_deviance * parameters.has_level
        + THRESHOLDS.decay_deviance * (parameters.decay_rate > 0)
        + season_cost * len(parameters.seasons)
    )


def sample_rows(times: Array, max_times: int, max_rows: int) -> Indices:
    """Select the rows of at most `max_times` times, and then at most `max_rows` of those.

    Half of the times are the latest. The rest are drawn at random, and show the long seasons.
    """
    rng, (distinct, indices) = np.random.default_rng(0), np.unique(times, return_inverse=True)
    priorities = rng.random(len(distinct))
    priorities[-max_times // 2 :] = -1
    rows = np.flatnonzero(np.isin(indices, np.argsort(priorities)[:max_times]))
    return np.sort(rng.permutation(rows)[:max_rows])


def _minimize_criterion(
    criterion: Callable[[Hyperparameters], float],
    parameters: Hyperparameters,
    selects_seasons: bool,
) -> Hyperparameters:
    """Run coordinate descent on the grids, until no move lowers the criterion."""
    while True:
        previous = parameters
        for name in (*range(len(parameters.periods) * selects_seasons), *_GRIDS):
            parameters = min([parameters, *_list_moves(parameters, name)], key=criterion)
        if parameters == previous:
            return parameters


def _list_moves(parameters: Hyperparameters, name: int | str) -> Iterator[Hyperparameters]:
    """Change a field, or the season variance of that index."""
    if isinstance(name, int):
        variances = parameters.season_variances
        for value in _list_neighbors(_SEASON_GRID, variances[name]):
            changed = (*variances[:name], value, *variances[name + 1 :])
            yield replace(parameters, season_variances=changed)
    elif name != "season_drift" or parameters.seasons:
        for value in _list_neighbors(_GRIDS[name], getattr(parameters, name)):
            yield replace(parameters, **{name: value})  # type: ignore[arg-type]


def _list_neighbors(grid: list[float], value: float) -> list[float]:
    """List the nearby values and the lowest; from 0, a coarse scan if the grid has 0."""
    if value not in grid:
        return []
    index = grid.index(value)
    return [grid[0], *grid[max(index - 1, 0) : index + 2]] if value else grid[1::3]
