"""The data of the interactive explorer, which assets/explorer.js draws.

The explorer's axes are the *context* axes (the factors, then N) followed by a method's own. A list
over contexts or over cells is flattened in that order, with the last axis changing fastest.
"""

import math
from collections.abc import Sequence
from itertools import product
from string import ascii_letters, digits
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fitsweep.core.arrays import Indices
from fitsweep.core.cells import Axis, Method, format_axis_value
from fitsweep.core.formatting import format_count, format_number, format_percent
from fitsweep.figures import style
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.grid_slices import (
    GRID_MINIMUM,
    RECOMMENDED,
    SELECTED,
    ScoredGrid,
    subsample_indices,
)
from fitsweep.figures.scales import AxisRange, compute_date_ticks
from fitsweep.regression.output.messages import format_level_remark, format_model_name
from fitsweep.report.page import render_template
from fitsweep.study.findings import Findings, FittedCurves

MAX_EXPLORER_CELLS = 1500
_MIN_CONTEXTS_PER_AXIS, _MIN_CONTEXTS = 10, 36
# A coordinate is encoded as two characters. The 4096 codes span three chart heights, centred on
# the chart, so that a curve leaves it at its true slope. The last code stands for NaN.
ALPHABET = ascii_letters + digits + "-_"
CODES_PER_CHART = 1364
_MSE_COLUMNS = ("train_mse_mean", "test_mse_mean", "test_mse_q25", "test_mse_q75")
_COLOR_NAMES = ("train", "test", "fit", "highlight", "truth", "data")
# A scenario's index, and the index of a training size.
_Context = tuple[int, int]


def render_explorer(scenarios: Sequence[Findings]) -> str:
    """Render the explorer of a study, given the findings of its `scenarios`."""
    data, first = build_explorer_data(scenarios), scenarios[0]
    colors = {name: getattr(style, f"{name.upper()}_COLOR") for name in _COLOR_NAMES}
    return render_template(
        "report/explorer.html",
        data=data,
        curves=first.curves if data["curves"] else None,
        reset_target=SELECTED if first.model_inspection else "recommended model",
        max_n_train=first.metadata.grid.n_train[-1],
        cell_count=len(scenarios) * len(first.metadata.grid),
        shown_count=sum(len(method["notes"]) for method in data["methods"]),
        colors="".join(f"--{name}:{color};" for name, color in colors.items()),
    )


