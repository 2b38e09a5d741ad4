"""CSV output of input rows with their predictions."""

import re
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fitsweep.storage.csv_escaping import FORMULA_START, SIGNED_NUMBER
from fitsweep.tables.parsing.numbers import normalize_number
from fitsweep.tables.prediction_input import PredictionInput
from fitsweep.tables.raw_table import DAYS_SUFFIX, RawColumn, normalize_name
from fitsweep.tables.string_arrays import (
    WHITESPACE,
    Cells,
    cast_to_strings,
    factorize_cells,
    match_pattern,
)

_CHUNK_ROWS = 65_536


def write_predictions(
    inputs: PredictionInput, predictions: Mapping[str, NDArray[Any]], stream: IO[bytes]
) -> None:
    """Write the input columns and then the predictions, as UTF-8 with commas and decimal points.

    Parameters
    ----------
    inputs : PredictionInput
        The rows that were predicted.
    predictions : mapping of str to ndarray of shape (row_count,)
        The columns to append. An input column of the same name gets the suffix " (input)".
    stream : binary file
        The destination.
    """
    table = inputs.parser.table
    names = [c.name + DAYS_SUFFIX * (c.native_type == "duration") for c in table.columns]
    decimal_comma_flags = list(map(inputs.parser.has_decimal_commas, table.columns))
    for index, name in enumerate(names):
        if normalize_name(name) in map(normalize_name, predictions):
            while name in names:
                name += " (input)"
            names[index] = name
    _write_rows([_escape_cells(pa.array([name])) for name in [*names, *predictions]], stream)
    for start in range(0, len(table), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        input_columns = [
            _escape_cells(_format_input(column, rows, has_decimal_commas))
            for column, has_decimal_commas in zip(table.columns, decimal_comma_flags, strict=True)
        ]
        # Arrow writes the shortest digits that round-trip.
        output_columns = [
            cast_to_strings(pa.array(values[rows], from_pandas=True))
            for values in predictions.values()
        ]
        _write_rows([*input_columns, *output_columns], stream)


def _format_input(column: RawColumn, rows: slice, has_decimal_commas: bool) -> Cells:
    cells = cast_to_strings(column.cells[rows])
    if not has_decimal_commas:
        return cells
    uniques, indices = factorize_cells(cells)
    converted = pa.array(map(_convert_decimal_comma, uniques), pa.string()).take(indices)
    return pc.if_else(np.isnan(column.native_values[rows]), converted, cells)


def _convert_decimal_comma(cell: str) -> str:
    """Change only a number's separators, keeping its sign and unit."""
    if not normalize_number(cell.strip(WHITESPACE), ","):
        return cell
    return re.sub(r"(?<=\d)[.\s'’](?=\d)", "", cell).replace(",", ".")


def _escape_cells(cells: Cells) -> Cells:
    """Apply a vectorized `escape_formula`, and then CSV quoting."""
    if (is_formula := match_pattern(cells, FORMULA_START)).any():
        is_formula = is_formula & ~match_pattern(cells, SIGNED_NUMBER)
        cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    if (needs_quotes := match_pattern(cells, '[",\r\n]')).any():
        escaped = pc.replace_substring(cells, '"', '""')
        cells = pc.if_else(needs_quotes, pc.binary_join_element_wise('"', escaped, '"', ""), cells)
    return cells


def _write_rows(columns: Sequence[Cells], stream: IO[bytes]) -> None:
    lines = pc.binary_join_element_wise(*columns, ",").to_pylist()
    stream.write(("\n".join(lines) + "\n").encode())
