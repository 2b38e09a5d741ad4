"""A fitted curve as an equation, a Python function and a spreadsheet formula."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitsweep.core.arrays import Array, get_subsample_slice
from fitsweep.curves.expression import Node, build_number, iterate_nodes, substitute_names
from fitsweep.curves.printing import Language, format_expression
from fitsweep.regression.candidates.curve import CurvePredictor
from fitsweep.regression.output.export import (
    TargetRange,
    describe_spreadsheet_cells,
    format_python_function,
    format_spreadsheet_formula,
)
from fitsweep.tables.dataset import Dataset

# The printed equation reproduces the fit to this share of the range of its predictions.
_ROUNDING_TOLERANCE = 1e-4
_MAX_CHECKED_ROWS = 2000
# A spreadsheet allows 64 nested functions.
_MAX_SPREADSHEET_GROUPS = 50


def format_curve_formulas(
    predictor: CurvePredictor, data: Dataset, target_range: TargetRange = (None, None)
) -> dict[str, Any]:
    """Format the `Description` fields equation, python, spreadsheet and spreadsheet_cells.

    Parameters
    ----------
    predictor : fitted to `data`.
    target_range : the bounds to which predictions are clipped.
    """
    features = list(data.features)
    if predictor.groups is not None:
        # The exporters give each level but the first an indicator.
        levels = [features[-1].levels[code] for code in predictor.groups]
        features[-1] = replace(features[-1], levels=("", *levels), is_coded=False)
    arguments = features, data.outcome
    python = format_python_function(
        *arguments,
        partial(_format_formula, predictor, "python"),
        target_range,
        data.options.date_order,
    )
    if any(node.operator == "erf" for node in iterate_nodes(predictor.model.tree)):
        python = python.replace("\n", "\nfrom scipy.special import erf\n", 1)
    spreadsheet = None
    if len(predictor.estimates) <= _MAX_SPREADSHEET_GROUPS:
        spreadsheet = format_spreadsheet_formula(
            *arguments, partial(_format_formula, predictor, "spreadsheet"), target_range
        )
    return {
        "equation": f"{data.target} = {_format_equation(predictor, data)}",
        "python": python,
        "spreadsheet": spreadsheet,
        "spreadsheet_cells": describe_spreadsheet_cells(features),
    }


def _format_equation(predictor: CurvePredictor, data: Dataset) -> str:
    """Format the curve with its estimates, or with its parameters' names if there are groups."""
    model = predictor.model
    labels = [data.column_names[column] for column in predictor.columns]
    names = dict(zip(model.features, labels, strict=True))
    if predictor.groups is not None:
        return format_expression(model.tree, names | {name: name for name in model.parameters})
    x = data.x[get_subsample_slice(len(data.y), _MAX_CHECKED_ROWS), predictor.columns]
    exact = model.predict(x, predictor.estimates)
    for digits in range(4, 18):
        rounded = np.array([float(f"{value:.{digits}g}") for value in predictor.estimates[0]])
        if np.abs(model.predict(x, rounded) - exact).max() <= _ROUNDING_TOLERANCE * np.ptp(exact):
            break
    numbers = dict(zip(model.parameters, map(build_number, rounded), strict=True))
    return format_expression(substitute_names(model.tree, numbers), names)


def _format_formula(predictor: CurvePredictor, language: Language, variables: list[str]) -> str:
    model, is_python = predictor.model, language == "python"
    conditions = variables[-len(predictor.estimates) :]

    def format_by_group(values: Array) -> str:
        numbers = [repr(value) for value in values.tolist()]
        if predictor.groups is None:
            return numbers[0] if values[0] >= 0 else f"({numbers[0]})"
        if is_python:
            return f"np.select([{', '.join(conditions)}], [{', '.join(numbers)}], np.nan)"
        branches = (
            f"IF({test},{number}," for test, number in zip(conditions, numbers, strict=True)
        )
        return f"{''.join(branches)}NA(){')' * len(numbers)}"

    names = dict(zip(model.parameters, map(format_by_group, predictor.estimates.T), strict=True))
    names |= {name: variables[c] for name, c in zip(model.features, predictor.columns, strict=True)}
    name = model.features[0]
    variable, limits = (
        names[name],
        model.predict(np.zeros((1, len(model.features))), predictor.estimates),
    )
    divisors = (node.operands[1] for node in iterate_nodes(model.tree) if node.operator == "/")
    if (
        len(model.features) > 1
        or Node("name", value=name) not in divisors
        or not np.isfinite(limits).all()
    ):
        return format_expression(model.tree, names, language)
    # A zero dose is the curve's limit, which a division by it would not give.
    if is_python:
        names[name] = f"np.where({variable} == 0, 1, {variable})"
    test = f"np.where({variable} == 0" if is_python else f"IF({variable}=0"
    return f"{test}, {format_by_group(limits)}, {format_expression(model.tree, names, language)})"
