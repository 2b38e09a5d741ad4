"""Selection of the feature columns when the user names none."""

import re
from collections.abc import Collection

import numpy as np

from fitsweep.core.arrays import Array, Mask
from fitsweep.core.errors import InputError
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.table_parser import TableParser
from fitsweep.tables.raw_table import RawColumn
from fitsweep.tables.schema.levels import MAX_UNPOOLED_LEVELS

MAX_CANDIDATES = 10_000
_MAX_LISTED_COLUMNS = 6
_MIN_ROWS_FOR_RANK_NOTE = 20
# A flexible model imputes a mostly missing column that has at least this many values.
_MIN_OBSERVED_VALUES = 10

# Patterns that match a whole name, after `_split_words`.
_ENTITY = (
    "patient|subject|participant|respondent|customer|user|sample|case|record|row|obs|observation"
    "|serial|seq|invoice|ticket|receipt"
)
# These name an identifier only with a suffix such as "no".
_SUFFIXED_ENTITY = (
    "order|account|transaction|employee|student|member|policy|item"
    "|line|entry|sequence|specimen|accession"
)
_IDENTIFIER_NAME = (
    rf"(.* )?(id|uid|uuid|guid)|id .*|({_ENTITY}) ?(id|no|nr|num|number|code|index)?"
    rf"|({_SUFFIXED_ENTITY}) ?(id|no|nr|num|number|code|key|ref)"
    r"|no|nr|index|idx|rownames|row names|rownum|mrn|unnamed 0"
)
_REPLICATE_NAME = r"(rep|replicate|replication|repeat)( no| nr| number| id)?"
_SD_AFFIX = r"sd|se|sem|std|stdev|stddev|stderr|std dev|std err|sigma|err|error|uncertainty"
_SD_NAME = r"sd|sem|stdev|stddev|stderr|(std|standard) (dev|deviation|err|error)"


def select_default_features(
    parser: TableParser,
    target: ParsedColumn,
    reserved_names: Collection[str],
    time: ParsedColumn | None,
    flexible: bool,
) -> list[ParsedColumn]:
    """Return the columns that are eligible as features, and add a note that names the others.

    Parameters
    ----------
    parser : TableParser
        The table's parser.
    target : ParsedColumn
        The target.
    reserved_names : collection of str
        Columns that are excluded or have another role.
    time : ParsedColumn or None
        The time column, which is never treated as an identifier.
    flexible : bool
        Whether the model can impute missing values and regularize many levels.
    """
    table = parser.table
    candidates = [column for column in table.columns if column.name not in reserved_names]
    if len(candidates) > MAX_CANDIDATES and table.is_file:
        raise InputError(
            f"{table.source} has {len(candidates):,} columns that could be features, and the "
            f"limit is {MAX_CANDIDATES:,}. Name fewer with --features."
        )
    selected, exclusion_reasons = {}, {}
    for candidate in candidates:
        column = _parse_unless_sparse(parser, candidate, ~target.is_missing, flexible)
        if column is None:
            exclusion_reasons[candidate.name] = "over half missing"
        elif (level_count := len(column.feature.levels)) > MAX_UNPOOLED_LEVELS and (
            not flexible or _is_mostly_unique(column.values)
        ):
            exclusion_reasons[column.name] = f"text with {level_count:,} levels"
        elif is_unique_text(column):
            exclusion_reasons[column.name] = "a different text in every row"
        elif _is_target_sd(column, target.name):
            hint = table.select_hint(": to weight by it, pass it as --sd")
            exclusion_reasons[column.name] = f"the target's SD{hint}"
        else:
            selected[column.name] = column
    notes = []
    # The last remaining feature is always kept: a single column of 1, 2, 3 is the x.
    candidate_by_name = {candidate.name: candidate for candidate in candidates}
    for name, column in list(selected.items()):
        if len(selected) == 1 or (time and name == time.name) or not _is_integer(column):
            continue
        words, is_identifier = _split_words(name), _has_identifier_name(candidate_by_name[name])
        if is_identifier and _is_mostly_unique(column.values):
            del selected[name]
            exclusion_reasons[name] = "an identifier"
        elif flexible and re.fullmatch(_REPLICATE_NAME, words) and np.nanmin(column.values) == 1:
            del selected[name]
            exclusion_reasons[name] = "a replicate number"
        elif flexible and is_identifier:
            selected[name] = parser.parse_column(candidate_by_name[name], "text")
            hint = table.select_hint(" If new rows will have new ones, pass it as --group.")
            notes.append(f"The numbers in {name!r} are read as categories.{hint}")
        elif _is_target_rank(column, target):
            remedy = table.select_hint("pass it to --exclude", "drop it")
            notes.append(
                f"{name!r} rises with every row of a table that is sorted by the target. If it is "
                f"an identifier, it leaks the target: {remedy}."
            )
    exclusions = [f"{name!r} ({reason})" for name, reason in exclusion_reasons.items()]
    if len(exclusions) > _MAX_LISTED_COLUMNS:
        exclusions[_MAX_LISTED_COLUMNS:] = [f"and {len(exclusions) - _MAX_LISTED_COLUMNS:,} more"]
    if exclusions:
        notes.insert(0, f"Excluded from the features: {', '.join(exclusions)}.")
    if not selected:
        remedy = (exclusions and table.select_hint("Name one with --features.")) or "Add one."
        problem = f"{table.source} has no column to use as a feature."
        raise InputError(" ".join([problem, *notes, remedy]))
    table.notes.extend(notes)
    return list(selected.values())


