"""The tables of a study's result."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from fitsweep.core.arrays import Array
from fitsweep.core.cells import Axis, format_axis_value, format_scenario
from fitsweep.core.checks import check_list
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.core.formatting import format_list
from fitsweep.result.scenario import ScenarioResult
from fitsweep.study.columns import TEST_MSE
from fitsweep.study.recommendation import describe_doubling_gain
from fitsweep.study.scenarios import concatenate_scenarios
from fitsweep.study.summary import compute_paired_difference, list_trials, summarize_selections

CellKey = Sequence[Any] | Mapping[str, Any]
_DISPLAYED_COLUMNS = ("test_mse_mean", "test_mse_se", "test_mse_median")
_MAX_DISPLAYED_ROWS = 20


class ResultTables:
    """The tables of a study. Each starts with a column for each factor.

    Parameters
    ----------
    scenarios
        The results of each scenario.
    """

    def __init__(self, scenarios: Sequence[ScenarioResult]) -> None:
        self._scenarios, self._grid = scenarios, scenarios[0].metadata.grid
        levels = [scenario.metadata.scenario for scenario in scenarios]
        self._factors = [
            Axis(name, tuple(dict.fromkeys(scenario[name] for scenario in levels)))
            for name in levels[0]
        ]

    def trials(self) -> pd.DataFrame:
        """Return a row for each seed of each cell, with its errors, metrics and tuned values."""
        return self._concatenate_tables(
            list_trials(item.metadata, item.scores) for item in self._scenarios
        )

    def summary(self) -> pd.DataFrame:
        """Return a row for each cell, with means, quantiles and intervals over the seeds."""
        return self._concatenate_tables(item.summary for item in self._scenarios)

    def recommend(self, tolerance: float | None = None) -> pd.DataFrame:
        """Return the recommended cell at each n_train: the simplest good cell of the best method.

        Parameters
        ----------
        tolerance
            The relative excess over the method's lowest mean test MSE that a simpler cell may have.
            The default is 0.01, or that of a loaded study.
        """
        return self._concatenate_tables(item.recommend_cells(tolerance) for item in self._scenarios)

    def ranking(self, tolerance: float | None = None) -> pd.DataFrame:
        """Return each method's cell at each n_train, best first, paired by seed with the first.

        Parameters
        ----------
        tolerance
            As in `recommend`.
        """
        return self._concatenate_tables(item.rank_methods(tolerance) for item in self._scenarios)

    def selections(self) -> pd.DataFrame:
        """Return the share of seeds on which each tuned method selects each of its settings."""
        tables = [summarize_selections(item.metadata, item.scores) for item in self._scenarios]
        if tables[0] is None:
            raise InputError("This study has no tuned method. Wrap a family in fs.models.Tuned.")
        return self._concatenate_tables(tables)

    def more_data(self) -> str:
        """Return a line for each scenario on the gain from doubling the largest n_train.

        A loaded study of a table also has a selected model, whose gain is then the first line.
        """
        lines = [
            _add_scenario_prefix(item, describe_doubling_gain(item.recommend_cells()))
            for item in self._scenarios
        ]
        if inspection := self._scenarios[0].model_inspection:
            methods = format_list([method.name for method in self._grid.methods])
            lines = [f"The {methods} grid, not the selected model: {line}" for line in lines]
            if inspection.assessment:
                lines.insert(0, f"The selected model: {inspection.assessment.more_data}")
        return "\n".join(lines)

    def failures(self) -> dict[str, str]:
        """Return, for each method that failed or warned, the count, sizes and first message."""
        lines: dict[str, list[str]] = {}
        for item in self._scenarios:
            for method, description in item.scores.describe_failures(self._grid).items():
                lines.setdefault(method, []).append(_add_scenario_prefix(item, description))
        return {method: "\n".join(descriptions) for method, descriptions in lines.items()}

    def difference(self, first: CellKey, second: CellKey, metric: str = TEST_MSE) -> pd.Series:
        """Return statistics of one cell's metric minus another's, paired by seed.

        Parameters
        ----------
        first, second
            Each is a row of any table here, a dict, or a tuple of (factors..., n_train, model if
            there are several, its axes...). A method that has only one cell can be given by name.
        metric
            "test_mse", "train_mse", or the name of another metric of the study.
        """
        metadata = self._scenarios[0].metadata
        if metric not in (names := [TEST_MSE, "train_mse", *metadata.metric_names]):
            raise InputError(f"is {metric!r}. {suggest_names(str(metric), names)}", "metric")
        values = (self._get_cell_values(cell, metric) for cell in (first, second))
        return pd.Series(compute_paired_difference(metadata, *values))

    def bias_variance(self) -> pd.DataFrame:
        """Return a row for each cell: bias2, variance and noise, which sum to the expected MSE.

        Without a true function, bias2 and noise are NaN, and `bias2_plus_noise` holds their sum.
        """
        return self._concatenate_tables(item.bias_variance for item in self._scenarios)

    def audit(self) -> pd.DataFrame:
        """Return, for each n_train and selection rule, the median selection and its test error."""
        return self._concatenate_tables(item.audit_tables[0] for item in self._scenarios)

    def audit_picks(self) -> pd.DataFrame:
        """Return the share of seeds on which each rule selects each cell."""
        return self._concatenate_tables(item.audit_tables[1] for item in self._scenarios)

    def __repr__(self) -> str:
        return f"<Result of {self._describe_study()}>"

    def _repr_html_(self) -> str:
        key_columns = [*(factor.name for factor in self._factors), *self._grid.columns]

        def format_table(table: pd.DataFrame, *columns: str) -> str:
            with pd.option_context("display.max_colwidth", None):
                return table[[*key_columns, *columns]].to_html(
                    index=False,
                    max_rows=_MAX_DISPLAYED_ROWS,
                    float_format="{:.4g}".format,
                    na_rep="",
                )

        summary = self.summary()
        is_truncated = len(summary) > _MAX_DISPLAYED_ROWS
        extent = (
            f"{_MAX_DISPLAYED_ROWS} of {len(summary):,} cells" if is_truncated else "every cell"
        )
        try:
            recommended = format_table(self.recommend(), *_DISPLAYED_COLUMNS, "note")
            recommended += "".join(
                f"<p>{escape(line)}</p>" for line in self.more_data().splitlines()
            )
        except InputError as error:
            recommended = f"<p>{escape(str(error))}</p>"
        return (
            f"<div><p>A sweep of {escape(self._describe_study())}.</p>"
            f"<p><b>Recommended</b> at each size, from <code>recommend()</code>:</p>{recommended}"
            f"<p><b>Summary</b> of {extent}, from <code>summary()</code>:</p>"
            f"{format_table(summary, 'train_mse_mean', *_DISPLAYED_COLUMNS, 'heavy_tail')}</div>"
        )

    def _describe_study(self) -> str:
        grid, metadata = self._grid, self._scenarios[0].metadata
        names = metadata.feature_names
        features = ", ".join(names) if len(names) <= 3 else f"{len(names)} features"
        axes = grid.methods[0].axes if len(grid.methods) == 1 else ()
        parts = [method.name for method in grid.methods]
        for axis in (*axes, *self._factors, Axis("n_train", grid.n_train)):
            first, *others = map(format_axis_value, axis.values)
            extent = f" to {others[-1]} ({len(axis)} values)" if others else ""
            parts.append(f"{axis.name} {first}{extent}")
        return f"{metadata.target_name} on {features}: {', '.join(parts)}, seeds {metadata.n_seeds}"

    def _concatenate_tables(self, tables: Iterable[Any]) -> pd.DataFrame:
        return concatenate_scenarios((item.metadata for item in self._scenarios), tables)

    def _find_scenario(self, values: Mapping[str, Any]) -> ScenarioResult:
        """Find the scenario with these levels. A factor with only one level may be omitted."""
        index = 0
        for factor in self._factors:
            if factor.name not in values and len(factor) > 1:
                levels = ", ".join(map(format_axis_value, factor.values))
                raise InputError(
                    f"is a factor, and is not given. Choose from {levels}.", factor.name
                )
            index = index * len(factor) + factor.index(values.get(factor.name, factor.values[0]))
        return self._scenarios[index]

    def _get_cell_values(self, cell: CellKey, metric: str) -> Array:
        row = cell if isinstance(cell, Mapping | pd.Series) else self._parse_cell(cell)
        return self._find_scenario(row).scores.get_values(metric, self._grid.locate_cell(row))

    def _parse_cell(self, cell: Sequence[Any]) -> dict[str, Any]:
        """Convert a tuple, or the name of a method that has a single cell, to a table row."""
        grid = self._grid
        axes = [*self._factors, Axis("n_train", grid.n_train)]
        has_methods = len(grid.methods) > 1
        names = [axis.name for axis in axes] + ["model"] * has_methods
        if isinstance(cell, str):
            method, values = grid.get_method(cell), None
            if all(len(axis) == 1 for axis in (*axes, *method.axes)):
                return {"model": cell} | {a.name: a.values[0] for a in (*axes, *method.axes)}
            problem = f"{cell!r} has several cells"
        else:
            values = tuple(check_list(cell, "cell"))
            problem = f"this is {values}"
            if has_methods and len(values) < len(names):
                raise InputError(f"A cell is ({', '.join(names)}, its axes...), but {problem}.")
            method = grid.get_method(values[len(axes)] if has_methods else None)
        names += [axis.name for axis in method.axes]
        if values is None or len(values) != len(names):
            raise InputError(f"A cell is ({', '.join(names)}), but {problem}.")
        return dict(zip(names, values, strict=True))


def _add_scenario_prefix(result: ScenarioResult, text: str) -> str:
    scenario = result.metadata.scenario
    return f"{format_scenario(scenario)}: {text}" if scenario else text
