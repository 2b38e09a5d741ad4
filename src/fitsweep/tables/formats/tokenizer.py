"""Splitting of delimited lines into cells, keeping track of line numbers."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fitsweep.core.arrays import Indices
from fitsweep.core.errors import InputError
from fitsweep.tables.formats.cell_types import Row, classify_cell
from fitsweep.tables.parsing.missing_values import MISSING_TOKENS
from fitsweep.tables.raw_table import RawColumn
from fitsweep.tables.string_arrays import WHITESPACE, Cells

_CHUNK_LINES = 16_384
_create_csv_reader = partial(csv.reader, skipinitialspace=True)


def normalize_lines(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Collapse each run of whitespace to one space if that is the delimiter.

    Parameters
    ----------
    lines : iterable of str
        Lines with their line breaks.
    delimiter : str
        The delimiter.
    """
    if delimiter != " ":
        return iter(lines)
    return (" ".join(line.split()) + "\n" for line in lines)


def split_rows(lines: Iterable[str], delimiter: str, line_number: int) -> Iterator[Row]:
    """Yield every CSV record, including blank lines and comments.

    Parameters
    ----------
    lines : iterable of str
        The output of `normalize_lines`.
    delimiter : str
        The delimiter.
    line_number : int
        The 1-based number of the first line.
    """
    comment_flags: list[bool] = []  # one for each line of the current record

    def track_lines() -> Iterator[str]:
        for line in lines:
            comment_flags.append(line.lstrip(" ").startswith("#"))
            yield line

    for cells in _create_csv_reader(track_lines(), delimiter=delimiter):
        yield Row(line_number, cells, len(comment_flags), comment_flags[0])
        line_number += len(comment_flags)
        comment_flags.clear()


def is_table_row(row: Row, width: int) -> bool:
    """Return False for a blank line or a comment. A full row may start with #1 or #N/A.

    Parameters
    ----------
    row : Row
        The record.
    width : int
        The table's column count. If it is 1, a blank line is a missing value.
    """
    cells = row.cells
    if len(cells) < 2 and not "".join(cells).strip(WHITESPACE):
        return width == 1 and not "".join(cells)
    if not row.has_comment_prefix or cells[0] in MISSING_TOKENS:
        return True
    return len(cells) == width and not re.match(r"#+(\s|$)", cells[0])


class ColumnTokenizer:
    """Splits a table's data lines into columns, in chunks.

    Arrow splits a chunk in which every line is one full row. The slower csv module, which tracks
    line numbers, splits one with blank lines, comments, short rows or multi-line cells.

    Parameters
    ----------
    source : str
        The file's name in error messages.
    lines : iterator of str
        The output of `normalize_lines`, from the first data row on.
    delimiter : str
        The delimiter.
    width : int
        The table's column count.

    Attributes
    ----------
    first_ragged_row : Row or None
        The first row whose cells cannot be assigned to columns.
    commented_data_rows : list of int
        The line numbers of comments that resemble data.
    """

    def __init__(self, source: str, lines: Iterator[str], delimiter: str, width: int) -> None:
        self.source, self.lines, self.delimiter, self.width = source, lines, delimiter, width
        self.first_ragged_row: Row | None = None
        self.commented_data_rows: list[int] = []

    def read_columns(self, line_number: int) -> tuple[tuple[RawColumn, ...], Indices]:
        """Consume `lines`, and return unnamed columns and each row's line number.

        Parameters
        ----------
        line_number : int
            The 1-based number of the first line.
        """
        column_chunks: list[list[Cells]] = [[] for _ in range(self.width)]
        row_numbers = [np.empty(0, dtype=np.int64)]
        while chunk := list(islice(self.lines, _CHUNK_LINES)):
            result = self._split_with_arrow(chunk, line_number)
            columns, chunk_row_numbers = result or self._split_with_csv(chunk, line_number)
            for chunks, cells in zip(column_chunks, columns, strict=True):
                chunks.append(cells)
            row_numbers.append(chunk_row_numbers)
            line_number += len(chunk)
        arrays = (pa.chunked_array(chunks, pa.string()) for chunks in column_chunks)
        return tuple(RawColumn.from_arrow("", a) for a in arrays), np.concatenate(row_numbers)

    def _split_with_arrow(
        self, chunk: list[str], line_number: int
    ) -> tuple[list[Cells], Indices] | None:
        """Return None unless every line of `chunk` is one full row."""
        text = "".join(chunk)
        has_comment = "#" in text and "\n#" in f"\n{text}"
        has_padded_quote = '"' in text and f'{self.delimiter} "' in text
        if self.width == 1 or chunk[-1].count('"') % 2 or has_comment or has_padded_quote:
            return None
        names = list(map(str, range(self.width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 30),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(chunk):
            return None
        return [column.chunk(0) for column in table.columns], line_number + np.arange(len(chunk))

    def _split_with_csv(self, chunk: list[str], line_number: int) -> tuple[list[Cells], Indices]:
        """Extend `chunk` in place if its last cell continues on later lines."""
        rows, next_line = [], line_number
        try:
            for row in split_rows(self._extend_chunk(chunk), self.delimiter, line_number):
                end = row.number + row.line_count
                if row.line_count > 1:  # strict mode raises if an unclosed quote joined rows
                    record = chunk[row.number - line_number : end - line_number]
                    next(_create_csv_reader(record, delimiter=self.delimiter, strict=True))
                if is_table_row(row, self.width):
                    rows.append(self._resize_row(row))
                elif self._is_commented_data(row):
                    self.commented_data_rows.append(row.number)
                if (next_line := end) == line_number + len(chunk):
                    break
        except csv.Error:
            raise InputError(
                f'{self.source}, row {next_line}: a quote (") opens a cell and is not closed. '
                "Close it or remove it."
            ) from None
        columns = [
            pa.array([row.cells[index] for row in rows], pa.string()) for index in range(self.width)
        ]
        return columns, np.array([row.number for row in rows], dtype=np.int64)

    def _is_commented_data(self, comment: Row) -> bool:
        types = [classify_cell(cell) for cell in comment.cells[1:]]
        return types.count("value") > types.count("text") or (
            "value" in types and len(comment.cells) == self.width
        )

    def _extend_chunk(self, chunk: list[str]) -> Iterator[str]:
        yield from chunk
        for line in self.lines:
            chunk.append(line)
            yield line

    def _resize_row(self, row: Row) -> Row:
        padding_count = self.width - len(row.cells)
        if not padding_count:
            return row
        # With spaces as delimiters, the position of a short row's missing cell is unknown.
        if "".join(row.cells[self.width :]).strip(WHITESPACE) or self.delimiter == " ":
            self.first_ragged_row = self.first_ragged_row or row
        return Row(row.number, [*row.cells[: self.width], *[""] * padding_count])
