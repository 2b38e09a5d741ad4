"""A fitted curve: the estimates of each group, and their covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.errors import InputError
from fitsweep.curves.data import GroupedData
from fitsweep.curves.expression import Node, evaluate_expression, list_names, parse_expression
from fitsweep.curves.problem import CurveProblem, Minima
from fitsweep.curves.projection import RANK_TOLERANCE, factorize_jacobians
from fitsweep.curves.random_starts import estimate_magnitudes
from fitsweep.curves.search import find_minima
from fitsweep.curves.shared import find_joint_minimum, order_columns, reduce_shared_block

# Where collinearity inflates a standard error more than this, the parameter is not identifiable.
_MAX_ERROR_INFLATION = 1e-2 / RANK_TOLERANCE
_COMPLEX_STEP = 1e-20
# A linear parameter beyond 2^±480 stopped the search, as its column's squared norm overflows.
_MAX_BINARY_EXPONENT = 480
_UNDEFINED_REASON = (
    "the curve is undefined or overflows on some row at every start. "
    "Check the features' values, or give a start"
)


@dataclass(frozen=True)
class CurveSolution:
    """The least-squares fit of the groups that could be fitted.

    Parameters
    ----------
    problem : CurveProblem
    data : GroupedData
        Those groups' rows.
    is_shared : (parameter_count,)
    minima : Minima
        One for each group of `data`.
    groups : (group_count,)
        The original index of each group of `data`.
    failures : dict
        Why each other group was not fitted, by its original index.
    """

    problem: CurveProblem
    data: GroupedData
    is_shared: Mask
    minima: Minima
    groups: Indices
    failures: dict[int, str]

    @property
    def total_rss(self) -> float:
        return float(self.minima.rss.sum())

    @property
    def total_dof(self) -> int:
        repeated_count = (self.data.group_count - 1) * self.is_shared.sum()
        return int((self.data.row_counts - self.problem.free_count).sum() + repeated_count)

    @property
    def has_overflow(self) -> Mask:
        """The groups whose search stopped because a linear parameter would overflow."""
        exponents = np.frexp(self.minima.estimates[:, self.problem.model.is_linear])[1]
        return (
            np.abs(exponents).max(axis=1, initial=0) > _MAX_BINARY_EXPONENT
        ) & ~self.minima.converged

    @cached_property
    def residual_dof(self) -> Indices:
        """The degrees of freedom of each group's `residual_variance`."""
        if self.is_shared.any():
            return np.full(self.data.group_count, self.total_dof)
        return self.data.row_counts - self.problem.free_count

    @cached_property
    def residual_variance(self) -> Array:
        """Each group's own, or the pooled one where parameters are shared. NaN without dof."""
        rss = self.total_rss if self.is_shared.any() else self.minima.rss
        return rss / np.where(self.residual_dof > 0, self.residual_dof, np.nan)

    @cached_property
    def _inverse_factors(self) -> tuple[Array, Mask]:
        order = order_columns(self.problem, self.is_shared)
        program, estimates = self.problem.model.program, self.minima.estimates
        r_factors = factorize_jacobians(program, self.data.rows, estimates, order)
        if count := int(self.is_shared.sum()):
            r_factors[:, -count:, -count - 1 :] = reduce_shared_block(r_factors, count)
        r_factors = r_factors[:, :, :-1]
        norms = np.sqrt(np.einsum("gij,gij->gj", r_factors, r_factors))
        scaled = r_factors / np.where(norms > 0, norms, 1)[:, None]
        diagonal = np.einsum("gii->gi", scaled)
        diagonal[np.abs(diagonal) < RANK_TOLERANCE] = RANK_TOLERANCE
        inverse = np.linalg.inv(scaled)
        factors = np.zeros((*estimates.shape, len(order)))
        factors[:, order] = inverse / np.where(norms > 0, norms, np.inf)[:, :, None]
        is_identifiable = np.ones(estimates.shape, bool)
        inflation = np.einsum("gij,gij->gi", inverse, inverse)
        is_identifiable[:, order] = (inflation < _MAX_ERROR_INFLATION**2) & (
            norms > self._compute_min_norms()[:, order]
        )
        return factors, is_identifiable

    def _compute_min_norms(self) -> Array:
        """The norm of each Jacobian column, (group_count, parameter_count), that is rounding error.

        Below it, a change by the parameter's own magnitude has no effect on the curve. An example
        is `hill` for a constant response, whose plateaus differ only by rounding.
        """
        data, sizes = self.data, np.abs(self.minima.estimates)
        magnitudes = estimate_magnitudes(self.problem.model, data)
        sizes = np.where(self.problem.is_positive & (sizes > 0), sizes, np.fmax(sizes, magnitudes))
        y_norms = np.sqrt(data.reduce_groups(np.add, np.square(data.y * data.root_weights)))
        with np.errstate(over="ignore"):
            return RANK_TOLERANCE * y_norms[:, None] / sizes

    @property
    def covariance_factors(self) -> Array:
        """F of each group, (group_count, parameter_count, free_count), with F F' = (J'WJ)^-1.

        The last columns belong to the shared parameters, and correlate the groups.
        """
        return self._inverse_factors[0]

    @cached_property
    def derived(self) -> dict[str, Node]:
        """The expression of each derived value."""
        named = self.problem.model.named
        values = named.derived if named else {}
        return {name: parse_expression(value.expression) for name, value in values.items()}

    @property
    def names(self) -> list[str]:
        """The reported quantities: the parameters, then the derived values."""
        return [*self.problem.model.parameters, *self.derived]

    @property
    def is_fixed(self) -> Mask:
        """(len(names),). The fixed parameters, and the values derived from those alone."""
        is_fixed, model = self.problem.is_fixed, self.problem.model
        masks = (model.mask_names(list_names(node)) for node in self.derived.values())
        return np.array([*is_fixed, *(is_fixed[mask].all() for mask in masks)])

    @cached_property
    def estimates(self) -> Array:
        """(group_count, len(names)). NaN where a derived value does not apply."""
        derived = self.evaluate_derived(self.minima.estimates)
        return np.hstack([self.minima.estimates, np.where(derived > 0, derived, np.nan)])

    @cached_property
    def error_factors(self) -> Array:
        """The `covariance_factors` of `names`, by the delta method, times the residual SD."""
        factors, estimates = self.covariance_factors, self.minima.estimates
        with np.errstate(all="ignore"):
            if self.derived:
                steps = _COMPLEX_STEP * np.where(estimates, estimates, 1.0)[:, :, None]
                points = estimates[:, None] + 1j * steps * np.eye(estimates.shape[1])
                gradients = (self.evaluate_derived(points).imag / steps).transpose(0, 2, 1)
                factors = np.hstack([factors, gradients @ factors])
            return factors * np.sqrt(self.residual_variance)[:, None, None]

    @cached_property
    def standard_errors(self) -> Array:
        """(group_count, len(names)). 0 for a fixed parameter, and infinite if not identifiable."""
        is_identifiable, model = self._inverse_factors[1], self.problem.model
        columns = [
            is_identifiable[:, model.mask_names(list_names(node))].all(axis=1)
            for node in self.derived.values()
        ]
        errors = np.sqrt(np.einsum("gij,gij->gi", self.error_factors, self.error_factors))
        return np.where(np.column_stack([is_identifiable, *columns]), errors, np.inf)

    def evaluate_derived(self, estimates: Array) -> Array:
        """Evaluate the derived values at `estimates`, of shape (..., parameter_count)."""
        values = dict(
            zip(self.problem.model.parameters, np.moveaxis(estimates, -1, 0), strict=True)
        )
        result = np.empty((*estimates.shape[:-1], len(self.derived)), estimates.dtype)
        for index, node in enumerate(self.derived.values()):
            result[..., index] = evaluate_expression(node, values)
        return result


