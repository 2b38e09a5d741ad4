"""A table of named columns whose cells are not yet parsed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.checks import MAX_ROWS
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.tables.string_arrays import WHITESPACE, Cells, cast_to_strings, trim_cells

MAX_BYTES = 10**9
MAX_VALUES = 200_000_000
# Captures the function and the column name of a term such as log(x).
FUNCTION_CALL = r"(?s)\s*(\w+)\s*\((.+)\)\s*"
DAYS_SUFFIX = " (days)"
_SAMPLE_SIZE = 300


@dataclass(frozen=True)
class RawColumn:
    """One unparsed column.

    Parameters
    ----------
    name : str
        A name that is unique in the table.
    cells : Cells
        Every cell, as text or in the source's Arrow type.
    native_values : ndarray of shape (row_count,)
        The values that the source stores as numbers, with NaN for all other cells.
    native_type : {"number", "percent", "date", "duration"}
        The meaning of `native_values`. Percentages are fractions; dates and durations are days.
    header_text : str, optional
        The column's cell in a header row, which may be empty or equal to another's.
    sheet_column : int, optional
        The 0-based position in a workbook's sheet.
    """

    name: str
    cells: Cells
    native_values: Array
    native_type: Literal["number", "percent", "date", "duration"] = "number"
    header_text: str | None = None
    sheet_column: int | None = None

    @classmethod
    def from_arrow(cls, name: str, cells: Cells) -> Self:
        """Build a column from Arrow data.

        Parameters
        ----------
        name : str
            The column's name.
        cells : Cells
            Cells of any Arrow type.
        """
        # Days are independent of the time resolution, which differs between tables.
        if pa.types.is_duration(cells.type):
            days = np.asarray(cells) / np.timedelta64(1, "D")
            return cls(name, pa.array(days, from_pandas=True), days, "duration")
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            days = (np.asarray(cells) - np.datetime64(0, "D")) / np.timedelta64(1, "D")
            return cls(name, cells, days, "date")
        is_exact = pa.types.is_float64(cells.type) or pa.types.is_integer(cells.type)
        if is_exact or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
            # A cast through text gives a float32 0.1 the value that its CSV export would have.
            cells = cells if is_exact else cells.cast(pa.string())
            return cls(name, cells, np.asarray(cells.cast(pa.float64(), safe=False)))
        try:
            cells = cast_to_strings(cells)
        except pa.ArrowException:  # lists, structs and binary data
            cells = pa.array(["" if c is None else str(c) for c in cells.to_pylist()], pa.string())
        return cls(name, cells, np.broadcast_to(np.nan, len(cells)))

    @cached_property
    def text_sample(self) -> list[str]:
        """Evenly spaced cells that are neither empty nor native numbers."""
        row_indices = sample_evenly(np.flatnonzero(np.isnan(self.native_values)))
        return list(filter(None, trim_cells(self.cells.take(row_indices)).to_pylist()))


@dataclass(frozen=True)
class RawTable:
    """Unparsed columns of equal length.

    Parameters
    ----------
    source : str
        The table's name in messages.
    columns : tuple of RawColumn
        The columns, from left to right.
    row_numbers : ndarray of shape (row_count,)
        Each row's number as an editor or a spreadsheet shows it.
    delimiter : str, optional
        The delimiter of a text file with several columns.
    has_header : bool
        Whether the source names its columns.
    notes : list of str
        Messages for the user, to which each reading step appends.
    is_file : bool
        False for a frame or an array, whose user cannot pass flags.
    """

    source: str
    columns: tuple[RawColumn, ...]
    row_numbers: Indices
    delimiter: str | None = None
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    is_file: bool = True

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def _columns_by_name(self) -> dict[str, list[RawColumn]]:
        columns: dict[str, list[RawColumn]] = {}
        for column in self.columns:
            columns.setdefault(column.name, []).append(column)
        return columns

    def get_position(self, name: str) -> int:
        """Return the 0-based position of a column.

        Parameters
        ----------
        name : str
            A name that `get_column` accepts.
        """
        cells = self.get_column(name).cells
        return next(index for index, column in enumerate(self.columns) if column.cells is cells)

    def get_row(self, index: int) -> list[str]:
        """Return one row's cells as trimmed text.

        Parameters
        ----------
        index : int
            The 0-based row index.
        """
        return [str(column.cells[index].as_py()).strip(WHITESPACE) for column in self.columns]

    def take_rows(self, rows: slice | Indices) -> Self:
        """Select rows. The result shares `notes` with this table.

        Parameters
        ----------
        rows : slice or ndarray of int
            The rows to keep, in order.
        """
        columns = tuple(
            replace(
                column,
                cells=column.cells[rows] if isinstance(rows, slice) else column.cells.take(rows),
                native_values=column.native_values[rows],
            )
            for column in self.columns
        )
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def select_hint(self, file_hint: str, frame_hint: str = "") -> str:
        """Return the part of a message that applies to this table's source.

        Parameters
        ----------
        file_hint : str
            The text for a file, which may name flags.
        frame_hint : str
            The text for a frame or an array.
        """
        return file_hint if self.is_file else frame_hint

    def format_location(self, index: int, name: str) -> str:
        """Format a cell's source, row and column for a message.

        Parameters
        ----------
        index : int
            The 0-based row index.
        name : str
            The column's name.
        """
        return f"{self.source}, row {self.row_numbers[index]}, column {name!r}"

    def find_columns(self, name: str) -> list[RawColumn]:
        """Return the exact match of a name, or else all matches after `normalize_name`.

        Parameters
        ----------
        name : str
            A column's name. "t (days)" selects the native duration "t" as numbers.
        """
        if exact_matches := self._columns_by_name.get(name):
            return exact_matches
        day_columns = (
            RawColumn(column.name + DAYS_SUFFIX, column.cells, column.native_values)
            for column in self.columns
            if column.native_type == "duration"
        )
        key = normalize_name(name)
        return [c for c in (*self.columns, *day_columns) if normalize_name(c.name) == key]

    def get_column(self, name: str) -> RawColumn:
        """Return the only match of a name, or raise `InputError`.

        Parameters
        ----------
        name : str
            A column's name or, in a table without a header, its 1-based position.
        """
        matches = self.find_columns(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = " or ".join(repr(column.name) for column in matches)
            raise InputError(f"{self.source}: {name!r} could be {choices}. Give the exact name.")
        hint = suggest_names(name, (column.name for column in self.columns))
        if not self.has_header:
            by_position = {str(position): c for position, c in enumerate(self.columns, 1)}
            # A first row that contains `name` could be a header of numbers.
            if name in by_position and name not in self.get_row(0):
                return by_position[name]
            hint = (
                f"No header was found, so the columns are column1 to column{len(by_position)}. "
                "If a line does hold their names, give its number with --header."
            )
        raise InputError(f"{self.source} has no column {name!r}. {hint}")


def normalize_name(name: str) -> str:
    """Normalize letter case, spacing and Unicode form, and strip "#".

    Parameters
    ----------
    name : str
        The name of a column or a sheet.
    """
    return " ".join(unicodedata.normalize("NFKC", name).strip(WHITESPACE + "#").casefold().split())


def make_unique_names(header: Sequence[str]) -> list[str]:
    """Return a unique, non-empty, single-line name for each column.

    Parameters
    ----------
    header : sequence of str
        The header's cells.
    """
    names = [
        " ".join(unicodedata.normalize("NFC", cell).strip(WHITESPACE).split()) or f"column{number}"
        for number, cell in enumerate(header, 1)
    ]
    # numpy.savetxt writes its header as a comment.
    names[:1] = [re.sub(r"^# (?!of\b)", "", name) for name in names[:1]]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} (column {number})"
        for number, name in enumerate(names, 1)
    ]


def sample_evenly(items: NDArray[Any]) -> NDArray[Any]:
    """Select up to `_SAMPLE_SIZE` evenly spaced items, including the first and the last.

    Parameters
    ----------
    items : ndarray of shape (item_count,)
        The items to select from.
    """
    return items[np.linspace(0, len(items) - 1, min(len(items), _SAMPLE_SIZE), dtype=int)]


def check_size(source: str, row_count: int, column_count: int = 1) -> None:
    """Raise `InputError` if a table exceeds `MAX_ROWS` or `MAX_VALUES`.

    Parameters
    ----------
    source : str
        The table's name in the message.
    row_count, column_count : int
        The table's shape.
    """
    max_rows = min(MAX_ROWS, MAX_VALUES // max(column_count, 1))
    if row_count > max_rows:
        raise InputError(
            f"{source} has {row_count:,} rows, past the limit of {MAX_ROWS:,} rows or "
            f"{MAX_VALUES:,} cells. Use a sample of at most {max_rows:,} rows."
        )
