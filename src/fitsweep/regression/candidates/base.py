"""The protocol of a model that competes for a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.regression.cross_validation import CrossValidation, compute_mse, get_weights
from fitsweep.regression.intervals import ResidualDistribution
from fitsweep.regression.predictor import Predictor
from fitsweep.tables.dataset import Dataset

if TYPE_CHECKING:
    from fitsweep.regression.candidates.context import SearchContext


class Candidate(ABC):
    """A model with its hyperparameters set, which can be fitted to any subset of a table.

    The Dataset that it is given has no missing values.
    """

    @classmethod
    def propose_candidates(cls, context: "SearchContext") -> Iterator["Candidate"]:
        """Yield the instances that apply to `context.data`, each tuned to it."""
        yield cls()

    @property
    @abstractmethod
    def name(self) -> str:
        """Its row's name in `cv_results_`, which is unique among a table's candidates."""

    @property
    def family(self) -> str:
        """The `family` key of a description, under which a stack sums its weights."""
        return self.name

    @property
    def complexity(self) -> float:
        """The multiple of the complexity penalty that it pays: 0 for a line, 2 for a parabola."""
        return 0.0

    @property
    def is_parametric(self) -> bool:
        """Whether it can be selected alone. Otherwise it competes as a part of the stack."""
        return True

    @property
    def is_stackable(self) -> bool:
        """Whether it is stable enough beyond the data to be a base estimator of the stack."""
        return True

    @property
    def hyperparameter_count(self) -> int:
        """How many hyperparameters were tuned on all rows, which makes its errors optimistic."""
        return 0

    @abstractmethod
    def fit(self, data: Dataset) -> Predictor:
        """Fit all rows of `data`, by their weights."""

    def cross_validate(self, data: Dataset, scheme: CrossValidation) -> "CandidateFit":
        """Fit all rows, and predict each fold by a refit. Override this to use a shortcut."""
        predictor, predictions = self.fit(data), np.full(len(data.y), np.nan)
        for train, test in scheme.iter_splits(data):
            predictions[test] = self.fit(data.take_rows(train)).predict(data.x[test])
        leverage_sum = float(get_weights(data) @ predictor.predict_variance(data.x))
        return CandidateFit(self, data, scheme, predictor, predictions, max(leverage_sum, 1))


@dataclass(frozen=True)
class CandidateFit:
    """A candidate that is fitted to `data`, and cross-validated under `scheme`.

    out_of_fold_predictions : (rows,), NaN for the rows that the scheme does not test. A NaN for a
        tested row, as where its fold alone determines a coefficient, is replaced by the baseline.
    effective_parameters : the trace of the hat matrix.
    is_least_squares : `predict_variance` is exact, so the textbook t interval applies.
    leverages : (rows,), the tested rows' hat matrix diagonal, if `predict_variance` only
        approximates it.
    residual_distribution : set by a candidate whose own likelihood gives it.
    """

    candidate: Candidate
    data: Dataset
    scheme: CrossValidation
    predictor: Predictor
    out_of_fold_predictions: Array
    effective_parameters: float
    is_least_squares: bool = False
    residual_distribution: ResidualDistribution | None = None
    leverages: Array | None = None

    def __post_init__(self) -> None:
        if (is_missing := np.isnan(predictions := self.out_of_fold_predictions)).any():
            filled = np.where(is_missing, self.scheme.predict_baseline(self.data), predictions)
            object.__setattr__(self, "out_of_fold_predictions", filled)

    @property
    def optimism(self) -> float:
        """Akaike's factor 1 + 2 k / N, for k tuned hyperparameters and N rows or groups."""
        return 1 + 2 * self.candidate.hyperparameter_count / self.scheme.count_units(self.data)

    @property
    def cv_mse(self) -> float:
        """The weighted MSE of the out-of-fold predictions."""
        return compute_mse(self.data, self.out_of_fold_predictions)

    @cached_property
    def relative_errors(self) -> Array:
        """The tested rows' weighted errors over the target's range, whose squares are finite."""
        tested, weights = ~np.isnan(self.out_of_fold_predictions), get_weights(self.data)
        errors = (self.out_of_fold_predictions - self.data.y)[tested] / (np.ptp(self.data.y) or 1)
        return np.clip(errors, -1e9, 1e9) * np.sqrt(weights[tested] / weights.mean())

    @cached_property
    def log_cv_error(self) -> float:
        """log(cv_mse) in units of the target's range, with a floor so that exact fits tie."""
        errors = self.relative_errors
        return float(np.log(errors @ errors / max(len(errors), 1) + 1e-24))
