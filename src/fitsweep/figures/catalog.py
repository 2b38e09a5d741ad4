"""The charts of a study in reading order, each with the stem of its file name."""

from collections.abc import Iterator

from fitsweep.figures import comparison_plots, model_fit, model_inspection, mse, prediction_curves
from fitsweep.figures.bias_variance import create_bias_variance_chart
from fitsweep.figures.chart import MAX_PANELS, Chart
from fitsweep.figures.coefficients import create_coefficients_chart, create_norm_chart
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.grid_slices import (
    MODEL,
    N_TRAIN,
    GridSlice,
    ScoredGrid,
    find_max_index,
    get_swept_axes,
    subsample_indices,
)
from fitsweep.figures.heatmap import create_heatmap_chart
from fitsweep.figures.metric_plots import create_metric_chart, create_setting_chart
from fitsweep.figures.model_curve import MAX_OVERLAID_GROUPS, create_model_chart, list_groups
from fitsweep.figures.titles import find_double_descent
from fitsweep.study.columns import EXCESS_MSE, TEST_MSE
from fitsweep.study.findings import Findings

NamedCharts = Iterator[tuple[str, Chart]]
_MAX_AXES = 4


def create_model_charts(findings: Findings) -> NamedCharts:
    """Create the charts of the selected model in `findings`. Only a table has one."""
    metadata, inspection = findings.metadata, findings.model_inspection
    if inspection is None:
        return
    if inspection.band is not None:
        arguments = metadata, inspection, inspection.band
        overlay = 1 < len(list_groups(inspection.band)) <= MAX_OVERLAID_GROUPS
        yield "model", create_model_chart(*arguments, overlay)
        if overlay:
            yield "model_by_group", create_model_chart(*arguments)
    else:
        yield "predicted", model_fit.create_predictions_chart(metadata, inspection)
    if len(inspection.description.importance) > 1 and inspection.band is None:
        yield "importance", model_inspection.create_importance_chart(inspection.description)
    if inspection.effects and inspection.band is None:
        yield "effects", model_inspection.create_effects_chart(metadata, inspection.effects)
    if (nested_cv := inspection.assessment) is not None:
        yield "families", model_inspection.create_families_chart(nested_cv)
        if len(nested_cv.curve) > 1:
            yield "learning_curve", model_inspection.create_nested_learning_curve_chart(nested_cv)
    yield "residuals", model_fit.create_residuals_chart(metadata, inspection)
    if inspection.influential["cooks_distance"].notna().any():
        yield "influence", model_inspection.create_influence_chart(inspection.influential)


def create_metric_charts(study: ScenarioGrid) -> NamedCharts:
    """Create the charts that span the scenarios of `study`, and those of its own metrics."""
    grid, metric_names = study.default.grid, study.default.metadata.metric_names
    factors = [name for name, axis in study.factors.items() if len(axis) > 1]
    if not factors:
        for metric in metric_names:
            if metric != EXCESS_MSE:
                yield f"metric_{metric}", create_metric_chart(study, metric)
        return
    # A factor with more levels makes better use of the x axis than of the panels.
    x, *others = sorted(factors, key=lambda name: -len(study.factors[name]))
    column = others[0] if others else N_TRAIN if len(grid.n_train) > 1 else None
    yield "factors", create_metric_chart(study, TEST_MSE, x, column)
    if len(grid.methods) == 1 and grid.shape[1] > 1 and study.default.selected_model is None:
        yield "factor_settings", create_setting_chart(study, x)
    for metric in metric_names:
        yield f"metric_{metric}", create_metric_chart(study, metric, x, column)


def create_grid_charts(findings: Findings, source_kind: str) -> NamedCharts:
    """Create the charts of the grid. Each slice passes through the chosen cell.

    Parameters
    ----------
    findings
        The study's results.
    source_kind
        The value of `source.kind`, which selects the chart of the data.
    """
    scored_grid, curves = ScoredGrid.from_findings(findings), findings.curves
    if curves is not None and source_kind == "glucose":
        yield "data", prediction_curves.create_glucose_chart(findings.metadata, curves)
    elif curves is not None and curves.truth is not None:
        size_index = scored_grid.default_size_index
        yield "data", prediction_curves.create_sample_chart(findings.metadata, curves, size_index)
    if findings.model_inspection is not None and scored_grid.grid.shape[1] == 1:
        return  # a single cell has no axis to chart, and the selected model has its own charts
    if scored_grid.ranking is None:
        yield from _create_single_method_charts(findings, scored_grid)
    else:
        yield from _create_multi_method_charts(findings, scored_grid)
    yield from _create_audit_charts(findings, scored_grid)