def solve_curve(
    problem: CurveProblem,
    data: GroupedData,
    shared: Sequence[str] = (),
    allows_underdetermined: bool = False,
) -> CurveSolution:
    """Fit a curve to each group. A group that cannot be fitted stops no other.

    Parameters
    ----------
    problem : CurveProblem
    data : GroupedData
    shared : sequence of str
        The parameters that have one value for all groups.
    allows_underdetermined : bool
        Whether a group with fewer distinct rows than parameters gets one of its exact fits.

    Raises
    ------
    InputError
        If no group can be fitted.
    """
    model = problem.model
    is_shared = model.mask_names(shared)
    own_count = problem.free_count - int(is_shared.sum())
    failures: dict[int, str] = {}

    def select_fitted_groups() -> Indices:
        if len(failures) == data.group_count:
            reason = next(iter(failures.values()))
            scope = " to any group. In the first" if data.group_count > 1 else ""
            raise InputError(f"{model.text!r} cannot be fitted{scope}: {reason}.", "curve")
        return np.delete(np.arange(data.group_count), list(failures))

    for group in np.flatnonzero(
        (data.point_counts < own_count) & (not allows_underdetermined)
    ).tolist():
        failures[group] = _describe_shortage(own_count, data.point_counts[group])
    if model.named and model.named.is_dose_response:
        lowest = data.x[0, data.offsets[:-1]]
        for group in np.flatnonzero(lowest < 0).tolist():
            failures[group] = (
                f"the feature has the negative value {lowest[group]:g}. "
                "Give doses or concentrations, not their logarithms"
            )
    groups = select_fitted_groups()
    minima = find_minima(problem, data.select_groups(groups))
    if not (is_defined := np.isfinite(minima.rss)).all():
        failures |= dict.fromkeys(groups[~is_defined].tolist(), _UNDEFINED_REASON)
        groups, minima = select_fitted_groups(), minima.select_results(is_defined)
    data = data.select_groups(groups)
    if is_shared.any():
        count = own_count * len(groups) + int(is_shared.sum())
        if count > len(data.y) and not allows_underdetermined:
            reason = _describe_shortage(count, len(data.y))
            raise InputError(f"{model.text!r} cannot be fitted: {reason}.", "curve")
        minima = find_joint_minimum(problem, data, is_shared, minima)
    return CurveSolution(problem, data, is_shared, minima, groups, failures)


def _describe_shortage(parameter_count: int, point_count: int) -> str:
    return (
        f"{parameter_count} parameters need as many rows with distinct feature values, but there "
        f"{'is' if point_count == 1 else 'are'} {point_count}. Add rows, or fix a parameter"
    )
