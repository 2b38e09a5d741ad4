"""The reader's output: numeric arrays, and the schema of the columns that they encode."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.tables.options import ReadOptions

ColumnKind = Literal["number", "date", "duration", "text"]
Transform = Literal["log", "log10", "sqrt"]

# Each transform and its inverse. All are increasing, so they preserve the order of bounds.
_TRANSFORMS: dict[Transform, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "log": (np.log, np.exp),
    "log10": (np.log10, lambda values: 10.0**values),
    "sqrt": (np.sqrt, lambda values: np.maximum(values, 0) ** 2),
}
# A spreadsheet stores a percentage as a fraction, a duration in days, and a date in days since
# 1899-12-30.
_SPREADSHEET_FACTORS = {"%": 100.0, "minutes": 1440.0}
_UNIX_EPOCH_SERIAL = 25569.0


@dataclass(frozen=True)
class Feature:
    """The schema of one column of the user's table. The fields are stored in model.json.

    Parameters
    ----------
    name : str
        The column's name.
    kind : {"number", "date", "duration", "text"}
        A date is encoded as days since 1970-01-01, and text as indicator columns.
    levels : tuple of str
        The categories of a text column. The first is the reference level.
    transform : {"log", "log10", "sqrt"}, optional
        The function that is applied to a numeric column.
    unit : str or None
        "%" for percentage points, "minutes" or "days" for a duration, and otherwise "". None in a
        model of format version 1, which reads a workbook's 12% as 0.12.
    averaged : bool
        Whether an unseen level is encoded as missing, so that it is predicted as the average
        level, instead of as the reference level.
    is_coded : bool
        Whether a text column is encoded as one column of indices into `levels`, with NaN for a
        missing or unseen level, instead of as indicators.
    notation : str
        How the training cells were written, for exported formulas. For dates and durations, the
        first cell with every digit as 0, or "mm:ss". For numbers that are not float literals,
        "0.0" or "0,0" by their decimal separator. Otherwise "".
    spellings : tuple of (str, str)
        Each rare spelling that was merged in training, and its level.
    """

    name: str
    kind: ColumnKind
    levels: tuple[str, ...] = ()
    transform: Transform | None = None
    unit: str | None = ""
    averaged: bool = False
    is_coded: bool = False
    notation: str = field(default="", compare=False)
    spellings: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        # JSON gives lists.
        object.__setattr__(self, "levels", tuple(self.levels))
        object.__setattr__(self, "spellings", tuple(map(tuple, self.spellings)))

    @property
    def label(self) -> str:
        """The name with its transform, such as log10(dose)."""
        return f"{self.transform}({self.name})" if self.transform else self.name

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the encoded columns. The reference level has no indicator."""
        if self.kind == "text" and not self.is_coded:
            return tuple(f"{self.name}={level}" for level in self.levels[1:])
        return (self.label,)

    @property
    def unit_description(self) -> str:
        """The unit of the encoded values, or "" if they are the numbers in the table."""
        if self.kind == "date":
            return "days since 1970-01-01"
        return "percentage points" if self.unit == "%" else self.unit or ""

    @property
    def spreadsheet_conversion(self) -> tuple[float, float]:
        """(factor, offset), such that factor * cell + offset is the value before any transform."""
        if self.notation == "mm:ss":  # a spreadsheet reads such a cell as hh:mm
            return _SPREADSHEET_FACTORS["minutes"] / 60, 0.0
        offset = -_UNIX_EPOCH_SERIAL if self.kind == "date" else 0.0
        return _SPREADSHEET_FACTORS.get(self.unit or "", 1.0), offset

    def apply_transform(self, values: Array) -> Array:
        """Apply `transform`. The result is not finite outside the transform's domain.

        Parameters
        ----------
        values : ndarray
            Values in the column's original units.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            return _TRANSFORMS[self.transform][0](values) if self.transform else values

    def invert_transform(self, values: Array) -> Array:
        """Convert to the column's original units.

        Parameters
        ----------
        values : ndarray
            Values on the transformed scale.
        """
        with np.errstate(over="ignore"):
            return _TRANSFORMS[self.transform][1](values) if self.transform else values


@dataclass(frozen=True)
class Dataset:
    """The training data of a model, with transforms already applied.

    Parameters
    ----------
    x : ndarray of shape (row_count, column_count)
        The `columns` of each feature in order, with NaN for a value to impute.
    y : ndarray of shape (row_count,)
        The target.
    target : str
        The target's label.
    features : tuple of Feature
        The schema of `x`.
    row_numbers : ndarray of shape (row_count,)
        Each row's line or sheet row in a file, or its 0-based position in a frame.
    groups : ndarray of shape (row_count,), optional
        Group indices from 0, in the sorted order of the labels.
    weights : ndarray of shape (row_count,), optional
        Inverse variances, up to a constant factor.
    time : str, optional
        The name of the time column.
    times : ndarray of shape (row_count,), optional
        The values of the time column.
    rows_dropped : int
        The number of rows that were excluded.
    notes : tuple of str
        Messages for the user about how the table was read.
    options : ReadOptions
        The given options, plus those inferred from the file that a prediction inherits.
    outcome : Feature
        The target's schema. By default, an untransformed number named `target`.
    has_absolute_weights : bool
        Whether `weights` are exactly 1 / SD², with no unknown factor.
    """

    x: Array
    y: Array
    target: str
    features: tuple[Feature, ...]
    row_numbers: Indices
    groups: Indices | None = None
    weights: Array | None = None
    time: str | None = None
    times: Array | None = None
    rows_dropped: int = 0
    notes: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    outcome: Feature = Feature("", "number")
    has_absolute_weights: bool = False

    def __post_init__(self) -> None:
        if not self.outcome.name:
            object.__setattr__(self, "outcome", Feature(self.target, "number"))

    @property
    def column_names(self) -> tuple[str, ...]:
        """The name of each column of `x`."""
        return tuple(name for feature in self.features for name in feature.columns)

    @property
    def feature_indices(self) -> list[int]:
        """For each column of `x`, its feature's index in `features`."""
        return [index for index, feature in enumerate(self.features) for _ in feature.columns]

    def take_rows(self, rows: Indices | Mask) -> "Dataset":
        """Select rows. Groups are not renumbered.

        Parameters
        ----------
        rows : ndarray
            Row indices, or a boolean mask.
        """
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]
