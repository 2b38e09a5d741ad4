"""Parsing of a column whose kind is known, with an error that locates any invalid cell."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitsweep.core.arrays import Array, Indices, Mask
from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Feature
from fitsweep.tables.options import DateOrder, DurationFormat
from fitsweep.tables.parsing.dates import DATE_ORDERS, parse_dates
from fitsweep.tables.parsing.durations import parse_duration
from fitsweep.tables.parsing.numbers import UNIT_SYMBOL, is_censored, is_number, parse_numbers
from fitsweep.tables.raw_table import RawTable
from fitsweep.tables.string_arrays import Cells, factorize_cells, map_unique, match_pattern


@dataclass(frozen=True)
class ParsedColumn:
    """A column's schema and values.

    Parameters
    ----------
    feature : Feature
        The schema. Its transform is not yet applied.
    values : ndarray of shape (row_count,)
        NaN where missing. For text, an index into `feature.levels`.
    notes : sequence of str
        Messages to show if the column is used.
    inferred_options : mapping of str to str
        The fields of `ReadOptions` that the cells determined.
    """

    feature: Feature
    values: Array
    notes: Sequence[str] = ()
    inferred_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The column's name."""
        return self.feature.name

    @property
    def is_missing(self) -> Mask:
        """Whether each value is missing."""
        return np.isnan(self.values)


@dataclass(frozen=True)
class TextCells:
    """The cells of a column that are not missing, as trimmed text.

    Parameters
    ----------
    table : RawTable
        The column's table.
    name : str
        The column's name.
    cells : Cells
        The text.
    row_indices : ndarray of shape (cell_count,)
        Each cell's row in `table`.
    is_kind_inferred : bool
        Whether --text could change the column's kind, in which case errors suggest it.
    """

    table: RawTable
    name: str
    cells: Cells
    row_indices: Indices
    is_kind_inferred: bool

    def __getitem__(self, index: int) -> str:
        return self.cells[index].as_py()

    @property
    def notation(self) -> str:
        """The first cell, with every digit as 0."""
        return re.sub(r"\d", "0", self[0]) if len(self.cells) else ""

    def expand_to_rows(self, values: Array) -> Array:
        """Return a value for each row of `table`, with NaN in the missing rows.

        Parameters
        ----------
        values : ndarray of shape (cell_count,)
            A value for each cell.
        """
        row_values = np.full(len(self.table), np.nan)
        row_values[self.row_indices] = values
        return row_values

    def build_error(self, index: int, problem: str) -> InputError:
        """Build an error that starts with a cell's location.

        Parameters
        ----------
        index : int
            The cell's index in `cells`.
        problem : str
            The rest of the message.
        """
        location = self.table.format_location(self.row_indices[index], self.name)
        return InputError(f"{location}: {problem}")

    def build_parse_error(self, invalid_indices: Indices, expected: str) -> InputError:
        """Build the error for cells that cannot be parsed.

        Parameters
        ----------
        invalid_indices : ndarray
            Their indices in `cells`. The message locates the first and counts the others.
        expected : str
            The expected type, such as "a number".
        """
        cell, select_hint = self[invalid_indices[0]], self.table.select_hint
        other_count = len(invalid_indices) - 1
        others = f" ({other_count:,} more in this column)" if other_count else ""
        missing_hint = f"pass --missing={cell[:80]!r} if it means missing"
        text_hint = f", or --text={self.name!r} if the column is categorical"
        flag_hints = select_hint(f", or {missing_hint}{text_hint * self.is_kind_inferred}")
        remedy = f". Correct it{flag_hints}."
        if is_censored(cell):
            remedy = (
                ", but a censored value. Dropping only those rows biases the fit. Use the "
                "instrument's raw readings, or exclude the whole range in which they occur; "
                "substituting half the detection limit is adequate only if they are few."
                + select_hint(f" Or {missing_hint}, not undetected." * cell[0].isalpha())
            )
        return self.build_error(
            invalid_indices[0], f"{cell[:80]!r} is not {expected}{others}{remedy}"
        )


def parse_level_cells(text: TextCells) -> ParsedColumn:
    """Encode cells as indices into their sorted, NFC-normalized levels.

    Parameters
    ----------
    text : TextCells
        The cells.
    """
    uniques, indices = factorize_cells(text.cells)
    uniques = [unicodedata.normalize("NFC", unique) for unique in uniques]
    level_indices = {level: index for index, level in enumerate(sorted(set(uniques)))}
    codes = np.array([level_indices[unique] for unique in uniques], dtype=float)[indices]
    feature = Feature(text.name, "text", tuple(level_indices))
    return ParsedColumn(feature, text.expand_to_rows(codes))


def parse_number_cells(text: TextCells, decimal: str, has_unitless: bool) -> ParsedColumn:
    """Parse cells as numbers, with percentages in percentage points.

    Parameters
    ----------
    text : TextCells
        The cells.
    decimal : {".", ","}
        The decimal separator.
    has_unitless : bool
        Whether the column also has native numbers that are not percentages.
    """
    values, has_formatting = parse_numbers(text.cells, decimal)
    if len(invalid := np.flatnonzero(~np.isfinite(values))):
        expected = "a finite number" if np.isinf(values[invalid[0]]) else "a number"
        if np.isnan(values[invalid[0]]) and is_number(text[invalid[0]]):
            expected += f" with the column's decimal separator {decimal!r}"
            expected += text.table.select_hint(" (see --decimal)")
        raise text.build_parse_error(invalid, expected)
    unit = _detect_unit(text, has_unitless) if has_formatting else ""
    # The first cells usually decide, which saves a scan of the column.
    has_separator = any(
        match_pattern(cells, "[.,]").any() for cells in (text.cells[:100], text.cells)
    )
    is_literal = not has_formatting and not (has_separator and decimal == ",")
    feature = Feature(text.name, "number", unit=unit, notation="" if is_literal else f"0{decimal}0")
    inferred_options = {"decimal": decimal} if has_separator else {}
    return ParsedColumn(feature, text.expand_to_rows(values), (), inferred_options)


