"""A study's scored grid, and the one-dimensional slices of it that figures plot.

A cell's index is (size_index, setting_index), as `Grid.locate_cell` returns it.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas import DataFrame

from fitsweep.core.arrays import Array
from fitsweep.core.cells import Axis, AxisValue, Grid, Method, format_axis_value
from fitsweep.core.errors import InputError
from fitsweep.regression.output.description import Description
from fitsweep.regression.output.messages import get_grid_cell
from fitsweep.study.findings import Findings, StudyMetadata

CellIndex = tuple[int, int]
N_TRAIN, MODEL = "n_train", "model"
# The roles of highlighted cells. A study has a selected model or recommendations, never both.
SELECTED, RECOMMENDED, GRID_MINIMUM = "selected model", "recommended", "grid minimum"


@dataclass(frozen=True)
class ScoredGrid:
    """A study's grid with its scores. Indexing by a summary column gives (sizes, settings).

    Parameters
    ----------
    metadata, summary, recommendations, ranking
        As in `Findings`.
    selected_model
        The model fitted to a whole table, which replaces the recommendations.
    """

    metadata: StudyMetadata
    summary: DataFrame
    recommendations: DataFrame
    ranking: DataFrame | None = None
    selected_model: Description | None = None

    @classmethod
    def from_findings(cls, findings: Findings) -> "ScoredGrid":
        tables = findings.summary, findings.recommendations, findings.ranking
        inspection = findings.model_inspection
        return cls(findings.metadata, *tables, inspection.description if inspection else None)

    @property
    def grid(self) -> Grid:
        return self.metadata.grid

    @property
    def size_axis(self) -> Axis:
        return Axis(N_TRAIN, self.grid.n_train)

    @property
    def last_size_index(self) -> int:
        return len(self.grid.n_train) - 1

    @cached_property
    def default_size_index(self) -> int:
        """The training size that figures show by default.

        For a table it is the largest. Otherwise it is the smallest at which each method's most
        flexible cell has a median test MSE below the baseline's: overfitting is visible there,
        and the errors still fit on one axis.
        """
        medians = self["test_mse_median"]
        for size_index, baseline in enumerate(self.recommendations["baseline_mse"]):
            cells = [self.get_most_flexible_cell(size_index, m) for m in self.grid.methods]
            if self.metadata.n_rows is None and not any(medians[c] >= baseline for c in cells):
                return size_index
        return self.last_size_index

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.summary[column].to_numpy().reshape(self.grid.shape)

    def get_method(self, setting_index: int) -> Method:
        return self.grid.get_method(self.grid.get_cell(0, setting_index).method)

    def get_chosen_setting(self, size_index: int) -> int | None:
        """Return the recommended setting, or the selected model's (None if it is off the grid)."""
        if self.selected_model:
            return self._selected_setting
        return self.grid.locate_cell(self._recommendation_rows[size_index])[1]

    def get_roles(self, size_index: int) -> dict[int, str]:
        """Return the role of each highlighted setting at `size_index`, the chosen one first."""
        chosen = self.get_chosen_setting(size_index)
        _, minimum = self.grid.locate_cell(self._recommendation_rows[size_index], "best_")
        roles = {} if chosen is None else {chosen: SELECTED if self.selected_model else RECOMMENDED}
        return roles if minimum == chosen else roles | {minimum: GRID_MINIMUM}

    def get_reference_cell(self, size_index: int, method: Method | None = None) -> CellIndex:
        """Return the cell that represents `method`, or the whole study, at `size_index`."""
        setting_index = next(iter(self.get_roles(size_index)))
        if method is None or self.get_method(setting_index) == method:
            return size_index, setting_index
        ranking = self.get_ranking(size_index).set_index(MODEL, drop=False)
        return self.grid.locate_cell(ranking.loc[method.name])

    def get_ranking(self, size_index: int) -> DataFrame:
        assert self.ranking is not None
        return self.ranking[self.ranking[N_TRAIN] == self.grid.n_train[size_index]]

    def get_most_flexible_cell(self, size_index: int, method: Method) -> CellIndex:
        """Return the reference cell of `method`, moved to the flexible end of each ordered axis."""
        end_indices = {"first": 0, "last": -1}
        values = {a.name: a.values[end_indices[a.flexible]] for a in method.axes if a.flexible}
        return self.replace_values(self.get_reference_cell(size_index, method), values)

    def replace_values(self, cell: CellIndex, values: Mapping[str, AxisValue]) -> CellIndex:
        """Return the cell that equals `cell` except for the axis values in `values`."""
        return self.grid.locate_cell({**self.grid.build_row(self.grid.get_cell(*cell)), **values})

    def slice_along(self, axis: Axis, cell: CellIndex) -> "GridSlice":
        """Return the slice along `axis` that passes through `cell`."""
        cells = [self.replace_values(cell, {axis.name: value}) for value in axis.values]
        return GridSlice(self, axis, cells)

    def slice_over_sizes(self, method: Method | None = None) -> "GridSlice":
        """Return the reference cell of `method`, or of the study, at each training size."""
        cells = [self.get_reference_cell(index, method) for index in range(len(self.size_axis))]
        return GridSlice(self, self.size_axis, cells)

    def slice_over_methods(self, size_index: int) -> "GridSlice":
        """Return the reference cell of each method at `size_index`."""
        cells = [self.get_reference_cell(size_index, method) for method in self.grid.methods]
        return GridSlice(self, Axis(MODEL, tuple(self.grid.method_slices)), cells)

    def format_coordinates(self, cell_index: CellIndex) -> list[str]:
        """Format a cell as ["N = 25", "knots 5"], with its factors and any informative method."""
        cell = self.grid.get_cell(*cell_index)
        method = {MODEL: cell.method} if len(self.grid.methods) > 1 or not cell.values else {}
        coordinates = {**self.metadata.scenario, N_TRAIN: cell.n_train, **method, **cell.values}
        return [format_coordinate(name, value) for name, value in coordinates.items()]

    def format_setting(self, setting_index: int) -> str:
        """Format a setting as "knots 5" or, among several methods, "spline (knots 5)"."""
        cell = self.grid.get_cell(0, setting_index)
        if len(self.grid.methods) > 1 and cell.label:
            return f"{cell.method} ({cell.label})"
        return cell.label or cell.method

    @cached_property
    def _recommendation_rows(self) -> list[dict[str, Any]]:
        return self.recommendations.to_dict("records")

    @cached_property
    def _selected_setting(self) -> int | None:
        assert self.selected_model is not None
        curve = self.selected_model.curve
        values = {"curve": curve} if curve else get_grid_cell(self.selected_model)
        for method in self.grid.methods:
            if values and method.family == self.selected_model.family:
                with suppress(InputError):
                    row = {N_TRAIN: self.grid.n_train[0], MODEL: method.name, **values}
                    return self.grid.locate_cell(row)[1]
        return None


