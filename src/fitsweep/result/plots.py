"""A study's result, with its plots. Matplotlib is imported only when one is drawn."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fitsweep.result.scenario import ScenarioResult
from fitsweep.result.tables import ResultTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fitsweep.figures.grid_slices import ScoredGrid
    from fitsweep.figures.result_plots import PlotRequest

OptionalAxes: TypeAlias = "Axes | None"


class Result(ResultTables):
    """The scores of every trial of a study, with its tables and plots.

    A plot draws on `ax`, or else in a new pyplot figure, and returns the Axes. `style` is "screen",
    "paper" or "slides"; by default Matplotlib's current settings apply. `over` names the x axis.
    Other keywords select cells: each factor, `n_train`, any axis and, among several methods,
    `model`. Values that are not given are those of the report's figures.

    Parameters
    ----------
    scenarios
        The results of each scenario.
    """

    def plot_metric(
        self,
        metric: str = "test_mse",
        ax: Any = None,
        *,
        x: str | None = None,
        column: str | None = None,
        style: str | None = None,
        **cell: Any,
    ) -> Any:
        """Plot a metric's mean with its 95% Monte Carlo interval, a line for each method.

        Parameters
        ----------
        metric
            "test_mse", "excess_mse" or one of the study's own.
        x, column
            A factor, "n_train" or an axis, for the x axis and for the panels. `x` is by default the
            first factor, or else "n_train".
        ax, style, **cell
            See the class. With `column`, `ax` and the return value have an Axes for each panel.
        """
        _, request = self._build_request(cell)
        axes = request.create_metric_chart(metric, x, column).draw_panels(ax, style)
        return axes[0] if column is None else np.array(axes, dtype=object)

    def plot_errors(
        self,
        ax: OptionalAxes = None,
        *,
        over: str | None = None,
        style: str | None = None,
        **cell: Any,
    ) -> "Axes":
        """Plot the training and the test MSE along one axis or factor.

        Parameters
        ----------
        ax, over, style, **cell
            See the class.
        """
        _, request = self._build_request(cell)
        return request.create_errors_chart(over).draw(ax, style)

    def plot_curves(
        self, ax: OptionalAxes = None, *, style: str | None = None, **cell: Any
    ) -> "Axes":
        """Plot one cell's fitted curve, with its quantile band over seeds.

        Parameters
        ----------
        ax, style, **cell
            See the class.
        """
        scenario, request = self._build_request(cell)
        return request.create_curves_chart(scenario.diagnostics.curves).draw(ax, style)

    def plot_heatmap(
        self, ax: OptionalAxes = None, *, style: str | None = None, **cell: Any
    ) -> "Axes":
        """Plot the test MSE over two axes at one size, and mark the recommended cell.

        Parameters
        ----------
        ax, style, **cell
            See the class.
        """
        _, request = self._build_request(cell)
        return request.create_heatmap_chart().draw(ax, style)

    def plot_learning_curve(
        self, ax: OptionalAxes = None, *, style: str | None = None, **cell: Any
    ) -> "Axes":
        """Plot the errors over n_train, of the given cell or of each method's recommended cells.

        Parameters
        ----------
        ax, style, **cell
            See the class.
        """
        _, request = self._build_request(cell)
        return request.create_learning_curve_chart().draw(ax, style)

    def plot_methods(
        self, ax: OptionalAxes = None, *, style: str | None = None, **cell: Any
    ) -> "Axes":
        """Plot each method's paired difference from the best, with its confidence interval.

        Parameters
        ----------
        ax, style, **cell
            See the class.
        """
        _, request = self._build_request(cell)
        return request.create_methods_chart().draw(ax, style)

    def plot_bias_variance(
        self,
        ax: OptionalAxes = None,
        *,
        over: str | None = None,
        style: str | None = None,
        **cell: Any,
    ) -> "Axes":
        """Plot squared bias, variance and noise along one axis.

        Parameters
        ----------
        ax, over, style, **cell
            See the class.
        """
        scenario, request = self._build_request(cell)
        return request.create_bias_variance_chart(over, scenario.bias_variance).draw(ax, style)

    def plot_weights(
        self,
        ax: OptionalAxes = None,
        *,
        over: str | None = None,
        style: str | None = None,
        **cell: Any,
    ) -> "Axes":
        """Plot the first seed's coefficients along one axis.

        Parameters
        ----------
        ax, over, style, **cell
            See the class.
        """
        scenario, request = self._build_request(cell)
        return request.create_coefficients_chart(
            over, scenario.diagnostics.coefficients, norm=False
        ).draw(ax, style)

    def plot_weight_norm(
        self,
        ax: OptionalAxes = None,
        *,
        over: str | None = None,
        style: str | None = None,
        **cell: Any,
    ) -> "Axes":
        """Plot the squared norm of the coefficients over seeds, along one axis.

        Parameters
        ----------
        ax, over, style, **cell
            See the class.
        """
        scenario, request = self._build_request(cell)
        return request.create_coefficients_chart(
            over, scenario.diagnostics.coefficients, norm=True
        ).draw(ax, style)

    def _build_request(self, cell: Mapping[str, Any]) -> tuple[ScenarioResult, "PlotRequest"]:
        from fitsweep.figures.factors import ScenarioGrid
        from fitsweep.figures.result_plots import PlotRequest

        request = PlotRequest(ScenarioGrid(list(map(_build_scored_grid, self._scenarios))), cell)
        return self._scenarios[request.scenario_index], request


def _build_scored_grid(scenario: ScenarioResult) -> "ScoredGrid":
    from fitsweep.figures.grid_slices import ScoredGrid

    ranking = scenario.rank_methods() if len(scenario.metadata.grid.methods) > 1 else None
    return ScoredGrid(scenario.metadata, scenario.summary, scenario.recommend_cells(), ranking)
