"""Feasible weighted least squares: row weights from an estimated variance function."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import compute_mse, get_weights
from fitsweep.regression.intervals import ResidualDistribution
from fitsweep.regression.noise import estimate_rounding_sd
from fitsweep.regression.variance import NORMAL_DISPERSION, fit_variance_function
from fitsweep.tables.dataset import Dataset

_IRLS_ITERATIONS = 4
# On more rows, weights improve a parametric model too little to pay for the repeat.
_MAX_ROWS = 20_000


def try_weighted_fit(
    unweighted: CandidateFit,
    distribution: ResidualDistribution,
    select_parametric: Callable[[Dataset], CandidateFit | None],
) -> CandidateFit | None:
    """Select a parametric model again with inverse-variance weights, if the noise SD varies widely.

    Returns None unless that lowers the weighted error clearly, at little cost in unweighted error.
    """
    data = unweighted.data
    if unweighted.predictor.smearing_factor or len(data.y) > _MAX_ROWS:
        return None
    sd = distribution.predict_sd(data.x, unweighted.predictor.predict(data.x))
    low, high = np.quantile(sd, [0.05, 0.95])
    if not high > THRESHOLDS.min_weighting_sd_ratio * low:
        return None
    if (weighted := select_parametric(_apply_weights(data, sd))) is None:
        return None

    def compute_error_ratio(fit: CandidateFit, scoring_data: Dataset) -> float:
        new, old = (compute_mse(scoring_data, f.out_of_fold_predictions) for f in (fit, unweighted))
        return new / old if old else math.inf

    # On few rows the unweighted error rests on a handful of noisy ones, so it may rise further.
    max_ratio = 1 + THRESHOLDS.weighting_tolerance_rows / len(data.y)
    if compute_error_ratio(weighted, data) > max_ratio**2:
        return None  # too far off for the iterations to matter
    weighted = _fit_irls(weighted)
    is_better = compute_error_ratio(weighted, weighted.data) < 1 - THRESHOLDS.min_weighting_gain
    return weighted if is_better and compute_error_ratio(weighted, data) < max_ratio else None


def _fit_irls(fit: CandidateFit) -> CandidateFit:
    """Iteratively reweighted least squares.

    Under nearly equal weights, the residuals of precise rows are mostly the fit's own error, so
    the first variance function underestimates the heteroscedasticity.
    """
    x, y = fit.data.x, fit.data.y
    for _ in range(_IRLS_ITERATIONS):
        prediction = fit.predictor.predict(x)
        leverage = get_weights(fit.data) * fit.predictor.predict_variance(x)
        magnitudes = np.abs(y - prediction) / np.sqrt(np.maximum(1 - leverage, 0.05))
        function = fit_variance_function(x, prediction, magnitudes, NORMAL_DISPERSION, 0)
        weighted = _apply_weights(fit.data, function.predict_sd(x, prediction))
        fit = fit.candidate.cross_validate(weighted, fit.scheme)
    return fit


def _apply_weights(data: Dataset, sd: Array) -> Dataset:
    # Tied readings would otherwise get almost infinite weights.
    variance = np.square(np.maximum(sd, estimate_rounding_sd(data.y)) / sd.max())
    return replace(data, weights=variance.mean() / variance)
