"""Vectorized operations on Arrow arrays of strings."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitsweep.core.arrays import Array, Indices, Mask

Cells: TypeAlias = Any  # an Arrow array or chunked array; pyarrow has no type hints

WHITESPACE = " \t\r\n\0\x1a\u00a0\u200b\u3000\ufeff"
_DIGITS_TO_1 = bytes.maketrans(b"023456789", b"111111111")


def cast_to_strings(cells: Cells) -> Cells:
    """Cast cells to strings, with "" for null.

    Parameters
    ----------
    cells : Cells
        Cells of any scalar type.
    """
    cells = cells if cells.type == pa.string() else cells.cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells


def trim_cells(cells: Cells) -> Cells:
    """Cast cells to strings, and strip `WHITESPACE` from both ends.

    Parameters
    ----------
    cells : Cells
        Cells of any scalar type.
    """
    return pc.utf8_trim(cast_to_strings(cells), WHITESPACE)


def filter_cells(cells: Cells, mask: Mask) -> Cells:
    """Select cells, without a copy if all are selected.

    Parameters
    ----------
    cells : Cells
        Cells of any type.
    mask : ndarray of bool
        True for each cell to keep.
    """
    return cells if mask.all() else cells.filter(mask)


def match_pattern(cells: Cells, pattern: str) -> Mask:
    """Return whether each cell contains a match.

    Parameters
    ----------
    cells : Cells
        Strings.
    pattern : str
        A regular expression in RE2 syntax.
    """
    return np.asarray(pc.match_substring_regex(cells, pattern))


def factorize_cells(cells: Cells) -> tuple[list[str], Indices]:
    """Return the unique strings in order of appearance, and each cell's index among them.

    Parameters
    ----------
    cells : Cells
        Strings.
    """
    uniques = pc.unique(cells)
    return uniques.to_pylist(), np.asarray(pc.index_in(cells, uniques), dtype=np.int64)


def map_unique(cells: Cells, function: Callable[[str], float]) -> Array:
    """Apply a Python function to every cell, with one call per unique string.

    Parameters
    ----------
    cells : Cells
        Strings.
    function : callable
        Maps a string to a float.
    """
    uniques, indices = factorize_cells(cells)
    return np.array([function(text) for text in uniques], dtype=float)[indices]


def mask_digits(cells: Cells) -> Cells:
    """Replace every digit with 1, which reduces many numbers to a few unique patterns.

    Parameters
    ----------
    cells : Cells
        Strings, in an array that is not chunked.
    """
    *layout_buffers, data_buffer = cells.buffers()
    masked_buffer = pa.py_buffer(data_buffer.to_pybytes().translate(_DIGITS_TO_1))
    buffers = [*layout_buffers, masked_buffer]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
