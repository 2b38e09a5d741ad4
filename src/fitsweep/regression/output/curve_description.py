"""The parameter table of a fitted curve, its group comparisons and its warnings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.formatting import format_count, format_list
from fitsweep.curves.comparison import compute_contrasts, compute_f_test
from fitsweep.curves.profile import compute_profile_intervals, find_open_intervals
from fitsweep.curves.solution import CurveSolution
from fitsweep.regression.candidates.curve import CurveCandidateFit, CurvePredictor
from fitsweep.regression.output.curve_equation import format_curve_formulas
from fitsweep.regression.output.curve_records import GroupContrast, GroupTest, ParameterEstimate
from fitsweep.regression.output.export import TargetRange
from fitsweep.tables.dataset import Dataset

_LEVEL = 0.95
_MAX_LISTED_GROUPS = 5
# A feature is far from 0 if its distance from 0 is over this multiple of its range.
_MAX_OFFSET_RATIO = 10


def tabulate_parameters(
    solution: CurveSolution, labels: Any = None, **columns: Array | Mask
) -> pd.DataFrame:
    """Build a row for each group and quantity: group, parameter, estimate and standard_error.

    A group that was not fitted has NaN. A fit that did not converge has no finite standard error.

    Parameters
    ----------
    labels : the pandas Index of the groups' labels, by their codes. None without groups.
    columns : further columns, each of shape (groups, len(solution.names)).
    """
    errors = solution.standard_errors
    is_usable = solution.minima.converged[:, None] | np.isinf(errors) | solution.is_fixed
    columns = {
        "estimate": solution.estimates,
        "standard_error": np.where(is_usable, errors, np.nan),
        **columns,
    }
    size = solution.groups[-1] + 1 if labels is None else len(labels)
    is_listed = np.zeros((size, len(solution.names)), bool)
    is_listed[solution.groups] = ~np.isnan(solution.estimates)
    is_listed[list(solution.failures), : len(solution.problem.values)] = True
    groups, quantities = np.nonzero(is_listed)
    table = {} if labels is None else {"group": labels.take(groups)}
    table["parameter"] = _build_name_array(tuple(solution.names)).take(quantities)
    for name, values in columns.items():
        padded = np.full(is_listed.shape, False if values.dtype == bool else np.nan)
        padded[solution.groups] = values
        table[name] = padded[is_listed]
    return pd.DataFrame(table, copy=False)


@lru_cache(maxsize=64)
def _build_name_array(names: tuple[str, ...]) -> Any:
    return pd.array(names, "str")


def describe_curve(
    fit: CurveCandidateFit, raw_data: Dataset, target_range: TargetRange
) -> dict[str, Any]:
    """Compute the curve's fields of a `Description`, including its own alarms and cautions.

    Parameters
    ----------
    raw_data : the table as it was read.
    target_range : the bounds to which predictions are clipped.
    """
    assert isinstance(fit.predictor, CurvePredictor)
    solution, by = fit.solution, next((f for f in raw_data.features if f.is_coded), None)
    model, labels = solution.problem.model, None if by is None else pd.Index(by.levels)
    intervals = compute_profile_intervals(solution, _LEVEL)
    is_open = find_open_intervals(solution, intervals)
    table = tabulate_parameters(
        solution,
        labels,
        lower=intervals[0],
        upper=intervals[1],
        determined=~is_open,
        converged=np.broadcast_to(solution.minima.converged[:, None], is_open.shape),
        fixed=np.broadcast_to(solution.is_fixed, is_open.shape),
    )
    label = f"the curve {model.text}"
    fields: dict[str, Any] = {
        "family": "curve",
        "label": label,
        "curve": model.text,
        **format_curve_formulas(fit.predictor, fit.data, target_range),
        "legend": [
            f"{feature.name} is in {feature.unit_description}."
            for feature in (raw_data.outcome, *raw_data.features)
            if feature.unit_description
        ],
        "parameters": [
            ParameterEstimate(**_replace_nonfinite({"group": None} | row))
            for row in table.to_dict("records")
        ],
        "converged": bool(solution.minima.converged.all()),
        "residual_sum_of_squares": solution.total_rss,
        "chi_square": solution.total_rss if raw_data.has_absolute_weights else None,
        "residual_dof": solution.total_dof,
        "alarms": [
            *describe_failures(solution, labels),
            *describe_open_intervals(solution, is_open, labels),
        ],
    }
    if fit.data.groups is not None or fit.data.times is not None:
        fields["cautions"] = [
            "The parameters' standard errors and intervals assume independent rows, and so may "
            "be too small here."
        ]
    if by is None:
        return fields
    shared = np.array(model.parameters)[solution.is_shared].tolist()
    names = {"reference": by.levels[solution.groups[0]], "group": by.levels[solution.groups[-1]]}
    test = compute_f_test(solution)
    return fields | {
        "label": f"{label} for each {by.name}"
        + (f", sharing {format_list(shared)}" if shared else ""),
        "by": by.name,
        "f_test": test and GroupTest(**_replace_nonfinite(asdict(test))),
        "contrasts": [
            GroupContrast(**names, **_replace_nonfinite(asdict(contrast)))
            for contrast in compute_contrasts(solution, _LEVEL)
        ],
    }


def describe_failures(solution: CurveSolution, labels: Any) -> Iterator[str]:
    """Yield a sentence on the groups that were not fitted, and on fits that did not converge."""
    if solution.failures:
        groups = sorted(solution.failures)
        first = "" if len(groups) == 1 else " In the first,"
        reason = solution.failures[groups[0]]
        yield (
            f"No curve was fitted{_format_scope(groups, labels)}."
            f"{first} {reason if first else reason[0].upper() + reason[1:]}."
        )
    if not (converged := solution.minima.converged).all():
        remedy = "Fix or bound a parameter, or use a simpler curve."
        if solution.is_shared.any():
            remedy += " Through the shared parameters this can bias every group: try without it."
        if advice := _suggest_origin(solution, ~converged):
            remedy = f"{advice}Otherwise, {remedy[0].lower()}{remedy[1:]}"
        elif solution.has_overflow.any():
            remedy += (
                " A coefficient overflows: if the feature is far from 0, subtract an origin, as in "
                "a*exp(k*(x - 2000)) + c."
            )
        yield (
            f"The fit did not converge to a unique minimum"
            f"{_format_scope(solution.groups[~converged].tolist(), labels)}, so its estimates are "
            f"only the best that were found. {remedy}"
        )


def describe_open_intervals(solution: CurveSolution, is_open: Mask, labels: Any) -> Iterator[str]:
    """Yield a sentence on the quantities of `is_open`, which the data do not determine."""
    if is_open.any():
        names = np.array(solution.names)[is_open.any(axis=0)].tolist()
        scope = _format_scope(solution.groups[is_open.any(axis=1)].tolist(), labels)
        advice = _suggest_origin(solution, np.asarray(is_open.any(axis=1)))
        remedy = f"{advice}Otherwise, extend" if advice else "Extend"
        yield (
            f"{format_list(names)} {'is' if len(names) == 1 else 'are'} not determined by the "
            f"data{scope}: the confidence interval is open. {remedy} the range of the feature, or "
            "fix a parameter."
        )


def _suggest_origin(solution: CurveSolution, is_affected: Mask) -> str:
    """Advise shifting a feature that is far from 0 in an affected group. Empty if there is none."""
    data = solution.data
    low, high = (data.reduce_groups(f, data.x)[:, is_affected] for f in (np.minimum, np.maximum))
    is_far = (high > low) & (np.maximum(low, -high) > _MAX_OFFSET_RATIO * (high - low))
    if not is_far.any():
        return ""
    feature, group = np.argwhere(is_far)[0]
    return (
        f"The feature {solution.problem.model.features[feature]!r} is far from 0 relative to its "
        f"range: subtract an origin such as {low[feature, group]:.15g}, unless the curve has one. "
    )


def _format_scope(groups: Sequence[int], labels: Any) -> str:
    if labels is None:
        return ""
    names = [repr(str(labels[group])) for group in groups[:_MAX_LISTED_GROUPS]]
    if len(groups) > len(names):
        return f" for {format_count(len(groups), 'group')}, such as {format_list(names)}"
    return f" for {format_list(names)}"


def _replace_nonfinite(row: dict[str, Any]) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in row.items()
    }
