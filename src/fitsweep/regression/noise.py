"""Estimating the residual distribution of a fit, from its out-of-fold predictions."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from fitsweep.core.arrays import Array, Indices, Mask, get_subsample_slice
from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.cross_validation import find_time_column, get_weights
from fitsweep.regression.intervals import QUANTILE_LEVELS, ResidualDistribution
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.variance import NORMAL_DISPERSION, VarianceFunction, fit_variance_function
from fitsweep.tables.dataset import Dataset

_MAX_ROWS = 20_000


@dataclass(frozen=True)
class ResidualSample:
    """The tested rows of a fit, on the scale of its noise, which may be that of log y.

    rows : indices into the fit's data. The other fields are (rows,), or (rows, columns) for x.
    leverage : the diagonal of the hat matrix.
    """

    rows: Indices
    x: Array
    y: Array
    weights: Array
    prediction: Array
    out_of_fold_prediction: Array
    leverage: Array

    @classmethod
    def from_fit(cls, fit: CandidateFit, is_used: Mask | bool = True) -> Self:
        rows = np.flatnonzero(np.isfinite(fit.out_of_fold_predictions) & is_used)
        rows = rows[get_subsample_slice(max(len(rows), 1), _MAX_ROWS)]
        x, weights, predictor = fit.data.x[rows], get_weights(fit.data)[rows], fit.predictor
        return cls(
            rows,
            x,
            np.log(fit.data.y[rows]) if predictor.smearing_factor else fit.data.y[rows],
            weights,
            convert_to_noise_scale(predictor, predictor.predict(x)),
            convert_to_noise_scale(predictor, fit.out_of_fold_predictions[rows]),
            weights * predictor.predict_variance(x),
        )


def convert_to_noise_scale(predictor: Predictor, predictions: Array) -> Array:
    """Convert predicted means of y to predictions of log y, if the noise is that of log y."""
    factor = predictor.smearing_factor
    return predictions if factor is None else np.log(np.maximum(predictions / factor, 1e-300))


def estimate_residual_distribution(
    fit: CandidateFit, is_used: Mask | bool = True, has_estimated_weights: bool = False
) -> ResidualDistribution:
    """Use Student's t for homoscedastic least squares, and the out-of-fold errors otherwise.

    is_used: the rows to estimate it from, such as those without missing values.
    """
    if fit.residual_distribution is not None:
        return fit.residual_distribution
    data, unit_count = fit.data, fit.scheme.count_units(fit.data)
    residual_dof = len(data.y) - fit.effective_parameters
    if residual_dof < 0.999:  # under 1, allowing for rounding
        return ResidualDistribution(None, residual_dof)
    dof = residual_dof if unit_count == len(data.y) else min(residual_dof, unit_count - 1)
    sample = ResidualSample.from_fit(fit, is_used)
    errors = (sample.y - sample.out_of_fold_prediction) * np.sqrt(_compute_precisions(fit, sample))
    is_exact = is_rounding_error(errors, sample.y * np.sqrt(sample.weights))

    function = VarianceFunction(math.log(_compute_rms(errors) or 1))
    if not is_exact and residual_dof >= THRESHOLDS.min_variance_function_dof:
        # A variance function is fitted to the predictions from all rows. Among similar rows the
        # out-of-fold ones fall as y rises, and would leak each row's error.
        dispersion = NORMAL_DISPERSION * _compute_design_effect(data, sample.rows, np.abs(errors))
        log_bayes_factor = THRESHOLDS.variance_log_bayes_factor[fit.is_least_squares]
        function = fit_variance_function(
            sample.x, sample.prediction, np.abs(errors), dispersion, log_bayes_factor
        )
    if function.terms or has_estimated_weights:
        # Only some of the rows inform a variance function at any one point.
        dof = max(dof / 2, dof - THRESHOLDS.min_variance_function_dof, 1)
    weight_function = fit_weight_function(data, fit.predictor)
    distribution = ResidualDistribution(
        0.0, dof, weight_function=weight_function, group_size=len(data.y) / unit_count
    )
    if is_exact or (fit.is_least_squares and not function.terms):
        # The rows of a group agree with each other more than a new group will with the fit.
        # So do earlier rows, if the time is no feature and a new row's horizon is thus unknown.
        has_hidden_time = data.times is not None and find_time_column(data) is None
        min_scale = _compute_rms(errors) if unit_count < len(data.y) or has_hidden_time else 0.0
        return replace(distribution, scale=max(_compute_residual_sd(fit, is_used), min_scale))

    sds = function.predict_sd(sample.x, sample.prediction)
    scale = _compute_rms(sds)
    empirical = np.quantile(errors / sds, QUANTILE_LEVELS, method="weibull")
    share = unit_count / (unit_count + THRESHOLDS.quantile_prior_sample_size)
    is_nonnegative = data.y.min() >= 0 and fit.predictor.smearing_factor is None
    return replace(
        distribution,
        scale=scale * math.sqrt(fit.optimism),
        variance_function=replace(function, offset=function.offset - math.log(scale)),
        quantiles=share * empirical + (1 - share) * stdtrit(dof, QUANTILE_LEVELS),
        lower_bound=0.0 if is_nonnegative else None,
    )


def _compute_precisions(fit: CandidateFit, sample: ResidualSample) -> Array:
    """Compute the noise variance over the variance of each row's out-of-fold error."""
    if fit.is_least_squares:
        # The floor keeps a row of leverage near 1 from counting as error-free.
        return sample.weights * np.maximum(1 - sample.leverage, 0.05)
    row_count, column_count = fit.data.x.shape
    if fit.leverages is not None and column_count >= THRESHOLDS.wide_column_ratio * row_count:
        # Leverages near 1 are far below a new row's variance, which is h / (1 - h).
        return sample.weights * np.abs(1 - fit.leverages[sample.rows])
    # Scaled as a new row's error will be, so that any bias in the leverage cancels.
    return sample.weights / (1 + sample.leverage)


