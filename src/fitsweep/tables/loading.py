"""Loading of a training `Dataset` from a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_count
from fitsweep.tables.dataset import Dataset
from fitsweep.tables.formats.detection import read_table
from fitsweep.tables.options import Columns, ReadOptions
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.missing_values import check_declared_columns
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.raw_table import RawTable
from fitsweep.tables.schema.design_matrix import assemble_dataset
from fitsweep.tables.schema.roles import FeatureSelector, assign_roles
from fitsweep.tables.schema.row_selection import drop_rows, filter_rows, parse_condition
from fitsweep.tables.schema.sentinels import check_sentinels
from fitsweep.tables.schema.stacking import SERIES_COLUMN, VALUE_COLUMN, stack_columns


def load_dataset(
    path: Path,
    columns: Columns,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    flexible: bool = False,
    by: str | None = None,
    select_features: FeatureSelector | None = None,
) -> Dataset:
    """Read, parse, validate and encode a table.

    Parameters
    ----------
    path : Path
        A text, workbook or Parquet file.
    columns : Columns
        The columns' roles, and the rows to use.
    options : ReadOptions
        How to parse the file.
    flexible : bool
        Whether the model can impute missing values and regularize many levels.
    by : str, optional
        A column of group labels, which becomes the last feature, with `Feature.is_coded`.
    select_features : callable, optional
        Called if `columns.features` is empty, with the names of the columns that have no role.
        Returns the features' names, or None for the default selection.
    """
    if not columns.target:
        hint = f", such as --target {VALUE_COLUMN}" if columns.stack else ""
        raise InputError(f"Name the column of {path} to predict, with --target{hint}.")
    table = read_table(path, _list_expected_names(columns, by), options)
    table = stack_columns(drop_rows(table, columns.drop_rows), columns.stack)
    check_declared_columns(table, options)
    conditions = [parse_condition(text, table) for text in columns.where]
    table = filter_rows(table, conditions, options)
    # A column that --where or --stack made constant is not a default feature.
    constant_names = [c.column_name for c in conditions if c.operator == "="]
    if columns.stack and len(table.get_column(SERIES_COLUMN).cells.unique()) == 1:
        constant_names.append(SERIES_COLUMN)
    roles = assign_roles(
        TableParser(table, options), columns, flexible, constant_names, by, select_features
    )
    # Release the cells, which take more memory than everything that follows.
    table = replace(table, columns=())
    pa.default_memory_pool().release_unused()

    model_columns = [roles.target, *roles.features]
    check_sentinels(table, model_columns, options)
    if options.footer is None:
        _check_total_row(table, list({column.name: column for column in model_columns}.values()))
    data = assemble_dataset(table, roles, options, flexible)
    if len(data.y) < 2:
        raise InputError(f"{path} has 1 complete row, and a fit needs 2. Add rows.")
    duplicate_notes = [] if roles.group or by or columns.stack else _describe_duplicates(data)
    return replace(
        data,
        rows_dropped=data.rows_dropped + len(set(columns.drop_rows)),
        notes=(*data.notes, *duplicate_notes),
    )


def _list_expected_names(columns: Columns, by: str | None) -> list[str]:
    """List the names that the file's header should contain."""
    names = [columns.target, *(columns.features or ()), columns.group, columns.time, columns.sd, by]
    names += [parse_condition(text).column_name for text in columns.where]
    names += [name for term in columns.stack for name in term.split(":")]
    created_names = (SERIES_COLUMN, VALUE_COLUMN) if columns.stack else ()
    return [name for name in names if name and name not in created_names]


def _check_total_row(table: RawTable, columns: Sequence[ParsedColumn]) -> None:
    """Raise if the last row is the sum of the others in every numeric column."""
    numeric = [c.values for c in columns if c.feature.kind == "number" and not c.is_missing[-1]]
    with np.errstate(over="ignore", invalid="ignore"):
        is_total = len(numeric) > 1 and all(
            np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-6, atol=0)
            and np.count_nonzero(np.nan_to_num(values[:-1])) > 3
            for values in numeric
        )
    if is_total:
        raise InputError(
            f"{table.source}, row {table.row_numbers[-1]}: each number is the sum of those above "
            "it. Pass --footer=1 if the row is a total, or --footer=0 if it is data."
        )


def _describe_duplicates(data: Dataset) -> list[str]:
    """Return a note on rows with equal `x` and `y`, unless chance explains them."""
    if not pd.Series(data.y).duplicated().any():
        return []
    x_hashes = pd.util.hash_pandas_object(pd.DataFrame(data.x, copy=False), index=False)
    rows = pd.DataFrame({"x": x_hashes, "y": data.y})
    is_duplicate = rows.duplicated().to_numpy()
    # If whole rows coincide by chance, the target alone coincides far more often.
    targets = rows.y[~is_duplicate]
    if targets.duplicated().sum() >= min(is_duplicate.sum() / 3, len(targets) / 10):
        return []
    index = is_duplicate.argmax()
    first, second = data.row_numbers[(rows.x == rows.x[index]) & (rows.y == rows.y[index])][:2]
    return [
        f"{format_count(int(is_duplicate.sum()), 'exact duplicate')} among the rows, such as "
        f"{first} and {second}. Remove copies, or name replicates with --group."
    ]
