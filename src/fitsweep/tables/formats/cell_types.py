"""Classification of cells as missing, value or text, from which a file's layout is inferred."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitsweep.core.arrays import Mask
from fitsweep.tables.parsing.dates import is_date
from fitsweep.tables.parsing.durations import is_duration
from fitsweep.tables.parsing.missing_values import NUMERIC_MISSING_TOKENS
from fitsweep.tables.parsing.numbers import find_literal_separator, is_number
from fitsweep.tables.string_arrays import (
    WHITESPACE,
    Cells,
    factorize_cells,
    map_unique,
    mask_digits,
    trim_cells,
)

# The number of rows after a blank line that `is_block_start` needs.
BLOCK_LOOKAHEAD_ROWS = 10


class Row(NamedTuple):
    """One record of a text file, or one row of a sheet.

    Parameters
    ----------
    number : int
        The 1-based number of its first line.
    cells : sequence of str
        Its cells.
    line_count : int
        More than 1 if a quoted cell contains line breaks.
    has_comment_prefix : bool
        Whether it starts with an unquoted "#".
    """

    number: int
    cells: Sequence[str]
    line_count: int = 1
    has_comment_prefix: bool = False


@lru_cache(maxsize=4096)
def classify_cell(cell: str) -> Literal["missing", "value", "text"]:
    """Classify a cell. A value is a number, a date or a clock time.

    Parameters
    ----------
    cell : str
        The cell's text.
    """
    cell = cell.strip(WHITESPACE)
    return "missing" if cell in NUMERIC_MISSING_TOKENS else "value" if _is_value(cell) else "text"


def has_values(cells: Iterable[str]) -> bool:
    """Return whether a row holds any number, date or clock time.

    Parameters
    ----------
    cells : iterable of str
        The row's cells.
    """
    return "value" in map(classify_cell, cells)


def classify_rows(rows: Sequence[Row]) -> tuple[Mask, Mask, Mask]:
    """Apply `classify_cell` to all cells, vectorized.

    Parameters
    ----------
    rows : sequence of Row
        Rows of any widths.

    Returns
    -------
    is_nonempty, is_value, is_text : ndarray of shape (row_count, max_width)
        All are False beyond a row's last cell.
    """
    widths = np.array([len(row.cells) for row in rows], dtype=int)
    exists = np.arange(widths.max(initial=0)) < widths[:, None]
    cells = trim_cells(pa.array(list(chain.from_iterable(row.cells for row in rows)), pa.string()))
    is_nonempty, is_value, is_missing = np.zeros((3, *exists.shape), dtype=bool)
    is_nonempty[exists], is_value[exists] = pc.not_equal(cells, ""), _find_values(cells)
    is_missing[exists] = pc.is_in(cells, pa.array(NUMERIC_MISSING_TOKENS))
    return is_nonempty, is_value, is_nonempty & ~is_value & ~is_missing


def is_block_start(previous_row: Sequence[str], next_rows: Iterable[Sequence[str]]) -> bool:
    """Return whether the rows after a blank line start a new block instead of continuing a table.

    Parameters
    ----------
    previous_row : sequence of str
        The cells of the last row before the blank line.
    next_rows : iterable of sequence of str
        The cells of up to `BLOCK_LOOKAHEAD_ROWS` rows after it.
    """
    previous_types = list(map(classify_cell, previous_row))
    if "value" not in previous_types:
        return False
    # Whether each title row, and each data row, differs in layout from `previous_row`.
    title_mismatches: list[bool] = []
    data_mismatches: list[bool] = []
    for cells in next_rows:
        types = list(map(classify_cell, cells))
        has_text_below_value = ("value", "text") in zip(previous_types, types, strict=False)
        if "value" in types or data_mismatches:
            # A matrix with numbered columns has an empty top left cell.
            is_matrix_header = not data_mismatches and types[0] == "missing" != previous_types[0]
            is_wider = bool(set(types[len(previous_types) :]) - {"missing"})
            data_mismatches.append(has_text_below_value or is_matrix_header or is_wider)
            if not data_mismatches[-1] and len(data_mismatches) > (2 if title_mismatches else 0):
                break
        elif has_text_below_value and types.count("text") > 1:
            return True  # a header
        elif "text" in types:
            title_mismatches.append(has_text_below_value)
    if not data_mismatches:
        return any(title_mismatches)
    # A title may label the next part of the same table, and one mismatch may be a typo.
    return sum(data_mismatches) > 1 and (bool(title_mismatches) or all(data_mismatches))


def _is_value(cell: str) -> bool:
    return is_number(cell.lstrip("<>≤≥ ")) or is_date(cell) or (":" in cell and is_duration(cell))


def _find_values(cells: Cells) -> Mask:
    """Classify by digit pattern: -1.11 is always a value, 11;1 never, and 1111-11-11 sometimes."""
    patterns, indices = factorize_cells(mask_digits(cells))
    is_value = np.array([bool(find_literal_separator([p])) for p in patterns], dtype=bool)[indices]
    needs_parsing = ~is_value & np.array(list(map(_is_value, patterns)), dtype=bool)[indices]
    is_value[needs_parsing] = map_unique(cells.filter(needs_parsing), _is_value)
    return is_value
