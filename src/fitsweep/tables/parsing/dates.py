"""Parsing of dates and calendar periods to days since 1970-01-01."""

import math
import re
from datetime import date
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fitsweep.core.arrays import Array
from fitsweep.tables.options import DateOrder
from fitsweep.tables.parsing.numbers import FLOAT_LITERAL, parse_numbers
from fitsweep.tables.string_arrays import Cells, map_unique, match_pattern

DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_EPOCH = date(1970, 1, 1)
_MONTHS = "january february march april may june july august september october november december"
_TIME_SUFFIX = r"(?:T|,? +)(?P<time>[0-9]{1,2}:[0-9]{2}.*)"
_DATE = (
    r"(\d\d?|\d{4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.年]|\.? )"
    r"(?:(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.月]|[.,]? ))?(\d\d?|\d{4}|[a-z]{3,9})[日月]?"
)
_TIME = (
    r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))? ?([ap]m)?"
    r" ?(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?"
)
# A year followed by a quarter, month or ISO week, or a quarter followed by a year.
_PERIOD = r"(\d{4})[-/ :]?(q[1-4]|m\d\d?|w\d\d)|(q[1-4]|[1-4]q)[-/ ']?(\d{4}|\d\d)"


def is_date(cell: str) -> bool:
    """Return whether a cell is a date or a period in any of `DATE_ORDERS`.

    Parameters
    ----------
    cell : str
        Trimmed text, which may end with a time of day.
    """
    date_text = re.sub(f"(?s){_TIME_SUFFIX}", "", cell) if ":" in cell else cell
    return any(not math.isnan(_parse_date(date_text, order)) for order in DATE_ORDERS)


def parse_dates(cells: Cells, orders: tuple[DateOrder, ...]) -> dict[DateOrder, Array]:
    """Return each cell's days since 1970-01-01 in UTC, or NaN, under each field order.

    Parameters
    ----------
    cells : Cells
        Trimmed strings.
    orders : tuple of {"dmy", "mdy", "ymd"}
        The field orders to try.
    """
    is_compact = match_pattern(cells, f"^{FLOAT_LITERAL.format(decimal='.')}$")
    compact_days = convert_compact_dates(parse_numbers(pc.if_else(is_compact, cells, None), ".")[0])
    cells = pc.if_else(is_compact, "", cells)
    # Timestamps have few unique dates and few unique times, so the two are parsed separately.
    parts = pc.extract_regex(cells, f"(?s)^(?P<date>.*?)(?:{_TIME_SUFFIX})?$")
    day_fractions = map_unique(pc.struct_field(parts, "time"), _parse_day_fraction)
    dates = pc.struct_field(parts, "date")
    return {
        order: np.fmax(
            map_unique(dates, partial(_parse_date, order=order)) + day_fractions, compact_days
        )
        for order in orders
    }


def convert_compact_dates(numbers: Array) -> Array:
    """Convert numbers from YYYYMM to YYYYMMDDhhmmss to days since 1970-01-01.

    Parameters
    ----------
    numbers : ndarray of shape (row_count,)
        Any that is not a date from 1900 to 2099 gives NaN.
    """
    days = np.full(len(numbers), np.nan)
    for field_count in range(1, 6):  # two-digit fields after the year
        in_range = (numbers >= 1900 * 100**field_count) & (numbers < 2100 * 100**field_count)
        if (rows := in_range & (numbers == numbers.round())).any():
            texts = numbers[rows].astype(np.int64).astype(str)
            date_format = "%Y%m%d%H%M%S"[: 2 + 2 * field_count]
            timestamps = pd.to_datetime(texts, format=date_format, errors="coerce")
            days[rows] = (timestamps - pd.Timestamp(_EPOCH)) / pd.Timedelta(days=1)
    return days


def is_compact_date_column(numbers: Array) -> bool:
    """Return whether all numbers are compact dates, with enough unique ones to exclude chance.

    A random number in range is a valid YYYYMMDD with probability 1/27, so 3 unique values suffice.
    For YYYYMM it is 1/8, and 202403 may be a quarter or a week, so all 12 months must occur.

    Parameters
    ----------
    numbers : ndarray of shape (row_count,)
        A column's values, without NaN.
    """
    if not len(numbers) or numbers.min() < 1900_01:
        return False
    uniques = np.unique(numbers)
    is_sufficient = len(uniques) > 2 if uniques[0] > 1e7 else len(np.unique(uniques % 100)) == 12
    return is_sufficient and not np.isnan(convert_compact_dates(uniques)).any()


def _parse_date(text: str, order: DateOrder) -> float:
    """Apply `order` only to an ambiguous format, and so never to 2024-01-31."""
    if period := re.fullmatch(_PERIOD, text.lower()):
        return _parse_period_start(period[1] or period[4], period[2] or period[3])
    match = re.fullmatch(_DATE, text.lower())
    if not match:
        return math.nan
    first, middle, last = match.groups()
    if middle is None:  # a month: 2024-01, 01/2024 or Jan 2024, but not the number 2024.01
        year, month, day = (
            (first, last, "1") if len(first) == 4 and first.isdigit() else (last, first, "1")
        )
        is_excel_month = re.fullmatch(r"[A-Za-z]{3}-\d\d", text)  # Jan-24
        year, month = (last, first) if is_excel_month else (year, month)
        if not (len(year) == 4 or is_excel_month) or re.fullmatch(r"\d+[. ]\d+", text):
            return math.nan
    elif first.isalpha():
        month, day, year = first, middle, last
    elif len(first) == 4 or (order == "ymd" and len(last) == 2 and not middle.isalpha()):
        year, month, day = first, middle, last
    elif order == "mdy" and not middle.isalpha():
        month, day, year = first, middle, last
    elif order == "dmy" or middle.isalpha():
        day, month, year = first, middle, last
    else:
        return math.nan
    try:
        return (date(_parse_year(year), _parse_month(month), int(day)) - _EPOCH).days
    except (KeyError, ValueError):
        return math.nan


def _parse_period_start(year: str, period: str) -> float:
    number = int(period.strip("qmw"))
    try:
        if "w" in period:
            return (date.fromisocalendar(int(year), number, 1) - _EPOCH).days
        month = 3 * number - 2 if "q" in period else number
        return (date(_parse_year(year), month, 1) - _EPOCH).days
    except ValueError:
        return math.nan


def _parse_year(year: str) -> int:
    """Map two-digit years to 1969 through 2068, as POSIX does."""
    return {2: 1969 + (int(year) - 69) % 100, 4: int(year)}[len(year)]


def _parse_month(month: str) -> int:
    if month.isalpha():
        return [name[: len(month)] for name in _MONTHS.split()].index(month) + 1
    return int(month)


def _parse_day_fraction(text: str) -> float:
    if not text:
        return 0.0
    match = re.fullmatch(_TIME, text.lower())
    if not match:
        return math.nan
    hour, minute, second, meridiem, sign, offset_hours, offset_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (meridiem == "pm") if meridiem else int(hour)
    offset = (60 * int(offset_hours or 0) + int(offset_minutes or 0)) * (-1 if sign == "-" else 1)
    return (60 * (60 * hours + int(minute) - offset) + float(second.replace(",", ".") or 0)) / 86400
