"""Fitting a table's model, and computing its description."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitsweep.core.arrays import Mask, get_subsample_slice
from fitsweep.core.formatting import format_interval, format_list, format_number
from fitsweep.core.parallel import limit_blas_threads
from fitsweep.families.polynomial.cross_validation import compute_leave_one_out_mse
from fitsweep.regression.candidates.curve import CurveCandidateFit
from fitsweep.regression.candidates.polynomial import PolynomialFit, build_grid
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.cross_validation import compute_mse, get_weights
from fitsweep.regression.fitting import TableFit, fit_table
from fitsweep.regression.inspection.effects import compute_effects, describe_direction
from fitsweep.regression.inspection.importance import compute_importance
from fitsweep.regression.model_search import Progress
from fitsweep.regression.output.alternatives import list_alternatives
from fitsweep.regression.output.coefficients import describe_coefficients
from fitsweep.regression.output.curve_description import describe_curve
from fitsweep.regression.output.description import CandidateScore, Description
from fitsweep.regression.output.diagnostics import list_alarms, list_cautions, list_fit_notes
from fitsweep.regression.output.equation import Equation, format_feature_legend
from fitsweep.regression.output.messages import (
    MAX_LISTED_FEATURES,
    format_polynomial_label,
)
from fitsweep.regression.output.methods import format_method
from fitsweep.regression.output.model import Model
from fitsweep.regression.preprocessing.leverage_points import find_remote_values
from fitsweep.regression.stacking import StackCandidate
from fitsweep.regression.time_series.predictor import TimeSeriesPredictor
from fitsweep.tables.dataset import Dataset

_MAX_SCORED_ROWS, _MAX_RANKED_ROWS, _MIN_RANKED_ROWS = 100_000, 20_000, 15
# The RMSE is given for low and for high predictions if the two differ by this factor.
_MIN_RMSE_RATIO = 1.5
_MAX_QUOTED_OUTLIERS = 3


@dataclass(frozen=True, repr=False)
class FittedModel(Model):
    """A model that still has its training rows and the comparison of its candidates."""

    table_predictor: TableFit

    def describe_outlier_values(self) -> list[str]:
        """State the worst outliers' values. They are training data, so no description has them."""
        fit, outcome = self.table_predictor, self.outcome
        data, indices = fit.raw_data, fit.outlier_indices[:_MAX_QUOTED_OUTLIERS]
        if not len(indices):
            return []
        source = "the other rows predict" if fit.config.excludes_outliers else "the fit predicts"
        observed, predicted = map(
            outcome.invert_transform, (data.y[indices], fit.predict(data.x[indices]))
        )
        is_remote = find_remote_values(data.x)
        return [
            f"Row {data.row_numbers[index]} has {outcome.name} = {format_number(y, 6)}, but "
            f"{source} {format_number(p, 3)}.{_describe_remote_value(data, is_remote, index)}"
            for index, y, p in zip(indices, observed, predicted, strict=True)
        ]


def _describe_remote_value(data: Dataset, is_remote: Mask, index: int) -> str:
    """Name a remote feature value of row `index`, as it may be the wrong cell. Empty if none."""
    for column in np.flatnonzero(is_remote[index]):
        feature = data.features[data.feature_indices[column]]
        if feature.kind != "number":
            return f" Its {feature.name} is far from the other rows'."
        values = feature.invert_transform(data.x[:, column])
        others = values[~is_remote[:, column]]
        return (
            f" Its {feature.name} is {format_number(values[index], 6)}, far from the other rows' "
            f"{format_interval(np.nanmin(others), np.nanmax(others))}."
        )
    return ""


def fit_model(data: Dataset, config: ModelConfig, progress: Progress | None = None) -> FittedModel:
    """Fit all rows. The description takes more fits, and is computed on first access."""
    fit = fit_table(data, config, progress)
    features = tuple(
        replace(f, averaged=config.flexible and f.kind == "text" and not f.is_coded)
        for f in data.features
    )
    imputes_missing, describe = bool(fit.imputer.incomplete_columns), partial(_describe_fit, fit)
    return FittedModel(
        data.outcome, features, data.options, imputes_missing, fit, describe, time=fit.data.time
    )


