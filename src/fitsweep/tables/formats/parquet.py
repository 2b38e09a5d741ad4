"""Parquet files."""

import json
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fitsweep.core.errors import InputError
from fitsweep.tables.formats.data_range import drop_footer
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.raw_table import RawColumn, RawTable, check_size, make_unique_names
from fitsweep.tables.string_arrays import Cells

_PERIOD_EXTENSION = "pandas.period"


def read_parquet(source: str, stream: IO[bytes], options: ReadOptions) -> RawTable:
    """Read a Parquet file, numbering its rows from 1.

    Parameters
    ----------
    source : str
        The file's name in messages.
    stream : binary file
        The seekable content.
    options : ReadOptions
        Only `options.footer` applies.
    """
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        check_size(source, file.metadata.num_rows, file.metadata.num_columns)
        data = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet ({error}). Write it again.") from None
    # pandas stores an unnamed index under this name.
    data = data.drop_columns([n for n in data.column_names if n.startswith("__index_level_")])
    arrays = map(_convert_periods, data.schema, data.columns)
    columns = tuple(map(RawColumn.from_arrow, make_unique_names(data.column_names), arrays))
    row_indices = np.arange(len(data))
    return drop_footer(RawTable(source, columns, 1 + row_indices), row_indices, options.footer)


def _convert_periods(field: pa.Field, cells: Cells) -> Cells:
    """Convert a column of pandas periods, which are stored as ordinals, to their start times."""
    # Arrow moves the field's metadata into its type once pandas has registered that type.
    if getattr(field.type, "extension_name", None) == _PERIOD_EXTENSION:
        frequency, cells = field.type.freq, cells.cast(pa.int64())
    elif (field.metadata or {}).get(b"ARROW:extension:name") == _PERIOD_EXTENSION.encode():
        frequency = json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
    else:
        return cells
    ordinals = np.asarray(cells.fill_null(pd.NaT.value))
    return pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time)
