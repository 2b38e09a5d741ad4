"""Graphical marks that several figures share, with one meaning in all of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike, NDArray

from fitsweep.core.arrays import Array
from fitsweep.figures.grid_slices import SELECTED, GridSlice, ScoredGrid
from fitsweep.figures.labels import label_axes
from fitsweep.figures.scales import AxisName, AxisRange, set_categorical_axis
from fitsweep.figures.style import DATA_COLOR, HIGHLIGHT_COLOR, MUTED_COLOR, TEXT_COLOR

HEAVY_TAIL_LABEL = "heavy-tailed mean"
FAILURE_LABEL = "fits failed"
SHARED_ROWS_CAPTION = (
    "All seeds resample one table, so near its size they vary less than independent samples would."
)
BANDS_CAPTION = "The dark band covers the central 50% of seeds, and the light band 90%."
UNCLIPPED: dict[str, Any] = {"clip_on": False, "in_layout": False}


class Viewport:
    """A panel with fixed limits on one axis, which reports what it clips or subsamples.

    Parameters
    ----------
    ax
        The panel.
    axis_range, axis_name
        The limits, and the axis that they apply to.
    """

    def __init__(self, ax: Axes, axis_range: AxisRange, axis_name: AxisName = "y") -> None:
        axis_range.configure_axis(ax, axis_name)
        self.ax, self._range = ax, axis_range
        self._arrows = "▲▼" if axis_name == "y" else "▶◀"
        self._plotted_values: list[ArrayLike] = [[]]
        self._notes: list[str] = []

    def clip_values(self, values: ArrayLike) -> Array:
        """Record `values`, and clip them far outside the limits so that drawing cannot overflow."""
        self._plotted_values.append(values)
        low, high = self._range.low, self._range.high
        if self._range.is_log:
            return np.clip(np.asarray(values), low / 1e3, high * 1e3)
        return np.clip(np.asarray(values), low - 100 * (high - low), high + 100 * (high - low))

    def record_subsample(self, shown_count: int, total_count: int, noun: str) -> None:
        if shown_count < total_count:
            self._notes.append(f"{shown_count:,} of {total_count:,} {noun} shown")

    def record_x_values(self, x: ArrayLike) -> None:
        """Note any of `x` that lie beyond the current x limits."""
        self._notes.append(AxisRange(*self.ax.get_xlim()).format_clipping_note(x, arrows="▶◀"))

    def set_labels(self, **labels: str) -> None:
        """Pass `labels` to `label_axes` with a note of all omissions. Call it after drawing."""
        clipping = self._range.format_clipping_note(*self._plotted_values, arrows=self._arrows)
        label_axes(self.ax, **labels, note="\n".join(filter(None, [clipping, *self._notes])))

    def mark_off_scale(self, x: Array, values: ArrayLike, color: str) -> None:
        """Draw a triangle at each limit that `values`, (points,) or (series, points), exceed."""
        series, low, high = np.atleast_2d(values), self._range.low, self._range.high
        for limit, marker, is_outside in ((high, "^", series > high), (low, "v", series < low)):
            positions = x[is_outside.any(axis=0)]
            y = np.full(len(positions), limit)
            plot_markers(self.ax, positions, y, marker, color=color, zorder=4, **UNCLIPPED)

    def plot_line(self, x: Array, y: Array, color: str, label: str = "", **kwargs: Any) -> None:
        """Plot a line with markers. `kwargs` go to `Axes.plot`."""
        kwargs = {"marker": "o", "ms": scale_marker_size(0.9 if len(x) <= 30 else 0.4), **kwargs}
        self.ax.plot(x, self.clip_values(y), color=color, label=label, **kwargs)
        self.mark_off_scale(x, y, color)

    def plot_error_bars(self, x: Array, y: Array, low: Array, high: Array, color: str) -> None:
        """Draw a bar from `low` to `high` at each point (`x`, `y`) that has an interval."""
        mask = np.isfinite([y, low, high]).all(axis=0)
        y, low, high = self.clip_values([y[mask], low[mask], high[mask]])
        errors, width = np.abs([y - low, high - y]), scale_line_width(0.6)
        self.ax.errorbar(x[mask], y, errors, fmt="none", c=color, lw=width, capsize=2.5 * width)

    def plot_bands(self, x: Array, quantiles: Array, color: str, in_legend: bool = True) -> None:
        """Shade the central 50% and 90% of seeds. `quantiles` is (BAND_LEVELS, points)."""
        quantiles = self.clip_values(quantiles)
        for rows, opacity, coverage in (([0, 4], 0.16, "90%"), ([1, 3], 0.3, "50%")):
            label = f"{coverage} of seeds" if in_legend else ""
            self.ax.fill_between(x, *quantiles[rows], color=color, alpha=opacity, lw=0, label=label)

    def mark_failures(self, x: Array, grid_slice: GridSlice, color: str = TEXT_COLOR) -> None:
        """Draw a cross on the upper limit for each cell of `grid_slice` with a failed fit."""
        positions = x[np.isnan(grid_slice["test_mse_mean"])]
        y = np.full(len(positions), self._range.high)
        plot_markers(self.ax, positions, y, "X", color=color, label=FAILURE_LABEL, **UNCLIPPED)

    def mark_heavy_tails(self, x: Array, y: Array, grid_slice: GridSlice, color: str) -> None:
        """Draw hollow markers over a line at the heavy-tailed cells of `grid_slice`."""
        size, mask = scale_marker_size(1.1 if len(x) <= 30 else 0.6), grid_slice["heavy_tail"]
        hollow = {"mfc": "white", "mec": color, "mew": size / 5, "ms": size}
        plot_markers(
            self.ax, x[mask], self.clip_values(y[mask]), "o", label=HEAVY_TAIL_LABEL, **hollow
        )


def scale_line_width(factor: float) -> float:
    """Return `factor` times the current style's line width."""
    return factor * mpl.rcParams["lines.linewidth"]