def build_explorer_data(scenarios: Sequence[Findings]) -> dict[str, Any]:
    """Build the JSON data for the findings of `scenarios`, subsampled to a bounded size."""
    study = ScenarioGrid.from_findings(scenarios)
    scored_grids, first = study.scenarios, study.scenarios[0]
    grid, model = first.grid, first.selected_model
    axes = [*study.factors.values(), Axis("N", tuple(f"{n:,}" for n in grid.n_train))]
    min_contexts = min(_MIN_CONTEXTS_PER_AXIS ** len(axes), _MIN_CONTEXTS)
    axis_indices = _subsample_axes(axes, max(MAX_EXPLORER_CELLS // grid.shape[1], min_contexts))
    contexts = [divmod(int(index), grid.shape[0]) for index in _flatten_indices(axes, axis_indices)]
    scenario_indices = dict.fromkeys(scenario for scenario, _ in contexts)
    all_curves = [findings.curves for findings in scenarios if findings.curves]
    curves = all_curves if len(all_curves) == len(scenarios) else []
    off_grid_model = model if first.get_chosen_setting(0) is None else None
    best_settings = [scored_grids[index].get_reference_cell(size)[1] for index, size in contexts]
    return {
        "contextAxes": list(map(_serialize_axis, axes, axis_indices)),
        "methods": [_serialize_method(m, scored_grids, curves, contexts) for m in grid.methods],
        "bestMethods": [grid.methods.index(first.get_method(s)) for s in best_settings],
        "noiseVariances": [(scenarios[index].metadata.noise or 0) ** 2 for index, _ in contexts],
        "hasSelectedModel": model is not None,
        "offGridModel": off_grid_model
        and {
            "train": format_number(off_grid_model.train_mse) + format_level_remark(off_grid_model),
            "test": format_number(off_grid_model.loo_mse),
            "note": f"This is the {SELECTED}, {format_model_name(off_grid_model)}, on all rows. "
            "It is not on this grid: move a slider to see a cell.",
        },
        "encoding": {"alphabet": ALPHABET, "codesPerChart": CODES_PER_CHART},
        "curves": curves
        and [
            _serialize_curves(scenarios[i], curves[i], axis_indices[-1]) for i in scenario_indices
        ],
    }


def encode_coordinates(values: ArrayLike, axis_range: AxisRange) -> str:
    """Encode `values` of any shape as two characters each, relative to `axis_range`."""
    with np.errstate(over="ignore"):
        fractions = _normalize_values(np.asarray(values, float), axis_range)
    codes = np.rint((np.clip(fractions, -1, 2) + 1) * CODES_PER_CHART)
    codes = np.nan_to_num(codes, nan=len(ALPHABET) ** 2 - 1).astype(np.uint16).ravel()
    characters = np.frombuffer(ALPHABET.encode(), np.uint8)
    return characters[np.stack(np.divmod(codes, len(ALPHABET)), axis=1)].tobytes().decode()


def _subsample_axes(
    axes: Sequence[Axis], max_cells: float, required: Sequence[int] = ()
) -> list[list[int]]:
    """Select indices on each axis, shortening the longest first. `required` has one per axis."""
    counts = list(map(len, axes))
    while math.prod(counts) > max(max_cells, 1):
        counts[counts.index(max(counts))] -= 1
    return [
        subsample_indices(len(axis), count, required[index : index + 1])
        for index, (axis, count) in enumerate(zip(axes, counts, strict=True))
    ]


def _flatten_indices(axes: Sequence[Axis], axis_indices: list[list[int]]) -> Indices:
    shape = tuple(map(len, axes))
    return np.arange(math.prod(shape)).reshape(shape)[np.ix_(*axis_indices)].ravel()


def _serialize_axis(axis: Axis, indices: list[int]) -> dict[str, Any]:
    return {"name": axis.name, "labels": [format_axis_value(axis.values[i]) for i in indices]}


def _serialize_method(
    method: Method,
    scored_grids: Sequence[ScoredGrid],
    curves: list[FittedCurves],
    contexts: list[_Context],
) -> dict[str, Any]:
    grid = scored_grids[0].grid
    offset = grid.method_slices[method.name].start
    references = [
        np.unravel_index(scored_grids[i].get_reference_cell(size, method)[1] - offset, method.shape)
        for i, size in contexts
    ]
    max_settings = MAX_EXPLORER_CELLS / len(contexts) / len(grid.methods)
    axis_indices = _subsample_axes(method.axes, max_settings, list(map(int, references[-1])))
    settings = offset + _flatten_indices(method.axes, axis_indices)
    errors = {
        column: np.concatenate([scored_grids[i][column][size, settings] for i, size in contexts])
        for column in _MSE_COLUMNS
    }
    data = {
        "name": method.name,
        "axes": list(map(_serialize_axis, method.axes, axis_indices)),
        "referenceCells": [list(map(_find_nearest, axis_indices, cell)) for cell in references],
        "errors": {column: list(map(format_number, values)) for column, values in errors.items()},
        "notes": [
            n for i, size in contexts for n in _format_notes(scored_grids[i], size, settings)
        ],
    }
    if curves:
        y_ranges = list(map(_compute_y_range, curves))
        data["lines"] = [
            encode_coordinates(
                [*curves[i].bands[size, setting], *curves[i].examples[size, setting]], y_ranges[i]
            )
            for (i, size), setting in product(contexts, settings)
        ]
    return data


def _format_notes(scored_grid: ScoredGrid, size_index: int, settings: Indices) -> list[str]:
    role_notes = {
        RECOMMENDED: "This is the recommended model for this N.",
        GRID_MINIMUM: "This cell has the lowest mean test MSE at this N (oracle-tuned).",
    }
    if model := scored_grid.selected_model:
        role_notes[SELECTED] = (
            f"These are the {SELECTED}'s settings, refitted on splits of "
            f"{format_count(scored_grid.grid.n_train[size_index], 'row')}. On all "
            f"{model.rows_used:,} rows, its cross-validated MSE is {format_number(model.loo_mse)}."
        )
    roles, notes = scored_grid.get_roles(size_index), []
    rows = scored_grid.summary.iloc[size_index * scored_grid.grid.shape[1] + settings]
    for setting, row in zip(settings.tolist(), rows.to_dict("records"), strict=True):
        sentences = [role_notes[roles[setting]]] if setting in roles else []
        if row.get("failed"):
            sentences.append(f"The fit failed on {row['failed']:,} seeds, so there is no mean.")
        elif row["heavy_tail"]:
            median = format_number(row["test_mse_median"], 3)
            sentences.append(f"A few seeds dominate this mean; the median is {median}.")
        if row["underdetermined"] > 0:
            sentences.append(
                f"Underdetermined on {format_percent(row['underdetermined'])} of seeds."
            )
        notes.append(" ".join(sentences))
    return notes


def _serialize_curves(
    findings: Findings, curves: FittedCurves, size_indices: list[int]
) -> dict[str, Any]:
    metadata, inspection = findings.metadata, findings.model_inspection
    x_range, y_range = AxisRange.fit_linear(curves.x, margin=0), _compute_y_range(curves)
    selected = None
    if inspection is not None and (band := inspection.band) is not None:
        predictions = np.interp(curves.x, band["x"], band["prediction"], np.nan, np.nan)
        selected = encode_coordinates(predictions, y_range)
    x_ticks = (
        compute_date_ticks(x_range, 40) if metadata.date_features else x_range.compute_ticks(6)
    )
    return {
        "pointCount": len(curves.x),
        "truth": None if curves.truth is None else encode_coordinates(curves.truth, y_range),
        "selected": selected,
        "trainX": [encode_coordinates(curves.train_x[index], x_range) for index in size_indices],
        "trainY": [encode_coordinates(curves.train_y[index], y_range) for index in size_indices],
        "dataRange": [round(_normalize_values(limit, x_range), 4) for limit in curves.data_range],
        "x": _serialize_ticks(metadata.feature_names[0], x_ticks, x_range),
        "y": _serialize_ticks(metadata.target_name, y_range.compute_ticks(6), y_range),
    }


def _compute_y_range(curves: FittedCurves) -> AxisRange:
    """Use one range for all cells of a scenario, so that the axis is fixed as the sliders move."""
    return AxisRange.fit_linear(curves.data_y, *curves.train_y, margin=0.2)


def _serialize_ticks(name: str, ticks: dict[float, str], axis_range: AxisRange) -> dict[str, Any]:
    positions = (round(float(_normalize_values(value, axis_range)), 4) for value in ticks)
    return {"name": name, "ticks": list(zip(positions, ticks.values(), strict=True))}


def _normalize_values(values: Any, axis_range: AxisRange) -> Any:
    return (values - axis_range.low) / (axis_range.high - axis_range.low)


def _find_nearest(indices: list[int], index: Any) -> int:
    return int(np.abs(np.array(indices) - index).argmin())
