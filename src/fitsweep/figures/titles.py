"""The sentences that figure titles and a study's summary share."""

from collections.abc import Collection, Sequence
from itertools import groupby

import numpy as np
from pandas import DataFrame

from fitsweep.core.arrays import Array
from fitsweep.core.cells import Grid, Method, format_scenario
from fitsweep.core.formatting import format_interval, format_list, format_number
from fitsweep.figures.grid_slices import (
    MODEL,
    N_TRAIN,
    GridSlice,
    ScoredGrid,
    find_max_index,
    find_min_index,
    format_coordinate,
    get_swept_axes,
)
from fitsweep.figures.labels import truncate_label

ORACLE_TUNED = "oracle-tuned"
SIGNIFICANT_LEAD = "significant lead"
_MIN_PEAK_RATIO = 10
_MAX_LISTED_SIZES = 3


def format_mse_title(slices: Sequence[GridSlice]) -> str:
    """State the mean test MSE of the chosen (or else lowest) cell of `slices`, and the highest."""
    errors = np.concatenate([grid_slice["test_mse_mean"] for grid_slice in slices])
    if slices[0].varies_data:
        return format_title(slices, f"the mean test MSE {format_trend(slices[0], errors)}")
    scored_grid, fixed = slices[0].scored_grid, _get_fixed_coordinates(slices)
    cells = [cell for grid_slice in slices for cell in grid_slice.cells]
    preposition = "for" if len(scored_grid.grid.methods) > 1 else "at"

    def format_error(index: int) -> str:
        varying = [c for c in scored_grid.format_coordinates(cells[index]) if c not in fixed]
        return f"{format_number(errors[index], 3)} {preposition} {', '.join(varying)}"

    size_index = cells[0][0]
    roles = {(size_index, s): role for s, role in scored_grid.get_roles(size_index).items()}
    chosen = next((cells.index(cell) for cell in roles if cell in cells), find_min_index(errors))
    statement = f"the mean test MSE is {format_error(chosen)}"
    if cells[chosen] in roles:
        statement += f" ({roles[cells[chosen]]})"
    worst = find_max_index(errors)
    if format_number(errors[worst], 3) != format_number(errors[chosen], 3):
        statement += f", and rises to {format_error(worst)}"
    return format_title(slices, statement)


def format_trend(grid_slice: GridSlice, values: Array) -> str:
    """Describe `values` along `grid_slice`, as "falls from 3 at N = 10 to 2 at N = 25"."""
    first, peak, last = (
        f"{format_number(values[index], 3)} at {grid_slice.format_value(index)}"
        for index in (0, find_max_index(values), -1)
    )
    if _has_peak(values):
        return f"peaks at {peak}, then falls again to {last}"
    if np.isnan(values[0]) or format_number(values[0], 3) == format_number(values[-1], 3):
        return f"is {last}"
    if np.isnan(values[-1]):
        return f"is {first}"
    return f"{'falls' if values[-1] < values[0] else 'rises'} from {first} to {last}"


def format_title(slices: Sequence[GridSlice], statement: str) -> str:
    """Prefix `statement` with the coordinates that `slices` fix, as "With N = 25, ..."."""
    return prefix_title(_get_fixed_coordinates(slices), statement)


def prefix_title(coordinates: Sequence[str], statement: str) -> str:
    """Make a sentence of `statement`, which holds at the formatted `coordinates`."""
    if coordinates:
        return f"With {format_list(coordinates)}, {statement}"
    return statement[0].upper() + statement[1:]


def append_scenario(title: str, scored_grid: ScoredGrid) -> str:
    """Append to `title` the factor levels of `scored_grid`, if it has any."""
    scenario = scored_grid.metadata.scenario
    return f"{title}, at {format_scenario(scenario)}" if scenario else title