@dataclass(frozen=True)
class GridSlice:
    """One cell for each value of an axis. Indexing by a summary column gives (cells,).

    Parameters
    ----------
    scored_grid
        The grid that the cells belong to.
    axis, cells
        The axis, and the cell at each of its values.
    """

    scored_grid: ScoredGrid
    axis: Axis
    cells: list[CellIndex]

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.take_values(self.scored_grid[column])

    def take_values(self, array: NDArray[Any], first_setting: int = 0) -> NDArray[Any]:
        """Reduce `array` from (sizes, settings from `first_setting` on, ...) to (cells, ...)."""
        size_indices, setting_indices = np.transpose(self.cells)
        return array[size_indices, setting_indices - first_setting]

    def select_cells(self, indices: Sequence[int]) -> "GridSlice":
        axis = replace(self.axis, values=tuple(self.axis.values[index] for index in indices))
        return GridSlice(self.scored_grid, axis, [self.cells[index] for index in indices])

    def format_value(self, index: int) -> str:
        return format_coordinate(self.axis.name, self.axis.values[index])

    def format_panel_title(self, slices: Sequence["GridSlice"]) -> str:
        """List the fixed coordinates, unless `slices` has one panel: the chart's title has them."""
        return ", ".join(self.fixed_coordinates) if len(slices) > 1 else ""

    @property
    def varies_data(self) -> bool:
        """Whether its cells have different data, so that none of them is chosen over the others."""
        return self.axis.name == N_TRAIN

    @property
    def tick_labels(self) -> list[str]:
        return [format_axis_value(value) for value in self.axis.values]

    @property
    def axis_label(self) -> str:
        return format_axis_label(self.axis.name)

    @cached_property
    def fixed_coordinates(self) -> list[str]:
        """The formatted coordinates that all its cells share."""
        first, *others = map(self.scored_grid.format_coordinates, self.cells)
        shared = (label for label in first if all(label in other for other in others))
        return [label for label in shared if label != self.format_value(0)]

    @cached_property
    def roles(self) -> list[str | None]:
        return [self.scored_grid.get_roles(size).get(setting) for size, setting in self.cells]

    @property
    def chosen_indices(self) -> list[int]:
        """The indices of the recommended cells or of the selected model."""
        return [index for index, role in enumerate(self.roles) if role in (SELECTED, RECOMMENDED)]


def format_coordinate(axis_name: str, value: AxisValue) -> str:
    """Format `value` on the axis `axis_name`, as "N = 25" or "knots 5"."""
    if axis_name == N_TRAIN:
        return f"N = {value:,}"
    return str(value) if axis_name == MODEL else f"{axis_name} {format_axis_value(value)}"


def format_axis_label(axis_name: str) -> str:
    """Return the label of a plot's axis that runs over `axis_name`."""
    return {N_TRAIN: "training rows, N", MODEL: ""}.get(axis_name, axis_name)


def get_swept_axes(method: Method) -> list[Axis]:
    """Return the axes of `method` that have several values, or else one single-valued axis."""
    swept_axes = [axis for axis in method.axes if len(axis) > 1]
    return swept_axes or [*method.axes[:1]] or [Axis(MODEL, (method.name,))]


def subsample_indices(length: int, max_count: int, required: Iterable[int] = ()) -> list[int]:
    """Select well-spaced indices by farthest-point sampling.

    Parameters
    ----------
    length
        The length of the sequence to index.
    max_count
        The maximum number of indices to return.
    required
        The indices to select first. The last and the first index follow them.
    """
    selected = list(dict.fromkeys([*required, length - 1, 0]))[:max_count]
    indices = np.arange(length)
    distances = np.abs(indices[:, None] - selected).min(axis=1)
    while len(selected) < min(max_count, length):
        selected.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(indices - selected[-1]))
    return sorted(selected)


def find_min_index(values: Array) -> int:
    """Like `np.nanargmin`, but return 0 if all `values` are NaN."""
    return int(np.where(np.isnan(values), np.inf, values).argmin())


def find_max_index(values: Array) -> int:
    """Like `np.nanargmax`, but return 0 if all `values` are NaN."""
    return find_min_index(-values)
