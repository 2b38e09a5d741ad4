"""Parsing and encoding of new rows with a fitted model's schema."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Feature
from fitsweep.tables.formats.detection import read_table
from fitsweep.tables.notes import summarize_notes
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.missing_values import check_declared_columns
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.raw_table import RawColumn, RawTable
from fitsweep.tables.schema.design_matrix import build_design_matrix
from fitsweep.tables.schema.levels import match_levels
from fitsweep.tables.string_arrays import trim_cells

_MINUTES_PER_UNIT = {"minutes": 1.0, "days": 1440.0}
_BOOLEAN_TOKENS = ("false", "true")


@dataclass(frozen=True)
class PredictionInput:
    """Every row of a table, encoded in order.

    Parameters
    ----------
    x : ndarray of shape (row_count, column_count)
        The design matrix, with NaN in the columns of a missing value.
    unseen : ndarray of shape (row_count,)
        Whether the row has a level that is new to the model.
    parser : TableParser
        The parser, whose table holds the original cells.
    notes : tuple of str
        Messages for the user.
    """

    x: Array
    unseen: Mask
    parser: TableParser
    notes: tuple[str, ...]


def load_prediction_input(
    path: Path, features: Sequence[Feature], options: ReadOptions, training_options: ReadOptions
) -> PredictionInput:
    """Read and encode a file.

    Parameters
    ----------
    path : Path
        A text, workbook or Parquet file.
    features : sequence of Feature
        The model's schema.
    options : ReadOptions
        The options for this file.
    training_options : ReadOptions
        The options of the model's training table.
    """
    # Footer detection is disabled, because every input row needs an output row.
    layout_options = replace(
        options, footer=options.footer or 0, missing=options.missing + training_options.missing
    )
    table = read_table(path, [feature.name for feature in features], layout_options)
    check_declared_columns(table, options)
    return encode_table(TableParser(table, options, training_options), features)


def encode_table(parser: TableParser, features: Sequence[Feature]) -> PredictionInput:
    """Parse and encode the model's features in a table.

    Parameters
    ----------
    parser : TableParser
        The table's parser.
    features : sequence of Feature
        The model's schema.
    """
    table, notes = parser.table, list(parser.table.notes)
    names = list(dict.fromkeys(feature.name for feature in features))
    if not table.has_header and len(table.columns) == len(names):
        raw_columns = dict(zip(names, table.columns, strict=True))
        notes.append(f"No header was found, so the columns are {', '.join(map(repr, names))}.")
    else:
        raw_columns = {name: _get_feature_column(table, name, names) for name in names}
    columns = [_parse_feature(parser, raw_columns[feature.name], feature) for feature in features]
    x, unseen = build_design_matrix(table, features, columns, np.ones(len(table), dtype=bool))
    notes += [note for column in columns for note in column.notes]
    for feature, column in zip(features, columns, strict=True):
        levels = column.feature.levels
        new_indices = np.flatnonzero(np.less(match_levels(feature.levels, levels), 0))
        if row_count := np.isin(column.values, new_indices).sum():
            fallback = "the average level" if feature.averaged else repr(feature.levels[0])
            outcome = "get no prediction" if feature.is_coded else f"are predicted as {fallback}"
            notes.append(
                f"{row_count:,} of {len(x):,} rows have a level of {feature.name!r} that is new to "
                f"the model, such as {levels[new_indices[0]]!r}. Those rows {outcome}."
            )
    return PredictionInput(x, unseen, parser, summarize_notes(notes))


def _get_feature_column(table: RawTable, name: str, feature_names: Sequence[str]) -> RawColumn:
    """Match `name` in any letter case, but never to the column of another feature, as t for T."""
    matches = [column.name for column in table.find_columns(name)]
    if table.has_header and all(match != name and match in feature_names for match in matches):
        raise InputError(
            f"{table.source} has no column {name!r}, which the model needs. Add it, or "
            f"rename one of {', '.join(repr(column.name) for column in table.columns[:20])}."
        )
    return table.get_column(name)


def _parse_feature(parser: TableParser, column: RawColumn, feature: Feature) -> ParsedColumn:
    """Parse `column` as the kind of `feature`, and convert it to that feature's unit."""
    if feature.kind == "text":
        return parser.parse_column(column, "text", feature.levels)
    if feature.unit is None and column.native_type == "percent":
        column = replace(column, native_type="number")
    if {*map(str.lower, column.text_sample)} & {*_BOOLEAN_TOKENS}:
        # A frame's booleans are fitted as 0 and 1, but exported as text.
        flags = pc.index_in(pc.utf8_lower(trim_cells(column.cells)), pa.array(_BOOLEAN_TOKENS))
        numbers = np.fmax(column.native_values, flags.cast(pa.float64()))
        column = replace(column, native_values=numbers)
    if feature.unit == "minutes" and not feature.notation:
        # Models of format versions 2 and 3 have no notation, and were fitted with hh:mm.
        duration_format = parser.training_options.duration_format or "hh:mm"
        training_options = replace(parser.training_options, duration_format=duration_format)
        parser = TableParser(parser.table, parser.options, training_options)
    parsed = parser.parse_column(column, feature.kind)
    values, notes, unit = parsed.values, list(parsed.notes), parsed.feature.unit
    if feature.kind == "duration":
        values = values * (_MINUTES_PER_UNIT[str(unit)] / _MINUTES_PER_UNIT[str(feature.unit)])
    elif (unit, feature.unit) == ("%", ""):
        raise InputError(
            f"{parser.table.source}: column {column.name!r} holds percentages, but the model was "
            "fitted on unitless numbers, where 12% could be 12 or 0.12. Write them as in training."
        )
    elif (unit, feature.unit) == ("", "%") and not parsed.is_missing.all():
        if 0 < np.nanmax(np.abs(values)) <= 1:
            raise InputError(
                f"{parser.table.source}: the model has column {column.name!r} in percent, and "
                "these numbers could be fractions. Write them with a sign, as 12% or 0.5%."
            )
        notes.append(f"The model has {column.name!r} in percent, so 12 is read as 12%.")
    return ParsedColumn(replace(feature, name=column.name), values, notes)
