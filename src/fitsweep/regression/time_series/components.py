"""The smoothed level and seasons of a series: combining two models, and reducing them to store."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import make_lsq_spline

from fitsweep.core.arrays import Array
from fitsweep.regression.time_series.local_level import LocalLevel
from fitsweep.regression.time_series.seasonality import Season

_MAX_LEVEL_KNOTS, _MAX_SEASON_KNOTS, _CYCLES_PER_SEASON_KNOT = 2000, 12, 4


@dataclass(frozen=True)
class Components:
    """The posterior of a series, with a knot at each of its times.

    level : its variances are those of the level plus the seasons. A random walk has mean 0.
    noise_variance : of a row of weight 1.
    """

    intercept: float
    level: LocalLevel
    seasons: tuple[Season, ...]
    noise_variance: float

    def predict(self, times: Array) -> Array:
        """Return the level plus the seasons, without the intercept."""
        return self.level.predict(times)[0] + sum(season.predict(times) for season in self.seasons)

    def subtract_line(self, slope: float) -> Self:
        """Subtract the line of this slope that is 0 at the last time."""
        level = self.level
        means = level.means - slope * (level.knots - level.knots[-1])
        return replace(self, level=replace(level, means=means, drift=level.drift - slope))

    def average_with(self, other: Self) -> Self:
        """Average with another posterior of the same times and periods.

        Only `other` may have a slope, and neither level may decay.
        """
        first, second = vars(self.level), vars(other.level)
        level = LocalLevel(**{name: (first[name] + second[name]) / 2 for name in first})
        level = replace(level, slope_decay_rate=other.level.slope_decay_rate)
        seasons = tuple(
            replace(season, coefficients=(season.coefficients + match.coefficients) / 2)
            for season, match in zip(self.seasons, other.seasons, strict=True)
        )
        intercept = (self.intercept + other.intercept) / 2
        noise_variance = (self.noise_variance + other.noise_variance) / 2
        return type(self)(intercept, level, seasons, noise_variance)

    def reduce_level(self, is_panel: bool) -> LocalLevel:
        """Return the level plus the intercept, at too few knots to give back the targets.

        The smoother is invertible, so its value at every time would. Unless each time averages
        several rows (`is_panel`), the level is a least-squares linear spline with a knot between
        the times of each pair. Its last value stays, because forecasts start from it.
        """
        times = self.level.knots
        midpoints = (times[:-1] + times[1:]) / 2
        inner = times[1:-1] if is_panel else midpoints[-2:0:-2][::-1]
        count = min(len(inner), _MAX_LEVEL_KNOTS) if self.level.diffusion else 0
        inner = inner[np.linspace(0, len(inner) - 1, count).round().astype(int)]
        level = self.level.resample_knots(np.r_[times[0], inner, times[-1]])
        points = np.union1d(times, midpoints)
        weights = np.sqrt(np.gradient(points))
        knots = np.pad(level.knots, 1, mode="edge")
        spline = make_lsq_spline(points, self.level.predict(points)[0], knots, 1, weights)
        return replace(level, means=np.r_[spline.c[:-1], level.means[-1]] + self.intercept)

    def reduce_seasons(self) -> tuple[Season, ...]:
        """Return each season with a knot every few cycles, or with one knot if it is constant."""
        seasons, times = [], self.level.knots
        for season in self.seasons:
            cycle_count = np.ptp(times) / season.period.length
            count = int(min(cycle_count / _CYCLES_PER_SEASON_KNOT + 1.5, _MAX_SEASON_KNOTS))
            count = count if np.ptp(season.coefficients, axis=1).any() else 1
            seasons.append(season.resample_knots(np.linspace(times[-1], times[0], count)[::-1]))
        return tuple(seasons)