@limit_blas_threads()
def _describe_fit(fit: TableFit) -> Description:
    data, selected, trend = fit.data, fit.selected, fit.trend_fit
    equation = None
    if isinstance(trend, PolynomialFit):
        feature_count = len(fit.raw_data.features)
        equation = Equation.from_predictor(trend.predictor, data, feature_count, fit.target_range)
        form = _describe_polynomial(fit, trend, equation)
    elif isinstance(trend, CurveCandidateFit):
        form = describe_curve(trend, fit.raw_data, fit.target_range)
    else:
        form = {"family": trend.candidate.family, "label": _format_label(fit)}
        # The legend explains the polynomial alternative.
        form["legend"] = list(format_feature_legend([data.outcome, *fit.raw_data.features]))
    train_mse, r2, residual_sd = _compute_training_metrics(fit)
    cv_mse, is_approximate = _compute_reported_mse(fit)
    components = (
        fit.predictor.list_components() if isinstance(fit.predictor, TimeSeriesPredictor) else []
    )
    unweighted_mse = compute_mse(replace(data, weights=None), selected.out_of_fold_predictions)
    importance = {} if fit.config.curve else compute_importance(fit, fit.unimputed_inliers)
    description = Description(
        target=data.target,
        features=[feature.label for feature in fit.raw_data.features],
        **form,
        residual_sd=residual_sd,
        r2=r2,
        train_mse=train_mse,
        loo_mse=_replace_nonfinite(cv_mse),
        loo_approximate=is_approximate and math.isfinite(cv_mse),
        held_out_as=selected.scheme.describe_folds(data),
        carried_along=data.time if components else None,
        time_components=components,
        corrected_mse=_replace_nonfinite(cv_mse * selected.optimism),
        baseline_mse=_replace_nonfinite(compute_mse(data, selected.scheme.predict_baseline(data))),
        unweighted_mse=None if data.weights is None else _replace_nonfinite(unweighted_mse),
        miss_by_prediction=_compute_rmse_by_prediction(fit),
        importance=importance,
        effect_directions=_describe_directions(fit, importance),
        cv_results=list(_list_scores(fit, cv_mse)),
        groups=None if data.groups is None else len(np.unique(data.groups)),
        rows_used=len(data.y),
        rows_dropped=data.rows_dropped,
        wild_rows=fit.outlier_row_numbers,
        outliers_excluded=bool(len(fit.outlier_indices)) and fit.config.excludes_outliers,
        loo_mse_with_outliers=_compute_mse_with_outliers(fit),
        notes=[],
    )
    description = replace(description, alternatives=list(list_alternatives(fit, description)))
    alarms = [*list_alarms(fit, description), *description.alarms]
    cautions = [*description.cautions, *list_cautions(fit, description, equation)]
    notes = [*alarms, *data.notes, *list_fit_notes(fit), *cautions]
    method = format_method(fit, description)
    return replace(description, method=method, alarms=alarms, cautions=cautions, notes=notes)


def _format_label(fit: TableFit) -> str:
    candidate = fit.trend_fit.candidate
    if not isinstance(candidate, StackCandidate) or candidate.family != "blend":
        return f"a {candidate.family}"
    weights = [f"{name}s ({weight:.0%})" for name, weight in candidate.family_weights.items()]
    return f"a stacked ensemble of {format_list(weights)}"


def _list_scores(fit: TableFit, reported_mse: float) -> Iterator[CandidateScore]:
    selected, fits = fit.selection.selected, fit.selection.fits
    weights = {id(selected.candidate): 1.0}
    if isinstance(stack := fit.selected.candidate, StackCandidate):
        weights = dict(zip(map(id, stack.base_candidates), stack.weights, strict=True))
    for other in fits:
        is_reported = other is selected and len(other.data.y) == len(fit.data.y)
        is_weighted = other is selected and fit.has_estimated_weights
        yield CandidateScore(
            other.candidate.name + ", weighted" * is_weighted,
            _replace_nonfinite(reported_mse if is_reported else fit.compute_cv_mse(other)),
            other.candidate.complexity,
            weights.get(id(other.candidate), 0.0),
        )


def _describe_polynomial(fit: TableFit, trend: PolynomialFit, equation: Equation) -> dict[str, Any]:
    spec, terms, data = trend.predictor.spec, trend.predictor.polynomial.terms, fit.data
    grid_shape = (2, 2) if fit.config.flexible else build_grid(data, fit.config).shape
    log_names = [data.column_names[column] for column in spec.log_columns]
    kinds: list[str] = [feature.kind for feature in data.features]
    return {
        "family": "polynomial",
        "label": format_polynomial_label(
            terms.degree, spec.alphas[0], kinds, log_names + [data.target] * spec.log_target
        ),
        "degree": spec.degrees[0],
        "alpha": spec.alphas[0],
        **vars(spec.form),
        "chosen": [name for name, n in zip(("degree", "alpha"), grid_shape, strict=True) if n > 1],
        "on_grid": not (spec.products or spec.log_columns or spec.log_target),
        **equation.to_fields(),
        "legend": [*equation.format_legend(), *equation.format_date_rates(data.x)],
        **describe_coefficients(fit, trend, equation),
        "underdetermined": trend.solution.underdetermined,
    }


