"""Selection of rows before their cells are parsed, so that excluded rows cause no errors."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.core.formatting import format_count, format_list
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.raw_table import RawColumn, RawTable
from fitsweep.tables.schema.levels import find_rare_spellings, match_levels
from fitsweep.tables.string_arrays import factorize_cells, trim_cells

_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def drop_rows(table: RawTable, row_numbers: Sequence[int]) -> RawTable:
    """Apply --drop-rows.

    Parameters
    ----------
    table : RawTable
        The table.
    row_numbers : sequence of int
        The rows to drop, each of which must be in `table.row_numbers`.
    """
    if not row_numbers:
        return table
    first, last = table.row_numbers[[0, -1]]
    if unknown := sorted(set(row_numbers).difference(table.row_numbers.tolist())):
        raise InputError(
            f"--drop-rows has {unknown[0]}, which is not a row of data in {table.source}. Those "
            f"run from {first} to {last}, numbered as in an editor or a spreadsheet."
        )
    row_mask = ~np.isin(table.row_numbers, row_numbers)
    if not row_mask.any():
        raise InputError(f"--drop-rows names every row of {table.source}. Name fewer.")
    table.notes.append(f"Excluded {format_count(len(set(row_numbers)), 'row')}, as requested.")
    return table.take_rows(np.flatnonzero(row_mask))


class Condition(NamedTuple):
    """One condition of --where.

    Parameters
    ----------
    column_name : str
        The column to test.
    operator : {"=", "!=", "<", "<=", ">", ">="}
        The comparison.
    value : str
        The right operand.
    """

    column_name: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


def parse_condition(text: str, table: RawTable | None = None) -> Condition:
    """Split a condition at its operator.

    Parameters
    ----------
    text : str
        Such as Task=STANDARD or dose>0.
    table : RawTable, optional
        If given, the split is at the first operator that follows the name of one of its columns.
    """
    candidates = [
        Condition(name, match[0].replace("==", "="), text[match.end() :].strip())
        for match in re.finditer("[=!<>]=|[=<>]", text)
        if (name := text[: match.start()].strip())
    ]
    if not candidates:
        raise InputError(
            f"--where has {text!r}. Write COLUMN=VALUE, or use !=, <, >, <= or >=, in quotes so "
            "that the shell does not take < or > for a redirection."
        )
    if table is None:
        return candidates[0]
    condition = next((c for c in candidates if table.find_columns(c.column_name)), candidates[0])
    return condition._replace(column_name=table.get_column(condition.column_name).name)


def filter_rows(table: RawTable, conditions: Sequence[Condition], options: ReadOptions) -> RawTable:
    """Apply --where. A missing cell satisfies only `!=`, and `=` with a missing value.

    Parameters
    ----------
    table : RawTable
        The table.
    conditions : sequence of Condition
        All must hold.
    options : ReadOptions
        How to parse the tested columns.
    """
    if not conditions:
        return table
    row_count = len(table)
    # Equality tests come first, because only an ordering requires every cell to be valid.
    for condition in sorted(conditions, key=lambda condition: condition.operator in _ORDERINGS):
        parser, column = TableParser(table, options), table.get_column(condition.column_name)
        hint = ""
        if ordering := _ORDERINGS.get(condition.operator):
            row_mask = ordering(*_parse_operands(parser, column, condition))
        else:
            is_equal = _find_equal_cells(parser, column, condition)
            row_mask = is_equal if condition.operator == "=" else ~is_equal
            if not is_equal.any():
                hint = suggest_names(condition.value, factorize_cells(trim_cells(column.cells))[0])
                table.notes.append(f"--where {str(condition)!r} excludes no row. {hint}")
        if not row_mask.any():
            scope = "row" if len(table) == row_count else "remaining row"
            raise InputError(
                f"--where {str(condition)!r} matches no {scope} of {table.source}. "
                f"{hint or 'Change the condition.'}"
            )
        table = table.take_rows(np.flatnonzero(row_mask))
    description = format_list(list(map(str, conditions)))
    table.notes.append(f"Selected {len(table):,} of {row_count:,} rows where {description}.")
    return table


def _find_equal_cells(parser: TableParser, column: RawColumn, condition: Condition) -> Mask:
    """Compare numbers, dates and durations by value, and text as a model's levels are matched."""
    if parser.is_missing_token(column, condition.value):
        return parser.find_missing_cells(column)
    texts, indices = factorize_cells(trim_cells(column.cells))
    if column.name in parser.text_columns:
        return np.array([text == condition.value for text in texts])[indices]
    if parser.infer_kind(column) != "text":
        with suppress(InputError):  # such as "blank" among doses
            return np.equal(*_parse_operands(parser, column, condition))
    counts = dict(zip(texts, np.bincount(indices).tolist(), strict=True))
    replacements, _ = find_rare_spellings(column.name, counts)
    levels = [replacements.get(text, text) for text in texts]
    unique_levels = list(dict.fromkeys(levels))
    (match,) = match_levels(unique_levels, [condition.value])
    return np.array([match >= 0 and level == unique_levels[match] for level in levels])[indices]


def _parse_operands(
    parser: TableParser, column: RawColumn, condition: Condition
) -> tuple[Array, float]:
    """Return the column's values, and the condition's value in the same unit."""
    if parser.infer_kind(column) == "text":
        raise InputError(
            f"--where has {str(condition)!r}, but column {column.name!r} is text. Use = or !=."
        )
    parsed = parser.parse_ordered(column)
    kind, inferred_options = parsed.feature.kind, dict(parsed.inferred_options)
    # A point on the command line is a decimal separator in any locale.
    inferred_options["decimal"] = "." if "." in condition.value else inferred_options.get("decimal")
    operand = RawColumn.from_arrow(column.name, pa.array([condition.value]))
    operand_table = RawTable("--where", (operand,), np.zeros(1, dtype=np.int64))
    options = replace(parser.options, missing=(), text=(), **inferred_options)
    value = np.nan
    with suppress(InputError):
        value = TableParser(operand_table, options).parse_column(operand, kind).values[0]
    if np.isnan(value):
        example = {"number": "1.5", "date": "2024-01-31", "duration": "0:02:30"}[kind]
        raise InputError(
            f"--where has {str(condition)!r}, but column {column.name!r} holds {kind}s. Give a "
            f"value such as {example}."
        )
    return parsed.values, value / 1440 if parsed.feature.unit == "days" else value
