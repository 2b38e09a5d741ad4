"""Detection of the header and of the first data row."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import get_args

import numpy as np

from fitsweep.core.arrays import Mask
from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Transform
from fitsweep.tables.formats.cell_types import (
    BLOCK_LOOKAHEAD_ROWS,
    Row,
    classify_cell,
    classify_rows,
    has_values,
    is_block_start,
)
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.missing_values import get_declared_values
from fitsweep.tables.parsing.numbers import is_censored
from fitsweep.tables.raw_table import FUNCTION_CALL, normalize_name
from fitsweep.tables.string_arrays import WHITESPACE

# The number of leading rows from which the layout is inferred.
PREVIEW_ROWS = 300
_MAX_SEARCHED_NAMES = 50


@dataclass(frozen=True)
class Header:
    """The result of header detection.

    Parameters
    ----------
    names : sequence of str or None
        The header's cells, or None if the table has no header.
    first_data_row : int
        The 1-based row number at which the data start.
    preview_rows : sequence of Row
        The previewed data rows of this header's block.
    notes : tuple of str
        Messages about skipped rows.
    """

    names: Sequence[str] | None
    first_data_row: int
    preview_rows: Sequence[Row]
    notes: tuple[str, ...] = ()


def count_matching_names(cells: Sequence[str], expected_names: Sequence[str]) -> int:
    """Count the expected names that occur in a row.

    Parameters
    ----------
    cells : sequence of str
        The row.
    expected_names : sequence of str
        Column names, or transforms of them such as log(x).
    """
    names = set(map(normalize_name, cells))
    return sum(
        normalize_name(name) in names or _strip_transform(name) in names
        for name in set(expected_names)
    )


def find_preview_start(
    lines: Iterable[str], expected_names: Sequence[str], options: ReadOptions
) -> int:
    """Return the number of lines to skip so that the header is within `PREVIEW_ROWS`.

    Parameters
    ----------
    lines : iterable of str
        All lines of the file.
    expected_names : sequence of str
        Names that the header should contain.
    options : ReadOptions
        `options.header` overrides the search.
    """
    if options.header is not None:
        return max(options.header - 1, 0)
    names = list(map(_strip_transform, expected_names[:_MAX_SEARCHED_NAMES]))
    for index, line in enumerate(map(str.casefold, lines)):
        if all(name in line for name in names) and all(
            re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", line) for name in names
        ):
            is_beyond_preview = index > PREVIEW_ROWS - BLOCK_LOOKAHEAD_ROWS
            return index if is_beyond_preview and classify_cell(names[0]) == "text" else 0
    return 0


def find_header(rows: Sequence[Row], expected_names: Sequence[str], options: ReadOptions) -> Header:
    """Distinguish the header from titles, comments, units and data.

    Select the first block with the most expected names, or the longest if none has any.

    Parameters
    ----------
    rows : sequence of Row
        The previewed rows.
    expected_names : sequence of str
        Names that the header should contain.
    options : ReadOptions
        `options.header` overrides the detection.
    """
    blocks = _split_blocks([row for row in rows if "".join(row.cells).strip(WHITESPACE)])
    if options.header is not None:
        return _find_block_header(blocks[0], expected_names, options)

    def score_header(header: Header) -> tuple[int, ...]:
        match_count = count_matching_names(header.names or (), expected_names)
        row_count = len(header.preview_rows)
        if not match_count:
            return 0, row_count
        return match_count, row_count > 2, not has_values(header.names or ())

    headers = (_find_block_header(block, expected_names, options) for block in blocks)
    return max(headers, key=score_header)


@lru_cache(maxsize=4096)
def _strip_transform(name: str) -> str:
    """Return the normalized x of log(x), or else the whole normalized name."""
    call = re.fullmatch(FUNCTION_CALL, name)
    return normalize_name(call[2] if call and call[1].lower() in get_args(Transform) else name)


def _split_blocks(rows: Sequence[Row]) -> list[Sequence[Row]]:
    follows_blank = [False, *(b.number > a.number + a.line_count for a, b in pairwise(rows))]
    starts = [
        index
        for index in range(1, len(rows))
        if follows_blank[index]
        and not follows_blank[index - 1]  # blank lines in a double-spaced file separate nothing
        and is_block_start(
            rows[index - 1].cells, [row.cells for row in rows[index : index + BLOCK_LOOKAHEAD_ROWS]]
        )
    ]
    return [rows[start:end] for start, end in pairwise([0, *starts, len(rows)])]


def _find_block_header(
    rows: Sequence[Row], expected_names: Sequence[str], options: ReadOptions
) -> Header:
    if options.header == 0:
        return Header(None, 1, rows)
    is_nonempty, is_value, is_text = classify_rows(rows)
    # A column is numeric if it holds more values than text, from its first value on.
    is_numeric = is_value.sum(axis=0) > (is_text & np.logical_or.accumulate(is_value)).sum(axis=0)
    value_counts = is_value[:, is_numeric].sum(axis=1)
    text_counts = is_text[:, is_numeric].sum(axis=1)

    if options.header is None:
        widths, is_data = is_nonempty.sum(axis=1), (value_counts > 0) & (text_counts == 0)
        match_counts = np.array(
            [
                0 if is_data[index] else count_matching_names(row.cells, expected_names)
                for index, row in enumerate(rows)
            ]
        )
        # A preamble can resemble data ("Samples,25") or hold a column's name ("Time,9:00"), so
        # the search starts at the best match.
        start = max(
            np.flatnonzero((match_counts > 0) & (widths > 1)).tolist(),
            key=lambda index: (match_counts[index], not is_value[index].any(), widths[index]),
            default=0,
        )
        data_start = _find_first(is_data, start)
        text_rows = np.flatnonzero(is_text[:data_start].any(axis=1)).tolist()
        wide_rows = [i for i in text_rows if 2 * widths[i] > widths[data_start:].max(initial=0)]
        candidates = [i for i in range(start, data_start) if match_counts[i] or i in wide_rows]
        if not candidates:
            return _build_header(None, rows, max(text_rows, default=-1) + 1)

        def score_row(index: int) -> tuple[int, ...]:
            # Break ties by position: a title precedes matching names, and units follow any names.
            position = index if match_counts[index] and is_numeric.any() else -index
            return match_counts[index], text_counts[index], widths[index], position

        header_index = max(candidates, key=score_row)
    elif options.header in (row_numbers := [row.number for row in rows]):
        header_index = row_numbers.index(options.header)
    else:
        raise InputError(f"--header is {options.header}, but that line is empty or past the end.")

    names, start = rows[header_index].cells, header_index + 1
    rows_before_values = rows[start : _find_first(value_counts > 0, start)]
    unit_row_count = _count_unit_rows(rows_before_values, names, is_numeric, options)
    if not unit_row_count:
        return _build_header(names, rows, start)
    first, last = rows[start].number, rows[start + unit_row_count - 1].number
    skipped = f"row {first}" if unit_row_count == 1 else f"rows {first} to {last}"
    note = f"Skipped {skipped}: units or labels."
    return _build_header(names, rows, start + unit_row_count, (note,))


def _find_first(mask: Mask, start: int) -> int:
    """Return the first True index from `start` on, or `len(mask)`."""
    return start + int(np.append(mask[start:], True).argmax())


def _build_header(
    names: Sequence[str] | None, rows: Sequence[Row], data_start: int, notes: tuple[str, ...] = ()
) -> Header:
    if not data_start:
        return Header(names, 1, rows, notes)
    previous = rows[data_start - 1]
    return Header(names, previous.number + previous.line_count, rows[data_start:], notes)


def _count_unit_rows(
    rows: Sequence[Row], names: Sequence[str], is_numeric: Mask, options: ReadOptions
) -> int:
    """Count the leading unit rows among `rows`, which lie between the header and any value."""
    seen_units: set[tuple[int, str]] = set()
    unit_row_count = 0
    for row_count, row in enumerate(rows, 1):
        texts = {
            (index, cell)
            for index, (cell, name) in enumerate(zip_longest(row.cells, names, fillvalue=""))
            if classify_cell(cell) == "text"
            and cell.strip(WHITESPACE) not in get_declared_values(options.missing, name)[0]
        }
        units = {(i, cell) for i, cell in texts if is_numeric[i] and not is_censored(cell)}
        units -= seen_units
        has_brackets = any(re.match(r"\s*[(\[]", cell) for cell in row.cells)
        if not units or not (has_brackets or len(units) > 1 or units == texts):
            break
        seen_units |= units
        # A single word without brackets may be a mistyped number, which must raise an error.
        if has_brackets or len(seen_units) > 1:
            unit_row_count = row_count
    return unit_row_count
