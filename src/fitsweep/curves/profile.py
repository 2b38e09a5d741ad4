"""Profile-likelihood intervals (Bates and Watts 1988, section 6.1).

An interval holds the values at which the RSS, minimised over the other parameters, exceeds its
minimum by at most t^2 times the residual variance.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import stdtrit

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.curves.expression import (
    evaluate_expression,
    list_names,
    parse_expression,
    substitute_names,
)
from fitsweep.curves.levenberg_marquardt import FIXED
from fitsweep.curves.model import CurveModel, get_named_model
from fitsweep.curves.named import NAMED_CURVES
from fitsweep.curves.random_starts import estimate_magnitudes
from fitsweep.curves.shared import minimize_jointly
from fitsweep.curves.solution import CurveSolution

# With more groups, a joint refit for each group's parameter would take quadratic time.
MAX_EXACT_JOINT_GROUPS = 12
# An end is open if the threshold is not reached at a million times the parameter's magnitude.
_OPEN_LOG_DISTANCE = 14.0
_MAX_LOG_STEP = 1.5
_MAX_STEPS = 150
_TOLERANCE = 1e-5
# Below this residual variance, relative to the mean square of y, the RSS is rounding error.
_MIN_RELATIVE_VARIANCE = 1e-22

# From the indices of some ends and trial values of their parameters, to the ratios of the profile
# t statistics to the critical value.
Refit = Callable[[Indices, Array], Array]


def compute_profile_intervals(solution: CurveSolution, level: float) -> Array:
    """Compute the confidence interval of each parameter and derived value.

    Parameters
    ----------
    solution : CurveSolution
    level : float

    Returns
    -------
    (2, group_count, len(solution.names))
        Lower and upper ends. An open end is infinite, or 0 for a positive quantity.
    """
    problem = solution.problem
    model, size = problem.model, len(problem.values)
    intervals = np.empty((2, *solution.estimates.shape))
    intervals[..., :size] = _profile_parameters(solution, level, ~problem.is_fixed)
    for column, (name, node) in enumerate(solution.derived.items(), size):
        inverse = NAMED_CURVES[model.text].derived[name].inverse
        if inverse:
            intervals[..., column] = _profile_derived(solution, level, name, inverse[0])
        else:
            (argument,) = list_names(node)
            ends = intervals[..., model.parameters.index(argument)]
            ends = evaluate_expression(node, {argument: ends})
            # An interval that spans a pole, as a rate of 0 is for a half-life, has no upper end.
            ends = np.sort(np.where(np.signbit(ends), np.inf, ends), axis=0)
            intervals[..., column] = np.where(np.isinf(ends[0]), [[0.0], [np.inf]], ends)
    return np.where(np.isnan(solution.estimates), np.nan, intervals)


def find_open_intervals(solution: CurveSolution, intervals: Array) -> Mask:
    """Mark the quantities that the data do not determine, as (group_count, len(names))."""
    is_positive = np.append(solution.problem.is_positive, np.ones(len(solution.derived), bool))
    return np.isinf(intervals).any(axis=0) | (is_positive & (intervals[0] == 0))


@cache
def _reparameterize_model(curve: str, name: str) -> CurveModel:
    model, inverse = get_named_model(curve), NAMED_CURVES[curve].derived[name].inverse
    assert inverse
    tree = substitute_names(model.tree, {inverse[0]: parse_expression(inverse[1])})
    parameters = tuple(name if other == inverse[0] else other for other in model.parameters)
    return CurveModel(
        f"{curve} by {name}", tree, model.features, parameters, (*model.positive, name)
    )


def _profile_derived(solution: CurveSolution, level: float, name: str, replaced: str) -> Array:
    """Profile the derived value `name` as a parameter in the place of `replaced`."""
    problem, column = solution.problem, solution.names.index(name)
    is_replaced, values = problem.model.mask_names([replaced]), solution.estimates[:, column]
    if (problem.is_fixed | problem.is_bounded | solution.is_shared)[is_replaced].any():
        # The constraint would be lost with the parameter, so use a Wald interval of the logarithm.
        with np.errstate(all="ignore"):
            spread = _compute_critical_values(solution, level) * solution.standard_errors[:, column]
            return values * np.exp(np.outer([-1, 1], spread / values))
    estimates = np.where(is_replaced, values[:, None], solution.minima.estimates)
    reparameterized = replace(
        solution,
        problem=replace(problem, model=_reparameterize_model(problem.model.text, name)),
        minima=replace(solution.minima, estimates=estimates),
    )
    return _profile_parameters(reparameterized, level, is_replaced)[..., is_replaced.argmax()]


def _compute_critical_values(solution: CurveSolution, level: float) -> Array:
    dofs, indices = np.unique(solution.residual_dof, return_inverse=True)
    return stdtrit(dofs, (1 + level) / 2)[indices]


def _profile_parameters(solution: CurveSolution, level: float, is_requested: Mask) -> Array:
    """Profile the parameters of `is_requested`. Returns (2, group_count, parameter_count)."""
    problem, data, is_shared = solution.problem, solution.data, solution.is_shared
    estimates = solution.minima.estimates
    critical_values = _compute_critical_values(solution, level)
    half_widths = solution.standard_errors[:, : len(is_shared)] * critical_values[:, None]
    half_widths[:, problem.is_fixed] = 0
    intervals = np.clip([estimates - half_widths, estimates + half_widths], *problem.bounds)
    mean_squares = (
        data.reduce_groups(np.add, np.square(data.y * data.root_weights)) / data.row_counts
    )
    is_traced = np.outer(
        solution.residual_variance > _MIN_RELATIVE_VARIANCE * mean_squares, is_requested
    )
    is_traced[1:, is_shared] = False
    thresholds = solution.residual_variance * critical_values**2
    is_joint = is_shared | (is_shared.any() and data.group_count <= MAX_EXACT_JOINT_GROUPS)
    magnitudes = estimate_magnitudes(problem.model, data)

    for is_selected, build_refit in (
        (is_joint, _build_joint_refit),
        (~is_joint, _build_group_refit),
    ):
        if not (is_selected := is_traced & is_selected).any():
            continue
        groups, parameters, sides = np.nonzero(np.dstack([is_selected] * 2))
        intervals[sides, groups, parameters] = _find_ends(
            build_refit(solution, groups, parameters, thresholds[groups]),
            estimates[groups, parameters],
            (2 * sides - 1) * half_widths[groups, parameters],
            magnitudes[groups, parameters],
            problem.is_positive[parameters],
            problem.bounds[sides, parameters],
        )
    # A profile would stop at the same overflow as the search, and seem to close there.
    is_unbounded = np.outer(solution.has_overflow, ~problem.is_fixed)
    intervals = np.where(is_unbounded, problem.bounds[:, None], intervals)
    intervals[..., problem.is_positive] = intervals[..., problem.is_positive].clip(0)
    intervals[:, :, is_shared] = intervals[:, :1, is_shared]
    return intervals


def _build_group_refit(
    solution: CurveSolution, groups: Indices, parameters: Indices, thresholds: Array
) -> Refit:
    """Refit only the parameter's own group, with any shared parameters at their estimates."""
    problem, starts = solution.problem, solution.minima.estimates[groups]
    is_held = solution.is_shared | (parameters[:, None] == np.arange(starts.shape[1]))
    roles = np.where(is_held, FIXED, problem.roles)
    if shared_count := solution.is_shared.sum():
        # The ratio of the marginal to the conditional variance is exact for a linear model.
        variances = np.square(solution.covariance_factors[groups, parameters])
        conditional = variances[:, :-shared_count].sum(axis=1)
        ones = np.ones(len(groups))
        thresholds = thresholds * np.divide(
            variances.sum(1), conditional, ones, where=conditional > 0
        )

    def refit_groups(ends: Indices, values: Array) -> Array:
        trials = starts[ends]
        trials[np.arange(len(ends)), parameters[ends]] = values
        minima = problem.minimize_starts(solution.data, trials, groups[ends], roles[ends])
        ratios = (minima.rss - solution.minima.rss[groups[ends]]) / thresholds[ends]
        starts[ends[ratios < 1]] = minima.estimates[ratios < 1]
        return np.sqrt(np.maximum(ratios, 0))

    return refit_groups