def _detect_unit(text: TextCells, has_unitless: bool) -> str:
    """Return "%" if the cells are percentages, and otherwise ""."""
    if not match_pattern(text.cells, UNIT_SYMBOL).any():
        return ""
    # A symbol such as % or $ can be ignored only if all the numbers are in that unit.
    cell_units = pc.replace_substring_regex(text.cells, "[^" + UNIT_SYMBOL[1:], "")
    units, unit_indices = factorize_cells(cell_units)
    symbols = [unit for unit in units if unit]
    if len(symbols) > 1 or (symbols == ["%"] and (len(units) > 1 or has_unitless)):
        index = int(np.argmax(unit_indices == np.bincount(unit_indices).argmin()))
        problem = "is not in the unit of the other cells. Write them all in one unit."
        raise text.build_error(index, f"{text[index]!r} {problem}")
    return "%" if symbols == ["%"] else ""


def parse_duration_cells(text: TextCells, duration_format: DurationFormat | None) -> ParsedColumn:
    """Parse cells as minutes.

    Parameters
    ----------
    text : TextCells
        The cells.
    duration_format : {"hh:mm", "mm:ss"} or None
        The meaning of a cell such as 2:30. With None, such cells must be daytime hours.
    """
    values = map_unique(text.cells, lambda cell: parse_duration(cell, duration_format or "hh:mm"))
    if len(invalid := np.flatnonzero(~np.isfinite(values))):
        raise text.build_parse_error(invalid, "a time like 1:02:30")
    has_two_fields = match_pattern(text.cells, r"^-?\d+:\d\d$")
    notation = "mm:ss" if has_two_fields.any() and duration_format == "mm:ss" else text.notation
    feature = Feature(text.name, "duration", unit="minutes", notation=notation)
    if duration_format or not has_two_fields.any():
        return ParsedColumn(feature, text.expand_to_rows(values))
    cell, select_hint = text[index := int(has_two_fields.argmax())], text.table.select_hint
    # Elapsed times start near 0:00, and times of day reach the afternoon.
    is_time_of_day = values.min() >= 60 and 12 * 60 <= values.max() <= 24 * 60
    if not is_time_of_day or match_pattern(text.cells, r":\d\d[:.,]").any():
        remedy = select_hint(
            "Pass --duration-format=mm:ss or --duration-format=hh:mm.",
            "Write each in full, as 0:02:30, or convert them to timedeltas.",
        )
        problem = f"{cell!r} could be hours and minutes, or minutes and seconds. {remedy}"
        raise text.build_error(index, problem)
    note = f"In {text.name!r}, {cell} is read as hours:minutes." + select_hint(
        " If it is minutes:seconds, pass --duration-format=mm:ss."
    )
    return ParsedColumn(feature, text.expand_to_rows(values), [note], {"duration_format": "hh:mm"})


def parse_date_cells(text: TextCells, date_order: DateOrder | None) -> ParsedColumn:
    """Parse cells as days since 1970-01-01.

    Parameters
    ----------
    text : TextCells
        The cells.
    date_order : {"dmy", "mdy", "ymd"} or None
        The field order. With None, the cells must determine it.
    """
    select_hint = text.table.select_hint
    days_by_order = parse_dates(text.cells, (date_order,) if date_order else DATE_ORDERS)
    best_order = min(days_by_order, key=lambda order: np.isnan(days_by_order[order]).sum())
    days = days_by_order[best_order]
    if len(invalid := np.flatnonzero(np.isnan(days))):
        alternatives = parse_dates(pa.array([text[invalid[0]]]), DATE_ORDERS).values()
        order_hint = f" in the order {best_order}{select_hint(' (see --date-order)')}"
        is_valid_in_other_order = not np.isnan([*alternatives]).all()
        raise text.build_parse_error(invalid, "a date" + order_hint * is_valid_in_other_order)
    valid_orders = [order for order in days_by_order if not np.isnan(days_by_order[order]).any()]
    for order in valid_orders:
        if len(ambiguous := np.flatnonzero(days_by_order[order] != days)):
            cell = text[ambiguous[0]]
            if best_order == "dmy" and re.match(r"\d+\.\d+\.\d{4}", cell):
                continue  # every locale that separates with points puts the day first
            flags = " or ".join(f"--date-order={choice}" for choice in valid_orders)
            raise text.build_error(
                ambiguous[0],
                f"the order of day and month in {cell!r} is ambiguous, and no other row "
                f"determines it. {select_hint(f'Pass {flags}.', 'Convert it to dates.')}",
            )
    notes = []
    if len(days) and re.fullmatch(r"[A-Za-z]{3}-\d\d", text[0]):
        notes.append(f"In {text.name!r}, {text[0]} is read as a month and a year.")
    inferred_options = {"date_order": best_order} if len(valid_orders) == 1 else {}
    feature = Feature(text.name, "date", notation=text.notation)
    return ParsedColumn(feature, text.expand_to_rows(days), notes, inferred_options)
