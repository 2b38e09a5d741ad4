"""The bias-variance decomposition of the expected test MSE."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.formatting import format_list, format_number, format_percent
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.grid_slices import MODEL, N_TRAIN, GridSlice, find_max_index
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange
from fitsweep.figures.style import BIAS_COLOR, TEST_COLOR, VARIANCE_COLOR
from fitsweep.figures.titles import format_title

_MIN_REPORTED_DISCREPANCY = 1.05


def create_bias_variance_chart(slices: Sequence[GridSlice], decomposition: DataFrame) -> Chart:
    """Chart the squared bias and the variance.

    Parameters
    ----------
    slices
        The cells of each panel.
    decomposition
        `Result.bias_variance()`. Its `bias2` is NaN if the true function is unknown.
    """
    has_truth = bool(decomposition["bias2"].notna().any())
    bias_label, column = ("bias²", "bias2") if has_truth else ("bias² + noise", "bias2_plus_noise")
    components = decomposition[[column, "variance", "bias2_plus_noise"]].to_numpy(float)
    components = components.reshape(*slices[0].scored_grid.grid.shape, 3)

    def draw_panel(ax: Axes, grid_slice: GridSlice) -> None:
        bias, variance, _ = grid_slice.take_values(components).T
        means = grid_slice["test_mse_mean"]
        # A component below a thousandth of the lowest MSE must not stretch the axis.
        floored = np.maximum([bias, variance], np.fmin.reduce(means) / 1e3)
        references = marks.plot_reference_lines(ax, grid_slice.scored_grid)
        viewport = Viewport(ax, AxisRange.fit_log([means, floored, references]))
        x = marks.set_slice_axis(ax, grid_slice)
        linestyle = "" if grid_slice.axis.name == MODEL else "-"
        # The total is wide and translucent, since one component often coincides with it.
        wide = {"lw": marks.scale_line_width(2.4), "ms": marks.scale_marker_size(1.7), "mew": 0}
        viewport.plot_line(x, means, TEST_COLOR, "mean test MSE", ls=linestyle, alpha=0.45, **wide)
        viewport.plot_line(x, bias, BIAS_COLOR, bias_label, ls=linestyle, marker="s")
        viewport.plot_line(x, variance, VARIANCE_COLOR, "variance", ls=linestyle)
        viewport.mark_heavy_tails(x, variance, grid_slice, VARIANCE_COLOR)
        viewport.mark_failures(x, grid_slice)
        title = grid_slice.format_panel_title(slices)
        viewport.set_labels(title=title, x=grid_slice.axis_label, y="MSE")

    bias, variance, remainder = np.concatenate([s.take_values(components) for s in slices]).T
    caption = "Variance is that of the fitted function across seeds. "
    if has_truth:
        indices = np.flatnonzero(slices[0].take_values(components[..., 1] > components[..., 0]))
        statement = f"variance exceeds bias² {_format_subset(slices[0], indices)}"
        title = format_title(slices[:1], statement)
        caption += "Bias² is the MSE of the average fit, and noise is the irreducible error. "
        caption += _format_discrepancy(slices, remainder, variance)
    else:
        with np.errstate(all="ignore"):
            # The remainder is NaN where the estimated variance exceeds the test MSE.
            fractions = np.where(variance > 0, 1 / (1 + np.nan_to_num(remainder) / variance), 0)
        maximum = format_percent(np.fmax.reduce(fractions, initial=0))
        statement = f"variance is up to {maximum} of the test MSE; the rest is {bias_label}"
        title = format_title(slices, statement)
        caption += (
            "Without a true function, bias² and noise cannot be separated: their sum is the mean "
            "test MSE minus the variance."
        )
    if slices[0].scored_grid.metadata.n_rows is not None:
        caption += f" {marks.SHARED_ROWS_CAPTION}"
    if np.isnan([bias, variance]).any():
        caption += " Where a point is missing, that component is not available."
    return Chart(title, caption, create_panels(draw_panel, slices))


def _format_discrepancy(slices: Sequence[GridSlice], remainder: Array, variance: Array) -> str:
    """Compare the components' sum, integrated over x, with the mean MSE on the test points."""
    means = np.concatenate([grid_slice["test_mse_mean"] for grid_slice in slices])
    labels = [s.format_value(index) for s in slices for index in range(len(s))]
    with np.errstate(all="ignore"):
        totals = remainder + variance
        ratios = np.maximum(totals / means, means / totals)
    worst = find_max_index(ratios)
    sentence = "Their sum and the mean test MSE are two estimates of the same expected error."
    if not ratios[worst] > _MIN_REPORTED_DISCREPANCY:
        return sentence
    return (
        f"{sentence} They differ where a few seeds or points dominate: at {labels[worst]} they "
        f"give {format_number(totals[worst], 3)} and {format_number(means[worst], 3)}."
    )


def _format_subset(grid_slice: GridSlice, indices: Indices) -> str:
    """Describe the cells at the ascending `indices`, as "from knots 5 on"."""
    axis_name = "N" if grid_slice.axis.name == N_TRAIN else grid_slice.axis.name
    labels, cell_count = [grid_slice.format_value(index) for index in indices], len(grid_slice)
    if not labels:
        return "in none of these cells"
    if axis_name == MODEL:
        return f"for {format_list(labels) if len(labels) < cell_count else 'every method'}"
    if len(labels) == 1:
        return f"only at {labels[0]}" if cell_count > 1 else f"at {labels[0]}"
    if len(labels) == cell_count:
        return f"at every {axis_name}"
    if np.ptp(indices) >= len(indices):
        return f"at {len(labels)} of {cell_count} values of {axis_name}"
    if indices[0] == 0:
        return f"up to {labels[-1]}"
    return f"from {labels[0]} {'on' if indices[-1] == cell_count - 1 else f'to {labels[-1]}'}"
