"""The charts behind the `plot_` methods of `Result`."""

from collections.abc import Mapping
from typing import Any

from pandas import DataFrame

from fitsweep.core.cells import Method
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.figures import (
    bias_variance,
    coefficients,
    comparison_plots,
    heatmap,
    metric_plots,
    mse,
    prediction_curves,
)
from fitsweep.figures.chart import Chart
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.grid_slices import (
    MODEL,
    N_TRAIN,
    CellIndex,
    GridSlice,
    get_swept_axes,
)
from fitsweep.study.findings import CoefficientSummary, FittedCurves


class PlotRequest:
    """The cells that a user's keywords select, and the charts of them.

    A chart along an axis takes its name as `over`; None selects the first swept axis not fixed.

    Parameters
    ----------
    study
        The results of all scenarios.
    keywords
        `model` (by default the recommended method), `n_train`, levels of factors, and values on
        the method's axes. None means unspecified, unless it is a value of the axis.
    """

    def __init__(self, study: ScenarioGrid, keywords: Mapping[str, Any]) -> None:
        axes = [axis for method in study.default.grid.methods for axis in method.axes]
        nullable = {axis.name for axis in (*axes, *study.factors.values()) if "None" in axis.values}
        given = {key: v for key, v in keywords.items() if v is not None or key in nullable}
        self._study, self._given, self._scored_grid = study, given, study.get_scenario(given)
        self._method_name = given.get(MODEL)
        self._fixed = {key: given[key] for key in given if key not in (MODEL, *study.factors)}

    @property
    def scenario_index(self) -> int:
        """The index of the selected scenario."""
        return next(i for i, s in enumerate(self._study.scenarios) if s is self._scored_grid)

    def create_metric_chart(self, metric: str, x: str | None, column: str | None) -> Chart:
        return metric_plots.create_metric_chart(self._study, metric, x, column, self._given)

    def create_errors_chart(self, over: str | None) -> Chart:
        if over is None or over not in self._study.factors:
            return mse.create_mse_chart([self._resolve_slice(over)])
        self._check_not_fixed(over)
        cell = self._resolve_cell(self._scored_grid.default_size_index)
        return mse.create_mse_chart([self._study.slice_along(over, self._scored_grid, cell)])

    def create_bias_variance_chart(self, over: str | None, decomposition: DataFrame) -> Chart:
        grid_slice = self._resolve_slice(over)
        if decomposition["variance"].isna().all():
            raise InputError(
                f"The variance is not available: seeds is {self._scored_grid.metadata.n_seeds}. "
                "It needs more seeds, and a source whose fits can be compared at the same points."
            )
        return bias_variance.create_bias_variance_chart([grid_slice], decomposition)

    def create_coefficients_chart(
        self, over: str | None, summaries: Mapping[str, CoefficientSummary], norm: bool
    ) -> Chart:
        grid_slice = self._resolve_slice(over)
        name, *others = {self._scored_grid.get_method(cell[1]).name for cell in grid_slice.cells}
        if others or name not in summaries:
            remedy = (
                suggest_names("", summaries) if summaries else "Use plot_errors or plot_curves."
            )
            raise InputError(f"must name one method that has coefficients. {remedy}", MODEL)
        create = coefficients.create_norm_chart if norm else coefficients.create_coefficients_chart
        return create([grid_slice], summaries[name])

    def create_curves_chart(self, curves: FittedCurves | None) -> Chart:
        scored_grid = self._scored_grid
        cell = self._resolve_cell(scored_grid.default_size_index)
        if curves is None:
            raise InputError(
                f"The source has {len(scored_grid.metadata.feature_names)} features, and a curve "
                "needs one. Sweep a single feature, or use plot_errors."
            )
        axis = get_swept_axes(scored_grid.get_method(cell[1]))[0]
        grid_slice = scored_grid.slice_along(axis, cell)
        single_cell = grid_slice.select_cells([grid_slice.cells.index(cell)])
        return prediction_curves.create_curves_chart(single_cell, curves)

    def create_heatmap_chart(self) -> Chart:
        cell = self._resolve_cell(self._scored_grid.default_size_index)
        if len((method := self._scored_grid.get_method(cell[1])).axes) < 2:
            raise InputError(
                f"A heat map needs two axes, and {method.name} has fewer. Use plot_errors."
            )
        return heatmap.create_heatmap_chart(self._scored_grid, [cell])

    def create_learning_curve_chart(self) -> Chart:
        scored_grid, name = self._scored_grid, self._method_name
        if self._fixed:
            self._check_not_fixed(N_TRAIN)
            cell = self._resolve_cell(scored_grid.last_size_index)
            grid_slice = scored_grid.slice_along(scored_grid.size_axis, cell)
            return mse.create_learning_curve_chart(grid_slice, scored_grid.format_setting(cell[1]))
        if name is None and scored_grid.ranking is not None:
            return comparison_plots.create_methods_chart(scored_grid)
        grid_slice = scored_grid.slice_over_sizes(scored_grid.grid.get_method(name))
        return mse.create_learning_curve_chart(grid_slice, f"the recommended {name or 'model'}")

    def create_methods_chart(self) -> Chart:
        if self._scored_grid.ranking is None:
            raise InputError("This study has one method. To rank several, give `model` a dict.")
        size_index, _ = self._resolve_cell(self._scored_grid.last_size_index)
        return comparison_plots.create_ranking_chart(self._scored_grid, [size_index])

    def _resolve_size_and_method(self, default_size_index: int) -> tuple[int, Method]:
        scored_grid, grid = self._scored_grid, self._scored_grid.grid
        n_train = self._fixed.get(N_TRAIN, grid.n_train[default_size_index])
        size_index = scored_grid.size_axis.index(n_train)
        if self._method_name:
            method = grid.get_method(self._method_name)
        else:
            method = scored_grid.get_method(scored_grid.get_reference_cell(size_index)[1])
        valid_names = [N_TRAIN, *self._study.factors, *(axis.name for axis in method.axes)]
        for name in self._fixed.keys() - valid_names:
            remedy = suggest_names(name, valid_names)
            raise InputError(f"is not a setting of {method.name}. {remedy}", name)
        return size_index, method

    def _resolve_cell(self, default_size_index: int) -> CellIndex:
        """Take unspecified values from the recommended cell."""
        size_index, method = self._resolve_size_and_method(default_size_index)
        cell = self._scored_grid.get_reference_cell(size_index, method)
        return self._scored_grid.replace_values(cell, self._fixed)

    def _resolve_slice(self, over: str | None) -> GridSlice:
        """Take unspecified values from the most flexible cell."""
        scored_grid = self._scored_grid
        size_index, method = self._resolve_size_and_method(scored_grid.default_size_index)
        axes = {axis.name: axis for axis in (*method.axes, scored_grid.size_axis)}
        if over is None:
            free = [name for name in axes if name not in self._fixed]
            over = next((name for name in free if len(axes[name]) > 1), [*free, *axes][0])
        if over == MODEL and self._fixed.keys() <= {N_TRAIN}:
            return scored_grid.slice_over_methods(size_index)
        if over not in axes:
            raise InputError(f"is {over!r}. {suggest_names(str(over), axes)}", "over")
        self._check_not_fixed(over)
        cell = scored_grid.get_most_flexible_cell(size_index, method)
        return scored_grid.slice_along(axes[over], scored_grid.replace_values(cell, self._fixed))

    def _check_not_fixed(self, over: str) -> None:
        if over in self._given:
            raise InputError(
                f"is {self._given[over]!r}, but the plot runs over every {over}. Omit it, or omit "
                "another setting and name that as `over`.",
                over,
            )
