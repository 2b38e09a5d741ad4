"""Spreadsheet workbooks: xlsx, xls, xlsb and ods."""

import struct
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fitsweep.core.errors import InputError, suggest_names
from fitsweep.core.formatting import format_list
from fitsweep.tables.formats.cell_types import Row
from fitsweep.tables.formats.data_range import crop_to_data
from fitsweep.tables.formats.header import (
    PREVIEW_ROWS,
    Header,
    count_matching_names,
    find_header,
    find_preview_start,
)
from fitsweep.tables.formats.number_formats import CellFormat, has_percent_styles, iter_cell_formats
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.raw_table import RawColumn, RawTable, check_size, normalize_name

_FORMAT_SAMPLE_SIZE = 300
# A larger used range is rejected if its first rows are nearly empty.
_MAX_SPARSE_AREA, _MIN_FILLED_FRACTION = 10_000_000, 0.01


def read_workbook(
    source: str, stream: IO[bytes], expected_names: Sequence[str], options: ReadOptions
) -> RawTable:
    """Read one sheet of a workbook.

    Parameters
    ----------
    source : str
        The file's name in messages.
    stream : binary file
        The seekable content, at position 0.
    expected_names : sequence of str
        Column names that help to detect the sheet and the header.
    options : ReadOptions
        Overrides of the detected sheet and layout.
    """
    try:
        book = CalamineWorkbook.from_filelike(stream)
        load_sheet = partial(_load_sheet, source, stream, book)
        sheet_name = _select_sheet(source, book, load_sheet, expected_names, options.sheet)
        sheet = load_sheet(sheet_name)
    except CalamineError as error:
        remedy = "without a password" if isinstance(error, PasswordError) else "as xlsx or CSV"
        raise InputError(
            f"{source} cannot be read as a workbook ({error}). Save it again, {remedy}."
        ) from None
    source = f"{source}, sheet {sheet_name!r}"
    check_size(source, sheet.height, sheet.width)
    rows = sheet.to_python(skip_empty_area=False)
    header = _find_sheet_header(rows, expected_names, options)
    data_rows = rows[header.first_data_row - 1 :]
    columns = tuple(
        _build_column([row[index] for row in data_rows], index)
        for index in range(len(rows[0]) if rows else 0)
    )
    table = RawTable(source, columns, header.first_data_row + np.arange(len(data_rows)))
    table = crop_to_data(table, header, expected_names, options)
    return _mark_percent_columns(table, stream, sheet_name) if has_percent_styles(stream) else table


def _load_sheet(source: str, stream: IO[bytes], book: CalamineWorkbook, name: str) -> CalamineSheet:
    """Load a sheet, unless a distant cell makes its used range too large to hold in memory."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit" not in str(error):
            raise
    else:
        row_count, column_count = (index + 1 for index in sheet.end or (0, 0))
        if row_count * column_count <= _MAX_SPARSE_AREA:
            return sheet
        preview = sheet.to_python(nrows=PREVIEW_ROWS)
        filled_count = sum(cell != "" for row in preview for cell in row)
        if filled_count >= _MIN_FILLED_FRACTION * len(preview) * sheet.width:
            return sheet
    from openpyxl.utils import get_column_letter

    with _read_cell_formats(source, stream, name) as cells:
        positions = [(cell.row, cell.column) for cell in cells]
    extremes = max(positions), max(positions, key=lambda position: position[::-1])
    addresses = [f"{get_column_letter(column + 1)}{row + 1}" for row, column in extremes]
    raise InputError(
        f"{source}, sheet {name!r}: its {len(positions):,} cells extend to "
        f"{format_list(list(dict.fromkeys(addresses)))}, which is too large a range. Delete any "
        "cell that lies far outside the table, or save the table as CSV."
    )


@contextmanager
def _read_cell_formats(
    source: str, stream: IO[bytes], sheet_name: str
) -> Iterator[Iterator[CellFormat]]:
    """Yield `iter_cell_formats`, and convert the errors of its parsers to `InputError`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about parts that openpyxl cannot save
            yield iter_cell_formats(stream, sheet_name)
    except (LookupError, TypeError, ValueError, SyntaxError, struct.error) as error:
        raise InputError(
            f"{source} has formats that cannot be read ({error}). Save it again."
        ) from None


def _find_sheet_header(
    rows: Sequence[Sequence[Any]], expected_names: Sequence[str], options: ReadOptions
) -> Header:
    start = find_preview_start((" ".join(map(str, row)) for row in rows), expected_names, options)
    preview = [
        Row(number, list(map(_format_cell, row)))
        for number, row in enumerate(rows[start : start + PREVIEW_ROWS], start + 1)
    ]
    return find_header(preview, expected_names, options)


def _select_sheet(
    source: str,
    book: CalamineWorkbook,
    load_sheet: Callable[[str], CalamineSheet],
    expected_names: Sequence[str],
    requested: str | int | None,
) -> str:
    """A hidden sheet has no number, and is the default only if it alone matches best."""
    is_visible = {
        sheet.name: sheet.visible == SheetVisibleEnum.Visible
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    }
    if requested is not None:
        visible_names = filter(is_visible.get, is_visible)
        name_by_key = {str(number): name for number, name in enumerate(visible_names, 1)}
        name_by_key |= {normalize_name(name): name for name in is_visible}
        if (key := normalize_name(str(requested))) not in name_by_key:
            hint = suggest_names(str(requested), is_visible)
            raise InputError(f"{source} has no sheet {requested!r}. {hint}")
        return name_by_key[key]
    if len(is_visible) == 1:
        return next(iter(is_visible))
    scores = {}
    for name in is_visible:
        if rows := load_sheet(name).to_python(nrows=PREVIEW_ROWS):
            names = _find_sheet_header(rows, expected_names, ReadOptions()).names or ()
            scores[name] = count_matching_names(names, expected_names), is_visible[name]
    best_names = [name for name, score in scores.items() if score == max(scores.values())]
    if not best_names:
        raise InputError(f"{source} has no rows of data on any sheet.")
    if len(best_names) > 1:
        raise InputError(
            f"{source}: the table could be on sheet {' or '.join(map(repr, best_names))}. "
            "Choose one with --sheet."
        )
    return best_names[0]


def _mark_percent_columns(table: RawTable, stream: IO[bytes], sheet_name: str) -> RawTable:
    """Mark each column whose first `_FORMAT_SAMPLE_SIZE` numbers are mostly percentages."""
    sample = {
        (row_number - 1, column.sheet_column)
        for column in table.columns
        for row_number in table.row_numbers[~np.isnan(column.native_values)][:_FORMAT_SAMPLE_SIZE]
    }
    last_row = max((row for row, _ in sample), default=-1)
    votes: Counter[int | None] = Counter()
    with _read_cell_formats(table.source, stream, sheet_name) as cells:
        for cell in takewhile(lambda cell: cell.row <= last_row, cells):
            if (cell.row, cell.column) in sample:
                votes[cell.column] += 1 if cell.is_percent else -1
    columns = tuple(
        replace(column, native_type="percent") if votes[column.sheet_column] > 0 else column
        for column in table.columns
    )
    return replace(table, columns=columns)


def _build_column(cells: Sequence[Any], index: int) -> RawColumn:
    numbers = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
    texts = pa.array(map(_format_cell, cells), pa.string())
    return RawColumn("", texts, numbers, sheet_column=index)


def _format_cell(cell: Any) -> str:
    """Format a cell as a CSV export would, with dates in ISO 8601."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
