"""Reshaping of a wide table, with a column per series or replicate, to one row per reading."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_count
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.raw_table import RawColumn, RawTable, check_size, normalize_name
from fitsweep.tables.string_arrays import cast_to_strings

SERIES_COLUMN, VALUE_COLUMN = "series", "value"


def stack_columns(table: RawTable, terms: Sequence[str]) -> RawTable:
    """Melt columns into `SERIES_COLUMN` and `VALUE_COLUMN`, repeating the other columns.

    Each new row keeps its source's row number. An unnamed column takes its left neighbour's name.

    Parameters
    ----------
    table : RawTable
        The wide table.
    terms : sequence of str
        Names, each of which selects every column of that name, or ranges FIRST:LAST.
    """
    if not terms:
        return table
    series_names = _get_series_names(table)
    positions = sorted({p for term in terms for p in _resolve_term(table, series_names, term)})
    stacked = [table.columns[position] for position in positions]
    others = tuple(c for position, c in enumerate(table.columns) if position not in positions)
    for column in others:
        if normalize_name(column.name) in (SERIES_COLUMN, VALUE_COLUMN):
            raise InputError(
                f"--stack creates the columns 'series' and 'value', but {table.source} already "
                f"has {column.name!r}. Rename that column."
            )
    native_types = {c.native_type for c in stacked if not np.isnan(c.native_values).all()}
    if len(native_types) > 1:
        raise InputError(
            f"--stack mixes columns of the types {' and '.join(sorted(native_types))} in "
            f"{table.source}. Give them one format."
        )
    row_count = len(table) * len(stacked)
    check_size(f"{table.source}, after --stack,", row_count, len(others) + 2)

    row_indices, column_indices = np.divmod(np.arange(row_count), len(stacked))
    labels = pa.array([series_names[position] for position in positions]).take(column_indices)
    cells = pa.chunked_array([cast_to_strings(column.cells) for column in stacked], pa.string())
    values = RawColumn(
        VALUE_COLUMN,
        cells.take(column_indices * len(table) + row_indices),
        np.column_stack([column.native_values for column in stacked]).ravel(),
        next(iter(native_types), "number"),
    )
    long_table = replace(table, columns=others).take_rows(row_indices)
    columns = list(long_table.columns)
    columns[positions[0] : positions[0]] = [RawColumn.from_arrow(SERIES_COLUMN, labels), values]
    table.notes.append(
        f"Stacked {format_count(len(stacked), 'column')} into 'series' and 'value', with "
        f"{format_count(row_count, 'row')}."
    )
    return replace(long_table, columns=tuple(columns))


def check_unnamed_replicates(
    parser: TableParser,
    target_name: str,
    reserved_names: Collection[str],
    feature_terms: Sequence[str] | None,
) -> None:
    """Reject unnamed numeric columns after the target, which are usually its replicates.

    Parameters
    ----------
    parser : TableParser
        The table's parser.
    target_name : str
        The target column's name.
    reserved_names : collection of str
        Columns that are excluded or have a role.
    feature_terms : sequence of str or None
        The user's features. If there are any, unused replicates get a note instead of an error.
    """
    table = parser.table
    start = table.get_position(target_name)
    series_names = _get_series_names(table)
    unnamed_positions = [
        position
        for position, column in enumerate(table.columns[start:], start)
        if column.header_text == ""
        and column.name not in {*reserved_names, *(feature_terms or ())}
        and parser.infer_kind(column) == "number"
        and parser.find_missing_cells(column).mean() <= 0.5
    ]
    if not unnamed_positions:
        return
    first, last = series_names[unnamed_positions[0]], series_names[unnamed_positions[-1]]
    name = table.columns[unnamed_positions[0]].name
    problem = f"{name!r} has numbers but no header, so it may be a replicate of {first!r}."
    term = first if first == last else f"{first}:{last}"
    remedy = f"pass --stack {term!r} --target {VALUE_COLUMN}"
    if target_name == VALUE_COLUMN:
        remedy = f"add {term!r} to --stack"
    if not feature_terms:
        raise InputError(
            f"{table.source}: {problem} To fit every replicate, {remedy}. Otherwise name the "
            "features with --features."
        )
    if first == target_name:
        table.notes.append(f"{problem} It is not used. To fit every replicate, {remedy}.")


def _get_series_names(table: RawTable) -> list[str]:
    """Return each column's header text, with an empty one filled from the left."""
    names = [
        column.name if column.header_text is None or not position else column.header_text
        for position, column in enumerate(table.columns)
    ]
    for position in range(1, len(names)):
        names[position] = names[position] or names[position - 1]
    return names


def _resolve_term(table: RawTable, series_names: Sequence[str], term: str) -> Sequence[int]:
    """Return the positions of a name or a range. A name that contains ":" has priority."""

    def find_positions(name: str) -> list[int]:
        exact = [index for index, series in enumerate(series_names) if series == name]
        key = normalize_name(name)
        return exact or [
            i for i, series in enumerate(series_names) if normalize_name(series) == key
        ]

    if positions := find_positions(term):
        return positions
    ranges = [(term[:index], term[index + 1 :]) for index, c in enumerate(term) if c == ":"]
    if not ranges:
        return [table.get_position(term)]
    bounds = max(ranges, key=lambda names: sum(bool(find_positions(name)) for name in names))
    first, last = (find_positions(name) or [table.get_position(name)] for name in bounds)
    if first[0] > last[-1]:
        raise InputError(
            f"--stack has {term!r}, but {bounds[0]!r} is to the right of {bounds[1]!r} in "
            f"{table.source}. Swap them."
        )
    return range(first[0], last[-1] + 1)
