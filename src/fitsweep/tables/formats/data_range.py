"""Removal of the empty rows and columns, later blocks and footers that surround the data."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fitsweep.core.arrays import Indices
from fitsweep.core.errors import InputError
from fitsweep.tables.formats.cell_types import (
    BLOCK_LOOKAHEAD_ROWS,
    classify_cell,
    has_values,
    is_block_start,
)
from fitsweep.tables.formats.header import Header, count_matching_names
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.raw_table import RawTable, make_unique_names
from fitsweep.tables.string_arrays import WHITESPACE, trim_cells

_SUMMARY_LABEL = (
    r"(?i)((grand |sub)?totals?|sum|mean|average|summe|gesamt|totale|合計|合计|总计)\s*:?"
)


def crop_to_data(
    table: RawTable, header: Header, expected_names: Sequence[str], options: ReadOptions
) -> RawTable:
    """Name the columns, and keep only the rows and columns of the header's block.

    Parameters
    ----------
    table : RawTable
        All rows from `header.first_data_row` on, in unnamed columns.
    header : Header
        The detected header.
    expected_names : sequence of str
        A later block that matches as many of these names is an error.
    options : ReadOptions
        `options.footer` overrides footer detection.
    """
    is_row_nonempty = np.zeros(len(table), dtype=bool)
    labels, columns = [], []
    for label, column in zip(header.names or [""] * len(table.columns), table.columns, strict=True):
        is_named = bool(label.strip(WHITESPACE))
        if not (is_named and is_row_nonempty.all()):  # otherwise the scan cannot change the result
            is_nonempty = np.asarray(pc.not_equal(trim_cells(column.cells), ""))
            is_row_nonempty |= is_nonempty
        if is_named or is_nonempty.any():
            labels.append(label.strip(WHITESPACE))
            columns.append(column)
    names = make_unique_names(labels)
    has_header = header.names is not None
    named_columns = tuple(
        replace(column, name=name, header_text=" ".join(label.split()) if has_header else None)
        for column, name, label in zip(columns, names, labels, strict=True)
    )
    table = replace(table, columns=named_columns, has_header=has_header)
    table.notes.extend(header.notes)
    table = drop_footer(table, np.flatnonzero(is_row_nonempty), options.footer)
    match_count = 0 if options.header is not None else count_matching_names(names, expected_names)
    nonempty_rows = np.flatnonzero(is_row_nonempty[: len(table)])
    table = _keep_first_block(table, nonempty_rows, expected_names, match_count)
    return _drop_detected_footer(table) if table.has_header and options.footer is None else table


def drop_footer(table: RawTable, nonempty_rows: Indices, footer: int | None) -> RawTable:
    """Drop trailing empty rows and a footer of known length.

    Parameters
    ----------
    table : RawTable
        The table.
    nonempty_rows : ndarray
        The indices of its non-empty rows.
    footer : int or None
        The number of trailing non-empty rows to drop.
    """
    if len(nonempty_rows) <= (footer or 0):
        raise InputError(
            f"{table.source} has no rows of data" + (" above its footer." if footer else ".")
        )
    return table.take_rows(slice(nonempty_rows[-1 - (footer or 0)] + 1))


def _keep_first_block(
    table: RawTable, rows: Indices, expected_names: Sequence[str], match_count: int
) -> RawTable:
    """Raise if a later header has `match_count` of `expected_names` too, unless that is 0."""
    follows_blank = np.r_[False, np.diff(table.row_numbers[rows]) > 1]
    end = None
    for start in np.flatnonzero(follows_blank[1:] & ~follows_blank[:-1]) + 1:
        next_rows = rows[start : start + BLOCK_LOOKAHEAD_ROWS]
        if len(table.columns) == 1 or not is_block_start(
            table.get_row(rows[start - 1]), map(table.get_row, next_rows)
        ):
            continue
        end = end or start
        for row in next_rows[:-3]:  # a header has at least 3 rows below it
            cells = table.get_row(row)
            if has_values(cells) and not has_values(column.name for column in table.columns):
                continue  # metadata, such as "Time,9:00"
            if count_matching_names(cells, expected_names) >= match_count > 0:
                raise InputError(
                    f"{table.source}: the table could be the block that ends in row "
                    f"{table.row_numbers[rows[end - 1]]}, or the one with its header in row "
                    f"{table.row_numbers[row]}. Give the row of its header with --header."
                )
    if end is None:
        return table
    label, row_number = next(filter(None, table.get_row(rows[end]))), table.row_numbers[rows[end]]
    table.notes.append(f"Skipped the block from row {row_number} on ({label[:40]!r}).")
    return table.take_rows(slice(rows[end - 1] + 1))


def _drop_detected_footer(table: RawTable) -> RawTable:
    end = len(table)
    while end > 1 and _is_footer_row(table, end - 1):
        end -= 1
    if end == len(table):
        return table
    label = next(cell for index in range(end, len(table)) for cell in table.get_row(index) if cell)
    table.notes.append(
        f"Skipped the total or footnote after row {table.row_numbers[end - 1]} ({label[:40]!r}). "
        "If it is data, pass --footer=0."
    )
    return table.take_rows(slice(end))


def _is_footer_row(table: RawTable, index: int) -> bool:
    cells = table.get_row(index)
    nonempty_columns = [position for position, cell in enumerate(cells) if cell]
    if not nonempty_columns:
        return True
    label, column = cells[nonempty_columns[0]], table.columns[nonempty_columns[0]]
    if re.fullmatch(_SUMMARY_LABEL, label):  # a label that recurs is a category
        return pc.sum(pc.equal(trim_cells(column.cells), label)).as_py() == 1
    return (
        len(cells) > 1
        and nonempty_columns == [0]
        and classify_cell(label) == "text"
        and not label[0].isdigit()
        and (":" in label or classify_cell(table.get_row(0)[0]) == "value" or label == "```")
    )
