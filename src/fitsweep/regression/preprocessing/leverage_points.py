"""Wrong feature values: remote in their column, and contradicted by their row's target."""

import numpy as np

from fitsweep.core.arrays import Array, Mask
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.preprocessing.outlier_tests import find_tail_outliers
from fitsweep.regression.preprocessing.robust_regression import SparseFit, compute_robust_distances

_MIN_DISTINCT_VALUES = 5


def find_remote_values(x: Array) -> Mask:
    """Find the outliers of each column of `x`, (rows, columns), which may have NaN.

    The tail test is applied to the distinct values, so that neither zeros nor replicates count.
    """
    is_remote = np.zeros(x.shape, dtype=bool)
    rate = THRESHOLDS.outlier_false_discovery_rate / x.shape[1]
    for index, column in enumerate(x.T):
        values = np.unique(column[~np.isnan(column)])
        if len(values) < _MIN_DISTINCT_VALUES:
            continue
        positive = values[values > 0]
        distances = compute_robust_distances(values)
        if values[0] >= 0 and _spans_decades(positive) and not _is_geometric(values):
            distances = compute_robust_distances(np.log(np.maximum(values, positive[0])))
        if len(find_tail_outliers(distances, rate)):
            # A column that has significant outliers probably has lesser ones too.
            inliers = values[distances <= THRESHOLDS.trimming_cutoff]
            is_remote[:, index] = (column < inliers[0]) | (column > inliers[-1])
    return is_remote & (is_remote.mean(axis=0) <= THRESHOLDS.max_outlier_fraction)


def _spans_decades(values: Array) -> bool:
    """Whether the quartiles of positive `values` are so far apart that log x is their scale."""
    lower, upper = np.quantile(values, [0.25, 0.75])
    return bool(upper > THRESHOLDS.min_log_quartile_ratio * lower)


def _is_geometric(column: Array) -> bool:
    """Whether the distinct values rise by similar ratios, as the doses of a dilution series do."""
    steps = np.diff(np.log(np.unique(column[column > 0])))
    if column.min() < 0 or len(steps) < _MIN_DISTINCT_VALUES - 2:
        return False
    return bool(steps.max() <= THRESHOLDS.max_log_step_ratio * np.median(steps))


def is_bad_leverage_point(fit: SparseFit, x: Array, y: Array, weights: Array, sd: Array) -> Mask:
    """Test whether the target of each remote row contradicts its feature values.

    A valid row continues the trend from the edge of the other values. A wrong value belongs among
    the others, and so does its target.

    Parameters
    ----------
    fit : of the rows within its bounds.
    x, y, weights : of the rows beyond them.
    sd : (rows,), the noise SD for a weight of 1.
    """
    edge = np.clip(x, *fit.regression.bounds)
    is_remote = x != edge
    step = is_remote * (edge - np.median(fit.regression.x, axis=0)) / 2
    predictions, variances = np.swapaxes([fit.predict(edge - i * step) for i in range(3)], 0, 1)
    # Changes are measured in the direction of the trend at the edge.
    direction = np.sign(predictions[0] - predictions[1])
    outer_rise, inner_rise = -np.diff(predictions, axis=0) * direction
    observed = (y - predictions[0]) * direction
    step_counts = np.abs(x - edge) / np.where(step == 0, np.inf, np.abs(step))
    extrapolated = outer_rise * step_counts.max(axis=1)

    cutoff, ratio = THRESHOLDS.trimming_cutoff, THRESHOLDS.curvature_slope_ratio
    margin = cutoff * sd * np.sqrt(1 / weights + variances[0])
    levels_off, steepens = inner_rise > ratio * outer_rise, outer_rise > ratio * inner_rise
    lower = np.where(levels_off, -margin, np.minimum(margin, extrapolated / 2 - margin))
    upper = np.where(steepens, np.inf, cutoff * extrapolated + margin)
    has_trend = outer_rise > sd * np.sqrt(variances[0] + variances[1])
    # The top doses of a dilution series are as intended, though their targets may be wrong.
    is_suspect_value = is_remote & ~np.apply_along_axis(_is_geometric, 0, fit.regression.x)
    is_bad = has_trend & (((observed < lower) & is_suspect_value.any(axis=1)) | (observed > upper))

    # Where many remote values of a column are wrong, the rest agree with the trend by chance.
    min_counts = np.maximum(THRESHOLDS.wrong_column_fraction * is_remote.sum(axis=0), 2)
    return is_bad | is_suspect_value[:, is_remote[is_bad].sum(axis=0) >= min_counts].any(axis=1)
