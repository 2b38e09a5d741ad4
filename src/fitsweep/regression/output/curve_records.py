"""The parts of a curve's description, as JSON-compatible values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParameterEstimate:
    """A parameter or a derived value of one group. None is an infinite or unavailable number.

    Parameters
    ----------
    group : the label in the `by` column, or None without groups.
    standard_error : 0 for a fixed parameter.
    lower, upper : the 95% profile-likelihood interval.
    determined : whether both ends of that interval are closed.
    converged : whether the group's fit reached a unique minimum.
    fixed : whether the parameter was fixed, or the value is derived from fixed parameters alone.
    """

    group: str | None
    parameter: str
    estimate: float | None
    standard_error: float | None
    lower: float | None
    upper: float | None
    determined: bool
    converged: bool
    fixed: bool = False


@dataclass(frozen=True)
class GroupContrast:
    """The `kind`, "difference" or "ratio", of `parameter` in `group` to that in `reference`.

    Parameters
    ----------
    lower, upper : the 95% t interval.
    p_value : of a difference of 0, or a ratio of 1.
    """

    parameter: str
    kind: str
    group: str
    reference: str
    estimate: float | None
    standard_error: float | None
    lower: float | None
    upper: float | None
    p_value: float | None


@dataclass(frozen=True)
class GroupTest:
    """The F test of one curve for all groups, against the fitted curves."""

    statistic: float | None
    numerator_dof: int
    denominator_dof: int
    p_value: float | None
