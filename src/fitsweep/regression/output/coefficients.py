"""Inference on the coefficients of a least-squares polynomial: standard errors, t and p."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from fitsweep.core.arrays import Array
from fitsweep.core.formatting import P_VALUE_UNDERFLOW
from fitsweep.families.polynomial.leverage import MAX_LEVERAGE
from fitsweep.regression.candidates.polynomial import PolynomialFit
from fitsweep.regression.cross_validation import LeaveOneGroupOut, get_weights
from fitsweep.regression.fitting import TableFit
from fitsweep.regression.linear.orthogonal_polynomial import OrthogonalPolynomial
from fitsweep.regression.noise import convert_to_noise_scale
from fitsweep.regression.output.description import Term
from fitsweep.regression.output.equation import Equation

_CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class _Covariance:
    """The coefficients' covariance, as sd² times that of the polynomial's whitener."""

    name: str
    polynomial: OrthogonalPolynomial
    sd: float
    dof: int


def describe_coefficients(
    fit: TableFit, trend: PolynomialFit, equation: Equation
) -> dict[str, Any]:
    """Return the `Description` fields of the coefficient table."""
    terms = equation.term_slice
    names, texts = equation.format_terms()[terms], equation.format_coefficients()[terms]
    table = [Term(name, text, None) for name, text in zip(names, texts, strict=True)]
    if (covariance := _estimate_covariance(fit, trend)) is None:
        return {"table": table}
    fields = {"standard_error_type": covariance.name, "residual_dof": covariance.dof}
    covariances = {"standard_errors": covariance}
    is_classical = fit.config.has_fixed_degree and covariance.name == "classical"
    if is_classical and (hc3 := _estimate_hc3(trend, covariance.dof)):
        covariances["hc3_standard_errors"] = hc3
    if fit.data.has_absolute_weights:
        absolute = _Covariance("absolute", trend.predictor.polynomial, 1, covariance.dof)
        covariances["absolute_standard_errors"] = absolute
        fields["chi_square"] = trend.solution.squared_error
        fields["chi_square_dof"] = len(trend.data.y) - round(trend.effective_parameters)

    raw = _compute_columns(covariances, equation.raw_coefficients, 0, 1, terms)
    basis = equation.centers, equation.units
    printed = _compute_columns(covariances, equation.coefficients, *basis, terms)
    if printed:
        table = [_add_inference(term, printed, index) for index, term in enumerate(table)]
    # A masked value becomes None, since JSON has no infinity.
    lists = {key: np.ma.masked_invalid(column).tolist() for key, column in raw.items()}
    return fields | lists | {"table": table}


def _estimate_covariance(fit: TableFit, trend: PolynomialFit) -> _Covariance | None:
    """Select the estimator that suits the rows. None for ridge, a time series or an exact fit."""
    data, polynomial = trend.data, trend.predictor.polynomial
    dof = len(data.y) - round(trend.effective_parameters)
    # A specified model gets the classical estimator, unless the user also declares groups or times.
    declared = fit.raw_data if fit.config.has_fixed_degree else fit.data
    is_least_squares = trend.predictor.spec.alphas == (0,) and not trend.solution.underdetermined
    if not is_least_squares or dof < 1 or declared.times is not None:
        return None
    if declared.groups is not None:
        return _estimate_group_jackknife(trend)
    is_heteroscedastic = data.weights is None and not fit.noise.is_homoscedastic
    if (
        is_heteroscedastic
        and not fit.config.has_fixed_degree
        and (hc3 := _estimate_hc3(trend, dof))
    ):
        return hc3
    return _Covariance("classical", polynomial, math.sqrt(trend.solution.squared_error / dof), dof)


def _estimate_hc3(trend: PolynomialFit, dof: int) -> _Covariance | None:
    """MacKinnon and White's (1985) sandwich estimator. None if a row has leverage 1."""
    polynomial, x, weights = (
        trend.predictor.polynomial,
        trend.sample.x[0].T,
        get_weights(trend.data),
    )
    leverages = weights * polynomial.predict_variance(x)
    if leverages.max() > MAX_LEVERAGE:
        return None
    scores = weights * (trend.sample.y[0] - polynomial.predict(x)) / (1 - leverages)
    scale = float(np.abs(scores).max()) or 1.0  # keeps the squares within a double's range
    score_covariance, start = np.zeros((len(polynomial.whitener),) * 2), 0
    for terms in polynomial.iter_whitened_terms(x):
        contributions = terms * (scores[start : (start := start + terms.shape[1])] / scale)
        score_covariance += contributions @ contributions.T
    eigenvalues, eigenvectors = np.linalg.eigh(score_covariance)
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    return _Covariance("HC3", replace(polynomial, whitener=root @ polynomial.whitener), scale, dof)


def _estimate_group_jackknife(trend: PolynomialFit) -> _Covariance | None:
    """The delete-one-group jackknife. None unless there are more groups than coefficients."""
    data, polynomial = trend.data, trend.predictor.polynomial
    assert data.groups is not None
    if (group_count := len(np.unique(data.groups))) <= len(polynomial.terms):
        return None
    refits = trend.candidate.cross_validate(data, LeaveOneGroupOut(len(data.y)))
    predictions = convert_to_noise_scale(trend.predictor, refits.out_of_fold_predictions)
    scores = (trend.sample.y[0] - predictions) * get_weights(data)
    polynomial = polynomial.apply_cluster_covariance(trend.sample.x[0].T, scores, data.groups)
    return _Covariance("group jackknife", polynomial, 1, group_count - 1)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _compute_columns(
    covariances: dict[str, _Covariance],
    coefficients: Array,
    centers: Array | float,
    units: Array | float,
    terms: slice,
) -> dict[str, Array]:
    """Compute each kind of standard error, and t tests, for the powers of (x - centers) / units.

    The result is empty if a value is near the limits of a double.
    """
    columns, coefficients = {}, coefficients[terms]
    for key, covariance in covariances.items():
        errors = covariance.polynomial.compute_monomial_standard_errors(centers, units)[terms]
        if np.isfinite(coefficients).all() and ((errors > 1e-230) & (errors < 1e230)).all():
            columns[key] = covariance.sd * errors
    if "standard_errors" not in columns:
        return {}
    errors, dof = columns["standard_errors"], covariances["standard_errors"].dof
    margins = stdtrit(dof, (1 + _CONFIDENCE_LEVEL) / 2) * errors
    return columns | {
        "confidence_intervals": np.column_stack([coefficients - margins, coefficients + margins]),
        "t_values": coefficients / errors,
        "p_values": 2 * stdtr(dof, -np.abs(coefficients / errors)),
    }


def _add_inference(term: Term, columns: dict[str, Array], index: int) -> Term:
    """Format row `index` of `columns`. The interval has the digits that tell its bounds apart."""
    cells = {key.removesuffix("s"): column[index] for key, column in columns.items()}
    lower, upper = cells.pop("confidence_interval")
    relative_size = abs(lower + upper) / (upper - lower) if upper > lower else 1
    digit_count = min(4 + int(math.log10(max(relative_size, 1))), 12)
    texts = {key: f"{value:z.4g}" for key, value in cells.items() if np.isfinite(value)}
    if cells["p_value"] == 0:
        texts["p_value"] = P_VALUE_UNDERFLOW
    bounds = {"lower": f"{lower:z.{digit_count}g}", "upper": f"{upper:z.{digit_count}g}"}
    return replace(term, **texts, **bounds)
