"""The other models that are reported beside the selected one."""

import math
from collections.abc import Iterator
from dataclasses import replace

from fitsweep.core.checks import MAX_TERMS
from fitsweep.regression.candidates.base import CandidateFit
from fitsweep.regression.candidates.context import SearchContext
from fitsweep.regression.candidates.curve import CurvePredictor
from fitsweep.regression.candidates.polynomial import (
    PolynomialCandidate,
    PolynomialFit,
    build_least_squares_spec,
)
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.cross_validation import select_unordered_scheme
from fitsweep.regression.fitting import TableFit, fit_table
from fitsweep.regression.linear.polynomial_predictor import PolynomialSpec
from fitsweep.regression.output.curve_equation import format_curve_formulas
from fitsweep.regression.output.description import Alternative, Description
from fitsweep.regression.output.equation import Equation
from fitsweep.regression.output.messages import format_row_numbers

# A penalty is pointed out if it leaves less than this share of the least-squares trend.
_MIN_TREND_SHARE = 0.9
# A polynomial is reported in place of the most accurate one if it is simpler, and this near to it.
_MSE_TOLERANCE = 1.05


def list_alternatives(fit: TableFit, description: Description) -> Iterator[Alternative]:
    """Yield the fit without any included outliers, the best polynomial, and the unshrunk trend."""
    if description.wild_rows and not description.outliers_excluded:
        other = fit_table(fit.raw_data, replace(fit.config, outliers="exclude"))
        why = f"Without {format_row_numbers(description.wild_rows)}"
        why += ", the trend" * (other.data.times is not None)
        yield _build_alternative(why, other.trend_fit, other)
    if fit.config.curve:
        return
    polynomial: CandidateFit | None = fit.trend_fit
    if not isinstance(polynomial, PolynomialFit):
        if (polynomial := _fit_best_polynomial(fit)) is None:
            return
        is_high = polynomial.predictor.spec.degrees[0] > 3
        why = "With the best polynomial" + ", which diverges beyond the data" * is_high
        yield _build_alternative(why, polynomial, fit)

    spec = polynomial.predictor.spec
    if description.carried_along and description.degree == 0:
        return  # the slope of a random walk is noise
    if not fit.config.has_fixed_degree and _is_slope_hidden(spec, fit):
        line = _fit_spec(replace(build_least_squares_spec(fit.data, 1), form=spec.form), fit)
        if not line.solution.underdetermined:
            yield _build_alternative("With a least-squares line", line, fit)
    elif spec.alphas != (0,) and fit.config.alphas is None:
        unpenalized = _fit_spec(replace(spec, alphas=(0.0,)), fit)
        shrunk, full = (f.predictor.predict(fit.data.x).std() for f in (polynomial, unpenalized))
        if shrunk < _MIN_TREND_SHARE * full and not unpenalized.solution.underdetermined:
            why = "Without the penalty, which shrinks the trend"
            yield _build_alternative(why, unpenalized, fit)


def _fit_best_polynomial(fit: TableFit) -> PolynomialFit | None:
    """Fit the simplest polynomial whose cross-validated error is near the lowest."""
    fits = [other for other in fit.selection.fits if isinstance(other, PolynomialFit)]
    if len(fits) == 1:
        return None  # only the constant, as a line has more terms than there are rows
    if fits and fit.data.times is None:
        max_error = min(other.log_cv_error for other in fits) + math.log(_MSE_TOLERANCE)
        near = [other for other in fits if other.log_cv_error <= max_error]
        return _fit_spec(
            min(near, key=lambda other: other.candidate.complexity).predictor.spec, fit
        )
    if fit.data.x.shape[1] >= MAX_TERMS:
        return None
    config = ModelConfig("polynomial", alphas=(0.0,))
    context = SearchContext(fit.data, config, select_unordered_scheme(fit.data))
    return _fit_spec(next(PolynomialCandidate.propose_candidates(context)).spec, fit)


def _is_slope_hidden(spec: PolynomialSpec, fit: TableFit) -> bool:
    """With one feature, a slope is of interest even if it is weak, and so is a rate over time."""
    data = fit.data
    if len(data.features) > 1 or data.features[0].kind == "text" or data.y.min() == data.y.max():
        return False
    is_line = spec.degrees == (1,) and not (spec.log_columns or spec.log_target)
    return spec.degrees == (0,) or (data.features[0].kind != "number" and not is_line)


def _fit_spec(spec: PolynomialSpec, fit: TableFit) -> PolynomialFit:
    """Fit with the selected model's rows, weights and folds."""
    return PolynomialCandidate(spec).cross_validate(fit.selected.data, fit.selected.scheme)


def _build_alternative(why: str, other: CandidateFit, fit: TableFit) -> Alternative:
    """A time series' trend gets no error, which would leave out its level and seasons."""
    mse = fit.compute_cv_mse(other) if fit.data.times is None else math.nan
    fields = {}
    if isinstance(other, PolynomialFit):
        feature_count = len(fit.raw_data.features)
        fields = Equation.from_predictor(other.predictor, fit.data, feature_count).to_fields()
    elif isinstance(other.predictor, CurvePredictor) and not fit.config.by:
        fields = format_curve_formulas(other.predictor, fit.data)
    return Alternative(why, mse if math.isfinite(mse) else None, **fields)