def find_double_descent(scored_grid: ScoredGrid) -> GridSlice | None:
    """Find a slice of `scored_grid` whose median test MSE peaks before underdetermined cells."""
    for method in scored_grid.grid.methods:
        cell = scored_grid.get_most_flexible_cell(scored_grid.default_size_index, method)
        grid_slice = scored_grid.slice_along(get_swept_axes(method)[0], cell)
        if _has_peak(grid_slice["test_mse_median"]) and grid_slice["underdetermined"][-1] > 0.5:
            return grid_slice
    return None


def format_double_descent(grid_slice: GridSlice) -> str:
    """Describe the median test MSE along `grid_slice`."""
    trend = format_trend(grid_slice, grid_slice["test_mse_median"])
    return format_title([grid_slice], f"the median test MSE {trend}")


def format_best_methods(scored_grid: ScoredGrid) -> str:
    """Name the best method of `scored_grid` at each size, and say which leads are significant."""
    rankings = map(scored_grid.get_ranking, range(len(scored_grid.size_axis)))
    parts = []
    for (name, significance), group in groupby(
        rankings, lambda ranking: (ranking[MODEL].iloc[0], format_lead_significance(ranking))
    ):
        sizes = [f"{ranking[N_TRAIN].iloc[0]:,}" for ranking in group]
        if len(sizes) > _MAX_LISTED_SIZES:
            sizes = [f"{sizes[0]} to {sizes[-1]}"]
        parts.append(f"{name} at N = {format_list(sizes)} ({significance})")
    return f"The best method is {'; '.join(parts)}"


def format_runner_up(ranking: DataFrame) -> str:
    """Compare the first two methods of `ranking`, which has the rows of one training size."""
    best, second = ranking.iloc[0], ranking.iloc[1]
    subject = f"At {format_coordinate(N_TRAIN, best[N_TRAIN])}, {best[MODEL]}"
    if np.isnan(second["difference"]):
        return f"{subject} is the only method without a failed fit"
    if np.isnan(second["low"]):
        return f"{subject} is ahead of {second[MODEL]}, but one seed allows no significance test"
    relation = "not significantly different from" if second["tied"] else "significantly better than"
    return (
        f"{subject} is {relation} {second[MODEL]}: their mean test MSEs differ by "
        f"{format_number(second['difference'], 2)} "
        f"(95% confidence interval {format_interval(second['low'], second['high'])})"
    )


def format_method_label(
    method: Method, fixed_axes: Collection[str] = (), max_length: int = 24
) -> str:
    """Label a method with its name, and as oracle-tuned if the test MSE selects its cell.

    Parameters
    ----------
    method
        The method.
    fixed_axes
        The axes whose values are given, and so are not selected.
    max_length
        The length to which the name is truncated.
    """
    is_selected = any(len(axis) > 1 and axis.name not in fixed_axes for axis in method.axes)
    name = truncate_label(method.name, max_length)
    return f"{name} ({ORACLE_TUNED})" if is_selected else name


def format_oracle_note(grid: Grid) -> str:
    """Say which methods of `grid` are oracle-tuned. The result is empty if none is."""
    names = [method.name for method in grid.methods if method.is_oracle_tuned]
    if not names:
        return ""
    subject = "All methods are" if len(names) == len(grid.methods) else ""
    subject = subject or f"{format_list(names)} {'is' if len(names) == 1 else 'are'}"
    return f"{subject} {ORACLE_TUNED}: settings were selected on the test MSE, which is optimistic."


def format_lead_significance(ranking: DataFrame) -> str:
    """Say whether the first method of `ranking` is significantly better than all the others."""
    others = ranking[1:].dropna(subset="difference")
    if others["low"].isna().all():
        return "lead not tested"
    return "lead not significant" if others["tied"].any() else SIGNIFICANT_LEAD


def _has_peak(values: Array) -> bool:
    peak = find_max_index(values)
    if peak == 0:
        return False
    higher_side = np.maximum(np.fmin.reduce(values[:peak]), values[-1])
    return bool(values[peak] / _MIN_PEAK_RATIO > higher_side)


def _get_fixed_coordinates(slices: Sequence[GridSlice]) -> list[str]:
    first, *others = (grid_slice.fixed_coordinates for grid_slice in slices)
    return [label for label in first if all(label in other for other in others)]
