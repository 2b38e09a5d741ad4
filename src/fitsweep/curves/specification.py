"""A curve as a user specifies it, and as it applies to the columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.curves.data import GroupedData
from fitsweep.curves.expression import list_names, parse_expression
from fitsweep.curves.model import resolve_curve
from fitsweep.curves.named import NAMED_CURVES
from fitsweep.curves.problem import Bounds, CurveProblem, find_parameter
from fitsweep.curves.solution import CurveSolution, solve_curve


@dataclass(frozen=True)
class CurveSpecification:
    """The arguments of `CurveFit`, which documents them."""

    curve: str
    start: Mapping[str, float] | None = None
    fixed: Mapping[str, float] | None = None
    bounds: Bounds | None = None
    by: str | None = None
    shared: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.curve, str):
            raise InputError(f"is {self.curve!r}. Give a name or an expression, as text.", "curve")
        if self.shared and self.by is None:
            raise InputError("ties parameters across groups. Name their column with by.", "shared")
        parse_expression(self.curve)

    def select_features(self, columns: Sequence[str]) -> list[str] | None:
        """Select the `columns` that the curve names. None if its one feature is left open."""
        if len(columns) == 1:
            return list(columns)
        if self.curve.strip() in NAMED_CURVES:
            return None
        names = list_names(parse_expression(self.curve))
        if "x" in names and set(names).isdisjoint(columns):
            return None
        return [columns[index] for index in resolve_curve(self.curve, columns)[1]]

    def resolve_columns(self, columns: Sequence[str]) -> "ResolvedCurve":
        """Resolve the names against `columns`, of which the last is `by`, if that is given."""
        if self.by is not None:
            if self.by.casefold() != columns[-1].casefold():
                advice = suggest_names(self.by, columns)
                raise InputError(f"is {self.by!r}, which is not the last column. {advice}", "by")
            columns = columns[:-1]
        model, indices = resolve_curve(self.curve, columns)
        problem = CurveProblem.from_options(model, self.start, self.fixed, self.bounds)
        shared = (self.shared,) if isinstance(self.shared, str) else tuple(self.shared or ())
        for name in shared:
            if problem.is_fixed[find_parameter(model, name, "shared")]:
                raise InputError(f"has {name!r}, which is also fixed. Remove one.", "shared")
        return ResolvedCurve(problem, indices, self.by is not None, shared)


@dataclass(frozen=True)
class ResolvedCurve:
    """A curve for rows x of shape (..., column_count).

    Parameters
    ----------
    problem : CurveProblem
    columns : list of int
        The column of each of the curve's features.
    has_groups : bool
        Whether the last column holds each row's group, as a code from 0.
    shared : tuple of str
    """

    problem: CurveProblem
    columns: list[int]
    has_groups: bool = False
    shared: tuple[str, ...] = ()

    def get_group_codes(self, x: Array) -> Indices:
        """Get the group of each row of `x`, which is 0 without groups."""
        return x[..., -1].astype(np.int64) if self.has_groups else np.zeros(x.shape[:-1], np.int64)

    def solve_rows(self, x: Array, y: Array, weights: Array | None) -> CurveSolution:
        """Fit rows `x`, `y` and `weights`. The solution's groups are the codes in `x`."""
        codes = self.get_group_codes(x)
        is_present = np.bincount(codes) > 0
        present, groups = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[codes]
        data = GroupedData.from_rows(x[:, self.columns], y, weights, groups)
        solution = solve_curve(self.problem, data, self.shared)
        failures = {int(present[group]): reason for group, reason in solution.failures.items()}
        return replace(solution, groups=present[solution.groups], failures=failures)