def _create_single_method_charts(findings: Findings, scored_grid: ScoredGrid) -> NamedCharts:
    (method,), size_index = scored_grid.grid.methods, scored_grid.default_size_index
    cell = scored_grid.get_reference_cell(size_index)
    slices = [scored_grid.slice_along(axis, cell) for axis in get_swept_axes(method)[:_MAX_AXES]]
    # Beside a selected model, the grid's own curves and coefficients would be misleading.
    is_grid_only = findings.model_inspection is None
    size_indices = subsample_indices(len(scored_grid.size_axis), MAX_PANELS if is_grid_only else 3)
    if descent_slice := find_double_descent(scored_grid):
        yield "double_descent", mse.create_double_descent_chart(descent_slice)
    if is_grid_only:
        curve_slices = slices[:2]
        if len(size_indices) > 1:
            flexible_cell = scored_grid.get_most_flexible_cell(size_index, method)
            curve_slices.append(scored_grid.slice_along(scored_grid.size_axis, flexible_cell))
        yield from _create_curve_charts(findings, curve_slices, max_panels=4)
    yield "errors", mse.create_mse_chart(slices)
    if len(slices) > 1:
        cells = list(map(scored_grid.get_reference_cell, size_indices))
        yield "heatmap", create_heatmap_chart(scored_grid, cells)
    if is_grid_only and len(size_indices) > 1:
        size_slice = scored_grid.slice_over_sizes()
        yield "learning_curve", mse.create_learning_curve_chart(size_slice, "the recommended model")
    yield from _create_bias_variance_charts(findings, slices)
    if is_grid_only and (coefficients := findings.coefficients.get(method.name)):
        yield "coefficients", create_coefficients_chart(slices, coefficients)
        yield "coefficient_norm", create_norm_chart(slices, coefficients)


def _create_multi_method_charts(findings: Findings, scored_grid: ScoredGrid) -> NamedCharts:
    method_slice = scored_grid.slice_over_methods(scored_grid.default_size_index)
    swept_axes = map(get_swept_axes, scored_grid.grid.methods)
    axes_by_cell = dict(zip(method_slice.cells, swept_axes, strict=True))
    size_indices = subsample_indices(len(scored_grid.size_axis), MAX_PANELS)
    yield "methods", comparison_plots.create_methods_chart(scored_grid)
    yield "ranking", comparison_plots.create_ranking_chart(scored_grid, size_indices)
    yield from _create_curve_charts(findings, [method_slice], MAX_PANELS)
    slices = [scored_grid.slice_along(axes[0], cell) for cell, axes in axes_by_cell.items()]
    yield "errors", mse.create_mse_chart(slices)
    if cells := [cell for cell, axes in axes_by_cell.items() if len(axes) > 1]:
        yield "heatmap", create_heatmap_chart(scored_grid, cells)
    yield from _create_bias_variance_charts(findings, [method_slice])


def _create_audit_charts(findings: Findings, scored_grid: ScoredGrid) -> NamedCharts:
    """Chart the first method that has several cells and an applicable selection rule."""
    if findings.audit is None or findings.audit_picks is None:
        return
    size_index = scored_grid.default_size_index
    n_train = scored_grid.grid.n_train[size_index]
    for method in scored_grid.grid.methods:
        audit, selections = (
            table[(table[N_TRAIN] == n_train) & (table.get(MODEL, method.name) == method.name)]
            for table in (findings.audit.dropna(subset="mean_vs_best"), findings.audit_picks)
        )
        if len(audit) and method.size > 1:
            cell = scored_grid.get_reference_cell(size_index, method)
            grid_slice = scored_grid.slice_along(get_swept_axes(method)[0], cell)
            frequencies = comparison_plots.create_selection_frequency_chart(grid_slice, selections)
            yield "audit_cost", comparison_plots.create_regret_chart(audit)
            yield "audit_picks", frequencies
            return


def _create_curve_charts(
    findings: Findings, slices: list[GridSlice], max_panels: int
) -> NamedCharts:
    """Chart up to `max_panels` cells of each slice, always with the recommended and the worst."""
    if findings.curves is None:
        return
    for grid_slice in slices:
        required = [*grid_slice.chosen_indices[-1:], find_max_index(grid_slice["test_mse_mean"])]
        subset = grid_slice.select_cells(subsample_indices(len(grid_slice), max_panels, required))
        chart = prediction_curves.create_curves_chart(subset, findings.curves)
        yield f"curves_by_{grid_slice.axis.name}", chart


def _create_bias_variance_charts(findings: Findings, slices: list[GridSlice]) -> NamedCharts:
    metadata, decomposition = findings.metadata, findings.bias_variance
    # A single test row always has the same training rows, so its variance is zero by design.
    is_leave_one_out = metadata.n_rows == metadata.grid.n_train[-1] + 1
    if not is_leave_one_out and decomposition["variance"].notna().any():
        yield "bias_variance", create_bias_variance_chart(slices, decomposition)
