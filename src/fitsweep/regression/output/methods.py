"""How a model was fitted and selected, in sentences that a methods section can quote."""

from collections.abc import Iterator

from fitsweep.core.formatting import format_count, format_list
from fitsweep.regression.config import THRESHOLDS
from fitsweep.regression.fitting import TableFit
from fitsweep.regression.output.description import Description
from fitsweep.regression.stacking import StackCandidate


def format_method(fit: TableFit, model: Description) -> str:
    """Describe the estimator, its selection and the preprocessing."""
    sentences = (
        _describe_estimator(fit, model),
        _describe_selection(fit, model),
        _describe_preprocessing(fit),
    )
    return " ".join(sentence for group in sentences for sentence in group)


def _describe_estimator(fit: TableFit, model: Description) -> Iterator[str]:
    candidate, rows = fit.trend_fit.candidate, format_count(model.rows_used, "row")
    weighted = "weighted " * (fit.selected.data.weights is not None)
    if isinstance(candidate, StackCandidate):
        estimators = [
            f"{base.name} (weight {weight:.2f})"
            for base, weight in zip(candidate.base_candidates, candidate.weights, strict=True)
        ]
        is_stack = len(estimators) > 1
        subject = (
            f"A stacked ensemble of {len(estimators)} base estimators"
            if is_stack
            else "One estimator"
        )
        yield f"{subject} was fitted to {weighted}{rows}: {'; '.join(estimators)}."
        yield "Ridge penalties and length scales maximize the marginal likelihood."
        if is_stack:
            yield (
                "Stacking weights were fitted to out-of-fold predictions by non-negative least "
                "squares, shrunk towards inverse-MSE weights with a prior sample size of "
                f"{THRESHOLDS.stacking_prior_sample_size:g}."
            )
    else:
        estimator = "ridge regression" if model.alpha else "least squares"
        estimator = "generalized " * bool(model.carried_along) + estimator
        yield f"The model is {model.label}, fitted to {rows} by {weighted}{estimator}."
    if model.curve:
        yield "Its parameters have asymptotic standard errors and profile-likelihood intervals."
    if fit.has_estimated_weights:
        yield "The weights are the inverse of a variance function estimated from the residuals."
    if model.carried_along:
        components = format_list(model.time_components)
        yield (
            f"This trend is combined with {components} along {model.carried_along}, in a "
            "structural time series model estimated by restricted maximum likelihood."
        )


def _describe_selection(fit: TableFit, model: Description) -> Iterator[str]:
    if len(model.cv_results) > 1:
        yield (
            f"It was selected from {len(model.cv_results)} candidates by cross-validated MSE plus "
            "a complexity penalty."
        )
    elif model.chosen and not fit.config.flexible:
        yield f"Its {format_list(model.chosen)} minimized a cross-validation criterion."
    yield f"Cross-validation held out {model.held_out_as}."


def _describe_preprocessing(fit: TableFit) -> Iterator[str]:
    if len(fit.outlier_indices) and fit.config.excludes_outliers:
        outliers = format_count(len(fit.outlier_indices), "outlier")
        yield f"{outliers}, detected by robust regression, had been excluded."
    if fit.imputer.incomplete_columns:
        yield "Missing feature values were imputed by linear regression on the other features."
