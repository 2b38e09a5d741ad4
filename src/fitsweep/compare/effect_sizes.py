"""Estimates of the change in test MSE, with standard errors as observed and under the null."""

import math
from dataclasses import dataclass

import numpy as np

from fitsweep.compare.changes import ROUNDING_TOLERANCE
from fitsweep.compare.records import MseRatio
from fitsweep.compare.results import ErrorStatistics
from fitsweep.core.arrays import Array
from fitsweep.core.uncertainty import compute_mean_and_sd

_MAX_CORRELATION = 0.8
_MAX_MSE = 1e300


@dataclass(frozen=True)
class ComparisonDesign:
    """The properties that all cells of a comparison share.

    Parameters
    ----------
    old_seed_count, new_seed_count
        The number of seeds of each revision.
    test_train_ratio
        For a table, the ratio in Nadeau and Bengio's correction; otherwise 0.
    has_same_table
        Whether both revisions split the same rows and fit the same features.
    test_size_ratio
        The number of test rows after, divided by that before.
    min_mse
        A smaller MSE is the rounding error of an exact fit.
    """

    old_seed_count: int
    new_seed_count: int
    test_train_ratio: float
    has_same_table: bool
    test_size_ratio: float
    min_mse: float


@dataclass(frozen=True)
class EffectSize:
    """A difference `value`, its standard error `se`, and its standard error under the null."""

    value: float
    se: float
    null_se: float


@dataclass(frozen=True)
class DifferenceEstimate:
    """`mean` is the ratio of the means minus 1, and `log` the difference of the mean logs."""

    before: ErrorStatistics
    after: ErrorStatistics
    mean: EffectSize
    log: EffectSize
    degrees_of_freedom: int


# An estimate that still needs a test, or a ratio that needs none.
Difference = DifferenceEstimate | MseRatio
_IDENTICAL = MseRatio("no detectable change", "mean", 1.0, 1.0, 1.0)


def are_errors_equal(before: ErrorStatistics, after: ErrorStatistics, min_mse: float) -> bool:
    """Return whether two cells' statistics differ only by rounding.

    Parameters
    ----------
    before, after
        The cell's statistics in the earlier and the later revision.
    min_mse
        Errors below it are equal.
    """
    if before.failed or after.failed:
        return before.failed == after.failed
    return math.isclose(before.mean, after.mean, rel_tol=ROUNDING_TOLERANCE, abs_tol=min_mse) and (
        abs(after.log_mean - before.log_mean) <= ROUNDING_TOLERANCE
        or max(before.median, after.median) <= min_mse
    )


def compare_failure_counts(before: ErrorStatistics, after: ErrorStatistics) -> MseRatio:
    """Rank a cell that fails on some seeds, and so has no mean, below one that does not.

    Parameters
    ----------
    before, after
        The cell's statistics in the earlier and the later revision.
    """
    if before.failed == after.failed:
        return _IDENTICAL
    if not before.failed:
        return MseRatio("worse", "mean", math.inf, math.nan, math.nan)
    if not after.failed:
        return MseRatio("better", "mean", 0, math.nan, math.nan)
    return MseRatio("not comparable", "mean", math.nan, math.nan, math.nan)


def estimate_paired_difference(
    before: ErrorStatistics,
    after: ErrorStatistics,
    old: Array,
    new: Array,
    design: ComparisonDesign,
) -> Difference:
    """Estimate the difference from `old` and `new`, the test MSE on the same seeds.

    Parameters
    ----------
    before, after
        The cell's statistics in the earlier and the later revision.
    old
        The earlier revision's test MSE on each common seed.
    new
        The later revision's, in the same order.
    design
        The seed counts and the resampling correction.
    """
    old, new = (np.clip(errors, design.min_mse, _MAX_MSE) for errors in (old, new))
    logs = np.log(old), np.log(new)
    if (
        are_errors_equal(before, after, design.min_mse)
        or np.abs(logs[1] - logs[0]).max() <= ROUNDING_TOLERANCE
    ):
        return _IDENTICAL
    sqrt_count = math.sqrt(len(old))

    def make_effect(value: float, first: Array, second: Array, slope: float) -> EffectSize:
        sd, null_sd = _compute_sd(second - slope * first), _compute_sd(second - first)
        split_sd = _bound_null_sd(null_sd, _compute_sd(first), _compute_sd(second))
        return _apply_nadeau_bengio_correction(
            value, (sd / sqrt_count, sd), (null_sd / sqrt_count, split_sd), design
        )

    with np.errstate(over="ignore", invalid="ignore"):
        ratio = float(new.mean() / old.mean())
        mean = make_effect(ratio - 1, old / old.mean(), new / old.mean(), ratio)
    log = make_effect(float((logs[1] - logs[0]).mean()), *logs, 1)
    return DifferenceEstimate(before, after, mean, log, len(old) - 1)