def _build_joint_refit(
    solution: CurveSolution, groups: Indices, parameters: Indices, thresholds: Array
) -> Refit:
    """Refit all groups and the shared parameters."""
    is_shared, starts = solution.is_shared, [solution.minima.estimates] * len(groups)

    def refit_jointly(end: int, value: float) -> float:
        is_held = np.zeros(starts[end].shape, bool)
        is_held[slice(None) if is_shared[parameters[end]] else groups[end], parameters[end]] = True
        trial = np.where(is_held, value, starts[end])
        minima = minimize_jointly(solution.problem, solution.data, is_shared, trial, is_held)
        if (ratio := (minima.rss.sum() - solution.total_rss) / thresholds[end]) < 1:
            starts[end] = minima.estimates
        return np.sqrt(max(ratio, 0))

    return lambda ends, values: np.array(list(map(refit_jointly, ends, values)))


@np.errstate(all="ignore")
def _find_ends(
    refit: Refit, estimates: Array, steps: Array, magnitudes: Array, is_log: Mask, bounds: Array
) -> Array:
    """Find where each profile reaches 1, by a safeguarded secant method. Arrays are (end_count,).

    `steps` are the signed Wald half-widths, and `bounds` the parameters' bounds on those sides.
    The search coordinate is log(value), or asinh(value / scale) for a signed parameter, so that
    it crosses orders of magnitude in few steps.
    """
    signs, scales = np.sign(steps), np.fmin(magnitudes, np.abs(steps))

    def to_coordinate(values: Array) -> Array:
        return signs * np.where(is_log, np.log(np.maximum(values, 0)), np.arcsinh(values / scales))

    def to_value(coordinates: Array) -> Array:
        return np.where(is_log, np.exp(signs * coordinates), scales * np.sinh(signs * coordinates))

    origins = to_coordinate(estimates)
    nominal = to_coordinate(np.where(is_log, magnitudes, signs * magnitudes))
    bound_distances = to_coordinate(bounds) - origins
    max_distances = np.maximum(nominal - origins, 0) + _OPEN_LOG_DISTANCE
    max_distances = np.where(np.isfinite(bound_distances), bound_distances, max_distances)
    distances = np.abs(steps) / np.where(is_log, estimates, np.hypot(estimates, scales))
    distances = np.fmin(np.fmin(distances, _MAX_LOG_STEP), max_distances)
    inner, previous, previous_ratios, ratios = np.zeros((4, len(estimates)))
    outer = np.full(len(estimates), np.inf)
    ends = np.where(is_log, np.maximum(bounds, 0), bounds)
    is_active, is_confirmed = np.ones(len(estimates), bool), np.zeros(len(estimates), bool)
    for _ in range(_MAX_STEPS):
        values = to_value(origins + distances)
        ratios[is_active] = refit(np.flatnonzero(is_active), values[is_active])
        inner, outer = np.where(ratios < 1, (distances, outer), (inner, distances))
        is_narrow = inner >= outer * (1 - _TOLERANCE)
        # A refit from a distant start can overstate the RSS, so a jump is confirmed from nearby.
        is_found = is_active & ((np.abs(ratios - 1) < _TOLERANCE) | (is_narrow & is_confirmed))
        ends[is_found] = values[is_found]
        is_active &= ~is_found & (inner < max_distances)
        if not is_active.any():
            break
        secant = distances + (1 - ratios) * (distances - previous) / (ratios - previous_ratios)
        farthest = np.minimum(np.minimum(4 * inner, inner + _MAX_LOG_STEP), max_distances)
        proposals = np.where(
            np.isinf(outer),
            np.where(secant > inner, np.minimum(secant, farthest), farthest),
            np.where((inner < secant) & (secant < outer), secant, (inner + outer) / 2),
        )
        previous, previous_ratios = distances, ratios.copy()
        distances = np.where(is_narrow, outer, proposals)
        outer, is_confirmed = np.where(is_narrow, np.inf, outer), is_narrow
    return ends
