"""A metric, or the recommended setting, as a function of a factor."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fitsweep.core.arrays import Array
from fitsweep.core.cells import Axis, AxisValue, Method, format_axis_value, normalize_value
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.core.formatting import format_number
from fitsweep.figures import marks, style
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.grid_slices import (
    MODEL,
    N_TRAIN,
    find_max_index,
    find_min_index,
    format_axis_label,
    format_coordinate,
    get_swept_axes,
    subsample_indices,
)
from fitsweep.figures.labels import escape_label, label_axes, truncate_label
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, set_categorical_axis, set_numeric_axis
from fitsweep.figures.titles import format_method_label, prefix_title
from fitsweep.study.columns import EXCESS_MSE, TEST_MSE

_METRIC_LABELS = {TEST_MSE: "test MSE", EXCESS_MSE: "excess MSE"}
_MIN_LOG_RATIO = 10
_MAX_PANELS, _MAX_LINES = 12, 6


def create_metric_chart(
    study: ScenarioGrid,
    metric: str = TEST_MSE,
    x: str | None = None,
    column: str | None = None,
    fixed: Mapping[str, Any] | None = None,
) -> Chart:
    """Chart the mean of a metric with its Monte Carlo interval, a line for each method.

    Parameters
    ----------
    study, metric
        The results, and the name of the metric.
    x, column
        What varies along the x axis and across panels: a factor, `n_train` or a method's axis.
        `x` is by default the first factor with several levels, or else `n_train`.
    fixed
        `model`, and values of any other dimension. A factor or `n_train` is by default at its last
        value, and a method's axis at that of the recommended cell.
    """
    metadata, fixed = study.default.metadata, dict(fixed or {})
    if metric not in (metric_names := [TEST_MSE, *metadata.metric_names]):
        raise InputError(f"is {metric!r}. {suggest_names(str(metric), metric_names)}", "metric")
    name = fixed.pop(MODEL, None)
    methods = metadata.grid.methods if name is None else (metadata.grid.get_method(name),)
    context_axes = study.factors | {N_TRAIN: study.default.size_axis}
    axes = context_axes | _merge_axes(methods)
    free = [key for key in context_axes if key not in fixed and key != column]
    x = x or next((key for key in free if len(axes[key]) > 1), N_TRAIN)
    _check_dimensions(axes, x, column, fixed)
    coordinates = {key: axis.values[-1] for key, axis in context_axes.items()}
    coordinates |= {key: axes[key].values[axes[key].index(value)] for key, value in fixed.items()}
    coordinates = {key: value for key, value in coordinates.items() if key not in (x, column)}
    all_panels = [{column: value} for value in axes[column].values] if column else [{}]
    panels = [all_panels[index] for index in subsample_indices(len(all_panels), _MAX_PANELS)]
    # (panels, methods, x values, [mean, low, high])
    estimates = np.array(
        [
            _get_estimate(study, metric, method, {**coordinates, **panel, x: value})
            for panel in panels
            for method in methods
            for value in axes[x].values
        ]
    ).reshape(len(panels), len(methods), len(axes[x]), 3)
    means, y_range = estimates[..., 0], _fit_y_range(estimates)
    label = f"mean {_METRIC_LABELS.get(metric, metric)}"
    line_styles = zip(cycle(style.SERIES_COLORS), cycle(style.SERIES_MARKERS))
    method_styles = dict(zip(metadata.grid.method_slices, line_styles, strict=False))

    def draw_panel(ax: Axes, panel: Mapping[str, AxisValue], values: Array) -> None:
        viewport, positions = Viewport(ax, y_range), _set_level_axis(ax, axes[x])
        for method, (mean, low, high) in zip(methods, values.transpose(0, 2, 1), strict=True):
            color, marker = method_styles[method.name]
            legend_label = escape_label(format_method_label(method, [x, *panel, *fixed]))
            viewport.plot_line(positions, mean, color, legend_label, marker=marker)
            viewport.plot_error_bars(positions, mean, low, high, color)
        title = ", ".join(map(format_coordinate, panel, panel.values()))
        viewport.set_labels(title=title, x=format_axis_label(x), y=label)

    def format_point(flat_index: int) -> str:
        panel, method, index = np.unravel_index(flat_index, means.shape)
        point = {x: axes[x].values[index], **panels[panel]}
        parts = [methods[method].name] if len(methods) > 1 else []
        parts += map(format_coordinate, point, point.values())
        return f"{format_number(means.flat[flat_index], 3)} ({', '.join(parts)})"

    lowest, highest = find_min_index(means.ravel()), find_max_index(means.ravel())
    extent = f"ranges from {format_point(lowest)} to {format_point(highest)}"
    statement = f"the {label} {extent if lowest != highest else f'is {format_point(lowest)}'}"
    caption = (
        f"Error bars are 95% Monte Carlo confidence intervals of the mean over "
        f"{metadata.n_seeds:,} seeds, and can be smaller than their markers."
    )
    if any(method.is_oracle_tuned for method in methods):
        caption += " An oracle-tuned method's settings were selected on the test MSE at each point."
    if len(panels) < len(all_panels):
        caption += f" {len(panels)} of {len(all_panels)} values of {column} are shown."
    title = _format_title(coordinates, statement)
    return Chart(title, caption, create_panels(draw_panel, panels, estimates))


def create_setting_chart(study: ScenarioGrid, factor: str) -> Chart:
    """Chart the recommended settings of the one method of `study` over `factor`, by size."""
    (method,), size_axis = study.default.grid.methods, study.default.size_axis
    levels = study.factors[factor].values
    scenarios = [study.get_scenario({factor: level}) for level in levels]
    cells = {
        format_coordinate(N_TRAIN, size_axis.values[index]): [
            scenario.grid.get_cell(*scenario.get_reference_cell(index)) for scenario in scenarios
        ]
        for index in subsample_indices(len(size_axis), _MAX_LINES)
    }

    def draw_panel(ax: Axes, axis: Axis) -> None:
        positions = _set_level_axis(ax, study.factors[factor])
        set_categorical_axis(ax, list(map(format_axis_value, axis.values)), "y")
        colors = style.get_sequential_colors(len(cells))
        # Each line is thinner than the one below it, so that coinciding lines stay visible.
        scales = np.linspace(1 + 0.5 * (len(cells) - 1), 0.8, len(cells))
        for label, color, scale in zip(cells, colors, scales, strict=True):
            y = [axis.index(cell.values[axis.name]) for cell in cells[label]]
            width, size = marks.scale_line_width(scale**1.5), marks.scale_marker_size(1.2 * scale)
            ax.plot(positions, y, "o-", color=color, lw=width, ms=size, label=label)
        label_axes(ax, x=factor, y=f"recommended {truncate_label(axis.name)}")

    labels = [cell.label for cell in [*cells.values()][-1]]
    settings = ", and ".join(
        f"{labels[i]} at {format_coordinate(factor, levels[i])}" for i in (0, -1)
    )
    if len(set(labels)) == 1:
        settings = f"{labels[0]} at every {factor}"
    others = {key: v for key, v in study.default.metadata.scenario.items() if key != factor}
    statement = f"the recommended model is {settings}"
    return Chart(
        _format_title({**others, N_TRAIN: size_axis.values[-1]}, statement),
        "The settings of the recommended model in each scenario, selected on the mean test MSE.",
        create_panels(draw_panel, get_swept_axes(method)[:_MAX_LINES]),
    )


def _merge_axes(methods: Sequence[Method]) -> dict[str, Axis]:
    """Join the axes of `methods` that share a name."""
    values: dict[str, dict[str, AxisValue]] = {}
    for axis in (axis for method in methods for axis in method.axes):
        values.setdefault(axis.name, {}).update({normalize_value(v): v for v in axis.values})
    return {
        name: Axis(name, tuple(sorted(v.values(), key=lambda a: math.inf if _is_text(a) else a)))
        for name, v in values.items()
    }


def _check_dimensions(
    axes: Mapping[str, Axis], x: str, column: str | None, fixed: Mapping[str, Any]
) -> None:
    for key, name in (("x", x), ("column", column)):
        if name is not None and name not in list(axes):
            raise InputError(f"is {name!r}. {suggest_names(str(name), axes)}", key)
        if name in fixed:
            raise InputError(f"is {name!r}, so {name} cannot also be fixed. Omit one of them.", key)
    if x == column:
        raise InputError(f"is {column!r}, and so is x. Name two different dimensions.", "column")
    for name in fixed.keys() - axes:
        raise InputError(f"is not a factor or an axis. {suggest_names(name, axes)}", name)


def _get_estimate(
    study: ScenarioGrid, metric: str, method: Method, coordinates: Mapping[str, AxisValue]
) -> list[float]:
    """Return the mean and its confidence bounds, or NaN if `method` lacks a value of an axis."""
    scenario = study.get_scenario(coordinates)
    cell = scenario.get_reference_cell(scenario.size_axis.index(coordinates[N_TRAIN]), method)
    values = {axis.name: coordinates[axis.name] for axis in method.axes if axis.name in coordinates}
    try:
        cell = scenario.replace_values(cell, values)
    except InputError:
        return [math.nan] * 3
    prefix = "" if scenario.metadata.overlap is None else "corrected_"
    return [
        scenario[f"{metric}_{name}"][cell] for name in ("mean", f"{prefix}low", f"{prefix}high")
    ]


def _fit_y_range(estimates: Array) -> AxisRange:
    """Use a log axis if all means are positive and span a decade."""
    means = estimates[..., 0][np.isfinite(estimates[..., 0])]
    if len(means) and means.max() / _MIN_LOG_RATIO > means.min() > 0:
        return AxisRange.fit_log([means], [estimates])
    return AxisRange.fit_linear(estimates)


def _set_level_axis(ax: Axes, axis: Axis) -> Array:
    """Put `axis` on x: to scale if its values are numbers, unless they span decades from zero."""
    if not any(map(_is_text, axis.values)) and np.isfinite(levels := np.array(axis.values)).all():
        nonzero = np.abs(levels[levels != 0])
        spans_decade = len(nonzero) > 0 and nonzero.max() > _MIN_LOG_RATIO * nonzero.min()
        is_even = len(levels) > 2 and np.allclose(np.diff(levels, 2), 0, atol=1e-9 * np.ptp(levels))
        if is_even or not spans_decade or levels.min() > 0:
            return set_numeric_axis(ax, levels.tolist(), is_log=spans_decade and not is_even)
    return set_categorical_axis(ax, list(map(format_axis_value, axis.values)))


def _format_title(coordinates: Mapping[str, AxisValue], statement: str) -> str:
    labels = list(map(format_coordinate, coordinates, coordinates.values()))
    return prefix_title(labels, statement)


def _is_text(value: AxisValue) -> bool:
    return isinstance(value, str)
