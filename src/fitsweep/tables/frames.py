"""Conversion of arrays and data frames, with the same parsing as files.

Messages number rows from 0, as `iloc` does.
"""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.errors import DataWarning, InputError
from fitsweep.core.formatting import format_count
from fitsweep.tables.dataset import Dataset, Feature
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.numbers import is_number
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.prediction_input import encode_table
from fitsweep.tables.raw_table import (
    DAYS_SUFFIX,
    RawColumn,
    RawTable,
    make_unique_names,
    normalize_name,
)
from fitsweep.tables.schema.default_features import select_default_features
from fitsweep.tables.schema.design_matrix import assemble_dataset
from fitsweep.tables.schema.roles import ColumnRoles, Weighting, parse_coded_labels


class LabelledArray(pd.DataFrame):  # type: ignore[misc]
    """An array with the training frame's column names. Its numbers are read as an array's are."""


def build_dataset(
    X: Any,
    y: Any,
    groups: Any = None,
    weights: Any = None,
    time: Any = None,
    flexible: bool = False,
    by: str | None = None,
) -> Dataset:
    """Parse, validate and encode training data from Python.

    Parameters
    ----------
    X : array-like, mapping of columns, or pandas, Polars or Arrow frame
        The features.
    y : array-like of shape (row_count,)
        The target.
    groups : array-like of shape (row_count,), optional
        Group labels for cross-validation.
    weights : array-like of shape (row_count,), optional
        Row weights.
    time : str or array-like of shape (row_count,), optional
        The name of a column of `X`, or each row's time.
    flexible : bool
        If True, missing values and a frame's ineligible columns are handled as in a file. If
        False, every row and column is used, and a missing value is an error.
    by : str, optional
        A column of `X` with group labels, which becomes the last feature, with `Feature.is_coded`.
    """
    series, is_frame = _split_columns(X, "X")
    if not series or not (row_count := len(series[0])):
        raise InputError(f"X has shape {np.shape(X)}. Give at least one row and one column.")
    default_names = ["x"] if len(series) == 1 else [f"x{index}" for index in range(len(series))]
    names = make_unique_names(list(map(_get_name, series, default_names)))
    parser = _build_parser("X", names, series, [normalize_name(by)] if by else [])
    table = parser.table
    if flexible:
        named_series = zip(names, series, strict=True)
        parser.text_columns |= {name for name, s in named_series if s.dtype == "category"}

    target = _require_complete("y", _parse_vector(y, "y", row_count))
    times = None
    if isinstance(time, str):
        times = _require_complete("X", parser.parse_ordered(table.get_column(time)))
    elif time is not None:
        times = _require_complete("time", _parse_vector(time, "time", row_count))
    labels = (
        [_require_complete("X", parse_coded_labels(parser, table.get_column(by)))] if by else []
    )
    label_names = [column.name for column in labels]
    if len(labels) == len(series):
        raise InputError(f"X has only the column {by!r}, which `by` names. Add a feature.")
    if flexible and is_frame:
        features = select_default_features(parser, target, label_names, times, flexible)
    else:
        features = [parser.parse_column(c) for c in table.columns if c.name not in label_names]
        features = features if flexible else [_require_complete("X", f) for f in features]
    roles = ColumnRoles(
        target,
        [*features, *labels],
        None if groups is None else _parse_groups(groups, row_count),
        times,
        None if weights is None else Weighting(_parse_vector(weights, "weights", row_count)),
    )
    return assemble_dataset(table, roles, parser.options, flexible)


