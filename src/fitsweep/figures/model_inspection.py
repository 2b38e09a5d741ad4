"""Inspection of a table's selected model: importance, effects, influence and nested CV."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame
from pandas.api.types import is_numeric_dtype

from fitsweep.core.arrays import Array
from fitsweep.core.formatting import format_list, format_number
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, compute_height_ratio, create_panels
from fitsweep.figures.grid_slices import (
    N_TRAIN,
    find_max_index,
    find_min_index,
    format_axis_label,
    format_coordinate,
    subsample_indices,
)
from fitsweep.figures.labels import label_axes, truncate_label
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, set_feature_axis, set_numeric_axis, set_row_axis
from fitsweep.figures.style import DATA_COLOR, FIT_COLOR, HIGHLIGHT_COLOR, MUTED_COLOR, TEST_COLOR
from fitsweep.regression.assessment.records import NestedCVResult
from fitsweep.regression.inspection.effects import describe_direction
from fitsweep.regression.output.description import Description
from fitsweep.regression.output.messages import format_importance
from fitsweep.study.findings import StudyMetadata

_MAX_FEATURES, _MAX_LEVELS, _MAX_ROWS, _MAX_TITLE_EFFECTS = 10, 7, 5, 3
_COOKS_DISTANCE_THRESHOLD = 0.5


def create_importance_chart(model: Description) -> Chart:
    """Chart each feature's fraction of the total importance in `model`."""
    names = [truncate_label(name, 34) for name in model.importance][:_MAX_FEATURES]
    importance = np.maximum(list(model.importance.values()), 0)

    def draw_panel(ax: Axes) -> None:
        percentages = 100 * importance[:_MAX_FEATURES] / (importance.sum() or 1)
        _plot_bars(ax, names, percentages, FIT_COLOR, min_limit=1)
        label_axes(ax, x="% of total importance")

    title = format_importance(model) or "No feature lowers the cross-validated error"
    caption = (
        "Each feature's fraction of the total importance, measured out of sample. Correlated "
        "features share their importance, and a categorical column counts as one feature."
    )
    if omitted_count := len(importance) - len(names):
        caption += f" The {omitted_count:,} least important are omitted."
    return Chart(title.removesuffix("."), caption, [draw_panel], compute_height_ratio(len(names)))


def create_effects_chart(metadata: StudyMetadata, effects: dict[str, DataFrame]) -> Chart:
    """Chart the `effects` of features, as in `ModelInspection.effects`, on one scale."""
    effect_range = AxisRange.fit_linear([0], *(rows["effect"] for rows in effects.values()))
    effect_label = f"change in {truncate_label(metadata.target_name, 24)}"

    def draw_panel(ax: Axes, name: str, rows: DataFrame) -> None:
        if is_numeric_dtype(rows["value"]):
            effect_range.configure_axis(ax)
            set_feature_axis(ax, rows["value"], name in metadata.date_features, margin=0.02)
            ax.axhline(0, color=MUTED_COLOR, lw=marks.scale_line_width(0.5))
            marker = "o" if len(rows) < 8 else ""
            ax.plot(rows["value"], rows["effect"], color=FIT_COLOR, marker=marker)
            label_axes(ax, x=truncate_label(name), y=effect_label)
            return
        viewport = Viewport(ax, effect_range, "x")
        ordered = rows.sort_values("effect", ascending=False)
        shown = ordered.iloc[subsample_indices(len(rows), _MAX_LEVELS)]
        levels = [truncate_label(str(level), 20) for level in shown["value"]]
        y = set_row_axis(ax, [f"{truncate_label(name, 16)}: {level}" for level in levels])
        ax.barh(y, shown["effect"], 0.3, color=FIT_COLOR)
        ax.axvline(0, color=MUTED_COLOR, lw=marks.scale_line_width(0.5))
        viewport.record_subsample(len(shown), len(rows), "levels")
        viewport.set_labels(x=effect_label)

    clauses = [_format_effect(truncate_label(name), rows) for name, rows in effects.items()]
    return Chart(
        f"The predicted {truncate_label(metadata.target_name)} "
        f"{'; '.join(clauses[:_MAX_TITLE_EFFECTS])}",
        "The change in the prediction from its average as one feature varies, with all panels on "
        "one scale. This describes the model, and need not be a causal effect.",
        create_panels(draw_panel, effects, effects.values()),
        height_ratio=0.85,
    )


