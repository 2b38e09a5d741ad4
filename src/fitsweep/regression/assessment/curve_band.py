"""The points at which a model of one feature is drawn, and a curve's groups."""

import numpy as np
from pandas import DataFrame

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.curve import CurvePredictor
from fitsweep.regression.fitting import TableFit

MAX_DRAWN_GROUPS = 12
_MIN_LOG_AXIS_RATIO = 100


def has_log_axis(fit: TableFit) -> bool:
    """Whether `fit` is a dose-response curve, or any curve of log-spaced values, over decades."""
    if not isinstance(fit.predictor, CurvePredictor) or fit.data.features[0].transform:
        return False
    named, x = fit.predictor.model.named, fit.data.x[:, 0]
    doses = np.unique(x[x > 0])
    if x.min() < 0 or not len(doses) or doses[-1] < _MIN_LOG_AXIS_RATIO * doses[0]:
        return False
    # Evenly spaced values also span decades, but have their median in the middle of the range.
    return bool(named and named.is_dose_response) or bool(np.median(doses) < doses[-1] / 5)


def select_drawn_groups(fit: TableFit, rows: DataFrame) -> DataFrame:
    """Select the `rows` of the first `MAX_DRAWN_GROUPS` groups of `fit`, or all without groups."""
    if fit.config.by is None:
        return rows
    return rows[rows["group"].isin(label_groups(fit, _list_drawn_codes(fit)[:, None])["group"])]


def _list_drawn_codes(fit: TableFit) -> Array:
    return np.unique(fit.data.x[:, -1])[:MAX_DRAWN_GROUPS]


def build_band_points(fit: TableFit, point_count: int) -> Array:
    """Span the one feature of `fit` with `point_count` rows, for each drawn group."""
    x = fit.data.x[:, 0]
    grid = np.linspace(x.min(), x.max(), point_count)
    if has_log_axis(fit):
        grid = np.append(x[x == 0][:1], np.geomspace(x[x > 0].min(), x.max(), point_count))
    if fit.config.by is None:
        return grid[:, None]
    codes = _list_drawn_codes(fit)
    return np.column_stack([np.tile(grid, len(codes)), np.repeat(codes, len(grid))])


def label_groups(fit: TableFit, x: Array) -> dict[str, list[str]]:
    """Build the column `group` for the rows `x`, or no column if `fit` has no groups."""
    if fit.config.by is None:
        return {}
    return {"group": [fit.data.features[-1].levels[int(code)] for code in x[:, -1]]}
