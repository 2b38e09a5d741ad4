"""The driver: the one procedure that fits a table's model, for every command and estimator."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.parallel import limit_blas_threads
from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.candidates.registry import CANDIDATE_TYPES
from fitsweep.regression.config import THRESHOLDS, ModelConfig
from fitsweep.regression.cross_validation import compute_mse, select_scheme
from fitsweep.regression.curve_fitting import find_curve_outliers, fit_specified_curve
from fitsweep.regression.excess_error import estimate_missing_variance, fit_reference
from fitsweep.regression.forecasting import TimeSeriesFit
from fitsweep.regression.model_search import (
    Progress,
    fit_all_rows,
    reselect_parametric,
    search_candidates,
    search_time_series,
)
from fitsweep.regression.noise import (
    estimate_residual_distribution,
    estimate_rounding_sd,
)
from fitsweep.regression.preprocessing.imputation import fit_imputer
from fitsweep.regression.preprocessing.outliers import find_outliers
from fitsweep.regression.preprocessing.replicates import detect_replicates
from fitsweep.regression.preprocessing.time_detection import detect_time
from fitsweep.regression.selection import Selection
from fitsweep.regression.table_predictor import TablePredictor
from fitsweep.regression.target_range import infer_target_range
from fitsweep.regression.time_series.predictor import TimeSeriesPredictor
from fitsweep.regression.weighting import try_weighted_fit
from fitsweep.tables.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class TableFit(TablePredictor):
    """A predictor with the data and the comparison that it came from.

    raw_data : the table as it was read.
    outlier_indices : into `raw_data`, the worst first.
    unimputed_data : the fitted rows, with any groups or times that were detected.
    data : the same, imputed and with missingness indicators.
    selection : the comparison of the candidates, on the inliers, or on a sample of them.
    selected : the selected candidate, fitted to `data`, with any weights that were estimated.
    """

    config: ModelConfig
    raw_data: Dataset
    outlier_indices: Indices
    unimputed_data: Dataset
    data: Dataset
    selection: Selection
    selected: CandidateFit

    @property
    def outlier_row_numbers(self) -> list[int]:
        return self.raw_data.row_numbers[self.outlier_indices].tolist()

    @property
    def unimputed_inliers(self) -> Dataset:
        data = self.unimputed_data
        return data.take_rows(~np.isin(data.row_numbers, self.outlier_row_numbers))

    @property
    def trend_fit(self) -> CandidateFit:
        """`selected`, or the fit of its trend if it is a time series."""
        selected = self.selected
        return selected.trend_fit if isinstance(selected, TimeSeriesFit) else selected

    @property
    def has_estimated_weights(self) -> bool:
        return self.data.weights is None and self.selected.data.weights is not None

    def compute_fitted_values(self, x: Array) -> Array:
        """Predict rows of `data` without any local level, which would absorb their residuals."""
        trend, predictor = self.trend_fit.predictor.predict(x), self.predictor
        return (
            predictor.add_seasons(x, trend) if isinstance(predictor, TimeSeriesPredictor) else trend
        )

    def compute_cv_mse(self, fit: CandidateFit) -> float:
        """Compute `fit.cv_mse` under the table's own weights, and not estimated ones."""
        data = replace(fit.data, weights=None) if self.data.weights is None else fit.data
        return compute_mse(data, fit.out_of_fold_predictions)

    def refit_candidate(self, data: Dataset) -> TablePredictor:
        """Fit the selected candidate to other rows of `unimputed_data`, for predictions alone."""
        imputer = replace(fit_imputer(data.x), indicator_columns=self.imputer.indicator_columns)
        predictor = self.selected.candidate.fit(imputer.transform_dataset(data))
        return TablePredictor(
            imputer=imputer, predictor=predictor, noise=self.noise, target_range=self.target_range
        )