def create_influence_chart(influential_rows: DataFrame) -> Chart:
    """Chart Cook's distance for the first of `influential_rows`."""
    rows = influential_rows[:_MAX_ROWS]
    distances = rows["cooks_distance"].to_numpy()

    def draw_panel(ax: Axes) -> None:
        labels = [
            f"row {row.row}: {format_number(row.cooks_distance, 2)} "
            f"(residual {format_number(row.residual, 3)})"
            for row in rows.itertuples()
        ]
        _plot_bars(ax, labels, distances, DATA_COLOR, min_limit=_COOKS_DISTANCE_THRESHOLD)
        marks.plot_threshold(ax, _COOKS_DISTANCE_THRESHOLD)
        label_axes(ax, x="Cook's distance")

    index = find_max_index(distances)
    qualifier = " available" if np.isnan(distances).any() else ""
    relation = "below" if distances[index] < _COOKS_DISTANCE_THRESHOLD else "above"
    return Chart(
        f"Row {rows['row'].iloc[index]} has the largest{qualifier} Cook's distance, {relation} "
        f"the threshold of {_COOKS_DISTANCE_THRESHOLD} for an influential row",
        "Cook's distance measures how far the fit moves when a row is deleted. Check any row "
        "beyond the dashed line. The distance is not available for a row with leverage 1, which "
        "needs the same check.",
        [draw_panel],
        compute_height_ratio(len(rows)),
    )


def create_families_chart(nested_cv: NestedCVResult) -> Chart:
    """Chart the test MSE of other model families relative to the procedure in `nested_cv`."""
    rows = nested_cv.families
    procedure, alternatives = rows["model"].iloc[0], rows[1:]

    def draw_panel(ax: Axes) -> None:
        labels = [
            f"{truncate_label(row.model, 24)}: MSE {format_number(row.test_mse, 3)}"
            for row in rows.itertuples()
        ]
        ratios = rows[["ratio", "low", "high"]].to_numpy(float).T
        colors = [HIGHLIGHT_COLOR, *[DATA_COLOR] * len(alternatives)]
        viewport = marks.plot_ratios(ax, set_row_axis(ax, labels), ratios, colors)
        viewport.set_labels(x=f"test MSE / that of {procedure}")

    title = f"No other model family is significantly better than {procedure}"
    if better := alternatives["model"][alternatives["high"] < 1].tolist():
        title = f"On these splits, the test MSE is significantly lower with {format_list(better)}"
    return Chart(
        (nested_cv.verdict or title).removesuffix("."),
        f"Test MSE on the same {len(nested_cv.errors)} splits of the table, as a multiple of that "
        f"of {procedure}. If a 95% confidence interval crosses the dashed line, the difference is "
        f"not significant. Each split repeats model selection on only {nested_cv.n_train:,} rows "
        "(nested cross-validation), so these errors differ from the selected model's.",
        [draw_panel],
        compute_height_ratio(len(rows)),
    )


def create_nested_learning_curve_chart(nested_cv: NestedCVResult) -> Chart:
    """Chart the learning curve of the whole selection procedure in `nested_cv`."""
    sizes, errors = nested_cv.curve[N_TRAIN].tolist(), nested_cv.curve["test_mse"].to_numpy()

    def draw_panel(ax: Axes) -> None:
        # The axis starts at zero, so that a flat curve looks flat.
        viewport = Viewport(ax, AxisRange(0, AxisRange.fit_linear([0], errors, margin=0.1).high))
        viewport.plot_line(set_numeric_axis(ax, sizes), errors, TEST_COLOR)
        viewport.set_labels(x=format_axis_label(N_TRAIN), y="test MSE")

    return Chart(
        nested_cv.more_data.removesuffix("."),
        "The test MSE when the model is selected and fitted on a subset of the rows. If the curve "
        f"still falls at {format_coordinate(N_TRAIN, sizes[-1])}, more rows would lower the error.",
        [draw_panel],
        height_ratio=0.85,
    )


def _format_effect(feature: str, rows: DataFrame) -> str:
    """State the size and the direction of the effect in `rows`, as "falls by 3 as x increases"."""
    effect = rows["effect"].to_numpy()
    size = format_number(np.ptp(effect), 2)
    if not is_numeric_dtype(rows["value"]):
        indices = [find_max_index(effect), find_min_index(effect)]
        highest, lowest = (truncate_label(str(level), 20) for level in rows["value"].iloc[indices])
        return f"is {size} higher for {feature} {highest} than for {lowest}"
    if verb := {"increasing": "rises", "decreasing": "falls"}.get(describe_direction(rows)):
        return f"{verb} by {size} as {feature} increases"
    has_peak = effect.max() - effect[[0, -1]].max() > effect[[0, -1]].min() - effect.min()
    shape = "rises, then falls" if has_peak else "falls, then rises"
    return f"{shape}, over a range of {size}, as {feature} increases"


def _plot_bars(
    ax: Axes, labels: Sequence[str], values: Array, color: str, min_limit: float
) -> None:
    """Draw horizontal bars on an x axis that extends at least to `min_limit`."""
    AxisRange(0, 1.05 * np.fmax.reduce(values, initial=min_limit)).configure_axis(ax, "x")
    ax.barh(set_row_axis(ax, labels), np.nan_to_num(values), 0.3, color=color)
