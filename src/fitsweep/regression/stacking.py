"""Stacked regression (Breiman, 1996): a convex combination fitted to out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import CrossValidation, select_unordered_scheme
from fitsweep.regression.predictor import NestedPredictor, Predictor
from fitsweep.regression.schema import FiniteFloat
from fitsweep.tables.dataset import Dataset


@dataclass(frozen=True)
class StackedPredictor(Predictor):
    """A weighted mean of base estimators, with the variance of the first.

    weights : sum to 1, largest first.
    min_target : the smallest training target, if none is negative.
    """

    kind: ClassVar[str] = "stack"

    estimators: Annotated[tuple[NestedPredictor, ...], Field(min_length=1)]
    weights: tuple[FiniteFloat, ...]
    min_target: FiniteFloat | None

    def predict(self, x: Array) -> Array:
        return self.combine_predictions([estimator.predict(x) for estimator in self.estimators])

    def predict_variance(self, x: Array) -> Array:
        return self.estimators[0].predict_variance(x)

    def combine_predictions(self, predictions: list[Array]) -> Array:
        """Below half of `min_target`, the mean approaches 0 along a hyperbola."""
        values = np.array(self.weights) @ predictions
        if self.min_target is None:
            return values
        if (knee := self.min_target / 2) == 0:
            return np.maximum(values, 0)
        return np.where(values < knee, knee / (2 - np.minimum(values, knee) / knee), values)


@dataclass(frozen=True)
class StackCandidate(Candidate):
    """weights : of `base_candidates`, largest first. Each fit estimates them anew."""

    base_candidates: tuple[Candidate, ...]
    weights: tuple[float, ...]
    complexity: float = THRESHOLDS.stack_complexity

    @property
    def name(self) -> str:
        return "stack"

    @property
    def family(self) -> str:
        first, *others = self.family_weights
        return "blend" if others or first not in ("spline", "kernel") else first

    @property
    def family_weights(self) -> dict[str, float]:
        """The total weight of each family, largest first."""
        totals: dict[str, float] = {}
        for candidate, weight in zip(self.base_candidates, self.weights, strict=True):
            totals[candidate.family] = totals.get(candidate.family, 0) + weight
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @property
    def is_parametric(self) -> bool:
        return False

    @property
    def hyperparameter_count(self) -> int:
        return max(candidate.hyperparameter_count for candidate in self.base_candidates)

    def fit(self, data: Dataset) -> Predictor:
        return self.cross_validate(data, select_unordered_scheme(data)).predictor

    def cross_validate(self, data: Dataset, scheme: CrossValidation) -> CandidateFit:
        return fit_stack([base.cross_validate(data, scheme) for base in self.base_candidates])


def fit_stack(
    fits: Sequence[CandidateFit],
    max_count: float = np.inf,
    complexity: float = THRESHOLDS.stack_complexity,
) -> CandidateFit:
    """Stack at most `max_count` of `fits`, by backward elimination of the smallest weight."""
    while True:
        weights = _fit_weights(np.column_stack([fit.relative_errors for fit in fits]))
        order = np.argsort(-weights, kind="stable")
        fits, weights = [fits[index] for index in order], weights[order]
        if len(fits) <= max_count and weights[-1] >= THRESHOLDS.min_stacking_weight:
            break
        fits = fits[:-1]

    first, min_target = fits[0], float(fits[0].data.y.min())
    estimators = first.predictor, *(fit.predictor.drop_variance() for fit in fits[1:])
    predictor = StackedPredictor(
        estimators, tuple(weights.tolist()), min_target if min_target >= 0 else None
    )
    return CandidateFit(
        StackCandidate(tuple(fit.candidate for fit in fits), predictor.weights, complexity),
        first.data,
        first.scheme,
        predictor,
        predictor.combine_predictions([fit.out_of_fold_predictions for fit in fits]),
        float(weights @ [fit.effective_parameters for fit in fits]),
        leverages=first.leverages,
    )


def _fit_weights(errors: Array) -> Array:
    """Minimize |errors @ w|² + n₀ Σ mse w², for w ≥ 0 that sums to 1. errors: (rows, estimators).

    The penalty shrinks w towards inverse-MSE weights, with the prior sample size n₀. The loss is
    homogeneous, so a soft constraint on the sum changes w only by a factor.
    """
    row_count, estimator_count = errors.shape
    mse = np.square(errors).sum(axis=0) / max(row_count, 1) + 1e-16
    penalized = np.vstack([errors, np.diag(np.sqrt(THRESHOLDS.stacking_prior_sample_size * mse))])
    scale = np.sqrt(max(row_count, 1) * mse.min())
    system = np.vstack([penalized / scale, np.ones(estimator_count)])
    target = np.r_[np.zeros(row_count + estimator_count), 1]
    weights = nnls(system, target, maxiter=100 * estimator_count)[0]
    return weights / weights.sum()
