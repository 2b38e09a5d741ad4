"""What candidates share while they are proposed and tuned."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.base import Candidate, CandidateFit
from fitsweep.regression.config import THRESHOLDS, ModelConfig
from fitsweep.regression.cross_validation import CrossValidation, get_weights
from fitsweep.regression.linear.screening import Screening, screen_features
from fitsweep.regression.linear.transforms import (
    FeatureTransform,
    TargetTransform,
    is_log_applicable,
)
from fitsweep.tables.dataset import Dataset


@dataclass(frozen=True)
class SearchContext:
    """The rows on which a model is selected, and the scheme that scores it.

    is_weighted : whether `data.weights` state the rows' variances, and not only replicate counts.
    """

    data: Dataset
    config: ModelConfig
    scheme: CrossValidation
    is_weighted: bool = False
    # By the id of the candidate, which its fit keeps alive.
    _fits: dict[int, CandidateFit] = field(default_factory=dict, init=False, repr=False)

    def cross_validate(self, candidate: Candidate) -> CandidateFit:
        """Cross-validate `candidate` on `data`, or return the result of an earlier call."""
        if id(candidate) not in self._fits:
            self._fits[id(candidate)] = candidate.cross_validate(self.data, self.scheme)
        return self._fits[id(candidate)]

    @cached_property
    def unit_weight(self) -> float:
        return float(get_weights(self.data).mean())

    @cached_property
    def normalized_weights(self) -> Array:
        """The row weights, scaled to a mean of 1."""
        return get_weights(self.data) / self.unit_weight

    @cached_property
    def screening(self) -> Screening:
        return screen_features(self.data, self.normalized_weights)

    @cached_property
    def raw_features(self) -> FeatureTransform:
        return FeatureTransform.fit_identity(self.data.x)

    @cached_property
    def log_features(self) -> FeatureTransform:
        return FeatureTransform.fit_log(self.data.x, self.screening.log_columns)

    @cached_property
    def shifted_log_features(self) -> FeatureTransform:
        return FeatureTransform.fit_shifted_log(self.data.x)

    @cached_property
    def raw_target(self) -> TargetTransform:
        return TargetTransform.fit_identity(self.data.y)

    @cached_property
    def log_target(self) -> TargetTransform:
        """The log transform where it applies, and otherwise `raw_target` itself."""
        y = self.data.y
        return TargetTransform.fit_log(y) if is_log_applicable(y) else self.raw_target

    @cached_property
    def has_multiplicative_noise(self) -> bool:
        """Whether the errors of the candidates so far are more likely log-normal than normal."""
        y, fits = self.data.y, self._fits.values()
        if y.min() <= 0 or np.ptp(y) == 0 or not fits:
            return False
        ratios = np.array([fit.out_of_fold_predictions for fit in fits]) / y
        log_normal = np.log(np.square(np.log(np.maximum(ratios, 1e-9))).mean(axis=1).min() + 1e-16)
        # The geometric mean of y is the Jacobian that makes the two likelihoods comparable.
        log_normal += 2 * np.log(y / np.ptp(y)).mean()
        normal = min(np.log(np.square(fit.relative_errors).mean() + 1e-16) for fit in fits)
        deviance = self.scheme.compute_effective_sample_size(self.data) * (normal - log_normal)
        return bool(deviance > THRESHOLDS.multiplicative_noise_deviance)
