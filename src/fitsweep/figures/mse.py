"""Training and test MSE along an axis: box plots, learning curves and double descent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from fitsweep.core.arrays import Array
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.grid_slices import GridSlice, find_max_index
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, set_numeric_axis
from fitsweep.figures.style import MUTED_COLOR, TEST_COLOR, TEXT_COLOR, TRAIN_COLOR
from fitsweep.figures.titles import (
    append_scenario,
    format_double_descent,
    format_mse_title,
    format_trend,
)

_SPLIT_COLORS = {"train": TRAIN_COLOR, "test": TEST_COLOR}
_BOX_HALF_WIDTH = 0.17


def create_mse_chart(slices: Sequence[GridSlice]) -> Chart:
    """Chart the training and test MSE over seeds as box plots, a panel for each of `slices`."""

    def draw_panel(ax: Axes, grid_slice: GridSlice) -> None:
        viewport, x = _create_viewport(ax, slices), marks.set_slice_axis(ax, grid_slice)
        positions, means = x + np.array([[-0.2], [0.2]]), _get_means(grid_slice)
        for index, (split, color) in enumerate(_SPLIT_COLORS.items()):
            quantiles = _get_quantiles(grid_slice, split)
            _plot_boxes(ax, positions[index], viewport.clip_values(quantiles), color, split)
            viewport.mark_off_scale(positions[index], [*quantiles, means[index]], color)
        is_heavy = np.stack([np.zeros(len(grid_slice), dtype=bool), grid_slice["heavy_tail"]])
        sizes = {"ms": marks.scale_marker_size(0.62), "mew": marks.scale_line_width(0.4)}
        for mask, fill, label in (
            (~is_heavy, TEXT_COLOR, "mean"),
            (is_heavy, "white", marks.HEAVY_TAIL_LABEL),
        ):
            y, colors = viewport.clip_values(means[mask]), {"mfc": fill, "mec": TEXT_COLOR}
            marks.plot_markers(
                ax, positions[mask], y, "D", label=label, zorder=3, **colors, **sizes
            )
        viewport.mark_failures(x, grid_slice)
        title = grid_slice.format_panel_title(slices)
        viewport.set_labels(title=title, x=grid_slice.axis_label, y="MSE")

    return Chart(
        format_mse_title(slices),
        "The diamond is the mean over seeds. A box shows their quartiles and median, and its "
        "whiskers the 5th and 95th percentiles. A test MSE far above the training MSE indicates "
        "overfitting. Triangles mark values beyond the axis limits.",
        create_panels(draw_panel, slices),
    )


def create_learning_curve_chart(grid_slice: GridSlice, model_name: str) -> Chart:
    """Chart the MSE of the model `model_name` along `grid_slice`, which runs over the sizes."""
    test_means = grid_slice["test_mse_mean"]

    def draw_panel(ax: Axes) -> None:
        viewport = _create_viewport(ax, [grid_slice])
        x = set_numeric_axis(ax, grid_slice.scored_grid.grid.n_train)
        for split, color in _SPLIT_COLORS.items():
            viewport.plot_bands(x, _get_quantiles(grid_slice, split), color, in_legend=False)
            viewport.plot_line(x, grid_slice[f"{split}_mse_mean"], color, split)
        viewport.mark_heavy_tails(x, test_means, grid_slice, TEST_COLOR)
        viewport.mark_failures(x, grid_slice)
        viewport.set_labels(x=grid_slice.axis_label, y="MSE")

    title = f"The mean test MSE of {model_name} {format_trend(grid_slice, test_means)}"
    return Chart(
        append_scenario(title, grid_slice.scored_grid),
        f"Lines are means over seeds. {marks.BANDS_CAPTION} More data reduces the difference "
        "between the test and training MSE; once they converge, only another model or other "
        "features can lower the error.",
        [draw_panel],
    )


def create_double_descent_chart(grid_slice: GridSlice) -> Chart:
    """Chart the median MSE along `grid_slice`, which peaks at the interpolation threshold."""

    def draw_panel(ax: Axes) -> None:
        quantiles = _get_quantiles(grid_slice, "test")
        medians, references = quantiles[2], marks.plot_reference_lines(ax, grid_slice.scored_grid)
        y_range = AxisRange.fit_log([quantiles[1:4], medians.min() / 30], [quantiles, references])
        viewport, x = Viewport(ax, y_range), marks.set_slice_axis(ax, grid_slice)
        start = np.flatnonzero(grid_slice["underdetermined"] > 0.5)[0]
        span = ax.axvspan(start - 0.5, x[-1] + 0.5, color=MUTED_COLOR, alpha=0.2, lw=0)
        span.set_label("underdetermined")
        viewport.plot_bands(x, quantiles, TEST_COLOR, in_legend=False)
        for split, color in _SPLIT_COLORS.items():
            viewport.plot_line(x, grid_slice[f"{split}_mse_median"], color, split)
        peak = find_max_index(medians)
        label, position = grid_slice.format_value(peak), float(viewport.clip_values(medians[peak]))
        ax.annotate(
            label, (x[peak], position), (0.8, 0), textcoords="offset fontsize", in_layout=False
        )
        viewport.set_labels(x=grid_slice.axis_label, y="median MSE")

    return Chart(
        format_double_descent(grid_slice),
        f"Lines are medians over seeds. {marks.BANDS_CAPTION} In the grey region the fit is "
        "underdetermined, and the minimum-norm solution is used. The x axis is categorical.",
        [draw_panel],
    )


def _get_quantiles(grid_slice: GridSlice, split: str) -> Array:
    """Return the quantiles of the MSE on `split`, "train" or "test", as (BAND_LEVELS, cells)."""
    suffixes = ("q05", "q25", "median", "q75", "q95")
    return np.stack([grid_slice[f"{split}_mse_{suffix}"] for suffix in suffixes])


def _get_means(grid_slice: GridSlice) -> Array:
    return np.stack([grid_slice[f"{split}_mse_mean"] for split in _SPLIT_COLORS])


def _create_viewport(ax: Axes, slices: Sequence[GridSlice]) -> Viewport:
    """Use one y range for all `slices`, ignoring the training MSE of interpolating fits."""
    train, test = (np.hstack([_get_quantiles(s, split) for s in slices]) for split in _SPLIT_COLORS)
    train_medians = train[2][train[2] > np.fmin.reduce(test[2]) / 300]
    references = marks.plot_reference_lines(ax, slices[0].scored_grid)
    optional: list[Any] = [train, test, *map(_get_means, slices), references]
    return Viewport(ax, AxisRange.fit_log([test[1:4], train_medians], optional))


def _plot_boxes(ax: Axes, x: Array, quantiles: Array, color: str, label: str) -> None:
    """Draw all boxes as three collections, which is many times faster than `Axes.bxp`."""
    q05, q25, median, q75, q95 = quantiles
    left, right = x - _BOX_HALF_WIDTH, x + _BOX_HALF_WIDTH
    boxes, whiskers, medians = (
        list(np.transpose(vertices, (2, 0, 1)))  # from (vertices, 2, paths)
        for vertices in (
            np.array([[left, q25], [right, q25], [right, q75], [left, q75]]),
            np.dstack([[[x, q05], [x, q25]], [[x, q75], [x, q95]]]),
            np.array([[left, median], [right, median]]),
        )
    )
    outline: dict[str, Any] = {"edgecolors": color, "linewidths": marks.scale_line_width(0.45)}
    for collection in (
        PolyCollection(boxes, facecolors=to_rgba(color, 0.3), label=label, **outline),
        LineCollection(whiskers, **outline),
        LineCollection(medians, colors=color, linewidths=marks.scale_line_width(1.1)),
    ):
        ax.add_collection(collection, autolim=False)
