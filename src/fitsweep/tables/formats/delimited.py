"""Delimited text files: detection of the encoding and the delimiter."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import IO
from unicodedata import east_asian_width

import charset_normalizer
import numpy as np

from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_count
from fitsweep.tables.formats.cell_types import Row, classify_cell, classify_rows
from fitsweep.tables.formats.data_range import crop_to_data
from fitsweep.tables.formats.header import (
    PREVIEW_ROWS,
    Header,
    count_matching_names,
    find_header,
    find_preview_start,
)
from fitsweep.tables.formats.tokenizer import (
    ColumnTokenizer,
    is_table_row,
    normalize_lines,
    split_rows,
)
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.raw_table import RawTable, check_size

_DELIMITERS = ("\t", ",", ";", "|", " ")


def read_delimited(
    source: str, stream: IO[bytes], expected_names: Sequence[str], options: ReadOptions
) -> RawTable:
    """Read a CSV, TSV or whitespace-delimited file.

    Parameters
    ----------
    source : str
        The file's name in messages.
    stream : binary file
        The seekable content, at position 0.
    expected_names : sequence of str
        Column names that help to detect the header and the delimiter.
    options : ReadOptions
        Overrides of the detected layout.
    """
    encoding = _detect_encoding(source, stream.read(), expected_names, options.encoding)
    try:
        with io.TextIOWrapper(stream, encoding) as file:
            delimiter, header = _detect_layout(file, expected_names, options)
            width = len(header.names) if header.names else _get_modal_width(header.preview_rows)
            lines = islice(_read_lines(file), header.first_data_row - 1, None)
            tokenizer = ColumnTokenizer(source, normalize_lines(lines, delimiter), delimiter, width)
            columns, row_numbers = tokenizer.read_columns(header.first_data_row)
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {encoding} text ({error}). Name its encoding with --encoding."
        ) from None

    notes = []
    if not (options.encoding or encoding.startswith("utf")):
        notes.append(f"The file was read as {encoding}. If its text looks wrong, pass --encoding.")
    if commented_rows := tokenizer.commented_data_rows:
        notes.append(
            f"Skipped {format_count(len(commented_rows), 'line')} of numbers after #, from row "
            f"{commented_rows[0]}. If they are data, remove the #."
        )
    table = RawTable(source, columns, row_numbers, delimiter if width > 1 else None, notes=notes)
    table = crop_to_data(table, header, expected_names, options)
    if (ragged_row := tokenizer.first_ragged_row) and ragged_row.number <= table.row_numbers[-1]:
        raise InputError(
            f"{source}, row {ragged_row.number}: {len(ragged_row.cells)} cells, but the table has "
            f"{format_count(width, 'column')}. Quote any cell that holds {delimiter!r} and write "
            "NA for an empty one, or set the layout with --delimiter, --header or --footer."
        )
    return table


def _detect_encoding(
    source: str, data: bytes, expected_names: Sequence[str], encoding: str | None
) -> str:
    check_size(source, data.count(b"\n") - 1)
    if encoding:
        try:
            "x".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding is {encoding!r}. Use a name such as cp1252.") from None
        return encoding
    # Short Western names are also valid in the East Asian code pages, so the two never compete.
    is_east_asian = any(east_asian_width(c) in ("W", "F", "H") for c in "".join(expected_names))
    code_pages = ["cp932", "gb18030"] if is_east_asian else ["cp1252"]
    # The library scores prose, which a table lacks. With a sample of one byte, UTF-8 wins if valid.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=["utf_8", "utf_16", *code_pages],
    ).best()
    if match is None:
        raise InputError(
            f"{source} is not a workbook, a Parquet file, or text in UTF-8, UTF-16 or "
            f"{' or '.join(code_pages)}. If it is text, name its encoding with --encoding, such as "
            "cp932; if it is compressed other than by gzip, decompress it."
        )
    return match.encoding


def _detect_layout(
    file: IO[str], expected_names: Sequence[str], options: ReadOptions
) -> tuple[str, Header]:
    """Return the delimiter whose header scores highest, and that header."""
    start = find_preview_start(_read_lines(file), expected_names, options)
    preview = _read_preview(islice(_read_lines(file), start, None))
    headers = {
        delimiter: _find_preview_header(preview, start + 1, delimiter, expected_names, options)
        for delimiter in options.delimiter_character or _list_candidate_delimiters(preview)
    }
    return max(headers.items(), key=lambda item: _score_layout(item[1], expected_names))


def _read_lines(file: IO[str]) -> Iterator[str]:
    """Rewind `file` and iterate over its lines, without a byte order mark."""
    file.seek(0)
    return chain([file.readline().removeprefix("\ufeff")], file)


def _read_preview(lines: Iterable[str]) -> list[str]:
    """Read `PREVIEW_ROWS` lines, not counting comments."""
    preview, row_count = [], 0
    for line in lines:
        preview.append(line)
        row_count += not line.startswith("# ")
        if row_count == PREVIEW_ROWS:
            break
    return preview


def _list_candidate_delimiters(preview: Sequence[str]) -> list[str]:
    """Always include ";", which represents a single-column file if it does not occur."""
    return [
        delimiter
        for delimiter in _DELIMITERS
        if delimiter == ";"
        or any(delimiter in line for line in normalize_lines(preview, delimiter))
    ]


def _get_modal_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 1


def _find_preview_header(
    preview: Sequence[str],
    line_number: int,
    delimiter: str,
    expected_names: Sequence[str],
    options: ReadOptions,
) -> Header:
    rows: list[Row] = []
    with suppress(csv.Error):  # the tokenizer reports an unclosed quote
        rows.extend(split_rows(normalize_lines(preview, delimiter), delimiter, line_number))
    width = _get_modal_width([row for row in rows if is_table_row(row, 0)])
    candidates = []
    for row in rows:
        if is_table_row(row, width) or row.number == options.header:
            candidates.append(row)
        else:  # the header may be a comment
            names = row.cells[1:] if delimiter == " " and row.cells[:1] == ["#"] else row.cells
            if len(names) == width and count_matching_names(names, expected_names):
                candidates.append(row._replace(cells=names))
    header = find_header(candidates, expected_names, options)
    # R's write.table has no header cell for its first column, which holds the row numbers.
    has_row_names = delimiter in " \t" and all(
        row.cells[0] == str(number) for number, row in enumerate(header.preview_rows, 1)
    )
    if header.names and 1 < len(header.names) == width - 1 and has_row_names:
        return replace(header, names=["", *header.names])
    return header


def _score_layout(header: Header, expected_names: Sequence[str]) -> tuple[float, ...]:
    """Score how well a delimiter splits the preview. Scores compare lexicographically."""
    names, rows = header.names or (), header.preview_rows
    # Short rows, such as the padding of an aborted run, may outnumber the full ones.
    starts_full = len(names) > 1 and bool(rows) and len(rows[0].cells) == len(names)
    width = len(names) if starts_full else _get_modal_width(rows)
    text_names = [name for name in names if classify_cell(name) == "text"]
    is_header_consistent = (width > 1) == (len(names) > 1) or not rows
    _, value_count, text_count = (int(np.count_nonzero(mask)) for mask in classify_rows(rows))
    return (
        count_matching_names(text_names, expected_names) if is_header_consistent else 0,
        width > 1,
        value_count > 0,
        len(names) in (0, width),
        sum(len(row.cells) == width for row in rows) / max(len(rows), 1),
        value_count / max(value_count + text_count, 1),
    )
