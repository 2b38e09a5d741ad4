"""Encoding of parsed columns as the arrays of a `Dataset`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.checks import check_finite_range
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_count
from fitsweep.tables.dataset import Dataset, Feature
from fitsweep.tables.notes import summarize_notes
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.numbers import format_exact
from fitsweep.tables.raw_table import RawTable, check_size
from fitsweep.tables.schema.default_features import is_unique_text
from fitsweep.tables.schema.levels import (
    MAX_UNPOOLED_LEVELS,
    POOLED_LEVEL,
    find_rare_spellings,
    match_levels,
    pool_rare_levels,
)
from fitsweep.tables.schema.roles import ColumnRoles, Weighting

_MAX_POLYNOMIAL_LEVELS = 100
_MAX_LEVELS = 500
# 400 MB for the indicators of all text features, though each may have MAX_UNPOOLED_LEVELS.
_MAX_INDICATOR_VALUES = 50_000_000
_MAX_LISTED_COLUMNS = 4


def assemble_dataset(
    table: RawTable, roles: ColumnRoles, options: ReadOptions, flexible: bool
) -> Dataset:
    """Select the usable rows, and encode the target, the features, the groups and the weights.

    Parameters
    ----------
    table : RawTable
        Provides the row numbers and the notes. Its cells are not read.
    roles : ColumnRoles
        The parsed columns.
    options : ReadOptions
        The options with which they were parsed.
    flexible : bool
        Whether the model can impute missing values and regularize many levels.
    """
    target, columns, group, time = roles.target, roles.features, roles.group, roles.time
    table.notes.extend(note for column in (target, *columns) for note in column.notes)
    row_mask, weights = _select_usable_rows(table, roles, flexible), None
    if roles.weighting:
        weights = _compute_weights(table, roles.weighting, target, row_mask)
        if zero_count := int((row_mask & (weights == 0)).sum()):
            table.notes.append(f"Excluded {format_count(zero_count, 'row')} of weight 0.")
        row_mask &= weights != 0
    y = _transform_column(table, target, row_mask)

    text_count = sum(column.feature.kind == "text" for column in columns)
    level_budget = _MAX_INDICATOR_VALUES // (len(y) * text_count or 1)
    max_levels = int(np.clip(level_budget, MAX_UNPOOLED_LEVELS, _MAX_LEVELS)) if flexible else None
    features = tuple(_fit_levels(table, column, row_mask, roles, max_levels) for column in columns)
    x, _ = build_design_matrix(table, features, columns, row_mask)
    if not x.shape[1] or all(map(is_unique_text, columns)):
        adjective = "a different" if is_unique_text(columns[0]) else "the same"
        raise InputError(
            f"{table.source}: {columns[0].name!r} has {adjective} text in every row used, such as "
            f"{columns[0].feature.levels[0]!r}, so it cannot predict. Write it as numbers or "
            "dates, or use another column."
        )
    for column in (target, *columns):
        location = f"{table.source}: column {column.name!r}"
        check_finite_range(np.nan_to_num(column.values[row_mask]), location)
    groups = None
    if group:
        groups = np.unique(group.values[row_mask], return_inverse=True)[1]
        if not groups.any():
            raise InputError(
                f"{table.source}: {group.name!r} has one label, so no group can be held out. "
                f"Omit {table.select_hint('--group', 'groups')}."
            )
    return Dataset(
        x=x,
        y=y,
        target=target.feature.label,
        features=features,
        row_numbers=table.row_numbers[row_mask],
        groups=groups,
        weights=None if weights is None else weights[row_mask],
        time=time.name if time else None,
        times=time.values[row_mask] if time else None,
        rows_dropped=len(table) - len(y),
        notes=summarize_notes(table.notes),
        options=_add_inferred_options(options, [target, *columns]),
        outcome=target.feature,
        has_absolute_weights=bool(roles.weighting and roles.weighting.is_sd),
    )


def build_design_matrix(
    table: RawTable, features: Sequence[Feature], columns: Sequence[ParsedColumn], row_mask: Mask
) -> tuple[Array, Mask]:
    """Encode feature columns, with NaN in every encoded column of a missing value.

    Parameters
    ----------
    table : RawTable
        Locates an invalid value in error messages.
    features : sequence of Feature
        The model's schema.
    columns : sequence of ParsedColumn
        The values of each feature.
    row_mask : ndarray of bool
        The rows to encode.

    Returns
    -------
    x : ndarray of shape (selected_count, encoded_column_count)
        The design matrix, without an intercept.
    has_unseen_level : ndarray of shape (selected_count,)
        Whether the row has a level that is not in `features`.
    """
    shape = int(row_mask.sum()), sum(len(feature.columns) for feature in features)
    check_size(f"The table, with its text as indicators ({shape[1]} columns),", *shape)
    x = np.empty(shape)
    has_unseen_level = np.zeros(len(x), dtype=bool)
    start = 0
    for feature, column in zip(features, columns, strict=True):
        block = x[:, start : start + len(feature.columns)]
        start += len(feature.columns)
        if feature.kind != "text":
            block[:, 0] = _transform_column(table, column, row_mask)
            continue
        # Index -1 selects the appended 0, so that a missing value is not an unseen level.
        lookup = np.array([*match_levels(feature.levels, column.feature.levels), 0])
        level_indices = lookup[np.nan_to_num(column.values[row_mask], nan=-1).astype(int)]
        if feature.is_coded:
            block[:, 0] = level_indices
        else:
            block[:] = level_indices[:, None] == np.arange(1, len(feature.levels))
        is_unseen_missing = feature.averaged or feature.is_coded
        block[column.is_missing[row_mask] | (is_unseen_missing & (level_indices < 0))] = np.nan
        has_unseen_level |= level_indices < 0
    return x, has_unseen_level


def _add_inferred_options(options: ReadOptions, columns: Sequence[ParsedColumn]) -> ReadOptions:
    """Record each option on which `columns` agree, so that predictions can inherit it."""
    pairs = {pair for column in columns for pair in column.inferred_options.items()}
    value_counts = Counter(name for name, _ in pairs)
    return replace(options, **{name: value for name, value in pairs if value_counts[name] == 1})


def _transform_column(table: RawTable, column: ParsedColumn, row_mask: Mask) -> Array:
    """Return the transformed values in `row_mask`, which must be in the transform's domain."""
    feature = column.feature
    values = feature.apply_transform(column.values)
    invalid = np.flatnonzero(row_mask & ~column.is_missing & ~np.isfinite(values))
    if feature.transform and len(invalid):
        others = f" ({len(invalid) - 1:,} more in this column)" if len(invalid) > 1 else ""
        domain = "of 0 or more" if feature.transform == "sqrt" else "above 0"
        raise InputError(
            f"{table.format_location(invalid[0], feature.name)}: {feature.label} needs a value "
            f"{domain}, not {format_exact(column.values[invalid[0]])}{others}. Correct it, "
            f"exclude the row, or fit {feature.name!r} untransformed."
        )
    return values[row_mask]


