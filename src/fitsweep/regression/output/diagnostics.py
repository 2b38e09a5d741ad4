"""The warnings and notes of a model's description. None of them quotes a training row."""

from collections.abc import Iterator

import numpy as np

from fitsweep.core.formatting import format_list, format_number
from fitsweep.families.polynomial.terms import count_terms
from fitsweep.regression.candidates.polynomial import PolynomialFit, build_grid
from fitsweep.regression.candidates.ridge import RidgeCandidate
from fitsweep.regression.fitting import TableFit
from fitsweep.regression.inspection.leakage import describe_target_leakage
from fitsweep.regression.linear.screening import MAX_ACTIVE_FEATURES
from fitsweep.regression.output.description import Description
from fitsweep.regression.output.equation import Equation
from fitsweep.regression.output.messages import format_outlier_alarm
from fitsweep.regression.stacking import StackCandidate


def list_alarms(fit: TableFit, model: Description) -> Iterator[str]:
    """Yield the warnings about the data, most important first."""
    if model.wild_rows:
        yield format_outlier_alarm(model)
    if model.loo_mse and model.baseline_mse and model.loo_mse >= model.baseline_mse * (1 - 1e-6):
        is_mean_selected = model.degree == 0 and not fit.config.has_fixed_degree
        subject = "No candidate has" if is_mean_selected else "The model does not have"
        yield f"{subject} a lower cross-validated RMSE than the mean of {model.target}."
    if not fit.config.curve:
        yield from describe_target_leakage(fit.unimputed_data)


def list_cautions(fit: TableFit, model: Description, equation: Equation | None) -> Iterator[str]:
    """Yield the warnings about the model, most important first."""
    data, raw_data = fit.data, fit.raw_data
    if equation and not equation.is_reproducible:
        yield (
            "The equation's terms cancel beyond 17 digits, so evaluating it will not reproduce the "
            "fit. Use the saved model, or a lower degree."
        )
    yield from _check_degree(fit, model)
    if model.loo_mse is None and model.underdetermined is not None and model.rows_used > 2:
        yield (
            "The cross-validated RMSE is not available: too many rows have a leverage of 1. Use a "
            "positive alpha."
        )
    has_detected_groups = data.groups is not None and raw_data.groups is None
    has_detected_times = data.times is not None and raw_data.times is None
    if (
        model.standard_errors
        and fit.config.has_fixed_degree
        and (has_detected_groups or has_detected_times)
    ):
        yield "The standard errors assume independent rows, and so are too small here."
    if not model.curve:
        yield from _check_design_points(fit)
    if fit.config.family not in ("auto", model.family):
        yield f"A {fit.config.family} did not forecast clearly better than this trend."
    is_constant = np.equal(*fit.training_range)
    if is_constant.any() and not model.curve and model.intercept != "none":
        names = ", ".join(repr(data.column_names[index]) for index in np.flatnonzero(is_constant))
        yield (
            f"Constant in every row: {names}. A feature needs two distinct values for its effect "
            f"on {model.target!r} to be estimated."
        )
    if np.ptp(data.y) == 0:
        yield f"{model.target!r} is the same in every row, so R² is not available."
    if None in (model.coefficients or []):
        yield (
            "Some coefficients in these units overflow or underflow a floating-point number, and "
            "are not available. The equation and the saved model are not affected."
        )
    yield from _list_search_limits(fit)


def list_fit_notes(fit: TableFit) -> Iterator[str]:
    """Yield the notes on steps that the fit added."""
    if fit.has_estimated_weights:
        sd = fit.noise.predict_sd(fit.data.x, fit.predictor.predict(fit.data.x))
        yield (
            f"The noise is heteroscedastic, with an SD from about {format_number(sd.min(), 2)} to "
            f"{format_number(sd.max(), 2)}. Rows are weighted by its inverse variance, which "
            "lowers the cross-validated error."
        )


def _check_degree(fit: TableFit, model: Description) -> Iterator[str]:
    """Warn of a rank-deficient polynomial, or of a search that ended at its highest degree."""
    if not isinstance(trend := fit.trend_fit, PolynomialFit):
        return
    if (factorization := trend.solution.hat_matrix.factorization).rank_deficient.item():
        yield (
            f"Degree {model.degree} is underdetermined: its {len(model.table)} terms have rank "
            f"{factorization.rank}, as distinct values are too few or features are collinear. This "
            f"is the {'ridge' if model.alpha else 'minimum-norm'} solution."
        )
    elif not fit.config.flexible and len((grid := build_grid(fit.data, fit.config)).degrees) > 1:
        _, linear_count, quadratic_count = count_terms(grid.exclusions, 2)
        if grid.degrees[-1] == 1 and quadratic_count > linear_count > 2:
            yield (
                f"Degree 2 was not tried, as it has {quadratic_count:,} terms. --family auto can "
                "select single terms."
            )
        elif model.degree == grid.degrees[-1] > 1:
            yield f"Degree {model.degree} is the highest tried; a higher one may do better."


def _check_design_points(fit: TableFit) -> Iterator[str]:
    """Warn if a curve nearly interpolates a few design points, whose replicates are ungrouped."""
    data, (feature, *others) = fit.data, fit.data.features
    if others or feature.kind == "text" or data.groups is not None or data.times is not None:
        return
    point_count, parameter_count = len(np.unique(data.x)), fit.selected.effective_parameters
    if 2 * point_count <= len(data.y) and parameter_count > max(point_count / 2, 3.5):
        yield (
            f"The cross-validated RMSE holds at the {point_count} values of {feature.name!r} in "
            "the table, and may be far larger between them. To estimate it there, name that "
            "column in both --features and --group."
        )


def _list_search_limits(fit: TableFit) -> Iterator[str]:
    data, fits = fit.data, fit.selection.fits
    bases = [f.candidate.basis for f in fits if isinstance(f.candidate, RidgeCandidate)]
    if bases and len(data.features) > MAX_ACTIVE_FEATURES:
        columns = [spline.column for basis in bases for spline in basis.splines]
        columns += [column for basis in bases if basis.radial for column in basis.radial.columns]
        indices = np.unique(np.take(data.feature_indices, columns).astype(int))
        names = [repr(data.features[index].label) for index in indices]
        yield (
            f"Each of the {len(data.features):,} features was tried as a linear term, squared, and "
            "times every other. Splines and kernels were tried only for the significant ones: "
            f"{format_list(names) or 'none'}."
        )
    if isinstance(stack := fit.trend_fit.candidate, StackCandidate):
        limits = [
            c.max_training_rows for c in stack.base_candidates if isinstance(c, RidgeCandidate)
        ]
        if (row_count := min(limits, default=len(data.y))) < len(data.y):
            yield (
                f"To bound its time, part of the model was fitted to {row_count:,} rows, drawn at "
                "random."
            )
