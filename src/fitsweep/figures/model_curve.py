"""The selected model of one feature as a curve over the data, for one group or several."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame, concat

from fitsweep.core.arrays import Array
from fitsweep.core.formatting import format_interval, format_list, format_number
from fitsweep.figures import marks, model_fit, style
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.labels import escape_label, truncate_label
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.regression.output.curve_records import ParameterEstimate
from fitsweep.regression.output.description import Description
from fitsweep.study.findings import StudyMetadata

MAX_OVERLAID_GROUPS = 6
# For each band's label: the prefix of its columns, and its opacity.
_BANDS = {"95% confidence interval": ("curve_", 0.3), "95% prediction interval": ("", 0.13)}
# The parameters that are the x at which a curve is halfway between its asymptotes.
_MIDPOINT_PARAMETERS = ("ec50", "km")
_MAX_TITLE_GROUPS = 3
_ZERO_DOSE_HALF_WIDTH = 1.25  # as a factor on the log axis


def list_groups(band: DataFrame) -> list[str | None]:
    """List the groups that `band` has curves for, or [None] without groups."""
    return list(dict.fromkeys(band["group"])) if "group" in band else [None]


def create_model_chart(
    metadata: StudyMetadata, inspection: ModelInspection, band: DataFrame, overlay: bool = False
) -> Chart:
    """Chart the fitted curve of each group over its data.

    Parameters
    ----------
    metadata, inspection
        The study's names, and the selected model.
    band
        The predictions and their intervals, as in `ModelInspection.band`.
    overlay
        Whether to draw all groups in one panel, with only their confidence intervals.
    """
    model, groups = inspection.description, list_groups(band)
    feature, target = map(truncate_label, (metadata.feature_names[0], metadata.target_name))
    observed = model_fit.get_inliers(inspection)["observed"]
    # Intervals from very few rows can be a hundred times as wide as the data.
    max_range = AxisRange.fit_linear(observed, margin=0.6 if groups == [None] else 0.15)
    bounds = band.filter(regex="curve_" if overlay else "lower|upper")
    bounds = bounds.clip(max_range.low, max_range.high)
    y_range = AxisRange.fit_linear(observed, band["prediction"], bounds)
    midpoints = {
        row.group: row
        for row in model.parameters
        if row.parameter in _MIDPOINT_PARAMETERS and row.estimate is not None and row.converged
    }

    def draw_panel(ax: Axes, panel_groups: Sequence[str | None]) -> None:
        viewport = Viewport(ax, y_range)
        zero_position = model_fit.set_model_axis(ax, metadata, inspection, margin=0.02)
        rows = inspection.rows.assign(x=inspection.rows["x"].replace(0, zero_position))
        for index, group in enumerate(panel_groups):
            color = style.SERIES_COLORS[index] if overlay else style.FIT_COLOR
            curve = _separate_zero_dose(_select_group(band, group), zero_position)
            data_style = ("", color) if overlay else ("data", style.DATA_COLOR)
            model_fit.plot_rows(
                viewport, model, _select_group(rows, group), "x", "observed", *data_style
            )
            label = escape_label(_format_group(model, group)) if overlay else "prediction"
            ax.plot(curve["x"], viewport.clip_values(curve["prediction"]), color=color, label=label)
            _plot_bands(viewport, curve, color, overlay)
        for group in panel_groups:
            if group in midpoints:
                _plot_midpoint(ax, midpoints[group], _select_group(band, group))
        if groups == [None]:
            viewport.record_subsample(len(rows), model.rows_used, "rows")
        title = "" if overlay else _format_group(model, panel_groups[0])
        viewport.set_labels(title=title, x=feature, y=target)

    if model.converged is False and groups == [None]:
        title = "The fit did not converge, so this curve is not a least-squares estimate"
    elif 0 < len(midpoints) <= _MAX_TITLE_GROUPS:
        title = _format_midpoints(list(midpoints.values()))
    elif groups == [None]:
        digits = AxisRange.fit_linear(observed).significant_digits + 1
        shape = _format_curve_shape(band["prediction"].to_numpy(), digits)
        title = f"Over the range of {feature}, the predicted {target} {shape}"
    else:
        title = (
            f"Each {truncate_label(model.by or '')} has its own curve of {target} over {feature}"
        )
    panels = create_panels(draw_panel, [groups] if overlay else zip(groups))
    return Chart(title, _format_caption(inspection, band, overlay), panels)


def _select_group(rows: DataFrame, group: str | None) -> DataFrame:
    return rows if group is None else rows[rows["group"] == group].drop(columns="group")


def _separate_zero_dose(curve: DataFrame, position: float) -> DataFrame:
    """Widen the row at x = 0 into a short segment around `position`, apart from the curve."""
    if position == 0:
        return curve
    zero = curve[curve["x"] == 0]
    limits = position / _ZERO_DOSE_HALF_WIDTH, position * _ZERO_DOSE_HALF_WIDTH
    return concat([*(zero.assign(x=x) for x in limits), zero * np.nan, curve[curve["x"] > 0]])


def _plot_bands(viewport: Viewport, curve: DataFrame, color: str, overlay: bool) -> None:
    for label, (prefix, opacity) in list(_BANDS.items())[: 1 if overlay else None]:
        lower, upper = viewport.clip_values(
            curve[[f"{prefix}lower", f"{prefix}upper"]].to_numpy(float).T
        )
        if np.isfinite(lower).any():
            area = viewport.ax.fill_between(curve["x"], lower, upper, color=color, lw=0)
            area.set(alpha=opacity, label="" if overlay else label)


def _plot_midpoint(ax: Axes, midpoint: ParameterEstimate, curve: DataFrame) -> None:
    """Mark `midpoint` on `curve`, if the data determine it and it lies within their range."""
    x, low, high = midpoint.estimate, midpoint.lower, midpoint.upper
    doses = curve["x"][curve["x"] > 0]
    if x is None or low is None or high is None or not doses.min() <= x <= doses.max():
        return
    y, width = np.interp(x, curve["x"], curve["prediction"]), marks.scale_line_width(0.7)
    ax.hlines(y, max(low, doses.min()), high, color=style.TEXT_COLOR, lw=width, zorder=3)
    label = f"{midpoint.parameter}, with its 95% interval"
    marks.plot_markers(ax, x, y, "D", mfc="white", mec=style.TEXT_COLOR, label=label, zorder=4)


def _format_group(model: Description, group: str | None) -> str:
    if group is None:
        return ""
    has_converged = all(row.converged for row in model.parameters if row.group == group)
    return truncate_label(group, 24) + ("" if has_converged else " (not converged)")


def _format_midpoints(midpoints: Sequence[ParameterEstimate]) -> str:
    parts: list[str] = []
    for row in midpoints:
        text = "not determined by the data"
        if row.lower is not None and row.upper is not None:
            interval = format_interval(row.lower, row.upper)
            prefix = "" if parts else "95% confidence interval "
            text = f"{format_number(row.estimate, 3)} ({prefix}{interval})"
        parts.append(text if row.group is None else f"{text} for {truncate_label(row.group, 24)}")
    return f"The estimated {midpoints[0].parameter} is {format_list(parts)}"


def _format_caption(inspection: ModelInspection, band: DataFrame, overlay: bool) -> str:
    caption = "The confidence interval is for the mean, and the prediction interval for a new row."
    if overlay:
        caption = "The bands are 95% confidence intervals of the mean."
    if band["lower"].isna().all():
        caption = "No interval is available for this fit."
    if inspection.has_log_axis:
        has_zero = (band["x"] == 0).any()
        caption += f" The x axis is logarithmic{', with zero shown apart' if has_zero else ''}."
    group_count = len({row.group for row in inspection.description.parameters})
    if (shown_count := len(list_groups(band))) < group_count:
        caption += f" The first {shown_count} of {group_count:,} groups are shown."
    return caption


def _format_curve_shape(curve: Array, digits: int) -> str:
    """Describe `curve`, rounded to `digits`, as "falls from 38 to 13, then rises to 15"."""
    values = [float(text) for text, _ in groupby(f"{value:.{digits}g}" for value in curve)]
    is_rising = np.diff(values) > 0
    turning_points = np.flatnonzero(np.diff(is_rising)) + 1
    labels = [format_number(values[index], digits) for index in (0, *turning_points, -1)]
    if len(values) == 1:
        return f"stays at {labels[0]}"
    if len(turning_points) > 1:
        low, high = format_number(min(values), digits), format_number(max(values), digits)
        return f"varies between {low} and {high}"
    first, second = ("rises", "falls") if is_rising[0] else ("falls", "rises")
    suffix = f", then {second} to {labels[2]}" if len(turning_points) else ""
    return f"{first} from {labels[0]} to {labels[1]}{suffix}"
