"""The distribution of a model's residuals, and the intervals that follow from it."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from scipy.special import stdtrit

from fitsweep.core.arrays import Array
from fitsweep.core.checks import check_number
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.regression.schema import FiniteArray, FiniteFloat
from fitsweep.regression.variance import VarianceFunction

IntervalKind = Literal["new", "mean"]
QUANTILE_LEVELS = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.75, 0.9, 0.95, 0.975, 0.995])


@dataclass(frozen=True)
class ResidualDistribution:
    """A new row's residual is t(dof) * scale * variance_function * sqrt(1 / weight + leverage).

    scale : None if there is no residual degree of freedom to estimate it from.
    weight_function : predicts 1 / sqrt(weight) for a new row whose weight is not given.
    quantiles : at QUANTILE_LEVELS, in place of Student's, if the residuals are not taken as normal.
    group_size : the mean number of rows that share an error, and so count as one for the mean.
    lower_bound : of the target, at which an interval is truncated.
    by_group : (2, groups), the scale and dof of each code in x's last column, in place of those.
    """

    scale: FiniteFloat | None
    dof: FiniteFloat
    variance_function: VarianceFunction = field(default_factory=VarianceFunction)
    weight_function: VarianceFunction = field(default_factory=VarianceFunction)
    quantiles: FiniteArray | None = None
    group_size: FiniteFloat = 1.0
    lower_bound: FiniteFloat | None = None
    by_group: FiniteArray | None = None

    @property
    def is_homoscedastic(self) -> bool:
        return not (self.variance_function.terms or self.weight_function.terms)

    def predict_sd(
        self,
        x: Array,
        prediction: Array,
        leverage: Array | float = 0,
        kind: IntervalKind = "new",
        weights: Array | None = None,
    ) -> Array:
        """Predict the SD of a new row about the prediction, or of the mean of such rows.

        leverage: from `Predictor.predict_variance`. With 0, the result is the noise SD alone.
        weights: of the new rows, on the scale of the training rows' weights.
        """
        factor = self.variance_function.predict_sd(x, prediction)
        if kind == "mean":
            # The fit where the noise is low also depends on noisier rows elsewhere.
            variance = self.group_size * leverage * np.maximum(factor, 1) ** 2
        else:
            if weights is None:
                weights = self.weight_function.predict_sd(x, prediction) ** -2
            variance = (1 / weights + leverage) * factor**2
        return self._get_scale_and_dof(x)[0] * np.sqrt(variance)

    def compute_bounds(
        self, x: Array, prediction: Array, sd: Array, level: float, kind: IntervalKind
    ) -> tuple[Array, Array]:
        """Compute the interval about `prediction`, for an `sd` from `predict_sd`."""
        validate_interval_options(level, kind)
        quantile = stdtrit(self._get_scale_and_dof(x)[1], (1 - level) / 2)
        multipliers = np.array([quantile, -quantile])
        if self.quantiles is not None and kind == "new":
            student = stdtrit(self.dof, QUANTILE_LEVELS)
            clipped = np.clip(multipliers, student[0], student[-1])
            multipliers = np.interp(clipped, student, self.quantiles) * multipliers / clipped
        lower, upper = prediction + multipliers[0] * sd, prediction + multipliers[1] * sd
        if (bound := self.lower_bound) is not None:
            lower = np.where(prediction > bound, np.maximum(lower, bound), lower)
        return lower, upper

    def _get_scale_and_dof(self, x: Array) -> Array:
        if self.by_group is None:
            return np.array([math.nan if self.scale is None else self.scale, self.dof])
        return self.by_group[:, x[:, -1].astype(np.int64)]


def validate_interval_options(level: float, kind: str) -> None:
    if check_number(level, "level", 0, 1) in (0, 1):
        raise InputError(f"has {level:g}. Use a probability between 0 and 1, such as 0.9.", "level")
    if kind not in (kinds := get_args(IntervalKind)):
        raise InputError(f"has {kind!r}. {suggest_names(str(kind), kinds)}", "interval")