@limit_blas_threads()
def fit_table(raw_data: Dataset, config: ModelConfig, progress: Progress | None = None) -> TableFit:
    """Flag outliers, detect dependence, impute, select a model, and estimate its noise."""
    if config.family == "curve":
        return _fit_curve(raw_data, config)
    outlier_indices = find_outliers(raw_data)
    is_inlier = ~np.isin(np.arange(len(raw_data.y)), outlier_indices)
    unimputed_data = raw_data
    if config.excludes_outliers and len(outlier_indices):
        unimputed_data, is_inlier = raw_data.take_rows(is_inlier), is_inlier[is_inlier]
    unimputed_data = detect_dependence(unimputed_data)
    imputer = fit_imputer(unimputed_data.x, add_indicators=True)
    data = imputer.transform_dataset(unimputed_data)
    scheme = select_scheme(data)

    inliers = data if is_inlier.all() else data.take_rows(is_inlier)
    selection = search_candidates(inliers, config, CANDIDATE_TYPES, progress)
    if data.times is not None:
        selection = search_time_series(SearchContext(data, config, scheme), selection)
    selected = fit_all_rows(selection.selected, data, scheme)

    is_complete = _find_complete_rows(unimputed_data, selected)
    noise = estimate_residual_distribution(selected, is_complete)
    # A fitted outlier would make the noise look heteroscedastic.
    is_weightable = data.weights is None and data.times is None and is_inlier.all()
    if is_weightable and not config.has_fixed_degree:
        reselect = partial(reselect_parametric, selection, config, scheme)
        if weighted := try_weighted_fit(selected, noise, reselect):
            selected, selection = weighted, Selection((*selection.fits, weighted), weighted)
            noise = estimate_residual_distribution(selected, is_complete, True)

    fit = TableFit(
        imputer=imputer,
        predictor=selected.predictor,
        noise=noise,
        rounding_sd=estimate_rounding_sd(data.y),
        config=config,
        raw_data=raw_data,
        outlier_indices=outlier_indices,
        unimputed_data=unimputed_data,
        data=data,
        selection=selection,
        selected=selected,
    )
    if not config.has_fixed_degree:
        cv_rmse = math.sqrt(fit.compute_cv_mse(selected))
        target_range = infer_target_range(data, cv_rmse)
        # Selection uses up a degree of freedom, which matters for the coverage on a few rows.
        noise = replace(noise, dof=min(noise.dof, max(noise.dof - 1, 1)))
        reference = fit_reference(data, selection, selected, noise)
        fit = replace(fit, noise=noise, target_range=target_range, reference=reference)
    return replace(fit, missing_variance=estimate_missing_variance(fit, selected, unimputed_data.x))


def _fit_curve(raw_data: Dataset, config: ModelConfig) -> TableFit:
    """Fit a specified curve, with no selection, imputation or estimated weights."""
    outlier_indices, data = find_curve_outliers(raw_data, config), raw_data
    if config.excludes_outliers:
        data = data.take_rows(np.delete(np.arange(len(data.y)), outlier_indices))
    selected = fit_specified_curve(data, config)
    # The columns' means could be outside the curve's domain, or no group's code.
    medians = np.quantile(selected.data.x, 0.5, axis=0, method="lower")
    return TableFit(
        imputer=replace(fit_imputer(selected.data.x), means=medians),
        predictor=selected.predictor,
        noise=estimate_residual_distribution(selected),
        config=config,
        raw_data=raw_data,
        outlier_indices=outlier_indices,
        unimputed_data=selected.data,
        data=selected.data,
        selection=Selection((selected,), selected),
        selected=selected,
    )


def detect_dependence(data: Dataset) -> Dataset:
    """Add the times or the groups that the rows show, with a note. Declared ones are kept."""
    return detect_replicates(detect_time(data))


def _find_complete_rows(unimputed_data: Dataset, fit: CandidateFit) -> Mask:
    """Find the rows without missing values, or all rows if those are too few to estimate noise."""
    is_complete = ~np.isnan(unimputed_data.x).any(axis=1)
    residual_dof = is_complete.sum() - fit.effective_parameters
    return is_complete | (residual_dof < THRESHOLDS.min_complete_dof)
