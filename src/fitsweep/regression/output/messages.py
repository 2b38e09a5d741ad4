"""The sentences that summarize a model, for the command line and the report."""

import math

from fitsweep.core.formatting import format_count, format_list, format_number, format_percent
from fitsweep.regression.output.description import Alternative, Description

# An RMSE below this fraction of the baseline's is rounding error.
_ROUNDING_LEVEL = 1e-11
MAX_LISTED_FEATURES, _MAX_LISTED_ROWS = 4, 12
# A longer equation is not printed within a sentence.
MAX_INLINE_EQUATION_LENGTH = 150
# A feature with less than this share of the total importance is not listed.
_MIN_LISTED_SHARE = 0.01
# The MSE that is corrected for tuning is stated if it is higher by this factor.
_MIN_OPTIMISM = 1.1


def format_polynomial_label(
    degree: int, alpha: float, kinds: list[str], log_columns: list[str]
) -> str:
    """Name a polynomial, such as "a straight line in the log of dose".

    Parameters
    ----------
    kinds : the `kind` of each feature.
    log_columns : the names of the columns, the target included, whose log is fitted.
    """
    if kinds == ["text"]:
        names = ["a constant", "a mean for each level"]
    elif len(kinds) == 1:
        names = ["a constant", "a straight line", "a parabola"]
    else:
        names = ["a constant", "a linear equation"]
    label = names[degree] if degree < len(names) else f"a polynomial of degree {degree}"
    if log_columns:
        is_short = len(log_columns) < MAX_LISTED_FEATURES
        columns = format_list(log_columns) if is_short else f"{len(log_columns)} columns"
        label += f" in the log of {columns}"
    return (
        f"{label}, with ridge penalty alpha = {format_number(alpha)}" if alpha and degree else label
    )


def format_row_numbers(row_numbers: list[int]) -> str:
    """List rows, such as "rows 7 and 12"."""
    unlisted_count = len(row_numbers) - _MAX_LISTED_ROWS
    items = [*map(str, sorted(row_numbers[:_MAX_LISTED_ROWS]))]
    items += [f"{unlisted_count:,} more"] * (unlisted_count > 0)
    return f"row{'s' * (len(row_numbers) > 1)} {format_list(items)}"


def get_grid_cell(model: Description) -> dict[str, float] | None:
    """Return the degree and alpha, if the model is a cell of a sweep over polynomials."""
    if model.degree is None or model.alpha is None or not model.on_grid or model.carried_along:
        return None
    return {"degree": model.degree, "alpha": model.alpha}


def list_time_components(model: Description) -> list[str]:
    """List what a time series adds to its trend. Before format version 4 that was only a level."""
    return model.time_components or ["a local level"] * bool(model.carried_along)


def format_model_name(model: Description) -> str:
    """Name the model with any seasons and level, such as "a straight line and a yearly season"."""
    return format_list([model.label, *list_time_components(model)])


def format_level_remark(model: Description) -> str:
    """Return the remark that follows a training error or a residual, if the model has a level."""
    return " (without the local level)" * ("a local level" in list_time_components(model))


def format_headline(model: Description) -> str:
    """Return the equation, or else a sentence that names the model."""
    if components := list_time_components(model):
        subject = f"{model.target} is forecast along {model.carried_along} by"
        if model.degree == 0:
            return f"{subject} {format_list(components)}."
        trend = model.equation or model.label
        return f"{subject} {format_list(['a trend', *components])}. Its trend is {trend}."
    return model.equation or f"{model.target} is predicted by {model.label}."


def format_outlier_status(row_numbers: list[int], are_excluded: bool) -> str:
    """Name the outliers, and state whether they were fitted."""
    predicate = "is an outlier, and is" if len(row_numbers) == 1 else "are outliers, and are"
    status = "excluded from" if are_excluded else "included in"
    return f"{format_row_numbers(row_numbers).capitalize()} {predicate} {status} the fit."


def format_outlier_alarm(model: Description) -> str:
    """Name the outliers, and state the cross-validated RMSE with and without them."""
    pronoun = "it" if len(model.wild_rows) == 1 else "them"
    sentences = [format_outlier_status(model.wild_rows, model.outliers_excluded)]
    if model.outliers_excluded:
        mse_without, mse_with = model.loo_mse, model.loo_mse_with_outliers
        remedy = f"--outliers include to fit {pronoun}"
    else:
        mse_without, mse_with = model.alternatives[0].loo_mse, model.loo_mse
        remedy = "--outliers exclude"
    if mse_without is not None and mse_with is not None:
        sentences.append(
            f"The {_get_rmse_name(model)} is {format_rmse(mse_without)} without {pronoun}, and "
            f"{format_rmse(mse_with)} with {pronoun}."
        )
    return " ".join([*sentences, f"Check the data, or add {remedy}."])


