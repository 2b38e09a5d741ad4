"""A curve with the constraints on its parameters, and its local minimisation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.curves.data import GroupedData
from fitsweep.curves.levenberg_marquardt import (
    FIXED,
    LINEAR,
    LOGARITHMIC,
    NONLINEAR,
    minimize_rss,
)
from fitsweep.curves.model import CurveModel

Bounds = Mapping[str, tuple[float | None, float | None]]
MAX_ITERATIONS = 300
# The relative offset at which a search compares minima.
SEARCH_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Minima:
    """The results of local minimisations.

    Parameters
    ----------
    estimates : (count, parameter_count)
    rss : (count,)
        Weighted residual sums of squares. Infinite where the curve is undefined.
    converged : (count,)
    """

    estimates: Array
    rss: Array
    converged: Mask

    def select_results(self, indices: Indices | Mask) -> "Minima":
        """Copy the results at `indices`."""
        return Minima(self.estimates[indices], self.rss[indices], self.converged[indices])

    def assign_results(self, indices: Indices | Mask, other: "Minima") -> None:
        """Overwrite the results at `indices` with `other`."""
        self.estimates[indices], self.rss[indices] = other.estimates, other.rss
        self.converged[indices] = other.converged


@dataclass(frozen=True)
class CurveProblem:
    """A constrained least-squares problem, without its data.

    Parameters
    ----------
    model : CurveModel
    values : (parameter_count,)
        The fixed and the starting values, with NaN for the other parameters.
    is_fixed : (parameter_count,)
    bounds : (2, parameter_count)
        Lower and upper bounds, which may be infinite.
    """

    model: CurveModel
    values: Array
    is_fixed: Mask
    bounds: Array

    @classmethod
    def from_options(
        cls,
        model: CurveModel,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
    ) -> "CurveProblem":
        """Validate a user's constraints.

        Parameters
        ----------
        model : CurveModel
        start, fixed : mapping, optional
            Values by parameter name.
        bounds : mapping, optional
            (lower, upper) by parameter name. None is no bound.
        """
        values = np.full(len(model.parameters), np.nan)
        limits = np.tile([[-np.inf], [np.inf]], len(values))
        for index, name, pair in _iterate_option(model, bounds, "bounds"):
            limits[:, index] = _check_bounds(name, pair, name in model.positive)
        for key, option in (("start", start), ("fixed", fixed)):
            for index, name, value in _iterate_option(model, option, key):
                lower, upper = limits[:, index]
                if not isinstance(value, Real) or not math.isfinite(value):
                    raise InputError(f"has {name}={value!r}. Give a finite number.", key)
                values[index] = value = float(value)
                if name in model.positive and value <= 0:
                    raise InputError(f"has {name}={value:g}. Give a positive number.", key)
                if not lower <= value <= upper:
                    raise InputError(
                        f"has {name}={value:g}, outside its bounds of {lower:g} to {upper:g}.", key
                    )
        is_fixed = model.mask_names(list(fixed or ()))
        if is_fixed.all():
            raise InputError("has every parameter. Leave at least one to be fitted.", "fixed")
        return cls(model, values, is_fixed, limits)

    @property
    def free_count(self) -> int:
        return int((~self.is_fixed).sum())

    @property
    def is_constrained(self) -> bool:
        return bool(self.is_fixed.any() or self.is_bounded.any())

    @cached_property
    def is_bounded(self) -> Mask:
        return np.isfinite(self.bounds[0]) | np.isfinite(self.bounds[1])

    @cached_property
    def is_positive(self) -> Mask:
        return self.model.mask_names(self.model.positive)

    @cached_property
    def is_searched(self) -> Mask:
        """The free parameters that need a starting value."""
        return ~self.is_fixed & ~self.model.is_linear

    @cached_property
    def roles(self) -> Indices:
        """How each parameter is optimised. Projection cannot respect a bound."""
        roles = np.where(self.is_positive, LOGARITHMIC, NONLINEAR)
        roles[self.model.is_linear & ~self.is_bounded] = LINEAR
        roles[self.is_fixed] = FIXED
        return roles

    def fix_parameters(self, mask: Mask, values: Array) -> "CurveProblem":
        """Also fix the parameters of `mask` at `values`, of shape (parameter_count,)."""
        values = np.where(mask, values, self.values)
        return replace(self, values=values, is_fixed=self.is_fixed | mask)

    def minimize_starts(
        self,
        data: GroupedData,
        starts: Array,
        groups: Indices | None = None,
        roles: Indices | None = None,
        max_iterations: int = MAX_ITERATIONS,
        tolerance: float = SEARCH_TOLERANCE,
    ) -> Minima:
        """Iterate from each start to a local minimum.

        Parameters
        ----------
        data : GroupedData
        starts : (count, parameter_count)
        groups : (count,), optional
            The group of each start. By default there is one start for each group.
        roles : (count, parameter_count) or (parameter_count,), optional
            Overrides `self.roles`.
        max_iterations : int
        tolerance : float
            On the relative offset.
        """
        estimates = np.array(starts, order="C")
        rss, converged = minimize_rss(
            self.model.program,
            data.rows,
            data.pure_error,
            np.arange(len(starts)) if groups is None else np.ascontiguousarray(groups),
            estimates,
            np.atleast_2d(self.roles if roles is None else roles),
            self.bounds,
            max_iterations,
            tolerance,
        )
        return Minima(estimates, rss, converged == 1)


def find_parameter(model: CurveModel, name: str, key: str) -> int:
    """Find the index of parameter `name` in `model`, or raise an error for the option `key`."""
    if name not in model.parameters:
        advice = suggest_names(str(name), model.parameters)
        raise InputError(f"has {name!r}, which is not a parameter of the curve. {advice}", key)
    return model.parameters.index(name)


def _iterate_option(model: CurveModel, option: Any, key: str) -> list[tuple[int, str, Any]]:
    if option is None:
        return []
    if not isinstance(option, Mapping):
        raise InputError(f"is {option!r}. Give a mapping with parameter names as keys.", key)
    return [(find_parameter(model, name, key), name, value) for name, value in option.items()]


def _check_bounds(name: str, pair: Any, is_positive: bool) -> tuple[float, float]:
    try:
        lower, upper = pair
        lower = -math.inf if lower is None else float(lower)
        upper = math.inf if upper is None else float(upper)
    except (TypeError, ValueError):
        raise InputError(
            f"has {name}={pair!r}. Give (lower, upper), with None for no bound.", "bounds"
        ) from None
    if not lower < upper or (is_positive and upper <= 0):
        requirement = "lower < upper" + (" and upper > 0" if is_positive else "")
        raise InputError(f"has {lower:g} to {upper:g} for {name}. Use {requirement}.", "bounds")
    return -math.inf if is_positive and lower <= 0 else lower, upper
