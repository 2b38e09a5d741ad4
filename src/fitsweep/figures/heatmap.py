"""The mean test MSE over two axes of a method."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from fitsweep.core.formatting import format_list, format_number
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.grid_slices import (
    GRID_MINIMUM,
    N_TRAIN,
    SELECTED,
    CellIndex,
    ScoredGrid,
    format_coordinate,
)
from fitsweep.figures.labels import label_axes
from fitsweep.figures.scales import set_categorical_axis
from fitsweep.figures.style import SEQUENTIAL_COLORMAP, TEXT_COLOR
from fitsweep.figures.titles import append_scenario

# Fixed bins separate 1% from 5%, hold any ratio, and give a color one meaning in every study.
_BIN_EDGES = (1.01, 1.05, 1.2, 1.5, 2, 5, 10, 100)
_BIN_LABELS = [*(f"up to {edge}×" for edge in _BIN_EDGES), "more"]


def create_heatmap_chart(scored_grid: ScoredGrid, cells: Sequence[CellIndex]) -> Chart:
    """Chart a heat map through each of `cells`, whose methods have at least two axes."""
    return Chart(
        append_scenario(_format_title(scored_grid, cells), scored_grid),
        "Colour is a cell's mean test MSE as a multiple of the lowest at that N. Yellow is "
        "lowest, and a wide yellow area means that the error is insensitive to the settings.",
        create_panels(lambda ax, cell: _draw_heatmap(ax, scored_grid, cell), cells),
    )


def _format_title(scored_grid: ScoredGrid, cells: Sequence[CellIndex]) -> str:
    grid, last_index = scored_grid.grid, cells[-1][0]
    size_labels = {
        index: format_coordinate(N_TRAIN, grid.n_train[index])
        for index in (cells[0][0], last_index)
    }
    if scored_grid.selected_model is None:
        method_names = {scored_grid.get_method(setting).name for _, setting in cells}
        method = grid.get_method(*method_names) if len(method_names) == 1 else None
        settings = [
            f"{scored_grid.format_setting(scored_grid.get_reference_cell(index, method)[1])} "
            f"at {label}"
            for index, label in size_labels.items()
        ]
        prefix = f"For {method.name}, the" if method and len(grid.methods) > 1 else "The"
        return f"{prefix} recommended model is {', and '.join(settings)}"
    means, roles = scored_grid["test_mse_mean"][last_index], scored_grid.get_roles(last_index)
    errors = [
        f"{format_number(means[setting])} for {scored_grid.format_setting(setting)} ({role})"
        for setting, role in roles.items()
    ]
    suffix = "" if SELECTED in roles.values() else f"; the {SELECTED} is not on this grid"
    return f"At {size_labels[last_index]}, the mean test MSE is {format_list(errors)}{suffix}"


def _draw_heatmap(ax: Axes, scored_grid: ScoredGrid, cell: CellIndex) -> None:
    size_index, method = cell[0], scored_grid.get_method(cell[1])
    plotted_axes = sorted(method.axes, key=lambda axis: len(axis) == 1)[:2]
    x_slice, y_slice = (scored_grid.slice_along(a, cell) for a in method.axes if a in plotted_axes)
    rows = [scored_grid.slice_along(x_slice.axis, row_cell) for row_cell in y_slice.cells]
    errors = np.array([row["test_mse_mean"] for row in rows])
    minimum = np.fmin.reduce(scored_grid["test_mse_mean"][size_index])
    with np.errstate(all="ignore"):
        bins = np.searchsorted(_BIN_EDGES, np.where(errors == minimum, 1, errors / minimum))
    colors = mpl.colormaps[SEQUENTIAL_COLORMAP](np.linspace(1, 0, len(_BIN_LABELS)))
    marks.plot_tiles(ax, np.where(np.isnan(errors)[..., None], 1.0, colors[bins]))
    set_categorical_axis(ax, x_slice.tick_labels)
    set_categorical_axis(ax, y_slice.tick_labels, "y")
    marks.add_legend_swatches(ax, dict(zip(_BIN_LABELS, colors, strict=True)))
    settings = np.array([[setting for _, setting in row.cells] for row in rows])
    for setting, role in scored_grid.get_roles(size_index).items():
        y, x = np.nonzero(settings == setting)
        if role == GRID_MINIMUM:
            width = marks.scale_line_width(0.45)
            marks.plot_markers(ax, x, y, "D", mfc="white", mec=TEXT_COLOR, mew=width, label=role)
        else:
            marks.plot_star(ax, x, y, role)
    y, x = np.nonzero(np.isnan(errors))
    marks.plot_markers(ax, x, y, "X", color=TEXT_COLOR, label=marks.FAILURE_LABEL)
    fixed = ", ".join(c for c in x_slice.fixed_coordinates if c in y_slice.fixed_coordinates)
    title = f"{fixed}: 1× is {format_number(minimum, 3)}"
    label_axes(ax, title=title, x=x_slice.axis_label, y=y_slice.axis_label)
