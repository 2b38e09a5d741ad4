"""Detection of replicates: rows of one design point that share an error.

Such rows leak across cross-validation folds unless each design point is held out whole.
docs/outliers-and-replicates.md has the method.
"""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.formatting import format_percent
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import get_weights
from fitsweep.regression.preprocessing.imputation import fit_imputer
from fitsweep.regression.preprocessing.pilot import (
    PilotFit,
    build_additive_terms,
    standardize_columns,
)
from fitsweep.regression.preprocessing.variance_components import (
    MAX_POINTS,
    compute_group_means,
    estimate_intraclass_correlation,
    fit_within_groups,
    is_design_column,
)
from fitsweep.tables.dataset import Dataset

_MAX_FITTED_ROWS, _MAX_COLUMNS, _MAX_CLUSTERED_COLUMNS = 5000, 100, 10
# In units of range / row_count, for at most _MAX_FITTED_ROWS rows: the gaps up to which
# re-measured values count as equal.
_GAP_TOLERANCES = (1, 3)


def detect_replicates(data: Dataset) -> Dataset:
    """Set `groups` to the design points, and add a note, if their rows share an error.

    Parameters
    ----------
    data : may have missing feature values and weights. It is returned as it is if it has groups
        or times already, or if no error is shared.
    """
    if data.groups is not None or data.times is not None or not data.x.size or not np.ptp(data.y):
        return data
    x = fit_imputer(data.x).impute(data.x) if np.isnan(data.x).any() else data.x
    labelings = _label_repeated_values(x)
    starts = [labels for labels in labelings if labels.max() + 1 >= THRESHOLDS.min_design_levels]
    if not starts:
        return data
    x, y, weights = standardize_columns(x), standardize_columns(data.y), get_weights(data)
    weights = weights / weights.mean()
    tested: list[Indices] = []
    for residuals in _compute_pilot_residuals(x, y, weights):
        start = _select_labeling(
            starts, residuals * np.sqrt(weights), THRESHOLDS.shared_error_deviance
        )
        if start is None or any(start is other for other in tested):
            continue
        tested.append(start)
        test_rows = partial(_test_design_points, x, y, weights, residuals, start, labelings)
        # A curve passes that screen too, so a large table is tested on a sample first.
        is_sampled = _sample_groups(start)
        if is_sampled.mean() <= 0.5 and test_rows(is_sampled)[1] == 0:
            continue
        groups, correlation = test_rows(slice(None))
        min_correlation = (
            THRESHOLDS.min_intraclass_correlation
            if _has_even_counts(groups)
            else THRESHOLDS.min_unplanned_correlation
        )
        if correlation * _compute_replicated_share(groups) >= min_correlation:
            note = (
                f"The {len(y):,} rows are replicates of {groups.max() + 1:,} design points, and "
                f"those of a point share about {format_percent(min(correlation, 0.99))} of their "
                "error variance. So each design point is held out whole, and the cross-validated "
                "RMSE is that at a new one."
            )
            return replace(data, groups=groups, notes=(*data.notes, note))
    return data


def average_replicates(data: Dataset) -> Dataset:
    """Merge the replicates of each group, which a marginal likelihood takes as independent.

    Rows are replicates if their features are equal. All rows of a group are, if their shared
    error dwarfs whatever the features that vary within it could explain. Those are set to
    their medians.

    Parameters
    ----------
    data : without missing values. It is returned as it is if it has no replicates.

    Returns the first row of each set, with the set's mean target and its total weight.
    """
    if data.groups is None or np.ptp(data.groups) == 0:
        return data
    groups, weights = pd.factorize(data.groups)[0], get_weights(data)
    keys = pd.DataFrame(data.x).assign(group=groups)
    labels = pd.factorize(pd.util.hash_pandas_object(keys, index=False))[0]
    if labels.max() > groups.max() >= THRESHOLDS.min_design_levels - 1:
        x, y = standardize_columns(data.x), standardize_columns(data.y)
        if (is_design := is_design_column(x, groups)).any():
            fit = fit_within_groups(x[:, is_design], y, weights / weights.mean(), groups)
            if estimate_intraclass_correlation(fit) >= THRESHOLDS.min_averaging_correlation:
                labels = groups
                data = replace(data, x=np.where(is_design, data.x, np.median(data.x, axis=0)))
    if labels.max() + 1 == len(labels):
        return data
    merged = data.take_rows(np.unique(labels, return_index=True)[1])
    means = compute_group_means(data.y[:, None], labels, weights)[:, 0]
    return replace(merged, y=means, weights=np.bincount(labels, weights).astype(float))


def _sample_groups(groups: Indices) -> Mask:
    """Select whole groups at random: `MAX_POINTS` or more, of about `_MAX_FITTED_ROWS` or more."""
    group_count = int(groups.max()) + 1
    sample_count = max(MAX_POINTS, _MAX_FITTED_ROWS * group_count / len(groups))
    return np.random.default_rng(0).permutation(group_count)[groups] < sample_count


def _test_design_points(
    x: Array,
    y: Array,
    weights: Array,
    residuals: Array,
    start: Indices,
    labelings: list[Indices],
    rows: Mask | slice,
) -> tuple[Indices, float]:
    """Refine `start` into the design points of `rows`. Return them and their correlation."""
    x, y, weights, start = x[rows], y[rows], weights[rows], pd.factorize(start[rows])[0]
    # The pilot's covariate effects are noisy under a shared error, and would split the points.
    between = compute_group_means(residuals[rows, None], start, weights)[start, 0]
    fit = fit_within_groups(x, y, weights, start)
    labelings = [labels[rows] for labels in labelings]
    groups = _refine_groups(start, labelings, between + fit.residuals * np.sqrt(weights))
    first_rows = np.unique(groups, return_index=True)[1]
    if not _has_even_counts(groups) and not np.array_equal(x, x[first_rows[groups]]):
        return groups, 0.0  # Values of some features coincide by chance, as those of new rows will.
    if not np.array_equal(groups, start):
        fit = fit_within_groups(x, y, weights, groups)
    return groups, estimate_intraclass_correlation(fit)