def scale_marker_size(factor: float) -> float:
    """Return `factor` times the current style's marker size."""
    return factor * mpl.rcParams["lines.markersize"]


def plot_markers(ax: Axes, x: ArrayLike, y: ArrayLike, marker: str = "o", **kwargs: Any) -> None:
    """Plot unconnected markers. An empty `x` adds no artist, and so no legend entry."""
    if np.size(x):
        ax.plot(x, y, marker=marker, linestyle="", **kwargs)


def plot_data(
    ax: Axes, x: ArrayLike, y: ArrayLike, label: str = "", color: str = DATA_COLOR
) -> None:
    """Plot data points, smaller and more transparent as the length of `x` grows."""
    density = float(np.clip(np.log10(max(np.size(x), 1) / 30) / 2, 0, 1))
    size, opacity = scale_marker_size(0.95 - 0.45 * density), 0.9 - 0.55 * density
    zorder = 1.8 if density else 2.2  # dense points would hide the lines, whose zorder is 2
    plot_markers(ax, x, y, color=color, ms=size, alpha=opacity, mew=0, label=label, zorder=zorder)


def plot_star(ax: Axes, x: ArrayLike, y: ArrayLike, label: str) -> None:
    """Mark an optimum at (`x`, `y`)."""
    colors = {"mfc": HIGHLIGHT_COLOR, "mec": TEXT_COLOR}
    sizes = {"mew": scale_line_width(0.45), "ms": scale_marker_size(2.6)}
    plot_markers(ax, x, y, "*", **colors, **sizes, label=label, clip_on=False, zorder=4)


def plot_threshold(ax: Axes, x: float) -> None:
    """Draw a dashed vertical line at `x`."""
    ax.axvline(x, color=MUTED_COLOR, ls="--", lw=scale_line_width(0.7), zorder=1)


def plot_reference_lines(ax: Axes, scored_grid: ScoredGrid) -> list[float]:
    """Draw and return the noise variance, and the MSE of a selected model that is off the grid."""
    lines, model = [], scored_grid.selected_model
    if noise := scored_grid.metadata.noise:
        lines.append((noise**2, MUTED_COLOR, "noise variance"))
    if model and model.loo_mse and scored_grid.get_chosen_setting(0) is None:
        lines.append((model.loo_mse, HIGHLIGHT_COLOR, f"{SELECTED}, on all rows"))
    for mse, color, label in lines:
        ax.axhline(mse, color=color, ls="--", lw=scale_line_width(0.8), label=label, zorder=1)
    return [mse for mse, _, _ in lines]


def set_slice_axis(ax: Axes, grid_slice: GridSlice) -> Array:
    """Put `grid_slice` on the x axis, shade its chosen cell, and return the x positions."""
    chosen = [] if grid_slice.varies_data else grid_slice.chosen_indices
    for index in chosen:
        span = ax.axvspan(index - 0.5, index + 0.5, color=HIGHLIGHT_COLOR, alpha=0.18, lw=0)
        span.set(label=grid_slice.roles[index], zorder=0)
    return set_categorical_axis(ax, grid_slice.tick_labels, required_index=max(chosen, default=0))


def plot_ratios(ax: Axes, y: Array, values: Array, colors: Sequence[str]) -> Viewport:
    """Draw a forest plot around 1. `values` is (3, rows): the ratio and its interval's bounds."""
    x_range = AxisRange.fit_log([[1], np.minimum(values[0], 1000)], [values])
    viewport = Viewport(ax, x_range, "x")
    plot_threshold(ax, 1)
    ratio, low, high = viewport.clip_values(values)
    ax.hlines(y, low, high, colors=colors, lw=scale_line_width(1.2))
    ax.scatter(ratio, y, scale_marker_size(1.4) ** 2, colors, zorder=3)
    return viewport


def plot_tiles(ax: Axes, colors: NDArray[Any]) -> None:
    """Draw a heat map with tiles centred on integers. `colors` is (y, x, RGBA)."""
    y, x = (np.arange(length + 1) - 0.5 for length in colors.shape[:2])
    ax.pcolormesh(x, y, colors)
    ax.spines[:].set_visible(False)


def add_legend_swatches(ax: Axes, colors: Mapping[str, Any]) -> None:
    """Add a legend entry for each label and color in `colors`."""
    for label, color in colors.items():
        ax.add_artist(Rectangle((0, 0), 0, 0, fc=color, lw=0, label=label, in_layout=False))