def format_cv_error(model: Description) -> str:
    """State the cross-validated RMSE, the baseline's, and how it varies with the prediction."""
    if model.loo_mse is None:
        return "The cross-validated RMSE is not available, as the rows are too few."
    if model.loo_mse <= _ROUNDING_LEVEL**2 * (model.baseline_mse or 0):
        return "The cross-validated RMSE is 0, but for rounding error."
    # The weighted RMSE reflects mainly the most precise rows, so the unweighted one comes first.
    sentence = f"The cross-validated RMSE is {format_rmse(model.unweighted_mse or model.loo_mse)}"
    if model.unweighted_mse:
        sentence += f", or {format_rmse(model.loo_mse)} weighted"
    if model.baseline_mse and model.baseline_mse > 1.01 * model.loo_mse:
        sentence += f", against {format_rmse(model.baseline_mse)} for the mean"
    sentences = [f"{sentence}."]
    if model.corrected_mse and model.corrected_mse > _MIN_OPTIMISM * model.loo_mse:
        corrected = model.corrected_mse / model.loo_mse * (model.unweighted_mse or model.loo_mse)
        sentences.append(f"Corrected for hyperparameter tuning, it is {format_rmse(corrected)}.")
    if model.miss_by_prediction:
        low, high = (
            f"{format_number(rmse, 2)} at a prediction of {format_number(prediction, 3)}"
            for prediction, rmse in model.miss_by_prediction
        )
        sentences.append(f"It ranges from {low} to {high}.")
    return " ".join(sentences)


def format_importance(model: Description) -> str | None:
    """List the most important features. None if there is one feature, or none has importance."""
    total = sum(value for value in model.importance.values() if value > 0)
    if len(model.importance) < 2 or not total:
        return None
    items: list[str] = []
    for name, value in list(model.importance.items())[:MAX_LISTED_FEATURES]:
        if value >= _MIN_LISTED_SHARE * total or not items:
            details = filter(
                None, [format_percent(value / total), model.effect_directions.get(name)]
            )
            items.append(f"{name} ({', '.join(details)})")
    return f"Most important features: {format_list(items)}."


def format_alternatives(model: Description, max_equation_length: float = math.inf) -> list[str]:
    """State each alternative, with its equation if that is short enough."""
    lines = (_format_alternative(model, item, max_equation_length) for item in model.alternatives)
    return list(filter(None, lines))


def format_summary_lines(model: Description) -> list[str]:
    """State the model, its cross-validated error and the most important features."""
    lines = format_headline(model), format_cv_error(model), format_importance(model)
    return list(filter(None, lines))


def format_rmse(mse: float) -> str:
    return format_number(math.sqrt(mse), 3)


def _get_rmse_name(model: Description) -> str:
    return "weighted " * bool(model.unweighted_mse) + "cross-validated RMSE"


def _format_alternative(
    model: Description, alternative: Alternative, max_equation_length: float
) -> str | None:
    line, mse = alternative.why, alternative.loo_mse
    if mse is not None:
        line += f", the {_get_rmse_name(model)} is {format_rmse(mse)}"
    if mse and model.loo_mse and mse > 1.02 * model.loo_mse:
        line += f" ({_format_increase(math.sqrt(mse / model.loo_mse))})"
    if alternative.equation and len(alternative.equation) <= max_equation_length:
        return f"{line}: {alternative.equation}"
    return None if mse is None else f"{line}."


def _format_increase(ratio: float) -> str:
    if ratio < 1.95:
        return f"{format_percent(ratio - 1)} higher"
    return f"{format_number(ratio, 2)} times as high"


def format_coefficient_table(model: Description) -> list[str]:
    """Format the coefficients with their standard errors and tests; empty if they have none."""
    if not any(term.standard_error for term in model.table):
        return []
    intervals = [term.lower and f"{term.lower} to {term.upper}" for term in model.table]
    columns: dict[str, list[str | None]] = {
        "coefficient": [term.coefficient for term in model.table],
        "standard error": [term.standard_error for term in model.table],
        "95% confidence interval": intervals,
        "t": [term.t_value for term in model.table],
        "p": [term.p_value for term in model.table],
        "HC3 SE": [term.hc3_standard_error for term in model.table],
        "absolute SE": [term.absolute_standard_error for term in model.table],
    }
    cells = [
        [title, *(text or "" for text in texts)] for title, texts in columns.items() if any(texts)
    ]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    names = ["term", *(term.name for term in model.table)]
    lines = map("  ".join, zip(*aligned, names, strict=True))
    return [*lines, *format_standard_error_notes(model)]


def format_standard_error_notes(model: Description) -> list[str]:
    """State the standard errors' type, the degrees of freedom and any chi-square."""
    if model.standard_error_type is None:
        return []
    dof = f"{model.residual_dof} residual degree{'s' * (model.residual_dof != 1)} of freedom"
    notes = [f"Standard errors: {model.standard_error_type}, with {dof}."]
    if model.chi_square is not None:
        chi_square = format_number(model.chi_square)
        degrees = format_count(model.chi_square_dof or model.residual_dof or 0, "residual degree")
        notes.append(
            f"Absolute SEs take the given SDs as exact. Chi-square: {chi_square} on {degrees} of "
            "freedom."
        )
    return notes