def estimate_unpaired_difference(
    before: ErrorStatistics, after: ErrorStatistics, design: ComparisonDesign
) -> Difference:
    """Estimate the difference from summary statistics alone.

    Parameters
    ----------
    before, after
        The cell's statistics in the earlier and the later revision.
    design
        The seed counts and the resampling correction.
    """
    if are_errors_equal(before, after, design.min_mse):
        return _IDENTICAL
    old_count, new_count = design.old_seed_count, design.new_seed_count

    def make_effect(
        value: float, old: float, new: float, slope: float, mse_ratio: float
    ) -> EffectSize:
        """`old` and `new` are the SDs over seeds."""
        # Few seeds underestimate a heavy tail, so take the larger of Welch's and the pooled SE.
        pooled = math.hypot(old / math.sqrt(new_count), new / math.sqrt(old_count))
        null_se = max(math.hypot(old / math.sqrt(old_count), new / math.sqrt(new_count)), pooled)
        se = math.hypot(slope * old / math.sqrt(old_count), new / math.sqrt(new_count))
        correlation = _estimate_correlation(old, new, mse_ratio) if design.has_same_table else 0
        sd = _compute_sd_of_difference(slope * old, new, correlation)
        if design.has_same_table:
            split_sd = _bound_null_sd(_compute_sd_of_difference(old, new, correlation), old, new)
        else:
            split_sd = _bound_null_sd_across_tables(old, new, design.test_size_ratio)
        return _apply_nadeau_bengio_correction(value, (se, sd), (null_se, split_sd), design)

    unit = max(before.mean, design.min_mse)
    ratio, log_ratio = max(after.mean, design.min_mse) / unit, after.log_mean - before.log_mean
    old, new = before.se * math.sqrt(old_count) / unit, after.se * math.sqrt(new_count) / unit
    mean = make_effect(ratio - 1, old, new, ratio, ratio if ratio < 1 else 1 / ratio)
    log = make_effect(log_ratio, before.log_sd, after.log_sd, 1, math.exp(-abs(log_ratio)))
    return DifferenceEstimate(before, after, mean, log, min(old_count, new_count) - 1)


def _apply_nadeau_bengio_correction(
    value: float, observed: tuple[float, float], null: tuple[float, float], design: ComparisonDesign
) -> EffectSize:
    """Add Nadeau and Bengio's term to each pair of Monte Carlo SE and SD over splits."""
    se, null_se = (
        math.hypot(se, math.sqrt(design.test_train_ratio) * sd) for se, sd in (observed, null)
    )
    return EffectSize(value, se, null_se)


def _bound_null_sd(sd_of_difference: float, sd_old: float, sd_new: float) -> float:
    """Cap the null SD at that of two independent copies of the model with the smaller SD.

    Without the cap, the variance of a diverging model would make its own change insignificant.
    """
    return min(sd_of_difference, math.sqrt(2) * min(sd_old, sd_new))


def _bound_null_sd_across_tables(sd_old: float, sd_new: float, test_size_ratio: float) -> float:
    """Compute the same cap for tables of two sizes, where an SD scales as 1/√rows.

    A small table underestimates the tail. So the large table's variance is used for the fraction
    of rows that only it has, and the smaller of the two variances for the shared fraction.
    """
    small, large, test_size_ratio = (
        (sd_old, sd_new, test_size_ratio)
        if test_size_ratio >= 1
        else (sd_new, sd_old, 1 / test_size_ratio)
    )
    large, shared_fraction = large * math.sqrt(test_size_ratio), 1 / test_size_ratio
    sd = math.hypot(
        math.sqrt(shared_fraction) * min(small, large), math.sqrt(1 - shared_fraction) * large
    )
    return sd * math.sqrt(1 + shared_fraction)


def _estimate_correlation(sd_old: float, sd_new: float, mse_ratio: float) -> float:
    """Estimate, conservatively, the correlation of two models' errors over a table's splits.

    If one error is the other plus an independent term, the correlation is the ratio of their SDs.
    It is discounted by `mse_ratio`, the smaller MSE divided by the larger.
    """
    low, high = sorted((sd_old, sd_new))
    return min(mse_ratio * low / high, _MAX_CORRELATION) if high > 0 else 0


def _compute_sd_of_difference(first: float, second: float, correlation: float) -> float:
    return math.hypot(first - correlation * second, math.sqrt(1 - correlation**2) * second)


def _compute_sd(values: Array) -> float:
    return float(compute_mean_and_sd(values)[1])
