"""Target leakage: features that were computed from the target, and are unknown before it."""

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.regression.preprocessing.imputation import fit_imputer
from fitsweep.regression.preprocessing.pilot import (
    PilotFit,
    build_additive_terms,
    compute_ranks,
    standardize_columns,
)
from fitsweep.tables.dataset import Dataset

_MIN_DISTINCT_VALUES, _MAX_ROWS, _MIN_SCREENING_R2 = 10, 2000, 0.4
# Limits on the share of a feature's variance that a smooth function of the target leaves. Below the
# first it leaks. Below the second it leaks if the other features explain the target and not it.
_STRICT_RESIDUAL_SHARE, _LOOSE_RESIDUAL_SHARE = 1e-5, 5e-3
_MIN_ROWS_FOR_RANKS, _MAX_COVARIATES = 30, 20


def describe_target_leakage(data: Dataset) -> list[str]:
    """Return a warning for each leaking feature. A single feature is taken for a calibration."""
    if len(data.features) < 2:
        return []
    sample = data.take_rows(np.random.default_rng(0).permutation(len(data.y))[:_MAX_ROWS])
    if len(np.unique(sample.y)) < _MIN_DISTINCT_VALUES:
        return []
    x = standardize_columns(fit_imputer(sample.x).impute(sample.x))
    target_terms = standardize_columns(build_additive_terms(sample.y[:, None])[0])
    r2 = np.square(target_terms @ np.linalg.lstsq(target_terms, x)[0]).mean(axis=0)
    messages = []
    for column in np.flatnonzero(r2 > _MIN_SCREENING_R2):
        feature = data.features[data.feature_indices[column]]
        rows = ~np.isnan(sample.x[:, column])
        covariates = standardize_columns(compute_ranks(np.delete(x[rows], column, axis=1)))
        if feature.kind == "number" and _is_leak(
            sample.x[rows, column], sample.y[rows], covariates
        ):
            messages.append(
                f"Possible target leakage: {feature.label!r} is almost exactly a function of "
                f"{data.target!r}. If it was computed from the target, the cross-validated RMSE is "
                "far too low: remove it with --exclude."
            )
    return messages


def _is_leak(values: Array, y: Array, covariates: Array) -> bool:
    if min(len(np.unique(values)), len(np.unique(y))) < _MIN_DISTINCT_VALUES:
        return False
    values = standardize_columns(values)
    residuals = PilotFit.fit(build_additive_terms(y[:, None])[0], values).standardized_residuals
    # The ratio of medians is robust to one extreme row, which any curve would interpolate.
    mad = np.median(np.abs(values - np.median(values))) or 1.0
    residual_share = max(np.square(residuals).mean(), (np.median(np.abs(residuals)) / mad) ** 2)
    if residual_share < _STRICT_RESIDUAL_SHARE:
        return True
    if len(y) >= _MIN_ROWS_FOR_RANKS:
        spearman = np.corrcoef(compute_ranks(values), compute_ranks(y))[0, 1]
        residual_share = min(residual_share, 1 - spearman**2)
    # If the covariates explain the residuals, the feature is only the strongest cause.
    return (
        residual_share < _LOOSE_RESIDUAL_SHARE
        and _is_predictable(covariates, compute_ranks(y))
        and not _is_predictable(covariates, residuals)
    )


def _is_predictable(x: Array, y: Array) -> bool:
    """Whether the columns most correlated with y remove a fifth of its variance, and lower BIC."""
    columns = np.argsort(-np.abs(standardize_columns(y) @ x))[: min(_MAX_COVARIATES, len(y) // 10)]
    full, null = PilotFit.fit(x[:, columns], y), PilotFit.fit(x[:, :0], y)
    return full.residual_sd**2 < 0.8 * null.residual_sd**2 and full.bic < null.bic
