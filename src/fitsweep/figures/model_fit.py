"""The selected model of a table: its predictions, its residuals and its outliers."""

import math

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame

from fitsweep.core.formatting import format_number
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.labels import truncate_label
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, set_dose_axis, set_feature_axis
from fitsweep.figures.style import DATA_COLOR, FIT_COLOR, TEST_COLOR, TRUTH_COLOR
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.regression.output.description import Description
from fitsweep.regression.output.messages import format_level_remark
from fitsweep.study.findings import StudyMetadata

_MAX_LISTED_OUTLIERS = 5


def create_predictions_chart(metadata: StudyMetadata, inspection: ModelInspection) -> Chart:
    """Chart the predicted against the observed target of the model in `inspection`."""
    r2, target = inspection.description.r2, truncate_label(metadata.target_name)

    def draw_panel(ax: Axes) -> None:
        axis_range = AxisRange.fit_linear(get_inliers(inspection)[["observed", "predicted"]])
        axis_range.configure_axis(ax, "x")
        viewport = Viewport(ax, axis_range)
        plot_rows(viewport, inspection.description, inspection.rows, "observed", "predicted")
        viewport.record_subsample(len(inspection.rows), inspection.description.rows_used, "rows")
        limits = [axis_range.low, axis_range.high]
        ax.plot(limits, limits, color=TRUTH_COLOR, ls="--", lw=marks.scale_line_width(0.7))
        viewport.set_labels(x=f"observed {target}", y=f"predicted {target}")

    # An R² just below 1 must not be rounded to 1.
    digits = 2 + min(int(-math.log10(1 - r2)), 8) if r2 is not None and 0 < r2 < 1 else 2
    return Chart(
        f"On the training rows, the model's R² for {target} is {format_number(r2, digits)}"
        + format_level_remark(inspection.description),
        "A perfect model would put every row on the diagonal. New rows will scatter more.",
        [draw_panel],
    )


def create_residuals_chart(metadata: StudyMetadata, inspection: ModelInspection) -> Chart:
    """Chart the residuals in `inspection` against the predictions and against a single feature."""
    rows, target = inspection.rows, truncate_label(metadata.target_name)
    inliers = get_inliers(inspection)
    labels = {"predicted": f"predicted {target}", "x": truncate_label(metadata.feature_names[0])}

    def draw_panel(ax: Axes, column: str) -> None:
        viewport = Viewport(ax, AxisRange.fit_linear(inliers["residual"], -inliers["residual"]))
        plotted = rows
        if column == "x":
            plotted = rows.assign(x=rows["x"].replace(0, set_model_axis(ax, metadata, inspection)))
        else:
            set_feature_axis(ax, inliers[column], is_date=False)
        plot_rows(viewport, inspection.description, plotted, column, "residual")
        viewport.record_subsample(len(rows), inspection.description.rows_used, "rows")
        ax.axhline(0, color=FIT_COLOR)
        viewport.set_labels(x=labels[column], y=f"residual of {target}")

    columns = [column for column in labels if column in rows]
    varying_columns = [column for column in columns if rows[column].nunique() > 1]
    return Chart(
        inspection.residuals.removesuffix("."),
        "A residual is the observed minus the predicted value"
        f"{format_level_remark(inspection.description)}. An adequate model leaves residuals "
        "without pattern around zero. Curvature indicates lack of fit, and a changing spread "
        "indicates heteroscedasticity.",
        create_panels(draw_panel, varying_columns or columns),
    )


def get_inliers(inspection: ModelInspection) -> DataFrame:
    """Return the rows of `inspection` that set the axis limits, which an outlier would stretch."""
    return inspection.rows[~inspection.rows["row"].isin(inspection.description.wild_rows)]


def set_model_axis(
    ax: Axes, metadata: StudyMetadata, inspection: ModelInspection, margin: float = 0.05
) -> float:
    """Put the model's single feature on the x axis, and return the position of x = 0.

    Parameters
    ----------
    ax, metadata, inspection
        The panel, the study's names, and the selected model.
    margin
        That of a linear axis, as a fraction of the range.
    """
    assert inspection.band is not None
    x = np.concatenate([inspection.band["x"], get_inliers(inspection)["x"]])
    if inspection.has_log_axis:
        return set_dose_axis(ax, x)
    set_feature_axis(ax, x, bool(metadata.date_features), margin)
    return 0


def plot_rows(
    viewport: Viewport,
    model: Description,
    rows: DataFrame,
    x: str,
    y: str,
    label: str = "",
    color: str = DATA_COLOR,
) -> None:
    """Plot data rows. An outlier gets a cross, on the axis limits if it lies beyond them.

    Parameters
    ----------
    viewport, model
        The panel, with both its limits set, and the model that names the outliers.
    rows, x, y
        The rows, and the names of the columns to plot.
    label, color
        Those of the points.
    """
    ax, outliers = viewport.ax, rows[rows["row"].isin(model.wild_rows)]
    marks.plot_data(ax, rows[x], viewport.clip_values(rows[y]), label, color)
    viewport.record_x_values(outliers[x])
    numbers = ", ".join(map(str, sorted(model.wild_rows)[:_MAX_LISTED_OUTLIERS]))
    numbers += ", …" if model.wild_rows[_MAX_LISTED_OUTLIERS:] else ""
    noun = "outlier: row" if len(model.wild_rows) == 1 else "outliers: rows"
    label = f"{'excluded ' if model.outliers_excluded else ''}{noun} {numbers}"
    position = outliers[x].clip(*ax.get_xlim()), outliers[y].clip(*ax.get_ylim())
    marks.plot_markers(ax, *position, "X", c=TEST_COLOR, label=label, **marks.UNCLIPPED)