def encode_features(
    X: Any,
    features: Sequence[Feature],
    training_options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
) -> tuple[Array, Mask]:
    """Encode new rows with a fitted model's schema, and issue each note as a warning.

    Parameters
    ----------
    X : array-like, mapping of columns, or pandas, Polars or Arrow frame
        A frame's columns are matched by name. An array holds the untransformed features in order,
        with text as its levels. Indicators are accepted only if they cannot be taken for levels.
    features : sequence of Feature
        The model's schema.
    training_options : ReadOptions
        The options of the model's training table.

    Returns
    -------
    x : ndarray of shape (row_count, column_count)
        The design matrix.
    has_unseen_level : ndarray of shape (row_count,)
        Whether the row has a level that is new to the model.
    """
    series, is_frame = _split_columns(np.atleast_1d(X) if np.isscalar(X) else X, "X")
    feature_names = list(dict.fromkeys(feature.name for feature in features))
    if isinstance(X, LabelledArray):
        column_by_name = dict(zip(make_unique_names(list(X.columns)), series, strict=True))
        series, is_frame = [column_by_name[name].infer_objects() for name in feature_names], False
    if is_frame:
        names = make_unique_names([_get_name(column, "") for column in series])
        keys = {normalize_name(k) for n in feature_names for k in (n, n.removesuffix(DAYS_SUFFIX))}
        used = [index for index, name in enumerate(names) if normalize_name(name) in keys]
        if len(used) >= len(feature_names):  # otherwise the error must list every column
            names, series = [names[index] for index in used], [series[index] for index in used]
    elif encoded_features := _match_indicator_array(series, features):
        features = encoded_features
        names = list(dict.fromkeys(feature.name for feature in features))
    elif len(series) == len(feature_names):
        dtype_kinds = {name: s.dtype.kind for name, s in zip(feature_names, series, strict=True)}
        names = [n.removesuffix(DAYS_SUFFIX) if k == "m" else n for n, k in dtype_kinds.items()]
        features = [_accept_numbers(f) if dtype_kinds[f.name] in "iuf" else f for f in features]
    else:
        raise InputError(
            f"X has shape {np.shape(X)}. Give rows of {format_count(len(feature_names), 'column')}"
            f": {', '.join(map(repr, feature_names[:20]))}."
        )
    text_keys = {normalize_name(feature.name) for feature in features if feature.kind == "text"}
    inputs = encode_table(_build_parser("X", names, series, text_keys, training_options), features)
    for note in inputs.notes:
        warnings.warn(note, DataWarning, stacklevel=4)
    return inputs.x, inputs.unseen


def _match_indicator_array(
    series: Sequence[pd.Series], features: Sequence[Feature]
) -> list[Feature]:
    """Return a schema for a numeric array that can only hold text as indicators, or else []."""
    encoded: list[Feature] = []
    for feature in features:
        if feature.kind == "text" and not feature.is_coded:
            encoded += [Feature(name, "number") for name in feature.columns]
        else:
            encoded.append(_accept_numbers(feature))
    could_hold_levels = len(series) == len({feature.name for feature in features}) and any(
        is_number(level) for feature in features for level in feature.levels
    )
    is_numeric = all(column.dtype.kind in "biuf" for column in series)
    has_encoded_width = len(series) == len({feature.name for feature in encoded})
    return encoded if is_numeric and has_encoded_width and not could_hold_levels else []


def _accept_numbers(feature: Feature) -> Feature:
    """Take an array's numbers as already in the feature's unit, except levels and YYYYMMDD."""
    if feature.kind == "text" or feature.notation.isdigit():
        return feature
    return Feature(feature.name, "number", transform=feature.transform)


def _split_columns(data: Any, source: str) -> tuple[list[pd.Series], bool]:
    """Return each column of `data`, and whether `data` is a frame of named columns."""
    try:
        if isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            return [_convert_string_view(pd.Series(data))], False
        if isinstance(data, pd.DataFrame | Mapping):
            return [_convert_string_view(column) for _, column in pd.DataFrame(data).items()], True
        if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
            if hasattr(data, "columns"):
                return _split_columns(pa.table(data).to_pandas(date_as_object=False), source)
            cells = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [data])
            name = getattr(data, "name", None) or None
            return [cells.to_pandas(date_as_object=False).rename(name)], False
        array = np.asanyarray(data)
        if array.ndim not in (1, 2):
            raise ValueError(f"its shape is {array.shape}")
        if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
            array = np.array(data, dtype=object)  # a list's numbers must not become strings
        columns = array.T if array.ndim == 2 else [array]
        return [pd.Series(column, copy=False).infer_objects() for column in columns], False
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} is not a column or a table of rows ({error}).") from error


