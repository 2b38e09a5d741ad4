"""Detection of gross outliers: rows with a wrong target or a wrong feature value.

Residuals come from a high-breakdown fit, of y and of log y. They are tested against a Pareto tail,
so that skewed and heavy-tailed noise is no outlier. docs/outliers-and-replicates.md has the method.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.uncertainty import compute_critical_t
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import get_weights
from fitsweep.regression.preprocessing.imputation import RegressionImputer, fit_imputer
from fitsweep.regression.preprocessing.leverage_points import (
    find_remote_values,
    is_bad_leverage_point,
)
from fitsweep.regression.preprocessing.outlier_tests import (
    find_tail_outliers,
    is_clustered,
    is_seasonal,
)
from fitsweep.regression.preprocessing.pilot import (
    compute_ranks,
    standardize_columns,
    standardize_residuals,
)
from fitsweep.regression.preprocessing.replicates import detect_replicates
from fitsweep.regression.preprocessing.robust_regression import (
    RobustRegression,
    SparseFit,
    estimate_robust_sd,
)
from fitsweep.regression.time_series.seasonality import list_periods
from fitsweep.tables.dataset import Dataset

_MIN_ROWS, _MIN_DISTINCT_TARGETS, _MIN_ROWS_PER_COLUMN = 5, 4, 3
_MAX_FITTED_ROWS, _MAX_COLUMNS = 2000, 60
# An outlier's residual has a log-uniform density over three decades, on either side.
_OUTLIER_LOG_RANGE = 2 * np.log(1e3)


def find_outliers(data: Dataset) -> Indices:
    """Find the rows whose target or feature value is grossly wrong.

    Parameters
    ----------
    data : may have missing feature values, weights, groups and times.

    Returns row indices, that of the largest standardized residual first.
    """
    values, counts = np.unique(data.y, return_counts=True)
    # As in a hurdle model, a point mass such as excess zeros says nothing about the other rows.
    has_point_mass = counts.max() > max(THRESHOLDS.point_mass_fraction * len(data.y), _MIN_ROWS)
    rows = np.flatnonzero(~(has_point_mass & (data.y == values[counts.argmax()])))
    if len(rows) < _MIN_ROWS or len(values) < _MIN_DISTINCT_TARGETS or not data.x.size:
        return rows[:0]
    table = _prepare_table(data.take_rows(rows) if has_point_mass else data)
    if table.is_central.mean() < 1 - 2 * THRESHOLDS.max_outlier_fraction:
        return rows[:0]

    indices = _flag_rows(table)
    if len(indices):
        # Replicates support fewer terms than independent rows. More would fit their shared errors,
        # and the design points that were left over would look like outliers.
        inliers = table.data.take_rows(np.delete(np.arange(len(rows)), indices))
        groups = detect_replicates(inliers).groups
        if groups is not None:
            regression = replace(table.regression, group_size=len(groups) / len(np.unique(groups)))
            indices = _flag_rows(replace(table, regression=regression))
    return rows[indices]


@dataclass(frozen=True)
class _Table:
    """The rows under examination.

    x : (rows, columns), the most relevant columns, imputed.
    y : (rows,), scaled to a median absolute value of 1.
    is_missing : (rows, columns).
    is_central : (rows,), those without a remote feature value.
    is_sampled : (rows,), those that `regression` holds.
    """

    data: Dataset
    x: Array
    y: Array
    weights: Array
    is_missing: Mask
    is_central: Mask
    is_sampled: Mask
    imputer: RegressionImputer
    regression: RobustRegression

    @cached_property
    def coordinates(self) -> Array:
        """The columns along which large residuals may cluster."""
        return np.column_stack([self.x, *_iter_phases(self.data, "number", "duration")])

    @cached_property
    def min_sd(self) -> float:
        """The least noise SD: that of an exact or a discrete target."""
        values = np.unique(self.y)
        resolution = np.diff(values).min() if 2 * len(values) < len(self.y) else 0
        spread = estimate_robust_sd(self.y - np.median(self.y))
        return max(float(resolution) / 2, THRESHOLDS.min_relative_noise * spread, 1e-12)


def _flag_rows(table: _Table) -> Indices:
    """Flag the suspects of every plausible model that are no structure, and wrong features."""
    tests = [_test_robustly(table, shift) for shift in _list_shifts(table)]
    raw, is_outlier = tests[0], np.zeros(len(table.y), dtype=bool)
    if any(test.is_suspect.any() for test in tests):
        if table.is_sampled.all():  # With other terms, a fit to every row may explain the suspects.
            tests += [replace(t, is_suspect=is_outlier) for t in tests if t.is_suspect.any()]
        bics = np.array([_compute_bic(table, test) for test in tests])
        is_plausible = bics <= bics.min() + THRESHOLDS.plausible_bic_difference
        is_suspect = np.array([test.is_suspect for test in tests])[is_plausible].all(axis=0)
        is_outlier = _exempt_structure(table, tests[bics.argmin()], is_suspect)
    if len(rows := np.flatnonzero(~table.is_central)):
        is_outlier[rows] = is_bad_leverage_point(
            raw.fit, table.x[rows], table.y[rows], table.weights[rows], raw.noise_sd[rows]
        )
    return np.flatnonzero(is_outlier)[np.argsort(-raw.scores[is_outlier], kind="stable")]


def _prepare_table(data: Dataset) -> _Table:
    y, weights = data.y / np.median(np.abs(data.y[data.y != 0])), get_weights(data)
    is_sampled = np.random.default_rng(0).permutation(len(y)) < _MAX_FITTED_ROWS
    x = _add_derived_columns(data)
    # The correlation with y itself finds a rare level of large effect, which that of ranks misses.
    targets = standardize_columns(np.column_stack([compute_ranks(y[is_sampled]), y[is_sampled]]))
    relevance = np.abs(targets.T @ standardize_columns(compute_ranks(x[is_sampled]))).max(axis=0)
    column_count = min(_MAX_COLUMNS, len(y) // _MIN_ROWS_PER_COLUMN)
    x = x[:, np.argsort(-relevance, kind="stable")[:column_count]]

    is_remote = find_remote_values(x)
    is_missing, central_x = np.isnan(x), np.where(is_remote, np.nan, x)
    imputer = fit_imputer(central_x)
    central_x = imputer.impute(central_x)
    x = np.where(is_remote, x, central_x)
    bounds = np.array([central_x.min(axis=0), central_x.max(axis=0)])
    weights = weights / np.median(weights)
    regression = RobustRegression(x[is_sampled], weights[is_sampled], bounds)
    is_central = ~np.any(is_remote, axis=1)
    return _Table(data, x, y, weights, is_missing, is_central, is_sampled, imputer, regression)


def _add_derived_columns(data: Dataset) -> Array:
    """Append missingness indicators, a time that is no feature, and the phases of dates."""
    is_missing = np.isnan(data.x)
    columns = [data.x, is_missing[:, is_missing.any(axis=0)], *_iter_phases(data, "date")]
    if data.times is not None and data.time not in data.column_names:
        columns.append(data.times)
    return np.column_stack(columns)


def _iter_phases(data: Dataset, *kinds: str) -> Iterator[Array]:
    """Yield the rows' phases in each season that a feature of these `kinds` could have."""
    for values, index in zip(data.x.T, data.feature_indices, strict=True):
        feature = data.features[index]
        if feature.kind not in kinds:
            continue
        times = np.unique(values[~np.isnan(values)])
        steps = np.diff(times)
        if len(steps) and (feature.kind != "number" or np.median(steps) < 1.2 * steps.min()):
            for period in list_periods(feature, times):
                # In whole steps, as months and years differ in length.
                step_count = round(period.length / np.median(steps))
                yield np.round((values - times[0]) / period.length * step_count) % step_count


