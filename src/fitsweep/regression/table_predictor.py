"""Predictions and intervals for encoded rows, in the units of a Dataset."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fitsweep.core.arrays import Array
from fitsweep.regression.intervals import IntervalKind, ResidualDistribution
from fitsweep.regression.noise import convert_to_noise_scale
from fitsweep.regression.predictor import NestedPredictor
from fitsweep.regression.preprocessing.imputation import RegressionImputer
from fitsweep.regression.schema import FiniteFloat

TargetRange = tuple[FiniteFloat | None, FiniteFloat | None]


@dataclass(frozen=True, kw_only=True)
class TablePredictor:
    """All that model.json needs to predict. x is (rows, columns), with NaN for a missing value.

    noise : of a row without missing values.
    missing_variance : what the incomplete training rows' errors showed beyond that of imputation.
    rounding_sd : of the target's rounding, below which no prediction interval falls.
    target_range : the bounds of a count or a proportion, to which all results are clipped.
    reference : a nonparametric fit, whose distance from `predictor` estimates the latter's bias.
    nests_intervals : whether a confidence interval is clipped to the prediction interval. It is
        false in a model of format version 3 or earlier, which predicts as it did.
    """

    imputer: RegressionImputer
    predictor: NestedPredictor
    noise: ResidualDistribution
    missing_variance: FiniteFloat = 0.0
    rounding_sd: FiniteFloat = 0.0
    target_range: TargetRange = (None, None)
    reference: NestedPredictor | None = None
    nests_intervals: bool = True

    @property
    def training_range(self) -> Array:
        """(2, columns)."""
        return self.imputer.training_range

    def predict(self, x: Array) -> Array:
        return self._clip_to_range(self.predictor.predict(self.imputer.transform(x)))

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def predict_with_bounds(
        self,
        x: Array,
        level: float = 0.95,
        kind: IntervalKind = "new",
        weights: Array | None = None,
    ) -> tuple[Array, Array, Array]:
        """Return the prediction and its prediction ("new") or confidence ("mean") interval.

        weights: of the new rows, if they are known.
        """
        z, predictor = self.imputer.transform(x), self.predictor
        prediction, leverage = predictor.predict(z), predictor.predict_variance(z)
        center = convert_to_noise_scale(predictor, prediction)
        process_sd = np.sqrt(predictor.predict_process_variance(z))
        imputation_variance = self.predict_imputation_variance(x)

        def compute_interval(kind: IntervalKind) -> Array:
            sd = self.noise.predict_sd(z, center, leverage, kind, weights)
            if self.reference is not None:
                # The RMS error of `center`, if the true mean has the reference's posterior.
                # Beyond the data the reference knows nothing, so its boundary values stand.
                inside = np.clip(z, *self.training_range)
                bias = predictor.predict(inside) - self.reference.predict(inside)
                variance = self.reference.predict_variance(inside)
                reference_sd = self.noise.predict_sd(z, center, variance, kind, weights)
                sd = np.maximum(sd, np.hypot(bias, reference_sd))
            sd = np.hypot(sd, process_sd)
            bounds = np.array(self.noise.compute_bounds(z, center, sd, level, kind))
            if imputation_variance.any():
                # Both sides widen in proportion, which keeps a skewed interval's shape.
                noise_sd = np.hypot(self.noise.predict_sd(z, center), process_sd)
                base_sd = noise_sd if kind == "new" else (bounds[1] - bounds[0]) / 4
                ratio = np.where(imputation_variance > 0, imputation_variance / base_sd**2, 0)
                bounds = center + (bounds - center) * np.sqrt(1 + ratio)
            if (factor := predictor.smearing_factor) is None:
                return bounds
            return np.exp(bounds) * (factor if kind == "mean" else 1)

        bounds = self._widen_to_rounding(prediction, compute_interval("new"), level)
        if kind != "new":
            inner = compute_interval(kind)
            limits = np.minimum(bounds[0], prediction), np.maximum(bounds[1], prediction)
            bounds = np.clip(inner, *limits) if self.nests_intervals else inner
        # An interval moves with a prediction that is clipped, or it would collapse on the bound.
        clipped = self._clip_to_range(prediction)
        shift = np.where(clipped == prediction, 0, clipped - prediction)
        lower, upper = self._clip_to_range(bounds + shift)
        return clipped, lower, upper

    def predict_imputation_variance(self, x: Array) -> Array:
        """Predict what each row's missing values add to its variance, on the noise's scale."""

        def predict_center(z: Array) -> Array:
            return convert_to_noise_scale(self.predictor, self.predictor.predict(z))

        excess = self.missing_variance * np.isnan(x).any(axis=1)
        return self.imputer.propagate_variance(x, predict_center) + excess

    def _widen_to_rounding(self, prediction: Array, bounds: Array, level: float) -> Array:
        margin = self.rounding_sd * ndtri((1 + level) / 2)
        widened = np.fmin(bounds[0], prediction - margin), np.fmax(bounds[1], prediction + margin)
        return np.where(bounds[1] - bounds[0] < 2 * margin, widened, bounds)

    def _clip_to_range(self, y: Array) -> Array:
        return np.clip(y, *self.target_range)
