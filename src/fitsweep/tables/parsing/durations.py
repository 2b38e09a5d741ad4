"""Parsing of durations to minutes. A time of day is the duration since midnight."""

import math
import re
from contextlib import suppress

import pandas as pd

from fitsweep.tables.options import DurationFormat

_CLOCK = r"(?:(-?\d+) days?,? \+?)?(-)?(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?(?:([ap])\.?m\.?)?"
_DOTTED_CLOCK = r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d"
# "5 m" is more often metres, and "3d" dimensions, so neither matches.
_WITH_UNITS = r"(?![\d.]+ ?m$)(\d+(\.\d+)? ?(days?|h|hr|hours?|m|min|minutes?|s|sec|seconds?) ?)+"


def is_duration(cell: str) -> bool:
    """Return whether a cell is a duration, and not a decade such as 20s or 1990s.

    Parameters
    ----------
    cell : str
        Trimmed text.
    """
    return not math.isnan(parse_duration(cell)) and not re.fullmatch(r"\d+0s", cell)


def parse_duration(cell: str, duration_format: DurationFormat = "hh:mm") -> float:
    """Return a duration in minutes, or NaN.

    Parameters
    ----------
    cell : str
        Trimmed text. As in a spreadsheet, 2:30.5 is always minutes and seconds.
    duration_format : {"hh:mm", "mm:ss"}
        The meaning of a cell such as 2:30.
    """
    text = cell.lower()
    if re.fullmatch(_DOTTED_CLOCK, text):
        text = text.replace(".", ":")
    if not (match := re.fullmatch(_CLOCK, text)):
        if re.fullmatch(_WITH_UNITS, text):
            with suppress(ValueError, OverflowError):
                return pd.Timedelta(text).total_seconds() / 60
        return math.nan
    days, sign, hour, minute, second, fraction, meridiem = match.groups("")
    if not second and (fraction or (duration_format == "mm:ss" and not (days or meridiem))):
        hour, minute, second = "0", hour, minute
    hours = float(hour) % 12 + 12 * (meridiem == "p") if meridiem else float(hour)
    minutes = 60 * hours + float(minute) + float("0" + second + fraction.replace(",", ".")) / 60
    return 1440 * float(days or 0) + (-minutes if sign else minutes)
