"""A restricted likelihood comparison of a shared error with a smooth curve, at design points.

The mean of a design point is modelled as a linear trend, plus a Gaussian process, plus a shared
error, plus the mean of its rows' own errors. A curve and a shared error are both lack of fit to a
line, and only smoothness tells them apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.spatial.distance import cdist

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.preprocessing.pilot import (
    PilotFit,
    build_additive_terms,
    compute_ranks,
    standardize_columns,
)

MAX_POINTS, _GRID_SIZE = 120, 24
# In units of the spacing of the design points. A shorter one could imitate independent errors.
_LENGTH_SCALES = (2, 4, 8)
# The share of a column's variance that may lie within design points, as when it is re-measured.
_MAX_WITHIN_VARIANCE = 0.05


def compute_group_means(values: Array, groups: Indices, weights: Array) -> Array:
    """Average `values`, (rows, columns), within `groups`. Returns (groups, columns)."""
    sums = [np.bincount(groups, weights * column) for column in values.T]
    return np.column_stack(sums) / np.bincount(groups, weights)[:, None]


def is_design_column(x: Array, groups: Indices) -> Mask:
    """Whether each column of `x`, which is standardized, is all but constant within `groups`."""
    means = compute_group_means(x, groups, np.ones(len(x)))
    return np.square(x - means[groups]).mean(axis=0) <= _MAX_WITHIN_VARIANCE


@dataclass(frozen=True)
class WithinGroupFit:
    """A regression on the covariates, which vary within groups, with an intercept for each group.

    points : (groups, any), the group means of the other columns.
    means : (groups,), the intercepts, up to a constant.
    mean_variances : (groups,), those of `means` under independent errors, over `variance`.
    residuals : (rows,).
    variance : that of a row of weight 1 about its group's intercept.
    """

    points: Array
    means: Array
    mean_variances: Array
    residuals: Array
    variance: float
    residual_dof: float


def fit_within_groups(x: Array, y: Array, weights: Array, groups: Indices) -> WithinGroupFit:
    """Fit the within estimator.

    Parameters
    ----------
    x : (rows, columns), standardized.
    y, weights : (rows,), of variance 1 and of mean 1.
    groups : (rows,), numbered from 0.
    """
    x_means, is_covariate = compute_group_means(x, groups, weights), ~is_design_column(x, groups)
    dof = float(len(y) - len(x_means))
    term_count = int(np.clip(dof / (3 * is_covariate.sum() + 1), 1, 4))
    blocks = build_additive_terms(x[:, is_covariate], term_count) if is_covariate.any() else []
    values = np.column_stack([y, *blocks])
    means = compute_group_means(values, groups, weights)
    deviations = values - means[groups]
    fit = PilotFit.fit(deviations[:, 1:], deviations[:, 0], weights=weights)
    dof -= len(y) - 1 - fit.residual_dof
    variance = float(weights @ np.square(fit.residuals)) / max(dof, 1)
    effects, effect_variances = fit.predict(means[:, 1:] - means[:, 1:].mean(axis=0))
    mean_variances = 1 / np.bincount(groups, weights) + effect_variances - 1 / weights.sum()
    return WithinGroupFit(
        x_means[:, ~is_covariate],
        means[:, 0] - effects,
        mean_variances,
        fit.residuals,
        variance,
        dof,
    )


def estimate_intraclass_correlation(fit: WithinGroupFit) -> float:
    """Estimate the share of the error variance that the rows of a group have in common.

    Returns 0 unless the model with a shared error has the least penalized deviance.
    """
    points, means, within_dof = fit.points, fit.means, fit.residual_dof
    # A random sample would thin the points out, and a curve would then look rough.
    nearest = np.argsort(np.square(points).sum(axis=1), kind="stable")[:MAX_POINTS]
    points, means = standardize_columns(points[nearest]), means[nearest]
    points = points[:, np.ptp(points, axis=0) > 0]
    if not points.size or within_dof < 1:
        return 0.0
    relevance = np.abs(standardize_columns(means) @ points)
    trend = points[:, np.argsort(-relevance, kind="stable")[: len(points) // 2]]
    contrasts = null_space(np.column_stack([np.ones(len(points)), trend]).T)
    residuals = means @ contrasts
    mean_square = float(np.square(residuals).mean())
    if mean_square < 1e-20:
        return 0.0

    # Variances are in units of that of a point's mean under independent errors.
    effective_count = 1 / fit.mean_variances[nearest].mean()
    unit = max(fit.variance / effective_count, 1e-8 * mean_square)
    squares = mean_square / unit
    shared = np.r_[0, np.geomspace(0.1, 3 * max(squares, 1), _GRID_SIZE)]
    amplitudes = np.r_[0, np.geomspace(0.1, 1e3 * max(squares, 1), _GRID_SIZE)]
    deviances = np.min(
        [
            _compute_deviances(
                contrasts.T @ kernel @ contrasts,
                residuals / np.sqrt(unit),
                shared,
                amplitudes,
                within_dof,
            )
            for kernel in _iter_kernels(points)
        ],
        axis=0,
    )
    deviances += THRESHOLDS.shared_error_deviance * (shared > 0)[:, None]
    deviances += THRESHOLDS.design_curve_deviance * (amplitudes > 0)
    best = shared[deviances.min(axis=1).argmin()]
    return float(best / (best + effective_count))


def _iter_kernels(points: Array) -> Iterator[Array]:
    """Yield Gaussian kernels of the points, and of their ranks, which suit a dilution series."""
    for coordinates in (points, standardize_columns(compute_ranks(points))):
        distances = cdist(coordinates, coordinates)
        # A uniform variable of SD 1 spans sqrt(12).
        spacing = np.sqrt(12) * len(points) ** (-1 / points.shape[1])
        for length_scale in _LENGTH_SCALES:
            yield np.exp(-np.square(np.minimum(distances / (length_scale * spacing), 9)) / 2)


def _compute_deviances(
    kernel: Array, residuals: Array, shared: Array, amplitudes: Array, within_dof: float
) -> Array:
    """Compute -2 log restricted likelihood, as (shared, amplitudes), with the noise profiled out.

    The residuals have the covariance (1 + shared) I + amplitude * kernel, which is diagonal in the
    kernel's eigenvectors. The sum of squares within the groups is `within_dof` in these units.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    variances = 1 + shared[:, None, None] + amplitudes[:, None] * np.maximum(eigenvalues, 0)
    sums = within_dof + (np.square(residuals @ eigenvectors) / variances).sum(axis=2)
    return (within_dof + len(residuals)) * np.log(sums) + np.log(variances).sum(axis=2)
