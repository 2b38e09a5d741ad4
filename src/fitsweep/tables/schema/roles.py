"""Assignment of columns to their roles: target, features, group, time and weights."""

import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from typing import cast, get_args

import numpy as np

from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import Transform
from fitsweep.tables.options import Columns
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.numbers import normalize_number
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.raw_table import FUNCTION_CALL, RawColumn, normalize_name
from fitsweep.tables.schema.default_features import select_default_features
from fitsweep.tables.schema.stacking import check_unnamed_replicates

FeatureSelector = Callable[[list[str]], Sequence[str] | None]
_RECIPROCAL = r"\s*1\s*/\s*(.+?)\s*(\^2|\*\*2|²)?\s*"


@dataclass(frozen=True)
class Weighting:
    """Row weights of the form `column.values ** power`.

    Parameters
    ----------
    column : ParsedColumn
        The base of the weights.
    power : {1, -1, -2}
        The exponent.
    is_sd : bool
        Whether `column` holds the standard deviations of the untransformed target.
    """

    column: ParsedColumn
    power: int = 1
    is_sd: bool = False


@dataclass(frozen=True)
class ColumnRoles:
    """The parsed columns that a fit uses.

    Parameters
    ----------
    target : ParsedColumn
        The column to predict.
    features : sequence of ParsedColumn
        The columns to predict it from.
    group, time : ParsedColumn, optional
        The columns that define the cross-validation folds.
    weighting : Weighting, optional
        The row weights.
    verbatim_names : set of str
        Text features whose spellings are never merged.
    """

    target: ParsedColumn
    features: Sequence[ParsedColumn]
    group: ParsedColumn | None = None
    time: ParsedColumn | None = None
    weighting: Weighting | None = None
    verbatim_names: Set[str] = frozenset()


def assign_roles(
    parser: TableParser,
    columns: Columns,
    flexible: bool,
    constant_names: Sequence[str] = (),
    by: str | None = None,
    select_features: FeatureSelector | None = None,
) -> ColumnRoles:
    """Find and parse the column of each role.

    Parameters
    ----------
    parser : TableParser
        The table's parser.
    columns : Columns
        The user's choice of columns.
    flexible : bool
        Whether the model can impute missing values and regularize many levels.
    constant_names : sequence of str
        Columns that are features only if `columns.features` names them.
    by : str, optional
        A column of labels to append to the features, as `parse_coded_labels` parses it.
    select_features : callable, optional
        Called if `columns.features` is empty, with the names of the columns that have no role.
        Returns the features' names, or None for the default selection.
    """
    table = parser.table
    if columns.sd and columns.weights:
        raise InputError("--sd and --weights both set the row weights. Give one of them.")
    target = _parse_term(parser, columns.target, is_numeric=True)
    group = _parse_groups(parser, table.get_column(columns.group)) if columns.group else None
    time = parser.parse_ordered(table.get_column(columns.time)) if columns.time else None
    weighting, formula = None, None
    if columns.sd:
        weighting = Weighting(parser.parse_quantity(table.get_column(columns.sd)), -2, is_sd=True)
    elif columns.weights:
        if not table.find_columns(columns.weights):
            formula = re.fullmatch(_RECIPROCAL, columns.weights)
        if not formula:
            weighting = Weighting(parser.parse_column(table.get_column(columns.weights), "number"))

    other_roles = {weighting.column.name: "holds the weights"} if weighting else {}
    if target.name in other_roles:
        raise InputError(f"{target.name!r} is the target, so it cannot hold the weights too.")
    other_roles[target.name] = "is the target"
    excluded = {table.get_column(name).name for name in columns.exclude}
    labels = [parse_coded_labels(parser, table.get_column(by))] if by else []
    for column in labels:
        if role := other_roles.get(column.name):
            raise InputError(f"{column.name!r} {role}, so --by cannot name it too.")
        other_roles[column.name] = "holds the labels of --by"
    reserved_names = {*other_roles, *excluded, *constant_names, *([group.name] if group else [])}
    check_unnamed_replicates(parser, target.name, reserved_names, columns.features)
    terms: Sequence[str] | None = columns.features
    if not terms and select_features:
        terms = select_features([c.name for c in table.columns if c.name not in reserved_names])
    if terms:
        features = _parse_features(parser, terms, other_roles, excluded)
    else:
        features = select_default_features(parser, target, reserved_names, time, flexible)
    if formula:
        weighting = _build_reciprocal_weighting(formula, features)
    return ColumnRoles(target, [*features, *labels], group, time, weighting, parser.text_columns)


