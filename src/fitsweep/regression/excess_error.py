"""Errors that a fit's own covariance leaves out, and that its intervals must allow for."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from fitsweep.core.arrays import Array
from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.candidates.gaussian_process import GaussianProcessCandidate
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.intervals import ResidualDistribution
from fitsweep.regression.model_search import fit_all_rows
from fitsweep.regression.noise import ResidualSample
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.selection import Selection
from fitsweep.regression.table_predictor import TablePredictor
from fitsweep.tables.dataset import Dataset


def fit_reference(
    data: Dataset, selection: Selection, selected: CandidateFit, noise: ResidualDistribution
) -> Predictor | None:
    """Fit the Gaussian process against which the bias of a curve in one feature is estimated.

    It is no evidence against a fit whose noise it does not model, or that predicts far better.
    """
    if data.x.shape[1] > 1 or data.times is not None or selected.predictor.smearing_factor:
        return None
    is_homoscedastic = selected.data.weights is None and noise.is_homoscedastic
    if selected.candidate.is_parametric and not is_homoscedastic:
        return None
    max_error = selection.selected.log_cv_error + math.log(THRESHOLDS.max_reference_mse_ratio)
    for other in selection.fits:
        candidate = other.candidate
        is_additive = (
            isinstance(candidate, GaussianProcessCandidate)
            and candidate.target_transform.shift is None
        )
        if is_additive and other.log_cv_error < max_error:
            return fit_all_rows(other, data, selected.scheme).predictor
    return None


def estimate_missing_variance(model: TablePredictor, selected: CandidateFit, x: Array) -> float:
    """Estimate by how much the incomplete rows' squared errors exceed their predicted variance.

    x : the rows of `selected` before imputation.
    """
    if model.noise.scale is None or not np.isnan(x).any():
        return 0.0
    sample = ResidualSample.from_fit(selected, np.isnan(x.sum(axis=1)))
    sd = model.noise.predict_sd(sample.x, sample.prediction, weights=sample.weights)
    variance = sd**2 + model.predict_imputation_variance(x[sample.rows])
    variance += model.predictor.predict_process_variance(sample.x)
    excess = np.square(sample.y - sample.out_of_fold_prediction) - variance
    # An estimate from few rows is raised as Student's t is over the normal quantile.
    row_count = max(len(excess), 1)
    inflation = (stdtrit(row_count, 0.975) / ndtri(0.975)) ** 2
    return max(float(inflation * excess.sum()) / row_count, 0.0)
