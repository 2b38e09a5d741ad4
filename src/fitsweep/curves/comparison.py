"""Comparisons between the groups of a fitted curve."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from fitsweep.curves.search import find_minima
from fitsweep.curves.solution import CurveSolution

# Doses are compared by their ratio, the relative potency.
_RATIO_NAMES = ("ec50", "km")


@dataclass(frozen=True)
class FTest:
    """The extra-sum-of-squares F test of one curve for all groups against the fitted curves."""

    statistic: float
    numerator_dof: int
    denominator_dof: int
    p_value: float


@dataclass(frozen=True)
class Contrast:
    """The second group's `parameter` minus, or divided by, the first group's, with a t interval."""

    parameter: str
    kind: Literal["difference", "ratio"]
    estimate: float
    standard_error: float
    lower: float
    upper: float
    p_value: float


def compute_f_test(solution: CurveSolution) -> FTest | None:
    """Test whether the groups of `solution` need separate curves. None if no dof are left."""
    data, dof = solution.data, solution.total_dof
    extra_dof = int(data.row_counts.sum()) - solution.problem.free_count - dof
    if extra_dof <= 0 or dof <= 0 or solution.total_rss == 0:
        return None
    extra_rss = find_minima(solution.problem, data.pool_groups()).rss[0] - solution.total_rss
    statistic = max(float(extra_rss), 0.0) / extra_dof / (solution.total_rss / dof)
    return FTest(statistic, extra_dof, dof, float(fdtrc(extra_dof, dof, statistic)))


@np.errstate(all="ignore")
def compute_contrasts(solution: CurveSolution, level: float) -> list[Contrast]:
    """Compare each quantity that differs between exactly two groups.

    Separate fits have their own variances, and the Welch-Satterthwaite degrees of freedom. The
    interval of a ratio is symmetric on the log scale.

    Parameters
    ----------
    solution : CurveSolution
    level : float
        The confidence level.
    """
    if solution.data.group_count != 2:
        return []
    own_count = solution.problem.free_count - solution.is_shared.sum()
    contrasts = []
    for index, name in enumerate(solution.names):
        values, factors = solution.estimates[:, index], solution.error_factors[:, index]
        if np.isnan(values).any() or not factors[:, :own_count].any():
            continue
        for is_ratio in (False, True) if name in _RATIO_NAMES and values.min() > 0 else (False,):
            scaled = factors / values[:, None] if is_ratio else factors
            own = np.square(scaled[:, :own_count]).sum(axis=1)
            variance = own.sum() + np.square(scaled[1, own_count:] - scaled[0, own_count:]).sum()
            dof = variance**2 / (own**2 / solution.residual_dof).sum()
            dof = solution.total_dof if solution.is_shared.any() else dof
            is_identifiable = not np.isinf(solution.standard_errors[:, index]).any()
            error = np.sqrt(variance) if is_identifiable else np.inf
            change = np.diff(np.log(values) if is_ratio else values)[0]
            ends = change + stdtrit(dof, (1 + level) / 2) * error * np.array([-1, 1])
            p_value = 2 * stdtr(dof, -abs(change) / error)
            if is_ratio:
                change, error, ends = np.exp(change), np.exp(change) * error, np.exp(ends)
            numbers = map(float, (change, error, *ends, p_value))
            contrasts.append(Contrast(name, "ratio" if is_ratio else "difference", *numbers))
    return contrasts