def _select_usable_rows(table: RawTable, roles: ColumnRoles, flexible: bool) -> Mask:
    predictors = [column for column in roles.features if not column.feature.is_coded]
    required = [column for column in (roles.target, roles.group, roles.time) if column]
    required += [column for column in roles.features if column.feature.is_coded]
    is_missing = np.array([column.is_missing for column in predictors])
    lacks_features = is_missing.all(axis=0) if flexible else is_missing.any(axis=0)
    row_mask = ~np.any([column.is_missing for column in required], axis=0) & ~lacks_features
    if incomplete_count := int((row_mask & is_missing.any(axis=0)).sum()):
        counts = _format_missing_counts(predictors, row_mask)
        table.notes.append(
            f"Kept {format_count(incomplete_count, 'row')} by imputing missing values: {counts}."
        )
    if row_mask.all():
        return row_mask
    counts = _format_missing_counts([*required, *predictors], ~row_mask)
    if not row_mask.any():
        raise InputError(
            f"{table.source}: all {len(table):,} rows have a missing value ({counts}). "
            "Impute them, or use other columns."
        )
    table.notes.append(
        f"Dropped {int((~row_mask).sum()):,} of {len(table):,} rows for missing values: {counts}."
    )
    return row_mask


def _format_missing_counts(columns: Sequence[ParsedColumn], row_mask: Mask) -> str:
    counts = +Counter({column.name: int(column.is_missing[row_mask].sum()) for column in columns})
    parts = [f"{count:,} in {name!r}" for name, count in counts.most_common(_MAX_LISTED_COLUMNS)]
    return ", ".join(parts + ["and more"] * (len(counts) > _MAX_LISTED_COLUMNS))


