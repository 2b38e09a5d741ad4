"""The grid of a study: its axes, methods and cells, independent of any family's code.

A *setting* is one method with one value on each of its axes. A *cell* is a setting at one training
size. Cells are always ordered by training size, then method, then the method's axes with the last
changing fastest, so arrays over a study are (n_train, settings, ...). A *scenario* is one level of
each factor of the source, and has the whole grid.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, product
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from fitsweep.core.errors import InputError, suggest_names
from fitsweep.core.formatting import format_list, format_number

if TYPE_CHECKING:
    from pandas import DataFrame

# A value that is not a number, such as max_depth=None, is represented by a text label.
AxisValue = int | float | str
# The level of each factor. It is empty in a study without factors.
Scenario = dict[str, AxisValue]


def normalize_value(value: Any) -> str:
    """Return the key by which axis values are matched, so that 0.1 * 3 equals 0.3 and "0.3".

    Parameters
    ----------
    value
        A number, or text.
    """
    try:
        return f"{float(str(value)):z.12g}"
    except ValueError:
        return str(value)


def format_label(value: Any) -> str:
    """Format an object on one line, without memory addresses, which differ between runs.

    Parameters
    ----------
    value
        Any object. A function or a class is represented by its name.
    """
    text = str(getattr(value, "__name__", value))
    return " ".join(re.sub(r" at 0x\w+", "", text).split())


def label_values(values: Iterable[Any]) -> dict[AxisValue, Any]:
    """Map a unique table label to each distinct value, in the given order.

    Parameters
    ----------
    values
        Any objects. Distinct ones with equal labels, such as two lambdas or 1 and 1.0, are
        numbered: "<lambda> #2".
    """
    variants_by_label: dict[str, set[object]] = {}
    labelled: dict[Any, Any] = {}
    for value in values:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        label = value if is_number else format_label(value)
        variants = variants_by_label.setdefault(normalize_value(label), set())
        if (variant := type(value) if isinstance(value, Real | str) else id(value)) not in variants:
            variants.add(variant)
            labelled[label if len(variants) == 1 else f"{label} #{len(variants)}"] = value
    return labelled


def sort_labels(labels: Iterable[AxisValue]) -> tuple[AxisValue, ...]:
    """Sort labels that are all numbers, and keep the order of any others.

    Parameters
    ----------
    labels
        The keys that `label_values` returns.
    """
    labels = tuple(labels)
    return labels if any(isinstance(label, str) for label in labels) else tuple(sorted(labels))


def format_scenario(scenario: Scenario) -> str:
    """Format a scenario as "snr=0.25, rho=0".

    Parameters
    ----------
    scenario
        The level of each factor.
    """
    return ", ".join(f"{name}={normalize_value(level)}" for name, level in scenario.items())


@dataclass(frozen=True)
class Axis:
    """A hyperparameter and the values to try.

    Parameters
    ----------
    name
        Its column in result tables.
    values
        Numbers, or text labels of other values.
    flexible
        The end of `values` at which the model is most flexible, if that is known.
    minimum
        The lowest valid value, below which the grid cannot be extended.
    meaning
        A phrase for the report that completes the sentence "alpha is ...".
    """

    name: str
    values: tuple[AxisValue, ...]
    flexible: Literal["first", "last"] | None = None
    minimum: float | None = None
    meaning: str = field(default="", compare=False)

    def __len__(self) -> int:
        return len(self.values)

    def index(self, value: Any) -> int:
        """Return the index of a value, or raise InputError.

        Parameters
        ----------
        value
            Matched by `normalize_value`.
        """
        labels = [normalize_value(candidate) for candidate in self.values]
        if normalize_value(value) not in labels:
            raise InputError(
                f"is {value!r}, which was not swept. Choose from {', '.join(labels)}.", self.name
            )
        return labels.index(normalize_value(value))


def build_penalty_axis(alphas: tuple[float, ...]) -> Axis:
    """Build the axis `alpha`.

    Parameters
    ----------
    alphas
        The penalties, in ascending order.
    """
    return Axis("alpha", alphas, "first", 0, "the regularisation strength, where 0 is none")


@dataclass(frozen=True)
class Method:
    """The description of a family with its grid.

    Parameters
    ----------
    name
        The name of the method in the study.
    family
        The name of its family.
    axes
        Its hyperparameters. The first controls complexity.
    form
        The options that all its settings share.
    tuned_axes
        The hyperparameters that it selects inside each trial.
    """

    name: str
    family: str
    axes: tuple[Axis, ...]
    form: dict[str, AxisValue] = field(default_factory=dict)
    tuned_axes: tuple[Axis, ...] = ()

    @property
    def is_oracle_tuned(self) -> bool:
        """Whether it has several settings, of which the study selects one by its test error."""
        return self.size > 1

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Cell:
    """A method at one training size, with one value on each axis. Cells of different studies
    compare equal if these match.

    Parameters
    ----------
    n_train
        The training size.
    method
        The name of the method.
    values
        The value on each axis.
    """

    n_train: int
    method: str
    values: dict[str, AxisValue] = field(compare=False)
    _identity: frozenset[tuple[str, str]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        pairs = frozenset((name, normalize_value(value)) for name, value in self.values.items())
        object.__setattr__(self, "_identity", pairs)

    @property
    def label(self) -> str:
        """Such as "degree 3 with alpha 0", or "" for a method without axes."""
        first, *others = [
            f"{name} {format_axis_value(value)}" for name, value in self.values.items()
        ] or [""]
        return f"{first} with {format_list(others)}" if others else first


def format_axis_value(value: AxisValue) -> str:
    """Format a value for display.

    Parameters
    ----------
    value
        Text is unchanged, and a number keeps 6 significant digits.
    """
    return value if isinstance(value, str) else format_number(value, 6)


@dataclass(frozen=True)
class Grid:
    """All the cells of a study.

    Parameters
    ----------
    n_train
        The training sizes, in ascending order.
    methods
        The methods, in the study's order.
    """

    n_train: tuple[int, ...]
    methods: tuple[Method, ...]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of sizes and of settings."""
        return len(self.n_train), sum(method.size for method in self.methods)

    def __len__(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def method_slices(self) -> dict[str, slice]:
        """The slice of each method on the axis of settings."""
        ends = accumulate(method.size for method in self.methods)
        return {m.name: slice(end - m.size, end) for m, end in zip(self.methods, ends, strict=True)}

    @cached_property
    def cells(self) -> list[Cell]:
        """All cells, in the order of the rows of the summary."""
        return [cell for n in self.n_train for cell in self._list_cells(n)]

    def _list_cells(self, n_train: int) -> list[Cell]:
        return [
            Cell(
                n_train, method.name, {a.name: v for a, v in zip(method.axes, values, strict=True)}
            )
            for method in self.methods
            for values in product(*(axis.values for axis in method.axes))
        ]

    @property
    def axis_names(self) -> list[str]:
        return list(dict.fromkeys(axis.name for method in self.methods for axis in method.axes))

    @property
    def columns(self) -> list[str]:
        """The columns that identify a cell in a table."""
        return ["n_train", *["model"] * (len(self.methods) > 1), *self.axis_names]

    def get_method(self, name: str | None = None) -> Method:
        """Look up a method, or raise InputError.

        Parameters
        ----------
        name
            Optional if the grid has only one method.
        """
        by_name = {method.name: method for method in self.methods}
        if name is None and len(by_name) == 1:
            return self.methods[0]
        if name not in by_name:
            raise InputError(f"is {name!r}. {suggest_names(str(name), by_name)}", "model")
        return by_name[name]

    def build_row(self, cell: Cell, prefix: str = "") -> dict[str, Any]:
        """Convert a cell to a table row, with NaN for the axes that its method lacks.

        Parameters
        ----------
        cell
            The cell.
        prefix
            Prepended to each column except n_train.
        """
        values = {"model": cell.method, **cell.values}
        columns = {f"{prefix}{name}": values.get(name, math.nan) for name in self.columns[1:]}
        return {"n_train": cell.n_train, **columns}

    def build_table(self, **columns: Any) -> "DataFrame":
        """Build a table with one row for each cell.

        Parameters
        ----------
        **columns
            The columns to append, each (n_train, settings).
        """
        import pandas as pd

        settings = pd.DataFrame([self.build_row(cell) for cell in self._list_cells(0)])
        cells = pd.concat([settings.assign(n_train=n) for n in self.n_train], ignore_index=True)
        values = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
        return pd.concat([cells, values], axis=1)

    def locate_cell(self, row: Mapping[str, Any], prefix: str = "") -> tuple[int, int]:
        """Return the size index and the setting index of the cell that a table row identifies.

        Parameters
        ----------
        row
            A value for each of `columns` that applies to the cell.
        prefix
            As in `build_row`.
        """
        method = self.get_method(row.get(f"{prefix}model"))
        offset = 0
        for axis in method.axes:
            if prefix + axis.name not in row:
                raise InputError("is not given. A cell has a value on each axis.", axis.name)
            offset = offset * len(axis) + axis.index(row[prefix + axis.name])
        size_index = Axis("n_train", self.n_train).index(row.get("n_train"))
        return size_index, self.method_slices[method.name].start + offset

    def get_cell(self, size_index: int, setting_index: int) -> Cell:
        """Return the cell at a position.

        Parameters
        ----------
        size_index
            The index into `n_train`.
        setting_index
            The index among the settings of all methods.
        """
        return self.cells[size_index * self.shape[1] + setting_index]