def parse_coded_labels(parser: TableParser, column: RawColumn) -> ParsedColumn:
    """Parse group labels as a feature with `is_coded`, which may have any number of levels.

    Parameters
    ----------
    parser : TableParser
        The table's parser.
    column : RawColumn
        The labels. If all are numbers, they are compared and sorted by value.
    """
    labels = _parse_groups(parser, column)
    return replace(labels, feature=replace(labels.feature, is_coded=True))


def _parse_term(parser: TableParser, term: str, is_numeric: bool = False) -> ParsedColumn:
    """Parse a column or its transform. A column that is named "log(x)" has priority."""
    table = parser.table
    if table.find_columns(term) or not (call := re.fullmatch(FUNCTION_CALL, term)):
        parse = parser.parse_quantity if is_numeric else parser.parse_column
        return parse(table.get_column(term))
    if (transform := call[1].lower()) not in get_args(Transform):
        if table.find_columns(call[2]):
            raise InputError(
                f"{table.source} has no column {term!r}, and {call[1]} is not a known transform. "
                "Use log (the natural logarithm), log10 or sqrt."
            )
        table.get_column(term)  # raises, with the closest names
    column = parser.parse_quantity(table.get_column(call[2]))
    return replace(column, feature=replace(column.feature, transform=cast(Transform, transform)))


def _parse_features(
    parser: TableParser, terms: Sequence[str], other_roles: dict[str, str], excluded: set[str]
) -> list[ParsedColumn]:
    """`other_roles` maps each column that cannot be a feature to the reason."""
    features: dict[str, ParsedColumn] = {}
    for term in terms:
        if any(column.name in excluded for column in parser.table.find_columns(term)):
            continue
        column = _parse_term(parser, term)
        label = column.feature.label
        if reason := other_roles.get(column.name) or (label in features and "is named twice"):
            raise InputError(f"{column.name!r} {reason}. Remove it from --features.")
        if column.name not in excluded:
            features[label] = column
    if not features:
        raise InputError("--exclude names every column of --features. Keep at least one.")
    return list(features.values())


def _build_reciprocal_weighting(
    formula: re.Match[str], features: Sequence[ParsedColumn]
) -> Weighting:
    """Resolve the x of 1/x or 1/x^2: a feature's name, or else the only numeric feature."""
    numeric = {
        normalize_name(column.name): column
        for column in features
        if column.feature.kind in ("number", "duration")
    }
    if len(numeric) == 1:
        numeric["x"] = next(iter(numeric.values()))
    if (name := normalize_name(formula[1])) not in numeric:
        examples = [f", or 1/{column.name}{formula[2] or ''}" for column in numeric.values()]
        raise InputError(
            f"--weights is {formula[0]!r}, but {formula[1]!r} does not identify one numeric "
            f"feature. Give a column of weights{''.join(examples[:1])}."
        )
    return Weighting(numeric[name], -2 if formula[2] else -1)


def _parse_groups(parser: TableParser, column: RawColumn) -> ParsedColumn:
    """Parse group labels, comparing them by value if all are numbers."""
    labels = parser.parse_column(column, "text")
    levels = labels.feature.levels
    literals = [normalize_number(level, ".") for level in levels]
    if not all(literals) or column.name in parser.text_columns:
        return labels
    # Long identifiers can differ beyond the 16 digits of a float.
    numbers = [Decimal(literal or 0) for literal in literals]
    rank_by_number = {number: rank for rank, number in enumerate(sorted(set(numbers)))}
    if len(rank_by_number) < len(numbers):
        ((duplicate, _),) = Counter(numbers).most_common(1)
        first, second, *_ = compress(levels, (number == duplicate for number in numbers))
        parser.table.notes.append(
            f"In {labels.name!r}, {first!r} and {second!r} are one number, and so one group. "
            f"If they are two, pass --text={labels.name!r}."
        )
    # Index -1 selects the NaN, for missing labels.
    ranks = np.array([*(rank_by_number[number] for number in numbers), np.nan])
    label_by_number = dict(zip(numbers[::-1], levels[::-1], strict=True))
    feature = replace(
        labels.feature, levels=tuple(map(label_by_number.__getitem__, rank_by_number))
    )
    return ParsedColumn(feature, ranks[np.nan_to_num(labels.values, nan=-1).astype(int)])