def is_unique_text(column: ParsedColumn) -> bool:
    """Return whether every row has a different level, so that none can generalize to new rows.

    Parameters
    ----------
    column : ParsedColumn
        A column of any kind.
    """
    return len(column.feature.levels) == int((~column.is_missing).sum()) > 2


def _parse_unless_sparse(
    parser: TableParser, column: RawColumn, has_target: Mask, flexible: bool
) -> ParsedColumn | None:
    """Return None if `column` is missing in most rows of `has_target`, and cannot be imputed."""
    has_identifier_name = _has_identifier_name(column) and column.header_text != ""
    try:
        # An explicit kind prevents an identifier such as 20240131 from being read as a date.
        kind = parser.infer_kind(column) if has_identifier_name else None
        parsed = parser.parse_column(column, kind)
    except InputError:
        if _is_mostly_true(parser.find_missing_cells(column)[has_target]):
            return None  # an invalid cell in an unused column is not an error
        if not has_identifier_name:
            raise
        parsed = parser.parse_column(column, "text")  # such as 14, 15A and 15B
    is_missing = parsed.is_missing[has_target]
    is_imputable = (
        flexible and column.header_text != "" and (~is_missing).sum() >= _MIN_OBSERVED_VALUES
    )
    return None if _is_mostly_true(is_missing) and not is_imputable else parsed


def _is_mostly_true(mask: Mask) -> bool:
    return 2 * int(mask.sum()) > len(mask)


def _is_mostly_unique(values: Array) -> bool:
    observed = values[~np.isnan(values)]
    return 2 * len(np.unique(observed)) > len(observed)


def _split_words(name: str) -> str:
    """Convert patientID or Patient_Id to "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _is_target_sd(column: ParsedColumn, target_name: str) -> bool:
    """Match names such as area_sd or SEM for the target area, ignoring units in brackets."""
    name, target = (_split_words(re.sub(r"\s+[(\[].*", "", n)) for n in (column.name, target_name))
    stem = re.escape(re.sub(r"^(mean|avg) | (mean|avg)$", "", target))
    pattern = f"{stem}( mean| avg)? ?({_SD_AFFIX})|({_SD_AFFIX}) ?(of )?{stem}|{_SD_NAME}"
    return (
        column.feature.kind == "number"
        and bool(re.fullmatch(pattern, name))
        and not (column.values < 0).any()
    )


def _is_integer(column: ParsedColumn) -> bool:
    values = column.values[~column.is_missing]
    is_numeric = column.feature.kind == "number"
    return is_numeric and len(values) > 2 and bool((values == values.round()).all())


def _has_identifier_name(column: RawColumn) -> bool:
    """Include a column with an empty header, such as the index that pandas exports."""
    is_unnamed = column.header_text in ("", "#")
    return is_unnamed or bool(re.fullmatch(_IDENTIFIER_NAME, _split_words(column.name)))


def _is_target_rank(column: ParsedColumn, target: ParsedColumn) -> bool:
    """Return whether `column` increases with every row of a table that is sorted by `target`."""
    values, steps = column.values[~column.is_missing], np.diff(target.values[~target.is_missing])
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    return len(values) >= _MIN_ROWS_FOR_RANK_NOTE and bool(is_sorted and np.diff(values).min() > 0)