def _describe_directions(fit: TableFit, importance: dict[str, float]) -> dict[str, str]:
    labels = [label for label, share in importance.items() if share > 0][:MAX_LISTED_FEATURES]
    curves = compute_effects(fit.predict, fit.unimputed_inliers, labels)
    return {label: describe_direction(curve) for label, curve in curves.items()}


def _compute_mse_with_outliers(fit: TableFit) -> float | None:
    """Pool the out-of-fold errors of the fitted rows with the errors on the excluded outliers."""
    if not (len(fit.outlier_indices) and fit.config.excludes_outliers):
        return None
    predictions = np.empty(len(fit.raw_data.y))
    predictions[fit.outlier_indices] = fit.predict(fit.raw_data.x[fit.outlier_indices])
    inliers = np.delete(np.arange(len(predictions)), fit.outlier_indices)
    predictions[inliers] = fit.selected.out_of_fold_predictions
    if fit.data.times is None:
        # Where only a sample of the inliers was tested, the others get its mean squared error.
        rmse = math.sqrt(fit.compute_cv_mse(fit.selected))
        predictions = np.where(np.isnan(predictions), fit.raw_data.y + rmse, predictions)
    return _replace_nonfinite(compute_mse(fit.raw_data, predictions))


def _compute_training_metrics(fit: TableFit) -> tuple[float, float | None, float | None]:
    """Compute the training MSE, R², and the residual SD of a row of weight 1.

    Like the cross-validated MSE, they use weights that were given, and not estimated ones.
    """
    data, trend, weights = fit.data, fit.trend_fit, get_weights(fit.data)
    spec = trend.predictor.spec if isinstance(trend, PolynomialFit) else None
    # The trend of a series is solved for the target without its level and seasons.
    is_solved_for_y = trend is fit.selected and not fit.has_estimated_weights
    if isinstance(trend, PolynomialFit) and is_solved_for_y and not trend.predictor.spec.log_target:
        train_mse = trend.solution.squared_error / weights.sum()
    else:
        rows = data.take_rows(
            np.arange(len(data.y))[get_subsample_slice(len(data.y), _MAX_SCORED_ROWS)]
        )
        train_mse = compute_mse(rows, fit.compute_fitted_values(rows.x))
    is_centered = spec is None or spec.has_constant
    deviations = data.y - is_centered * np.average(data.y, weights=weights)
    total = np.average(deviations**2, weights=weights) if np.ptp(data.y) or not is_centered else 0
    residual_dof = len(data.y) - trend.effective_parameters
    return (
        float(train_mse),
        round(float(1 - train_mse / total), 15) + 0.0 if total else None,
        math.sqrt(train_mse * weights.sum() / residual_dof) if residual_dof > 0.999 else None,
    )


def _compute_reported_mse(fit: TableFit) -> tuple[float, bool]:
    """Compute the cross-validated MSE, and whether it is approximate."""
    data, selected = fit.data, fit.selected
    is_independent = data.times is None and data.groups is None and not fit.has_estimated_weights
    if isinstance(selected, PolynomialFit) and not fit.config.flexible and is_independent:
        # As in a sweep, this refits where a row's absence would change the scaling or the rank.
        mse, is_exact = compute_leave_one_out_mse(selected.sample, selected.solution.hat_matrix)
        return mse.item(), not is_exact
    is_sampled = data.times is None and bool(np.isnan(selected.out_of_fold_predictions).any())
    return fit.compute_cv_mse(selected), is_sampled or isinstance(selected, CurveCandidateFit)


def _compute_rmse_by_prediction(fit: TableFit) -> list[list[float]] | None:
    """Compute the cross-validated RMSE in the lowest and the highest third of the predictions."""
    errors = fit.data.y - fit.selected.out_of_fold_predictions
    rows = np.flatnonzero(np.isfinite(errors))
    is_homoscedastic = fit.noise.is_homoscedastic and not fit.predictor.smearing_factor
    has_fitted_outliers = len(fit.outlier_indices) and not fit.config.excludes_outliers
    if is_homoscedastic or has_fitted_outliers or len(rows) < _MIN_RANKED_ROWS:
        return None
    rows = rows[get_subsample_slice(len(rows), _MAX_RANKED_ROWS)]
    predictions = fit.predict(fit.unimputed_data.x[rows])
    thirds = np.array_split(np.argsort(predictions, kind="stable"), 3)[::2]
    rmses = [math.sqrt(np.square(errors[rows[third]]).mean()) for third in thirds]
    if max(rmses) <= _MIN_RMSE_RATIO * min(rmses):
        return None
    # Rounded, since an exact median would be the prediction for one training row.
    medians = [float(f"{np.median(predictions[third]):.3g}") for third in thirds]
    pairs = [list(pair) for pair in zip(medians, rmses, strict=True)]
    return pairs if medians[0] < medians[1] else None


def _replace_nonfinite(value: float) -> float | None:
    return value if math.isfinite(value) else None
