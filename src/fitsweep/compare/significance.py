"""Significance tests of the differences, with a Bonferroni bound on the family-wise error rate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fitsweep.compare.changes import ROUNDING_TOLERANCE
from fitsweep.compare.effect_sizes import Difference, DifferenceEstimate, EffectSize
from fitsweep.compare.records import Direction, Measure, MseRatio
from fitsweep.core.uncertainty import CONFIDENCE_LEVEL, compute_critical_t

# Cells are numerous and do not determine the verdict, so their level is stricter.
CELL_CONFIDENCE_LEVEL = 0.99


@dataclass(frozen=True)
class BonferroniTest:
    """Two-sided t tests of `test_count` estimates, at a simultaneous `confidence_level`."""

    confidence_level: float
    test_count: int

    @classmethod
    def from_differences(
        cls, differences: Iterable[Difference | None], confidence_level: float
    ) -> "BonferroniTest":
        """Count only the estimates: an identical result cannot be a false positive."""
        return cls(
            confidence_level,
            max(sum(isinstance(difference, DifferenceEstimate) for difference in differences), 1),
        )

    def __call__(self, estimate: Difference) -> MseRatio:
        if isinstance(estimate, MseRatio):
            return estimate
        if estimate.degrees_of_freedom < 1:
            return MseRatio("not comparable", "mean", 1 + estimate.mean.value, math.nan, math.nan)
        # Each estimate is two tests: of the mean and of the geometric mean.
        critical_t = compute_critical_t(
            estimate.degrees_of_freedom, (1 - self.confidence_level) / (2 * self.test_count)
        )
        mean_sign, log_sign = (
            _get_significant_sign(estimate.mean, critical_t),
            _get_significant_sign(estimate.log, critical_t),
        )
        has_heavy_tail = estimate.before.heavy_tail or estimate.after.heavy_tail

        if log_sign and log_sign != -mean_sign and (has_heavy_tail or not mean_sign):
            if _is_consistent_with_tail(estimate, log_sign, has_heavy_tail):
                return _make_mse_ratio(log_sign, "geometric mean", estimate.log, critical_t)
        elif has_heavy_tail and not mean_sign:
            return _make_mse_ratio(0, "geometric mean", estimate.log, critical_t)
        return _make_mse_ratio(mean_sign, "mean", estimate.mean, critical_t)


def _is_consistent_with_tail(estimate: DifferenceEstimate, sign: int, has_heavy_tail: bool) -> bool:
    """Require the mean or the upper tail to move in the direction of the geometric mean."""
    if has_heavy_tail:
        return (
            sign * estimate.mean.value > 0 or sign * (estimate.after.q95 - estimate.before.q95) > 0
        )
    return (
        _get_significant_sign(
            estimate.mean, compute_critical_t(estimate.degrees_of_freedom, 1 - CONFIDENCE_LEVEL)
        )
        == sign
    )


def _get_significant_sign(effect: EffectSize, critical_t: float) -> int:
    is_significant = abs(effect.value) > max(critical_t * effect.null_se, ROUNDING_TOLERANCE)
    return int(math.copysign(1, effect.value)) if is_significant else 0


def _make_mse_ratio(sign: int, measure: Measure, effect: EffectSize, critical_t: float) -> MseRatio:
    """Convert to a ratio, with the interval that inverts the test, as Wilson's does.

    The standard error is interpolated linearly from `null_se` at 0 to `se` at the estimate.
    """
    size = abs(effect.value)
    inner_bound, outer_bound = size - critical_t * effect.null_se, size + critical_t * effect.se
    if inner_bound > 0:
        inner_bound /= 1 + critical_t * (effect.se - effect.null_se) / size
    bounds = (inner_bound, outer_bound) if effect.value > 0 else (-outer_bound, -inner_bound)
    ratio, low, high = (
        max(1 + value, 0) if measure == "mean" else math.exp(min(value, 700))
        for value in (effect.value, *bounds)
    )
    verdict: Direction = "worse" if sign > 0 else "better" if sign < 0 else "no detectable change"
    return MseRatio(verdict, measure, ratio, low, high)
