"""Detection of undeclared missing-value sentinels, such as -999, in numeric columns."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from fitsweep.core.arrays import Array, Indices
from fitsweep.core.errors import InputError
from fitsweep.core.formatting import format_list
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.columns import ParsedColumn
from fitsweep.tables.parsing.missing_values import get_declared_values
from fitsweep.tables.parsing.numbers import format_exact
from fitsweep.tables.raw_table import RawTable

# The digits of 999, 99.99, 998, 7777, the 16-bit and 32-bit limits, and the like.
_COMMON_SENTINEL = r"9{3,}[0-8]?|99[78]|7{3,}|8{3,}|3276[78]|65535|214748364[78]"
# One repeated digit, except at either end: 988888 or 66661.
_REPEATED_DIGIT = r"-?\d?([1-9])\1{3,}\d?"
# Surveys distinguish "refused" from "not asked" by consecutive values.
_SURVEY_SENTINEL = r"-[7-9]|-?(9[78]|77|88|99)"
_MAX_SENTINELS_PER_TAIL = 8
# The fill values of scientific formats, such as netCDF's 9.97e36, exceed this.
_MIN_FILL_VALUE = 1e20


def check_sentinels(table: RawTable, columns: Sequence[ParsedColumn], options: ReadOptions) -> None:
    """Raise `InputError` for suspected sentinels. A column with one such cell gets a note instead.

    Parameters
    ----------
    table : RawTable
        The table, which receives the notes.
    columns : sequence of ParsedColumn
        The target and the features.
    options : ReadOptions
        Values in `options.real` are never suspected.
    """
    notes, occurrences = [], []
    sentinels: dict[float, None] = {}
    for column in columns:
        if column.feature.kind != "number":
            continue
        is_real = np.isin(column.values, get_declared_values(options.real, column.name)[1])
        counts = detect_sentinels(column.values[~column.is_missing & ~is_real])
        if not counts:
            continue
        row_number = table.row_numbers[np.argmax(np.isin(column.values, list(counts)))]
        if (cell_count := sum(counts.values())) > 1:
            sentinels |= dict.fromkeys(sorted(counts))
            occurrences.append((column.name, cell_count, row_number))
        else:
            value = format_exact(*counts)
            notes.append(
                f"Row {row_number} has {value} in {column.name!r}, far outside the other values. "
                f"If that means missing, pass --missing={value}."
            )
    if occurrences:
        (name, cell_count, row_number), *others = occurrences
        other_names = ", ".join(repr(other_name) for other_name, _, _ in others)
        values = list(map(format_exact, sentinels))
        missing_flags = " ".join(f"--missing={value}" for value in values)
        real_flags = " ".join(f"--real={value}" for value in values)
        predicate = (
            "looks like a missing-value sentinel"
            if len(values) == 1
            else "look like missing-value sentinels"
        )
        raise InputError(
            f"{table.source}: {format_list(values)} {predicate}, far outside the other values: "
            f"{cell_count:,} cells in column {name!r}, first in row {row_number}"
            f"{other_names and f', and also in {other_names}'}. Pass {missing_flags} if so, "
            f"or {real_flags} if they are measurements."
        )
    table.notes[:0] = notes


def detect_sentinels(values: Array) -> dict[float, int]:
    """Return the suspected sentinels in either tail of a column, with their counts.

    Distance alone is insufficient: the sentinel -200 is close to readings from 2 to 1479, while
    the dose 1000 is far from 1, 10 and 100. So the required distance depends on the digits.

    Parameters
    ----------
    values : ndarray of shape (row_count,)
        A column's values, without NaN.
    """
    uniques, counts = np.unique(values, return_counts=True)
    sentinels: dict[float, int] = {}
    for direction in (1, -1):
        # Sentinels mask each other. So those in the opposite tail are ignored, and each candidate
        # is tested as if the more extreme ones were copies of it.
        opposite_tail = uniques[::-direction][: len(uniques) // 3]
        end = len(uniques) - len(list(takewhile(_is_common_sentinel, opposite_tail)))
        tail, tail_counts = uniques[::direction][:end], counts[::direction][:end]
        for rank, value in enumerate(tail[: min(_MAX_SENTINELS_PER_TAIL, len(tail) - 1)]):
            has_sentinel_digits = _is_common_sentinel(value) or re.fullmatch(
                _SURVEY_SENTINEL, format_exact(value)
            )
            pooled_counts = np.r_[tail_counts[: rank + 1].sum(), tail_counts[rank + 1 :]]
            tested_counts = pooled_counts if has_sentinel_digits else tail_counts[rank:]
            if _is_sentinel(tail[rank:], tested_counts):
                sentinels |= zip(tail[: rank + 1].tolist(), tail_counts.tolist(), strict=False)
            if not has_sentinel_digits:
                break
    return sentinels


def _is_common_sentinel(value: float) -> bool:
    return value == -99 or bool(
        re.fullmatch(_COMMON_SENTINEL, _get_digits(value))
        or re.fullmatch(_REPEATED_DIGIT, format_exact(value))
    )


def _is_sentinel(uniques: Array, counts: Indices) -> bool:
    """Test `uniques[0]`, where `uniques` are sorted from the tested tail inwards."""
    value, others = float(uniques[0]), uniques[1:]
    if value == 0:
        return False
    nearest = float(others[0])
    distance, data_range = abs(nearest - value), abs(float(others[-1]) - nearest)
    # Isolated: more than 5 times the mean spacing of the nearest values away from them.
    step_count = min(5, len(others) - 1)
    is_isolated = (
        step_count > 0 and distance > 5 * abs(float(others[step_count]) - nearest) / step_count
    )
    is_only_negative = value < 0 <= nearest
    is_price = value > 0 and all(_get_digits(other).endswith("9") for other in others[:3])

    if _is_common_sentinel(value) and abs(value) > max(9, abs(nearest)) and not is_price:
        if counts[0] > 1:
            # Among many values, some gap is 5 times its neighbors by chance.
            max_gap = np.abs(np.diff(others[: len(others) // 2])).max(initial=0)
            return is_only_negative or (is_isolated and distance > max_gap) or distance > data_range
        return is_only_negative or distance > 10 * data_range > 0
    if abs(value) >= _MIN_FILL_VALUE and distance > 1e6 * data_range > 0:
        return True
    if counts[0] < 2:
        return len(others) >= 8 and distance > 100 * data_range
    # Similar replicate counts indicate a designed experiment, which may have a distant level.
    is_design = counts.min() > 1 and counts.max() <= 2 * counts.min()
    is_round_negative = value < 0 and value.is_integer() and len(_get_digits(value).rstrip("0")) < 3
    if not (is_round_negative or (value in (77, 88, 97, 98, 99) and not is_price)):
        return not is_design and len(others) >= 8 and distance > 10 * data_range
    if is_design:
        return is_isolated and distance > 10 * data_range
    if is_only_negative:
        return is_isolated or (value <= -100 and counts.min() == 1)
    return is_isolated and distance > data_range


def _get_digits(value: float) -> str:
    return format_exact(abs(value)).replace(".", "")