def _convert_string_view(series: pd.Series) -> pd.Series:
    """Convert Arrow's string_view type, which most compute functions do not support."""
    if series.dtype != pd.ArrowDtype(pa.string_view()):
        return series
    return pa.array(series).cast(pa.string()).to_pandas().rename(series.name)


def _get_name(column: pd.Series, default: str) -> str:
    if column.name is None:
        return default
    return " ".join(map(str, column.name)) if isinstance(column.name, tuple) else str(column.name)


def _build_parser(
    source: str,
    names: Sequence[str],
    series: Sequence[pd.Series],
    text_keys: Collection[str] = (),
    training_options: ReadOptions | None = None,
) -> TableParser:
    """`text_keys` are the normalized names of columns to convert to text, whatever their dtype."""
    columns = tuple(
        _build_column(name, column, normalize_name(name) in text_keys)
        for name, column in zip(names, series, strict=True)
    )
    row_numbers = np.arange(len(series[0]) if series else 0)
    table = RawTable(source, columns, row_numbers, is_file=False)
    return TableParser(table, ReadOptions(), training_options)


def _build_column(name: str, series: pd.Series, is_text: bool) -> RawColumn:
    if not is_text and isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    if not is_text and series.dtype.kind in "mM":
        return RawColumn.from_arrow(name, pa.array(series))
    if not is_text and series.dtype.kind in "biuf":
        numbers = series.to_numpy(float, na_value=np.nan)
        return RawColumn(name, pa.array(numbers), numbers)
    cells = pa.array(series.astype("string")).cast(pa.string())
    if not is_text and series.dtype.kind == "O" and series.dtype != "string":
        # A number among strings keeps its value, whatever their decimal separator.
        objects = (np.nan if isinstance(cell, str) or cell is pd.NA else cell for cell in series)
        with suppress(TypeError, ValueError):  # the parser rejects other objects, with their row
            return RawColumn(name, cells, np.fromiter(objects, float))
    if series.dtype.kind == "c":
        raise InputError(f"X has complex numbers in column {name!r}. Give real ones.")
    return RawColumn.from_arrow(name, cells)


def _to_series(data: Any, source: str, row_count: int) -> pd.Series:
    series, _ = _split_columns(data, source)
    if len(series) != 1 or len(series[0]) != row_count:
        raise InputError(
            f"{source} has shape {np.shape(data)}. Give one value for each of X's {row_count} rows."
        )
    return series[0]


def _parse_vector(data: Any, source: str, row_count: int) -> ParsedColumn:
    """Parse one value per row as numbers, dates or durations."""
    series = _to_series(data, source, row_count)
    parser = _build_parser(source, [_get_name(series, source)], [series])
    (column,) = parser.table.columns
    kind = parser.infer_kind(column)
    return parser.parse_column(column, "number" if kind == "text" else kind)


def _parse_groups(groups: Any, row_count: int) -> ParsedColumn:
    codes, _ = pd.factorize(_to_series(groups, "groups", row_count), sort=True)
    column = ParsedColumn(Feature("groups", "number"), np.where(codes < 0, np.nan, codes))
    return _require_complete("groups", column)


def _require_complete(source: str, column: ParsedColumn) -> ParsedColumn:
    if column.is_missing.any():
        raise InputError(
            f"{source}, row {column.is_missing.argmax()}, column {column.name!r}: the value is "
            "missing (NaN). Drop that row or impute the value."
        )
    return column