def _compute_weights(
    table: RawTable, weighting: Weighting, target: ParsedColumn, row_mask: Mask
) -> Array:
    """Return a weight for every row of `table`, validating only those in `row_mask`."""
    name, values, power = weighting.column.name, weighting.column.values, weighting.power
    allows_negative = power == -2 and not weighting.is_sd
    with np.errstate(divide="ignore", over="ignore"):
        weights = values**power
    is_valid = np.isfinite(weights) & (allows_negative | (values >= 0))
    if len(invalid := np.flatnonzero(row_mask & ~is_valid)):
        value = "missing" if np.isnan(values[invalid[0]]) else format_exact(values[invalid[0]])
        domain = "0 or more" if power > 0 else "other than 0" if allows_negative else "above 0"
        formula = {1: name, -1: f"1/{name}", -2: f"1/{name}^2"}[power]
        raise InputError(
            f"{table.format_location(invalid[0], name)}: the value is {value}, but weighting by "
            f"{formula} needs one that is {domain}. Correct it, or exclude the row."
        )
    if not weights[row_mask].any():
        raise InputError(f"{table.source}: every weight is zero. Give some rows a weight above 0.")
    if weighting.is_sd and (transform := target.feature.transform):
        # Delta method: a transform multiplies an SD by its derivative at y.
        y = np.where(target.values > 0, target.values, values)[row_mask]
        inverse_derivative = {"log": y, "log10": np.log(10) * y, "sqrt": 2 * np.sqrt(y)}[transform]
        weights[row_mask] *= inverse_derivative**2
    return weights


def _fit_levels(
    table: RawTable,
    column: ParsedColumn,
    row_mask: Mask,
    roles: ColumnRoles,
    max_levels: int | None,
) -> Feature:
    """Return the feature with the levels in `row_mask`. `max_levels=None` disables pooling."""
    feature, name = column.feature, column.name
    if feature.kind != "text":
        return feature
    codes, sizes = np.unique(column.values[row_mask & ~column.is_missing], return_counts=True)
    counts = {feature.levels[int(code)]: int(size) for code, size in zip(codes, sizes, strict=True)}
    if feature.is_coded:
        return replace(feature, levels=tuple(counts))
    if name not in roles.verbatim_names:
        replacements, spelling_notes = find_rare_spellings(name, counts)
        for spelling, level in replacements.items():
            counts[level] += counts.pop(spelling)
        feature = replace(feature, spellings=tuple(replacements.items()))
        table.notes.extend(spelling_notes)
    if max_levels is None and len(counts) > _MAX_POLYNOMIAL_LEVELS:
        raise InputError(
            f"{table.source}: {name!r} is text with {len(counts):,} levels, such as "
            f"{feature.levels[0]!r}, and a polynomial can take {_MAX_POLYNOMIAL_LEVELS}. Exclude "
            f"it, or pass it as {table.select_hint('--group', 'groups')} if it labels replicates."
        )
    levels = tuple(counts) if max_levels is None else pool_rare_levels(counts, max_levels)
    if is_unique_text(column):
        table.notes.append(f"{name!r} is a different text in every row, so it cannot predict.")
    elif pooled_count := len(counts.keys() - set(levels)):
        pooled = format_count(pooled_count, "rare level")
        table.notes.append(f"Pooled {pooled} of {name!r} as {levels[0]}.")
    return replace(feature, levels=levels or (POOLED_LEVEL,))