def _list_shifts(table: _Table) -> list[float | None]:
    """List the scales of the target: None for y, and a shift for log(y + shift)."""
    y = table.y
    # Weights state the noise of y itself. A few negative targets may be outliers.
    if table.data.weights is not None or np.quantile(y, THRESHOLDS.max_outlier_fraction) <= 0:
        return [None]
    return [None, float(np.quantile(y[y > 0], 0.1)) if (y == 0).any() else 0.0]


def _transform_target(table: _Table, shift: float | None) -> tuple[Array, Mask]:
    """Return the target on the scale of `shift`, and the rows that may be fitted on it."""
    if shift is None:
        return table.y, table.is_central
    shifted = table.y + shift
    return np.log(np.maximum(shifted, 1e-100)), table.is_central & (shifted > 0)


@dataclass(frozen=True)
class _ResidualTest:
    """The tail test of one fit's residuals. Arrays are (rows,).

    scores : absolute standardized residuals, over `noise_sd`.
    """

    shift: float | None
    fit: SparseFit
    noise_sd: Array
    scores: Array
    is_suspect: Mask


def _test_robustly(table: _Table, shift: float | None) -> _ResidualTest:
    target, is_eligible = _transform_target(table, shift)
    is_trimmed, is_sampled = np.zeros(len(target), dtype=bool), table.is_sampled
    is_kept = table.regression.trim_rows(target[is_sampled], is_eligible[is_sampled])
    is_trimmed[is_sampled] = is_eligible[is_sampled] & ~is_kept
    test = _test_residuals(table, shift, is_trimmed)
    if not test.is_suspect.any() or np.array_equal(test.is_suspect, is_trimmed):
        return test
    # Trimming fits the kept rows too well, so suspects are confirmed by a fit to all other rows.
    return _test_residuals(table, shift, test.is_suspect)