def _label_repeated_values(x: Array) -> list[Indices]:
    """Label equal values in each column that repeats them, and nearly equal ones in the others."""
    gaps = np.diff(np.sort(x.T).T, axis=0)
    gaps /= np.maximum(gaps.sum(axis=0), 1e-300)
    is_tied = np.pad(gaps == 0, [(1, 1), (0, 0)])
    is_repeated = (is_tied[1:] | is_tied[:-1]).mean(axis=0) >= THRESHOLDS.min_intraclass_correlation
    labelings = [pd.factorize(column)[0] for column in x.T[is_repeated]]
    columns = np.flatnonzero(2 * is_tied.sum(axis=0) < len(x))
    for tolerance in _GAP_TOLERANCES if len(columns) else ():
        # Continuous values form clusters too, but those fill much of the range.
        max_gap = tolerance / min(len(x), _MAX_FITTED_ROWS)
        max_volume = THRESHOLDS.max_design_point_volume
        volumes = gaps.sum(axis=0, where=gaps <= max_gap)
        tightest = columns[np.argsort(volumes[columns], kind="stable")[:_MAX_CLUSTERED_COLUMNS]]
        if volumes[tightest].prod() > max_volume:
            continue
        by_column = {column: _cluster_values(x[:, column], max_gap) for column in tightest}
        clusterings = [by_column[column] for column in tightest if volumes[column] <= max_volume]
        clusterings.append(reduce(_intersect_labels, by_column.values()))
        labelings += filter(_has_even_counts, clusterings)
    return labelings


def _cluster_values(column: Array, max_gap: float) -> Indices:
    """Cluster by single linkage, cutting at gaps above the share `max_gap` of the range."""
    values, indices = np.unique(column, return_inverse=True)
    return np.r_[0, np.cumsum(np.diff(values) > max_gap * np.ptp(values))][indices]


def _has_even_counts(labels: Indices) -> bool:
    """Whether the clusters look planned. Chance clusters have geometric sizes, and many are 1."""
    counts = np.bincount(labels)
    dispersion = counts.var() / (counts.mean() * max(counts.mean() - 1, 1e-9))
    has_replicates = len(counts) >= THRESHOLDS.min_design_levels and counts.mean() >= 1.5
    return bool(has_replicates and dispersion <= THRESHOLDS.max_replicate_count_dispersion)


def _intersect_labels(first: Indices, second: Indices) -> Indices:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _compute_replicated_share(labels: Indices) -> float:
    return 1 - np.count_nonzero(np.bincount(labels) == 1) / len(labels)


def _compute_pilot_residuals(x: Array, y: Array, weights: Array) -> list[Array]:
    """Fit an additive model, which removes curves, and a linear one, which cannot absorb errors."""
    is_fitted = np.random.default_rng(0).permutation(len(y)) < _MAX_FITTED_ROWS
    x = x[:, np.argsort(-np.abs(y @ x), kind="stable")[: min(_MAX_COLUMNS, len(y) // 2)]]
    designs = [np.hstack(build_additive_terms(x, 4)), x] if len(y) <= _MAX_FITTED_ROWS else [x]
    fits = [PilotFit.fit(terms, y, is_fitted, weights) for terms in designs]
    return [fit.residuals for fit in fits]


def _select_labeling(
    labelings: list[Indices], residuals: Array, min_deviance: float
) -> Indices | None:
    """Select the labeling that is most likely as a random effect, if it beats `min_deviance`."""
    deviances = [_compute_anova_deviance(labels, residuals) for labels in labelings]
    return labelings[int(np.argmax(deviances))] if max(deviances) > min_deviance else None


def _refine_groups(groups: Indices, labelings: list[Indices], residuals: Array) -> Indices:
    """Intersect `groups` with `labelings`, greedily, while the likelihood rises significantly.

    A column that tells replicates apart, such as a temperature, lowers it and so stays out.
    """
    while True:
        trials = [_intersect_labels(groups, labels) for labels in labelings]
        min_deviance = _compute_anova_deviance(groups, residuals) + THRESHOLDS.shared_error_deviance
        if (refined := _select_labeling(trials, residuals, min_deviance)) is None:
            break
        groups = refined
    # Distinct points that happen to share a value are separated, whatever their residuals. That
    # makes the counts more even, whereas splitting a point's replicates makes them less so.
    counts = np.bincount(groups)
    for labels in trials:
        new_counts = np.bincount(labels)
        if np.median(new_counts) == np.median(counts) and new_counts.var() < counts.var():
            groups, counts = labels, new_counts
    return pd.factorize(groups)[0]


def _compute_anova_deviance(groups: Indices, residuals: Array) -> float:
    """Compute the likelihood ratio statistic of a one-way random-effects model, as if balanced."""
    row_count, group_count = len(groups), int(groups.max()) + 1
    if group_count == row_count:
        return 0.0
    means = compute_group_means(residuals[:, None], groups, np.ones(row_count))[groups, 0]
    total = residuals.var(ddof=1) + 1e-20
    within = np.square(residuals - means).sum() / (row_count - group_count) + 1e-9 * total
    between = np.square(means - residuals.mean()).sum() / (group_count - 1)
    if between <= within:
        return 0.0
    gain = (row_count - group_count) * np.log(total / within)
    return float(gain + (group_count - 1) * np.log(total / between))
