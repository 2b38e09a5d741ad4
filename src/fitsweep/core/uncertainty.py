"""Confidence intervals for statistics over seeds. Arrays have seeds as their last axis."""

import math
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from fitsweep.core.arrays import Array

CONFIDENCE_LEVEL = 0.95


def compute_critical_t(dof: float, significance: float) -> float:
    """Compute the two-sided critical value of Student's t.

    Parameters
    ----------
    dof
        The degrees of freedom. With 0 the result is NaN.
    significance
        The probability that |t| exceeds the result.
    """
    return -float(stdtrit(dof, significance / 2))


def compute_mean_and_sd(values: Array) -> tuple[Array, Array]:
    """Compute the mean and the sample standard deviation, without overflow.

    Parameters
    ----------
    values
        (..., seeds). The SD of a single seed is NaN.
    """
    n_seeds = values.shape[-1]
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        mean = values.mean(axis=-1)
        # Test errors of unstable fits can overflow when squared, so they are scaled first.
        scale = np.where(np.abs(mean) > 1e-290, np.abs(mean), 1)
        deviations = (values - mean[..., None]) * (1 / scale)[..., None]
        sd = scale * np.sqrt(np.vecdot(deviations, deviations) / (n_seeds - 1))
    return mean, np.where(np.isinf(mean), np.inf, sd)


def compute_mean_interval(mean: Array, se: Array, n_seeds: int) -> tuple[Array, Array]:
    """Compute the bounds of the t confidence interval of a mean.

    Parameters
    ----------
    mean, se
        The mean and its standard error.
    n_seeds
        The number of values behind the mean.
    """
    margin = compute_critical_t(n_seeds - 1, 1 - CONFIDENCE_LEVEL) * se
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(mean), -np.inf, mean - margin), mean + margin


def compute_corrected_se(sd: Array, n_seeds: int, overlap: float) -> Array:
    """Compute the standard error of Nadeau and Bengio (2003) for resampled splits of one table.

    Splits share rows, so their errors are correlated, and part of the variance of their mean does
    not decrease with more seeds.

    Parameters
    ----------
    sd
        The standard deviation over seeds.
    n_seeds
        The number of splits.
    overlap
        The number of test rows divided by the number of other rows.
    """
    return sd * math.sqrt(1 / n_seeds + overlap)


def compute_sorted_quantile(sorted_values: Array, level: float) -> Array:
    """Compute a quantile by linear interpolation, as `numpy.quantile` does.

    Parameters
    ----------
    sorted_values
        (..., seeds), in ascending order.
    level
        From 0 to 1.
    """
    position = level * (sorted_values.shape[-1] - 1)
    lower_index, weight = math.floor(position), position % 1
    if weight == 0:
        return sorted_values[..., lower_index]
    return (1 - weight) * sorted_values[..., lower_index] + weight * sorted_values[
        ..., lower_index + 1
    ]


def compute_median_interval(sorted_values: Array) -> tuple[Array, Array]:
    """Compute a distribution-free confidence interval of the median from two order statistics.

    The ranks use the normal approximation to the binomial, with a continuity correction.

    Parameters
    ----------
    sorted_values
        (..., seeds), in ascending order. With fewer than 6 seeds both bounds are NaN.
    """
    n_seeds = sorted_values.shape[-1]
    z = NormalDist().inv_cdf((1 + CONFIDENCE_LEVEL) / 2)
    rank = math.floor((n_seeds + 1 - z * math.sqrt(n_seeds)) / 2)
    if rank < 1:
        missing = np.full(sorted_values.shape[:-1], np.nan)
        return missing, missing
    return sorted_values[..., rank - 1], sorted_values[..., n_seeds - rank]