def _test_residuals(table: _Table, shift: float | None, is_left_out: Mask) -> _ResidualTest:
    target, is_eligible = _transform_target(table, shift)
    is_fitted = table.is_sampled & is_eligible & ~is_left_out
    fit = table.regression.fit(target[table.is_sampled], is_fitted[table.is_sampled])
    predictions, variances = fit.predict(table.x)
    residuals = standardize_residuals(target - predictions, variances, table.weights, is_fitted)
    if shift is None:
        sizes = np.abs(residuals)
        min_sd = np.maximum(table.min_sd, _estimate_proportional_sd(table, predictions, sizes))
    else:
        # A target near 0 has a large log residual, but is wrong by at most its prediction.
        sizes = np.maximum(residuals, -np.expm1(np.minimum(residuals, 0)))
        min_sd = table.min_sd * np.exp(-np.clip(predictions, -100, 100))
    noise_sd = np.maximum(estimate_robust_sd(sizes[table.is_central]), min_sd)
    if table.is_missing.any():
        x = np.where(table.is_missing, np.nan, table.x)
        imputation_variances = table.imputer.propagate_variance(x, lambda x: fit.predict(x)[0])
        noise_sd = np.sqrt(noise_sd**2 + table.weights * imputation_variances)

    # A curve may steepen beyond the fitted rows, as a root or a reciprocal does at the end.
    edge = np.clip(table.x, table.x[is_fitted].min(axis=0), table.x[is_fitted].max(axis=0))
    if fit.terms and len(ends := np.flatnonzero((edge != table.x).any(axis=1) & table.is_central)):
        rise = (predictions[ends] - fit.predict(edge[ends])[0]) * np.sign(residuals[ends])
        noise_sd[ends] = np.maximum(noise_sd[ends], rise / THRESHOLDS.trimming_cutoff)

    scores, rows = sizes / noise_sd, np.flatnonzero(table.is_central)
    rate, is_suspect = THRESHOLDS.outlier_false_discovery_rate, np.zeros(len(target), dtype=bool)
    level = THRESHOLDS.outlier_t_significance / len(rows)
    min_score = compute_critical_t(fit.pilot.residual_dof, level)
    # Scores near 0, as of a discrete target, would make any tail look heavy.
    sizes, group_size = np.maximum(scores[rows], 0.5), table.regression.group_size
    is_suspect[rows[find_tail_outliers(sizes, rate, min_score, group_size)]] = True
    return _ResidualTest(shift, fit, noise_sd, scores, is_suspect)


def _estimate_proportional_sd(table: _Table, predictions: Array, sizes: Array) -> Array:
    """Estimate a noise SD that grows with the prediction, from the top third of the predictions."""
    central = predictions[table.is_central]
    levels = np.clip(predictions, central.min(), central.max()) - central.min() + table.min_sd
    is_high = table.is_central & (predictions >= np.quantile(central, 2 / 3, method="lower"))
    return levels * np.median(sizes[is_high] / levels[is_high]) / ndtri(0.75)


def _compute_bic(table: _Table, test: _ResidualTest) -> float:
    """Compute the BIC of y under a mixture of normal noise, on the test's scale, and outliers."""
    rows, (target, is_eligible) = table.is_sampled, _transform_target(table, test.shift)
    target, y, is_suspect = target[rows], table.y[rows], test.is_suspect[rows]
    is_fitted = is_eligible[rows] & ~is_suspect
    if (table.is_central[rows] & ~is_fitted & ~is_suspect).any():  # a valid y has no log
        return np.inf
    pilot, row_count = table.regression.fit(target, is_fitted).pilot, is_fitted.sum()
    bic = pilot.bic + row_count * (1 + np.log(2 * np.pi))
    predictions = target - pilot.residuals
    if test.shift is not None:
        bic += 2 * target[is_fitted].sum()  # the Jacobian
        predictions = np.exp(np.minimum(predictions, 100)) - test.shift
    errors = np.abs(y - predictions)[is_suspect] + table.min_sd
    return float(
        bic + 2 * np.log(errors * _OUTLIER_LOG_RANGE * row_count / max(len(errors), 1)).sum()
    )


def _exempt_structure(table: _Table, test: _ResidualTest, is_suspect: Mask) -> Mask:
    """Return the suspects that are not clustered, nor explained by a fit to those that are."""
    is_outlier, suspects = is_suspect.copy(), np.flatnonzero(is_suspect)
    if len(suspects):
        is_outlier[suspects] = ~is_clustered(suspects, test.scores, table.coordinates)
        for phases in _iter_phases(table.data, "date"):
            is_outlier[suspects] &= ~is_seasonal(suspects, phases)
    if 0 < is_outlier.sum() < len(suspects):
        is_outlier &= _test_residuals(table, test.shift, is_outlier).is_suspect
    return is_outlier
