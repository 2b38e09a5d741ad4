"""The data of a single feature, and the fitted curves with their quantiles over seeds."""

import numpy as np
from matplotlib.axes import Axes

from fitsweep.core.formatting import format_number
from fitsweep.figures import marks
from fitsweep.figures.chart import Chart, create_panels
from fitsweep.figures.grid_slices import MODEL, N_TRAIN, GridSlice, format_coordinate
from fitsweep.figures.labels import label_axes, truncate_label
from fitsweep.figures.marks import Viewport
from fitsweep.figures.scales import AxisRange, set_feature_axis
from fitsweep.figures.style import FIT_COLOR, MUTED_COLOR, TRAIN_COLOR, TRUTH_COLOR
from fitsweep.figures.titles import format_mse_title
from fitsweep.study.findings import FittedCurves, StudyMetadata


def create_curves_chart(grid_slice: GridSlice, curves: FittedCurves) -> Chart:
    """Chart the fitted `curves`, a panel for each cell of `grid_slice`."""
    scored_grid, x = grid_slice.scored_grid, curves.x
    metadata = scored_grid.metadata

    def draw_panel(ax: Axes, index: int) -> None:
        size_index, setting_index = cell = grid_slice.cells[index]
        viewport = Viewport(ax, AxisRange.fit_linear(curves.data_y, *curves.train_y, margin=0.3))
        set_feature_axis(ax, x, bool(metadata.date_features), margin=0)
        for data_limit, axis_limit in zip(curves.data_range, x[[0, -1]], strict=True):
            ax.axvspan(data_limit, axis_limit, color=MUTED_COLOR, alpha=0.2, lw=0)
        train_x, train_y = curves.train_x[size_index], curves.train_y[size_index]
        marks.plot_data(ax, train_x, train_y, "training points", TRAIN_COLOR)
        viewport.record_subsample(len(train_x), metadata.grid.n_train[size_index], "points")
        ax.plot(
            x, viewport.clip_values(curves.examples[cell][0]), color=FIT_COLOR, label="fitted curve"
        )
        if curves.n_seeds > 1:
            viewport.plot_bands(x, curves.bands[cell], FIT_COLOR)
        if curves.truth is not None:
            truth, width = viewport.clip_values(curves.truth), marks.scale_line_width(0.7)
            ax.plot(x, truth, "--", color=TRUTH_COLOR, lw=width, label="true function")
        name = grid_slice.format_value(index)
        if grid_slice.axis.name == MODEL:
            name = truncate_label(scored_grid.format_setting(setting_index), 44)
        heading = ", ".join(filter(None, [name, grid_slice.roles[index]]))
        mse = format_number(grid_slice["test_mse_mean"][index], 3)
        viewport.set_labels(title=f"{heading}\nmean test MSE {mse}", **_get_axis_labels(metadata))

    caption = (
        f"The line is the fit to the points shown, from the first of {curves.n_seeds:,} seeds. "
        f"{marks.BANDS_CAPTION} A wide band indicates variance, and a band away from the data "
        "indicates bias. The grey margins are extrapolation."
    )
    if metadata.n_rows is not None:
        caption += f" {marks.SHARED_ROWS_CAPTION}"
    panels = create_panels(draw_panel, range(len(grid_slice)))
    return Chart(format_mse_title([grid_slice]), caption, panels)


def create_sample_chart(metadata: StudyMetadata, curves: FittedCurves, size_index: int) -> Chart:
    """Chart the true function in `curves`, with the first seed's sample at `size_index`."""
    n_train = metadata.grid.n_train[size_index]

    def draw_panel(ax: Axes) -> None:
        assert curves.truth is not None
        train_x, train_y = curves.train_x[size_index], curves.train_y[size_index]
        test_x, test_y = curves.data_x, curves.data_y
        x_range = AxisRange.fit_linear(curves.data_range, margin=0.02)
        x_range.configure_axis(ax, "x")
        is_visible = (x_range.low <= curves.x) & (curves.x <= x_range.high)
        truth = curves.truth[is_visible]
        viewport = Viewport(ax, AxisRange.fit_linear(train_y, test_y, truth))
        small, large = marks.scale_marker_size(0.5), marks.scale_marker_size(1.3)
        marks.plot_markers(ax, test_x, test_y, c=MUTED_COLOR, ms=small, mew=0, label="test points")
        ax.plot(curves.x[is_visible], truth, "--", color=TRUTH_COLOR, label="true function")
        marks.plot_markers(
            ax, train_x, train_y, c=TRAIN_COLOR, mec="white", ms=large, label="training points"
        )
        viewport.record_subsample(len(train_x), n_train, "training points")
        viewport.record_subsample(len(test_x), metadata.n_test, "test points")
        viewport.set_labels(**_get_axis_labels(metadata))

    noise_sd = metadata.noise
    noise = f"with noise of SD {format_number(noise_sd, 3)}" if noise_sd else "without noise"
    return Chart(
        f"Each seed draws {format_coordinate(N_TRAIN, n_train)} points from the true function, "
        f"{noise}",
        "The sample of the first seed. A model is fitted to the training points and scored on the "
        "test points; every other seed draws both independently.",
        [draw_panel],
    )


def create_glucose_chart(metadata: StudyMetadata, curves: FittedCurves) -> Chart:
    """Chart the glucose data in `curves` under three scalings of the feature."""
    raw = curves.data_x
    # `sklearn.datasets.load_diabetes()` centres each column and scales it to unit norm.
    normalized = (raw - raw.mean()) / np.linalg.norm(raw - raw.mean())
    scalings = {
        "as measured": raw,
        "min-max scaled": (raw - raw.min()) / np.ptp(raw),
        "scikit-learn's default": normalized,
    }

    def draw_panel(ax: Axes, scaling: str) -> None:
        set_feature_axis(ax, x := scalings[scaling], is_date=False)
        AxisRange.fit_linear(curves.data_y).configure_axis(ax)
        marks.plot_data(ax, x, curves.data_y)
        if x.min() < 0:
            left = ax.get_xlim()[0]
            ax.axvspan(left, 0, color=MUTED_COLOR, alpha=0.25, lw=0, label="negative values")
        title = f"{scaling}: {format_number(x.min(), 3)} to {format_number(x.max(), 3)}"
        label_axes(ax, title=title, **_get_axis_labels(metadata))

    return Chart(
        f"Scaling changes only the axis, but scikit-learn's default gives "
        f"{np.count_nonzero(normalized < 0)} of {len(normalized)} patients a negative glucose",
        "The same patients in each panel. The loader's default is centred and scaled on all rows, "
        "which leaks the test rows into training. The study starts from the measured values, and "
        "fits any scaling on each trial's training rows alone.",
        create_panels(draw_panel, scalings),
    )


def _get_axis_labels(metadata: StudyMetadata) -> dict[str, str]:
    feature, target = metadata.feature_names[0], metadata.target_name
    return {"x": truncate_label(feature), "y": truncate_label(target)}