def fit_weight_function(data: Dataset, predictor: Predictor) -> VarianceFunction:
    """Regress 1 / sqrt(weight) on the features and the prediction, to weight new rows."""
    if data.weights is None:
        return VarianceFunction()
    rows = get_subsample_slice(len(data.y), _MAX_ROWS)
    x, log_bayes_factor = data.x[rows], THRESHOLDS.variance_log_bayes_factor[True]
    prediction = convert_to_noise_scale(predictor, predictor.predict(x))
    return fit_variance_function(x, prediction, data.weights[rows] ** -0.5, 1e-8, log_bayes_factor)


def estimate_rounding_sd(y: Array) -> float:
    """Return step / sqrt(12), for the largest power of ten up to 1 that divides every value."""
    y = y[get_subsample_slice(len(y), _MAX_ROWS)]
    magnitude = math.floor(math.log10(np.abs(y).max() or 1))
    for exponent in range(min(magnitude, 0), magnitude - 8, -1):
        multiples = y / 10.0**exponent
        if np.abs(multiples - multiples.round()).max() < 1e-6:
            return 10.0**exponent / math.sqrt(12)
    return 0.0


def is_rounding_error(errors: Array | float, values: Array) -> bool:
    """Whether `errors` are only those of floating-point arithmetic on `values`."""
    return bool(np.abs(errors).max(initial=0) <= 1e-11 * np.abs(values).max(initial=0))


def _compute_residual_sd(fit: CandidateFit, is_used: Mask | bool) -> float:
    data, predictor = fit.data, fit.predictor
    y = np.log(data.y) if predictor.smearing_factor else data.y
    residuals = y - convert_to_noise_scale(predictor, predictor.predict(data.x))
    weighted = (residuals * np.sqrt(get_weights(data)))[np.broadcast_to(is_used, y.shape)]
    return _compute_rms(weighted) / math.sqrt(1 - fit.effective_parameters / len(y))


def _compute_design_effect(data: Dataset, rows: Indices, values: Array) -> float:
    """Compute how many of `rows` inform the mean of `values` as much as one independent row."""
    if data.groups is None or not values.std():
        return 1.0
    sums = np.bincount(data.groups[rows], (values - values.mean()) / values.std())
    return max(1.0, float(sums @ sums / len(values)))


def _compute_rms(values: Array) -> float:
    return float(np.sqrt(np.square(values).sum() / max(len(values), 1)))
