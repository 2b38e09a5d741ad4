"""The stored model of a time series: a trend, a level and seasons."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.regression.predictor import NestedPredictor, Predictor
from fitsweep.regression.time_series.local_level import LocalLevel
from fitsweep.regression.time_series.seasonality import Season


@dataclass(frozen=True)
class TimeSeriesPredictor(Predictor):
    """trend + level + seasons, or trend * exp(level + seasons) if `is_multiplicative`.

    time_column : the index of the time among the columns of x.
    has_level : whether `level` follows the rows. Otherwise it only adds variance.
    is_multiplicative : the trend has a log target, and all variances are those of log y.
    """

    kind: ClassVar[str] = "time_series"
    trend: NestedPredictor
    time_column: int
    level: LocalLevel
    has_level: bool
    seasons: tuple[Season, ...] = ()
    is_multiplicative: bool = False

    @property
    def smearing_factor(self) -> float | None:
        return self.trend.smearing_factor if self.is_multiplicative else None

    def list_components(self) -> list[str]:
        """Name what a prediction has besides the trend, such as "a yearly season"."""
        form = "multiplicative " * self.is_multiplicative
        seasons = [f"a {form}{season.period.name} season" for season in self.seasons]
        return seasons + ["a local level"] * self.has_level

    def predict(self, x: Array) -> Array:
        return self.add_seasons(
            x, self.trend.predict(x), self.level.predict(x[:, self.time_column])[0]
        )

    @np.errstate(over="ignore", invalid="ignore")
    def add_seasons(self, x: Array, trend: Array, level: Array | float = 0.0) -> Array:
        """Combine the values of a `trend` and a `level` at `x` with the seasons."""
        offset = level + sum(season.predict(x[:, self.time_column]) for season in self.seasons)
        return trend * np.exp(offset) if self.is_multiplicative else trend + offset

    def predict_variance(self, x: Array) -> Array:
        return self.trend.predict_variance(x)

    def predict_process_variance(self, x: Array) -> Array:
        return self.level.predict(x[:, self.time_column])[1]


def migrate_serial(serial: dict[str, Any], trend: dict[str, Any]) -> dict[str, Any]:
    """Convert `noise.serial` of a model.json of version 3 to {kind: content} of this predictor.

    Parameters
    ----------
    serial : as it was stored.
    trend : the model's predictor, already migrated to {kind: content}.
    """
    level = {
        "knots": serial["times"],
        "means": serial["levels"],
        "variances": serial["variances"],
        "decay_rate": serial["rate"],
        "diffusion": serial["diffusion"],
        "drift_variance": serial["wander"],
    }
    content = {"trend": trend, "time_column": serial["column"], "level": level}
    return {TimeSeriesPredictor.kind: content | {"has_level": any(serial["levels"])}}
