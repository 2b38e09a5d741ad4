"""The penalized coefficients along an axis, and their squared norm."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from fitsweep.core.arrays import Array
from fitsweep.core.formatting import format_number
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.grid_slices import GridSlice
from fitsweep.figures.labels import label_axes
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, get_axis_length, set_categorical_axis
from fitsweep.figures.style import DIVERGING_COLORMAP, FIT_COLOR, TEXT_COLOR
from fitsweep.figures.titles import format_title, format_trend
from fitsweep.study.findings import CoefficientSummary


def create_coefficients_chart(slices: Sequence[GridSlice], summary: CoefficientSummary) -> Chart:
    """Chart the first seed's coefficients in `summary`, a heat map for each of `slices`."""
    matrices = [_take_method_values(grid_slice, summary.first_seed) for grid_slice in slices]
    low, high = _compute_exponent_range(np.hstack(matrices))
    colormap = mpl.colormaps[DIVERGING_COLORMAP]

    def normalize_values(values: Any) -> Array:
        """Map `values` to [0, 1] on a symmetric log scale, with zero at 0.5."""
        with np.errstate(divide="ignore"):
            magnitudes = np.clip((np.log10(np.abs(values)) - low) / (high - low), 0, 1)
        return (1 + np.sign(values) * magnitudes) / 2

    def draw_panel(ax: Axes, grid_slice: GridSlice, matrix: Array) -> None:
        term_count = np.flatnonzero(~np.isnan(matrix).all(axis=1)).max(initial=0) + 1
        matrix = matrix[:term_count] if summary.terms else np.full((1, len(grid_slice)), np.nan)
        marks.plot_tiles(ax, colormap(normalize_values(matrix)))
        set_categorical_axis(ax, grid_slice.tick_labels)
        set_categorical_axis(ax, summary.terms[:term_count] or [""], "y")
        ax.invert_yaxis()
        tile_width = get_axis_length(ax, "x") / len(grid_slice)
        if tile_width > 4 and get_axis_length(ax, "y") / len(matrix) > 1.3:
            for y, x in np.argwhere(~np.isnan(matrix)):
                color = TEXT_COLOR if 0.2 <= normalize_values(matrix[y, x]) <= 0.8 else "white"
                text = ax.text(x, y, format_number(matrix[y, x], 2), color=color)
                text.set(ha="center", va="center", in_layout=False)
        exponents = range(high, low, -math.ceil((high - low) / 3))
        levels = sorted(float(f"{sign}e{exponent}") for exponent in exponents for sign in (1, -1))
        marks.add_legend_swatches(
            ax, {format_number(v): colormap(normalize_values(v)) for v in levels}
        )
        title = grid_slice.format_panel_title(slices)
        label_axes(ax, title=title, x=grid_slice.axis_label, y="term")

    # The title describes the last slice, since the penalty is a method's last axis.
    trend = format_trend(slices[-1], np.fmax.reduce(np.abs(matrices[-1]), axis=0, initial=np.nan))
    return Chart(
        format_title(slices[-1:], f"the first seed's largest coefficient {trend}"),
        f"Each column is one fit: the coefficients of {summary.meaning}. Colour gives the sign "
        "and, on a log scale, the magnitude. Large coefficients of opposite signs cancel only on "
        "the training rows. A tile is blank if the model lacks the term, or if rounding error "
        "dominates its value.",
        create_panels(draw_panel, slices, matrices),
    )


def create_norm_chart(slices: Sequence[GridSlice], summary: CoefficientSummary) -> Chart:
    """Chart the squared coefficient norm in `summary` over seeds, a panel for each of `slices`."""

    def draw_panel(ax: Axes, grid_slice: GridSlice, quantiles: Array) -> None:
        viewport = Viewport(ax, AxisRange.fit_log([quantiles[1:4]], [quantiles]))
        x = marks.set_slice_axis(ax, grid_slice)
        viewport.plot_line(x, quantiles[2], FIT_COLOR, "median")
        viewport.plot_bands(x, quantiles, FIT_COLOR)
        title = grid_slice.format_panel_title(slices)
        viewport.set_labels(title=title, x=grid_slice.axis_label, y="squared norm")

    norms = [_take_method_values(grid_slice, summary.squared_norm) for grid_slice in slices]
    trend = format_trend(slices[-1], norms[-1][2])
    return Chart(
        format_title(slices[-1:], f"the coefficients' median squared norm {trend}"),
        f"The sum of the squared coefficients of {summary.meaning}. The line is the median over "
        f"{summary.n_seeds:,} seeds. {marks.BANDS_CAPTION} A point is missing if rounding error "
        "dominates the norm.",
        create_panels(draw_panel, slices, norms),
    )


def _take_method_values(grid_slice: GridSlice, values: Array) -> Array:
    """Reduce `values` from (sizes, settings of the slice's method, k) to (k, cells)."""
    scored_grid = grid_slice.scored_grid
    method = scored_grid.get_method(grid_slice.cells[0][1])
    return grid_slice.take_values(values, scored_grid.grid.method_slices[method.name].start).T


def _compute_exponent_range(values: Array) -> tuple[int, int]:
    """Return the color scale's limits as powers of ten, from below the lower quartile."""
    exponents = np.log10(np.abs(values[np.isfinite(values) & (values != 0)]))
    if not len(exponents):
        return -1, 0
    return math.floor(np.quantile(exponents, 0.25)) - 1, min(math.ceil(exponents.max()), 308)
