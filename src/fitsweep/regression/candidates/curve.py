"""Nonlinear curves as a table's model: one that the user specifies, or the best named ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from pydantic import NonNegativeInt

from fitsweep.core.arrays import Array, Indices
from fitsweep.curves.data import GroupedData
from fitsweep.curves.model import CurveModel, resolve_curve
from fitsweep.curves.problem import CurveProblem
from fitsweep.curves.search import canonicalize_estimates, find_minima
from fitsweep.curves.solution import CurveSolution
from fitsweep.curves.specification import CurveSpecification, ResolvedCurve
from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.cross_validation import (
    CrossValidation,
    RollingOrigin,
    compute_deleted_residuals,
    get_weights,
)
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.schema import FiniteArray, FiniteFloat
from fitsweep.tables.dataset import Dataset

# On the scale of `Candidate.complexity`, where a parabola has 2 and a cubic 5: in general, and for
# a dilution series. That design is prior evidence for a curve that is sigmoid in log x.
_COMPLEXITIES = {
    "michaelis_menten": (1.5, 2.0),
    "exponential": (2.25, 5.0),
    "power": (5.0, 6.0),
    "logistic4": (4.0, 2.5),
    "logistic": (3.5, 5.0),
    "gompertz": (4.0, 5.0),
    "gaussian": (4.5, 7.0),
    "biexponential": (5.0, 6.0),
    "logistic5": (6.0, 5.0),
    "sinusoid": (5.0, 8.0),
}
# A decay has a plateau, which a parabola lacks. Noisy growth is hardly told from a parabola.
_GROWTH_COMPLEXITY = 4.0
# A dilution series spans at least this ratio, with most of its doses in the lowest tenth.
_MIN_DILUTION_RATIO = 200
# The named curves are ranked on a subsample, and only the best are cross-validated.
_RANKING_POINT_COUNT, _PROPOSED_COUNT = 200, 3
# The deviance of a unit of complexity, and how far a proposed curve may rank behind the best.
_RANKING_PENALTY, _MAX_DEVIANCE_EXCESS = 3.0, 4.0
_REFIT_TOLERANCE = 1e-7


@dataclass(frozen=True)
class CurvePredictor(Predictor):
    """A fitted curve, or one for each group.

    Parameters
    ----------
    curve, features : the name or the expression, and its names that are not parameters.
    columns : the column of x of each feature.
    estimates : (groups, parameters).
    covariance_factors : (groups, parameters, free parameters), F with F F' = (J'WJ)⁻¹.
    groups : the code of each fitted group, in the last column of x. None without groups.
    min_x : the value to which a lower feature is raised, to keep it in the curve's domain.
    """

    kind = "curve"

    curve: str
    features: tuple[str, ...]
    columns: tuple[NonNegativeInt, ...]
    estimates: FiniteArray
    covariance_factors: FiniteArray
    groups: tuple[NonNegativeInt, ...] | None = None
    min_x: FiniteFloat | None = None

    def __post_init__(self) -> None:
        shape = 1 if self.groups is None else len(self.groups), len(self.model.parameters)
        if self.estimates.shape != shape or self.covariance_factors.shape[:-1] != shape:
            raise ValueError(f"the estimates of {self.curve!r} must have the shape {shape}")

    @cached_property
    def model(self) -> CurveModel:
        return resolve_curve(self.curve, self.features)[0]

    def locate_groups(self, x: Array) -> Indices:
        """Find each row's index into `estimates`, or -1 if its group was not fitted."""
        if self.groups is None:
            return np.zeros(len(x), np.int64)
        groups = np.array(self.groups)
        indices = np.searchsorted(groups, x[:, -1]) % len(groups)
        return np.where(groups[indices] == x[:, -1], indices, -1)

    def predict(self, x: Array) -> Array:
        return self.model.predict(*self._select_arguments(x))

    def predict_variance(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.square(self.whiten_jacobian(x)).sum(axis=1)

    def whiten_jacobian(self, x: Array) -> Array:
        """Compute J F, (rows, free parameters), whose squared norm is `predict_variance`."""
        jacobian = self.model.compute_jacobian(*self._select_arguments(x))
        indices = [0] if self.groups is None else self.locate_groups(x)
        return np.einsum("...i,...ij->...j", jacobian, self.covariance_factors[indices])

    def _select_arguments(self, x: Array) -> tuple[Array, Array]:
        features = np.clip(x[:, self.columns], self.min_x, None)
        if self.groups is None:
            return features, self.estimates
        indices = self.locate_groups(x)
        return features, np.where(indices[:, None] < 0, np.nan, self.estimates[indices])


@dataclass(frozen=True)
class CurveCandidateFit(CandidateFit):
    """A `CandidateFit` with the solver's result, from which the parameter table is computed."""

    solution: CurveSolution = field(kw_only=True)


@dataclass(frozen=True)
class CurveCandidate(Candidate):
    """A nonlinear curve.

    Parameters
    ----------
    curve : the curve and its constraints.
    start : (1, parameters), for a proposed curve, whose refits only iterate from there.
    prior_complexity : of a proposed curve.
    """

    curve: ResolvedCurve
    start: Array | None = None
    prior_complexity: float = 0.0

    @classmethod
    def propose_candidates(cls, context: SearchContext) -> Iterator[Candidate]:
        data = context.data
        if context.config.family != "auto" or data.x.shape[1] != 1:
            return
        if data.features[0].kind not in ("number", "duration"):
            return
        points = GroupedData.from_rows(data.x, data.y, data.weights)
        sample = points.subsample_points(_RANKING_POINT_COUNT)
        ranked, is_dilution = [], _is_dilution_series(points.x[0])
        for name, complexities in _COMPLEXITIES.items():
            curve, complexity = _resolve_named_curve(name), complexities[is_dilution]
            problem = curve.problem
            if problem.free_count >= len(sample.y) or not _is_in_domain(problem, data.x):
                continue
            minima = find_minima(problem, sample, is_quick=True)
            if minima.converged[0]:
                estimates = dict(zip(problem.model.parameters, minima.estimates[0], strict=True))
                if name == "exponential" and estimates["rate"] > 0:
                    complexity = max(complexity, _GROWTH_COMPLEXITY)
                # The exponential of an information criterion per row, which allows an RSS of 0.
                score = minima.rss[0] * np.exp(_RANKING_PENALTY * complexity / len(data.y))
                ranked.append((score, cls(curve, minima.estimates, complexity)))
        ranked.sort(key=lambda pair: pair[0])
        max_ratio = np.exp(_MAX_DEVIANCE_EXCESS / min(len(data.y), _RANKING_POINT_COUNT))
        for score, candidate in ranked[:_PROPOSED_COUNT]:
            if score <= max_ratio * ranked[0][0]:
                yield candidate

    @property
    def name(self) -> str:
        return self.curve.problem.model.text

    @property
    def family(self) -> str:
        return "curve"

    @property
    def complexity(self) -> float:
        return self.prior_complexity

    def solve_dataset(self, data: Dataset) -> CurveSolution:
        """Fit all rows of `data`, by their weights."""
        if self.start is None:
            return self.curve.solve_rows(data.x, data.y, data.weights)
        problem, points = self.curve.problem, GroupedData.from_rows(data.x, data.y, data.weights)
        minima = problem.minimize_starts(points, self.start, tolerance=_REFIT_TOLERANCE)
        canonicalize_estimates(problem, minima.estimates)
        return CurveSolution(
            problem, points, problem.model.mask_names([]), minima, np.arange(1), {}
        )

    def fit(self, data: Dataset) -> CurvePredictor:
        return self._build_predictor(self.solve_dataset(data))

    def cross_validate(self, data: Dataset, scheme: CrossValidation) -> CandidateFit:
        if isinstance(scheme, RollingOrigin):
            return super().cross_validate(data, scheme)
        return self.cross_validate_linearized(data, scheme, self.solve_dataset(data))

    def cross_validate_linearized(
        self, data: Dataset, scheme: CrossValidation, solution: CurveSolution
    ) -> CurveCandidateFit:
        """Delete each fold from the curve's tangent plane at `solution`, without a refit."""
        predictor = self._build_predictor(solution)

        def evaluate_rows(rows: Indices) -> tuple[Array, Array]:
            x = data.x[rows]
            return data.y[rows] - predictor.predict(x), predictor.whiten_jacobian(x)

        folds, term_count = scheme.assign_folds(data), solution.problem.free_count
        residuals = compute_deleted_residuals(evaluate_rows, get_weights(data), folds, term_count)
        parameter_count = int(solution.data.row_counts.sum()) - solution.total_dof
        return CurveCandidateFit(
            self,
            data,
            scheme,
            predictor,
            data.y - residuals,
            parameter_count,
            True,
            solution=solution,
        )

    def _build_predictor(self, solution: CurveSolution) -> CurvePredictor:
        model, estimates = solution.problem.model, solution.minima.estimates
        min_x = None
        if self.start is not None and model.named and model.named.is_dose_response:
            has_pole = not np.isfinite(model.predict(np.zeros((1, 1)), estimates)).all()
            min_x = float(solution.data.x.min()) / 2 if has_pole else 0.0
        return CurvePredictor(
            model.text,
            model.features,
            tuple(self.curve.columns),
            estimates,
            np.nan_to_num(solution.covariance_factors),
            tuple(solution.groups.tolist()) if self.curve.has_groups else None,
            min_x,
        )


@cache
def _resolve_named_curve(name: str) -> ResolvedCurve:
    return CurveSpecification(name).resolve_columns(["x"])


def _is_dilution_series(sorted_x: Array) -> bool:
    doses = sorted_x[sorted_x > 0]
    if sorted_x[0] < 0 or not len(doses):
        return False
    return bool(doses[-1] >= max(_MIN_DILUTION_RATIO * doses[0], 10 * doses[len(doses) // 2]))


def _is_in_domain(problem: CurveProblem, x: Array) -> bool:
    named = problem.model.named
    return not (named and named.is_dose_response) or x.min() >= 0
