"""Nonlinear curves as a family, fitted to all seeds of a sample in one batch."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask, Sample
from fitsweep.core.cells import Axis
from fitsweep.core.checks import check_list
from fitsweep.core.errors import InputError
from fitsweep.curves.data import GroupedData
from fitsweep.curves.problem import Bounds
from fitsweep.curves.solution import solve_curve
from fitsweep.curves.specification import CurveSpecification, ResolvedCurve
from fitsweep.families.protocol import CostEstimate, Family, Fitted
from fitsweep.sources.source import Source


class Curve(Family):
    """Nonlinear least squares, without starting values.

    Parameters
    ----------
    curves
        Names of curves, or expressions of the source's features. A single feature is also `x`.
    start, fixed, bounds, by, shared
        As for `CurveFit`. They apply to every curve.
    """

    name = "curve"
    min_cached_operations = 1e8

    def __init__(
        self,
        curves: str | Iterable[str],
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        by: str | None = None,
        shared: Sequence[str] | None = None,
    ) -> None:
        texts = tuple(dict.fromkeys(check_list(curves, "curves")))
        self.axes = (Axis("curve", texts, meaning="the form of the fitted curve"),)
        self.specifications = [
            CurveSpecification(text, start, fixed, bounds, by, shared) for text in texts
        ]
        self.resolved: list[ResolvedCurve] = []

    def bind_source(self, source: Source, n_train: Sequence[int]) -> Family:
        family = copy(self)
        family.resolved = [
            curve.resolve_columns(source.feature_names) for curve in self.specifications
        ]
        return family

    def estimate_cost(self, n_rows: int, n_test: int, n_features: int) -> CostEstimate:
        operation_count = sum(
            (3e4 if curve.problem.model.named else 3e5) * n_rows + 4e8 * bool(curve.shared)
            for curve in self.resolved
        )
        return CostEstimate(operation_count, self.setting_count * 8 * (n_rows + n_test), 256)

    def fit(self, sample: Sample, seeds: Sequence[int]) -> Fitted:
        return _FittedCurves(self.resolved, sample)


class _FittedCurves(Fitted):
    """Holds each curve's estimates as (seeds, groups + 1, parameters), NaN where a fit failed.

    A group without training rows is predicted by the seed's mean target, as underdetermined.
    """

    def __init__(self, curves: Sequence[ResolvedCurve], sample: Sample) -> None:
        self.curves, self.target_means = curves, sample.target_mean[:, None]
        self.log: dict[str, tuple[int, str]] = {}
        x = sample.x.swapaxes(1, 2)
        codes = curves[0].get_group_codes(x)
        # The extra group stands for every higher code.
        self.has_rows = np.zeros((len(x), codes.max() + 2), bool)
        keys = codes + self.has_rows.shape[1] * np.arange(len(x))[:, None]
        self.has_rows.flat[keys] = True
        estimates, flags = zip(*(self._fit_curve(c, sample, keys) for c in curves), strict=True)
        self.estimates, self.underdetermined = estimates, np.array(flags)

    def _fit_curve(self, curve: ResolvedCurve, sample: Sample, keys: Indices) -> tuple[Array, Mask]:
        """Fit each run of equal `keys`. Returns the estimates, and the underdetermined seeds."""
        x, problem = sample.x.swapaxes(1, 2), curve.problem
        estimates = np.full((self.has_rows.size, len(problem.values)), np.nan)
        point_counts = np.zeros(self.has_rows.shape, np.int64)
        # Parameters are shared within a seed, so such seeds are solved one at a time.
        for batch in np.array_split(np.arange(len(x)), len(x) if curve.shared else 1):
            present, groups = np.unique(keys[batch].ravel(), return_inverse=True)
            weights = None if sample.weights is None else sample.weights[batch].ravel()
            features = np.concatenate(x[batch])[:, curve.columns]
            data = GroupedData.from_rows(features, sample.y[batch].ravel(), weights, groups)
            point_counts.flat[present] = data.point_counts
            try:
                solution = solve_curve(problem, data, curve.shared, allows_underdetermined=True)
            except InputError as error:
                self._count_fits("failed", len(present), str(error))
                continue
            estimates[present[solution.groups]] = solution.minima.estimates
            text, reason = problem.model.text, next(iter(solution.failures.values()), "")
            self._count_fits("failed", len(solution.failures), f"{text!r}: {reason}.")
            count = int((~solution.minima.converged).sum())
            message = f"{text!r}, which did not converge to a unique minimum."
            self._count_fits("warned", count, message)
        is_short = point_counts[:, :-1] < problem.free_count - len(curve.shared)
        return estimates.reshape(*self.has_rows.shape, -1), is_short.sum(axis=1) > 0

    def _count_fits(self, kind: str, count: int, message: str) -> None:
        if count:
            previous_count, first_message = self.log.get(kind, (0, message))
            self.log[kind] = previous_count + count, first_message

    def predict(self, x: Array) -> Array:
        x, seeds = x.swapaxes(1, 2), np.arange(len(x))[:, None]
        codes = np.zeros((len(x), 1), np.int64)
        if self.curves[0].has_groups:
            codes = np.minimum(self.curves[0].get_group_codes(x), self.has_rows.shape[1] - 1)
        predictions = [
            curve.problem.model.predict(x[..., curve.columns], estimates[seeds, codes])
            for curve, estimates in zip(self.curves, self.estimates, strict=True)
        ]
        return np.where(self.has_rows[seeds, codes], predictions, self.target_means)
