"""Grids of starting values for the named curves. Each scales with the feature's units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.curves.data import GroupedData


@dataclass(frozen=True)
class FeatureRange:
    """The spread of one feature in each design. Arrays have the shape (design_count, 1).

    Parameters
    ----------
    low, high : Array
    second : Array
        The second smallest value.
    resolution : int
        How many distinct values a grid needs to resolve.
    """

    low: Array
    high: Array
    second: Array
    resolution: int

    @classmethod
    def from_data(cls, data: GroupedData, max_resolution: int) -> "FeatureRange":
        """Measure the first feature of `data`, with `resolution` at most `max_resolution`."""
        groups = data.design_offsets[:-1, None]
        first, last = data.offsets[groups], data.offsets[groups + 1] - 1
        x, resolution = data.x[0], min(int(data.point_counts.max()), max_resolution)
        return cls(x[first], x[last], x[np.minimum(first + 1, last)], resolution)

    @property
    def width(self) -> Array:
        return self.high - self.low

    @property
    def min_positive(self) -> Array:
        return np.where(self.low > 0, self.low, self.second)


# Returns (design_count or 1, value_count).
Grid = Callable[[FeatureRange], Array]


def _space_geometrically(first: Array, last: Array, count: int) -> Array:
    return first * (last / first) ** (np.arange(count) / (count - 1))


def build_constant_grid(*values: float) -> Grid:
    """Build the grid of a dimensionless parameter from `values`."""
    return lambda _: np.array([values])


def mirror_grid(grid: Grid) -> Grid:
    """Extend `grid` with the negative of each value."""
    return lambda feature: np.hstack([grid(feature), -grid(feature)])


def build_dose_grid(feature: FeatureRange) -> Array:
    """Half-maximal doses across the positive range of `feature`."""
    return _space_geometrically(feature.min_positive, feature.high, 8)


def build_hill_grid(feature: FeatureRange) -> Array:
    """Hill slopes whose transition covers about a half or a fifth of the log range of `feature`."""
    return np.array([7.0, 20.0]) / np.log(feature.high / feature.min_positive)


def build_rate_grid(feature: FeatureRange) -> Array:
    """Rates from nearly linear across `feature` to complete within its first step."""
    first_step = np.minimum(feature.second - feature.low, feature.width / feature.resolution)
    return _space_geometrically(0.5 / feature.width, 2 / first_step, 9)


def build_slow_rate_grid(feature: FeatureRange) -> Array:
    """Rates of the slower of two exponentials of `feature`."""
    return np.array([-1.0, 0.1, 0.7, 1.5, 3.0, 6.0, 15.0]) / feature.width


def build_growth_rate_grid(feature: FeatureRange) -> Array:
    """Rates of rising and falling sigmoids of `feature`."""
    return np.array([-25.0, -9.0, -3.0, 3.0, 9.0, 25.0]) / feature.width


def build_position_grid(feature: FeatureRange) -> Array:
    """Midpoints across the range of `feature`."""
    return feature.low + feature.width * np.linspace(0, 1, 8)


def build_peak_grid(feature: FeatureRange) -> Array:
    """Peak centres, about one for every second value of `feature`."""
    return feature.low + feature.width * np.linspace(0, 1, min(feature.resolution // 2 + 5, 200))


def build_width_grid(feature: FeatureRange) -> Array:
    """Peak widths, from the spacing of `build_peak_grid` to a third of the range of `feature`."""
    narrowest = feature.width / min(feature.resolution + 10, 400)
    return _space_geometrically(narrowest, feature.width / 3, 3 + feature.resolution // 400)


def build_period_grid(feature: FeatureRange) -> Array:
    """Periods down to the Nyquist limit of `feature`, with frequencies oversampled threefold."""
    return feature.width / np.arange(1 / 3, max(feature.resolution - 1, 2) / 2 - 0.1, 1 / 3)
